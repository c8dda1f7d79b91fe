//! Polls the window, and refreshes, stops or reads a turn.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use handoff_protocol::{
    Problem, Reason,
    backend::{ChatPlace, Observation, Readiness, TurnState},
};
use tokio::time::{Instant, sleep};

use super::{Shared, scene};
use crate::{
    address::{Address, Clues, Key, Mark},
    app::{EFFECT, POLL},
    problems,
    system::AppKind,
    tree::Index,
    view::View,
    walk::Scope,
};

/// A busy chat that does not change for this long may be frozen in a covered window, so it is
/// raised. The wait doubles each time.
const FROZEN_AFTER: Duration = Duration::from_secs(120);

/// How long the window must stay unreadable before the turn fails. One slow read, or a person's
/// glance at a huge chat, must not lose the answer.
const UNREADABLE_AFTER: Duration = Duration::from_secs(60);

type Look = Result<Option<View>, Problem>;

impl Shared {
    pub(super) async fn watch(self: Arc<Self>) {
        let hasher = RandomState::new();
        let (mut picture, mut changed_at, mut patience) = (None, Instant::now(), FROZEN_AFTER);
        loop {
            sleep(POLL).await;
            let round = async {
                let look = self.window.look_if_running(Scope::Chat).await;
                let behind = look
                    .as_ref()
                    .ok()
                    .and_then(Option::as_ref)
                    .filter(|view| !view.tree.frontmost);
                let now = behind.map(|view| hasher.hash_one(view.tree.nodes()));
                let unreadable = look.as_ref().is_ok_and(|view| {
                    view.as_ref()
                        .is_some_and(|view| view.lasting_flaw().is_some())
                });
                let seen = self.take_in(look).await;
                let busy =
                    seen.turn == TurnState::Running || seen.blocked_by() == Some(Reason::ChatBusy);
                if std::mem::replace(&mut picture, now) != now || now.is_none() || !busy {
                    changed_at = Instant::now();
                } else if changed_at.elapsed() >= patience {
                    (changed_at, patience) = (Instant::now(), patience * 2);
                    let _ = self.window.raise().await;
                    self.poll_twice().await;
                }
                (seen.readiness == Readiness::Gone, unreadable)
            };
            match self.exclusively(round).await {
                None | Some((true, _)) => return,
                // Poll less often, because reading such a tree is costly for the app too.
                Some((_, true)) => sleep(EFFECT).await,
                Some(_) => {}
            }
        }
    }

    pub(super) async fn poll(&self) -> Observation {
        self.take_in(self.window.look_if_running(Scope::Chat).await)
            .await
    }

    /// Polls twice, which is the least that confirms a finished reply.
    async fn poll_twice(&self) -> Observation {
        self.poll().await;
        sleep(POLL).await;
        self.poll().await
    }

    /// Clears the observed turn, so that the last message's receipt or end is not taken for the
    /// next one's.
    pub(super) fn forget_turn(&self) {
        self.observations
            .send_modify(|seen| (seen.receipt, seen.turn) = (false, TurnState::Unseen));
    }

    /// Turns a view into an observation and publishes it, after saving how to find the chat again.
    pub(super) async fn take_in(&self, look: Look) -> Observation {
        let mut seen = self.observations.borrow().clone();
        let mut news = None;
        match &look {
            Ok(None) => seen.readiness = Readiness::Gone,
            Ok(Some(view)) => news = self.judge(view, &mut seen),
            Err(problem) => {
                self.memory().unreadable_since = None;
                self.blind(problem.clone(), &mut seen);
            }
        }
        let address = self.memory().address.clone();
        if let Some((address, news)) = address.as_ref().zip(news) {
            self.window.app.ledger.learn(address, news).await;
        }
        seen.place = ChatPlace {
            url: address.map(|address| address.to_string()),
            handle: Some(self.window.kind.to_string()),
        };
        (seen.receipt, seen.turn) = match &self.memory().followed {
            Some(followed) => (followed.receipt, followed.state),
            None => (false, TurnState::Unseen),
        };
        self.observations
            .send_if_modified(|last| std::mem::replace(last, seen.clone()) != seen);
        seen
    }

    /// Reports that the turn cannot be seen. A turn that has ended stays ended.
    fn blind(&self, problem: Problem, seen: &mut Observation) {
        if let Some(followed) = self
            .memory()
            .followed
            .as_mut()
            .filter(|followed| followed.reply.is_none())
        {
            followed.doubt();
            followed.state = TurnState::Unseen;
        }
        seen.readiness = Readiness::Blocked(problem);
    }

