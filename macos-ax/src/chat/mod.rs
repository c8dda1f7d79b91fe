//! The one open chat. It holds the window lock until it is closed.

mod send;
mod turn;
mod watching;

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason,
    backend::{Chat, Delivery, Draft, Intent, Observation},
};
use tokio::{sync::watch, task::AbortHandle, time::Instant};

use self::{send::Prepared, turn::Followed};
use crate::{
    address::{Address, Clues, Mark},
    app::{Window, WindowLock, lock},
    navigate::is_leftover,
    problems,
    view::View,
    walk::Scope,
};

#[derive(Default)]
struct Memory {
    /// `None` for a new chat in which no message has appeared yet.
    address: Option<Address>,
    /// The mark of the window's messages when it last showed this chat.
    scene: Option<Mark>,
    /// The text that Handoff put in the composer.
    written: Option<String>,
    prepared: Option<Prepared>,
    followed: Option<Followed>,
    /// Labels seen on the composer's last button at times when it cannot have been Stop.
    not_stop: Vec<String>,
    /// What prevented a send when the window was last on screen.
    obstacle: Option<Problem>,
    /// When the window became too large or slow to read.
    unreadable_since: Option<Instant>,
    /// The clues that were last saved to the ledger.
    learnt: Clues,
}

struct Shared {
    window: Window,
    /// The window lock, or `None` once the chat is closed. The mutex around it serialises
    /// operations and polls.
    held_window: tokio::sync::Mutex<Option<WindowLock>>,
    memory: Mutex<Memory>,
    observations: watch::Sender<Observation>,
}

pub struct AppChat {
    shared: Arc<Shared>,
    watcher: AbortHandle,
}

fn scene(view: &View) -> Mark {
    let texts: Vec<_> = view.messages.iter().map(|message| &*message.text).collect();
    Mark::of(&texts.join("\0"))
}

impl Shared {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }

    fn is_ours(&self, draft: &str) -> bool {
        is_leftover(draft)
            || self
                .memory()
                .written
                .as_ref()
                .is_some_and(|written| send::same(written, draft))
    }

    /// Runs one operation with exclusive use of the window. Returns `None` if the chat is closed.
    async fn exclusively<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let held_window = self.held_window.lock().await;
        held_window.as_ref()?;
        let outcome = work.await;
        self.window.give_back_focus().await;
        Some(outcome)
    }

    /// What identifies this chat, or `None` if any empty chat will do.
    async fn clues(&self) -> Option<Clues> {
        let (address, line) = {
            let memory = self.memory();
            (
                memory.address.clone(),
                memory
                    .followed
                    .as_ref()
                    .map(|followed| followed.line.clone()),
            )
        };
        match address {
            Some(address) => Some(self.window.app.ledger.clues(&address).await),
            None => line.map(|line| Clues {
                title: None,
                marks: vec![line],
            }),
        }
    }

    /// Brings this chat into the window, unless it is still there.
    async fn arrive(&self) -> Result<View, Problem> {
        let view = self.window.look_fresh(Scope::Chat).await?;
        if self.memory().scene == Some(scene(&view)) {
            return Ok(view);
        }
        let view = match self.clues().await {
            Some(clues) => self.window.seek(&clues).await?,
            None => self.window.new_chat().await?,
        };
        self.memory().scene = Some(scene(&view));
        Ok(view)
    }

    async fn follow(&self, intent: &Intent) {
        if self
            .memory()
            .followed
            .as_ref()
            .is_some_and(|followed| followed.token == intent.token)
        {
            return;
        }
        self.memory().followed = Some(Followed::new(intent));
        self.memory().scene = None;
        if !self.window.app.ledger.is_unpressed(&intent.token).await && !self.poll().await.receipt {
            // Any problem shows in the observations, and `refresh` tries again.
            let _ = self.arrive().await;
        }
        self.poll().await;
    }
}

impl AppChat {
    /// Opens a chat. Pass `arrive` as false for a chat that only its message can identify, which
    /// `follow` then finds.
    pub async fn open(
        window: Window,
        window_lock: WindowLock,
        address: Option<Address>,
        arrive: bool,
    ) -> Result<Arc<dyn Chat>, Problem> {
        let shared = Arc::new(Shared {
            window,
            held_window: Some(window_lock).into(),
            memory: Memory {
                address,
                ..Memory::default()
            }
            .into(),
            observations: watch::Sender::default(),
        });
        let first_look = async {
            let arrived = if arrive {
                shared.arrive().await.map(drop)
            } else {
                Ok(())
            };
            shared.poll().await;
            arrived
        };
        // Any other problem shows in the observations, and `prepare` tries again.
        if let Some(Err(problem)) = shared.exclusively(first_look).await
            && (problem.reason == Reason::ChatUnavailable || problem == problems::hidden_list())
        {
            return Err(problem);
        }
        let watcher = tokio::spawn(shared.clone().watch()).abort_handle();
        Ok(Arc::new(Self { shared, watcher }))
    }
}

impl Drop for AppChat {
    fn drop(&mut self) {
        self.watcher.abort();
    }
}

#[async_trait]
impl Chat for AppChat {
    fn observe(&self) -> watch::Receiver<Observation> {
        self.shared.observations.subscribe()
    }

    async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let prepare = async {
            let prepared = self.shared.prepare(draft).await;
            // Poll before the focus is given back, so that the queue sees the obstacle and waits
            // for it.
            if prepared.is_err() {
                self.shared.poll().await;
            }
            prepared
        };
        let prepared = self.shared.exclusively(prepare).await;
        prepared.unwrap_or_else(|| Err(problems::unsent("the chat was closed")))
    }

    async fn commit(&self, intent: &Intent) -> Delivery {
        self.shared
            .exclusively(self.shared.commit(intent))
            .await
            .unwrap_or(Delivery::Unknown)
    }

    async fn follow(&self, intent: &Intent) {
        self.shared.exclusively(self.shared.follow(intent)).await;
    }

    async fn verify(&self, intent: &Intent) -> Delivery {
        // Run in a separate task. The queue may leave this future unpolled while it makes other
        // calls, so it must not hold the window.
        let (shared, intent) = (self.shared.clone(), intent.clone());
        let inquiry = tokio::spawn(async move { shared.exclusively(shared.verify(&intent)).await });
        inquiry.await.ok().flatten().unwrap_or(Delivery::Unknown)
    }

    async fn refresh(&self) {
        self.shared.exclusively(self.shared.refresh()).await;
    }

    async fn stop(&self) {
        self.shared.exclusively(self.shared.stop()).await;
    }

    async fn abandon(&self) {
        let undo = async {
            self.shared.clear_own_text().await;
            let _ = self.shared.window.put_back_own_choice().await;
        };
        self.shared.exclusively(undo).await;
    }

    async fn read_reply(&self) -> Result<String, Problem> {
        let reply = self.shared.exclusively(self.shared.read_reply()).await;
        reply.unwrap_or_else(|| Err(problems::unreadable("the chat was closed")))
    }

    async fn close(&self) {
        let mut held_window = self.shared.held_window.lock().await;
        self.watcher.abort();
        if let Some(_window_lock) = held_window.take() {
            self.shared.clear_own_text().await;
            let _ = self.shared.window.put_back_own_choice().await;
            self.shared.note_classic_title().await;
            self.shared.window.give_back_focus().await;
            *self.shared.memory() = Memory::default();
        }
    }
}