    /// Updates `seen` from a view. Returns any new clues for the ledger.
    fn judge(&self, view: &View, seen: &mut Observation) -> Option<Clues> {
        let awaited = self
            .memory()
            .followed
            .as_ref()
            .is_some_and(|followed| followed.reply.is_none());
        let since = self.memory().unreadable_since.take();
        if let Some(flaw) = view.lasting_flaw() {
            self.blind(problems::flawed(flaw), seen);
            let mut memory = self.memory();
            let since = since.unwrap_or_else(Instant::now);
            memory.unreadable_since = Some(since);
            if since.elapsed() < UNREADABLE_AFTER {
                return None;
            }
            // Fail the turn, because its answer can only be read from the window.
            let lost = memory
                .followed
                .as_mut()
                .filter(|followed| awaited && followed.whole && followed.receipt)?;
            lost.state = TurnState::Ended {
                size: 0,
                notice: Some(Reason::ReplyUnreadable),
            };
            return None;
        }
        if view.tree.flaw.is_some() {
            self.memory().followed.as_mut()?.doubt();
            return None;
        }
        if !view.tree.on_screen {
            // With no turn to watch, the window is left until `prepare` raises it, or `refresh`
            // does after an obstacle.
            let obstacle = self.memory().obstacle.clone();
            seen.readiness = obstacle.map_or(Readiness::Ready, Readiness::Blocked);
            if awaited {
                let problem = if view.has_window() {
                    Reason::WindowNotVisible.into()
                } else {
                    problems::windowless()
                };
                self.blind(problem, seen);
            }
            return None;
        }

        let (shown, received) = match &mut self.memory().followed {
            Some(followed) => (followed.observe(view, Instant::now()), followed.receipt),
            None => (false, false),
        };
        if awaited && received && !shown {
            self.blind(problems::elsewhere(), seen);
            return None;
        }
        let here = shown || self.memory().scene == Some(scene(view));
        let ours = |draft: &str| self.is_ours(draft);
        // If the window shows another chat, all that matters is whether Handoff may leave it.
        let obstacle = if here || view.composer.is_none() {
            view.obstacle(ours)
        } else {
            view.occupied(ours)
        };
        self.memory().obstacle.clone_from(&obstacle);
        seen.readiness = obstacle.map_or(Readiness::Ready, Readiness::Blocked);
        if here {
            seen.picked_model = view.picked_model();
        }

        let mut memory = self.memory();
        let followed = memory.followed.as_ref().filter(|_| shown)?;
        let line = followed.line.clone();
        let news = Clues {
            title: view.title.as_deref().map(Mark::of),
            marks: [line.clone()]
                .into_iter()
                .chain(followed.reply.as_deref().and_then(Mark::of_reply))
                .collect(),
        };
        memory.address.get_or_insert(Address {
            kind: self.window.kind,
            key: Key::Sent(line),
        });
        memory.scene = Some(scene(view));
        (std::mem::replace(&mut memory.learnt, news.clone()) != news).then_some(news)
    }

    /// Guesses the chat's title in Classic, which shows none but lists the latest chat first. A
    /// wrong guess only costs a search.
    pub(super) async fn note_classic_title(&self) {
        let address = self
            .memory()
            .address
            .clone()
            .filter(|address| address.kind == AppKind::Classic);
        let sent = self
            .memory()
            .followed
            .as_ref()
            .is_some_and(|followed| followed.receipt);
        if let Some(address) = address.filter(|_| sent)
            && let Ok(view) = self.window.look(Scope::All).await
        {
            let title = view.rows.first().map(|row| Mark::of(&row.title));
            self.window
                .app
                .ledger
                .learn(
                    &address,
                    Clues {
                        title,
                        marks: Vec::new(),
                    },
                )
                .await;
        }
    }

    /// Raises the window if it is off screen, and returns to this chat unless a person is using the
    /// app.
    pub(super) async fn refresh(&self) {
        let Ok(view) = self.window.look(Scope::Chat).await else {
            return;
        };
        let sent = (self.memory().followed.as_ref()).is_some_and(|followed| followed.receipt);
        let was_blocked = self.memory().obstacle.is_some();
        if (sent || was_blocked) && self.window.look_fresh(Scope::Chat).await.is_ok() {
            self.poll().await;
            if sent && !view.tree.frontmost {
                let _ = self.arrive().await;
            }
        }
        self.poll_twice().await;
    }

    /// The Stop button, but only while Handoff's turn is the latest in the window's chat.
    fn stop_button(&self, view: &View) -> Option<Index> {
        let memory = self.memory();
        memory
            .followed
            .as_ref()?
            .locate(view)
            .filter(|turn| turn.latest && view.busy)?;
        let composer = view.composer.as_ref()?;
        let is_stop = |slot: &Index| {
            composer.text.is_empty()
                && composer.send.is_none()
                && !memory
                    .not_stop
                    .iter()
                    .any(|label| label == view.tree[*slot].label())
        };
        composer.stop.or(composer.slot.filter(is_stop))
    }

    pub(super) async fn stop(&self) {
        let Ok(view) = self.window.look_fresh(Scope::Chat).await else {
            return;
        };
        if self.stop_button(&view).is_none() {
            return;
        }
        // Stop is disabled for the first second or so.
        let decided = |view: &View| {
            self.stop_button(view)
                .is_none_or(|stop| !view.tree[stop].disabled)
        };
        if let Ok(Some(view)) = self.window.until(Scope::Chat, EFFECT, decided).await
            && let Some(stop) = self.stop_button(&view)
        {
            self.window.press(&view, stop).await;
            let _ = self
                .window
                .until(Scope::Chat, EFFECT, |view| !view.busy)
                .await;
        }
    }

    pub(super) async fn read_reply(&self) -> Result<String, Problem> {
        let reply = || {
            self.memory()
                .followed
                .as_ref()
                .and_then(|followed| followed.reply.clone())
        };
        if reply().is_none() {
            let fresh = self.window.look_fresh(Scope::Chat).await;
            self.poll_twice().await;
            fresh.map_err(|problem| problems::unreadable(problem.detail.trim_end_matches('.')))?;
        }
        match reply() {
            Some(reply) if reply.trim().is_empty() => {
                Err(problems::unreadable("the turn holds no text"))
            }
            Some(reply) => Ok(reply),
            None => Err(problems::unreadable(
                "the app does not show the turn as finished",
            )),
        }
    }
}
