//! The backend against the simulated app, on a paused clock.

mod chats;
mod failures;
mod limits;
mod reading;
mod sending;
mod sharing;

use std::{sync::Arc, time::Duration};

use handoff_protocol::{
    Problem, Reason, TaskId,
    backend::{
        Backend, Chat, ChatPlace, Delivery, Document, Draft, Intent, Observation, TurnState,
    },
    message::MessageKind,
};
use handoff_settings::{Home, LiveSettings, Settings};
use tokio::{sync::watch, time::timeout};

use crate::{AppKind, MacosBackend, simulated::SimulatedApp};

const BOTH: [AppKind; 2] = [AppKind::Current, AppKind::Classic];
const EDITOR: &str = "com.example.editor";

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn settings() -> LiveSettings {
    watch::channel(Arc::new(Settings::default())).1
}

struct Bench {
    app: SimulatedApp,
    backend: MacosBackend,
    home: Home,
    _folder: tempfile::TempDir,
}

impl Bench {
    fn new(kind: AppKind) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        home.create().unwrap();
        let app = SimulatedApp::new(kind);
        Self {
            backend: app.backend(home.clone(), settings()),
            app,
            home,
            _folder: folder,
        }
    }

    fn restart(&mut self) {
        self.backend = self.app.backend(self.home.clone(), settings());
    }

    fn labels(&self, text: impl AsRef<[u8]>) {
        std::fs::write(self.home.root().join("macos-labels.toml"), text).unwrap();
    }

    async fn open(&self, url: Option<&str>) -> Result<Arc<dyn Chat>, Problem> {
        self.backend
            .open(&ChatPlace {
                url: url.map(Into::into),
                handle: None,
            })
            .await
    }

    async fn prepared(&self, draft: &Draft) -> (Arc<dyn Chat>, Intent) {
        let chat = self.open(None).await.unwrap();
        let intent = chat.prepare(draft).await.unwrap();
        (chat, intent)
    }

    async fn sent(&self, draft: &Draft) -> Arc<dyn Chat> {
        let (chat, intent) = self.prepared(draft).await;
        assert_eq!(chat.commit(&intent).await, Delivery::Sent);
        chat
    }

    /// Asks a question and waits for the reply. Returns the chat's address and the reply.
    async fn ask(&self, url: Option<&str>, text: &str) -> (String, String) {
        let chat = self.open(url).await.unwrap();
        let intent = chat.prepare(&question(text)).await.unwrap();
        assert_eq!(chat.commit(&intent).await, Delivery::Sent);
        let url = ended(&chat).await.place.url.unwrap();
        let reply = chat.read_reply().await.unwrap();
        chat.close().await;
        (url, reply)
    }

    /// Returns why a message to a new chat is refused, and asserts that nothing was sent.
    async fn refusal(&self, draft: &Draft) -> Problem {
        let sends = self.app.sends();
        let problem = match self.open(None).await {
            Ok(chat) => {
                let problem = chat.prepare(draft).await.unwrap_err();
                chat.close().await;
                problem
            }
            Err(problem) => problem,
        };
        assert_eq!(self.app.sends(), sends);
        problem
    }
}

fn question(text: &str) -> Draft {
    let document = Document {
        name: "question.md".into(),
        text: text.into(),
    };
    Draft {
        line: MessageKind::Whole.line(&TaskId::generate()),
        document: Some(document),
        ..Draft::default()
    }
}

fn dispatch() -> Draft {
    Draft {
        line: MessageKind::Dispatch.line(&TaskId::generate()),
        mention: Some("My Handoff".into()),
        ..Draft::default()
    }
}

async fn within(
    limit: Duration,
    chat: &Arc<dyn Chat>,
    holds: impl FnMut(&Observation) -> bool,
) -> Option<Observation> {
    let mut observations = chat.observe();
    let seen = timeout(limit, observations.wait_for(holds)).await.ok()?;
    Some(seen.unwrap().clone())
}

fn has_ended(seen: &Observation) -> bool {
    matches!(seen.turn, TurnState::Ended { .. })
}

async fn ended(chat: &Arc<dyn Chat>) -> Observation {
    within(seconds(90), chat, has_ended)
        .await
        .expect("the turn should end")
}

async fn stays_open(chat: &Arc<dyn Chat>) {
    assert_eq!(within(seconds(10), chat, has_ended).await, None);
}

async fn blocked(chat: &Arc<dyn Chat>, reason: Reason) -> Observation {
    let seen = within(seconds(10), chat, |seen| seen.blocked_by() == Some(reason)).await;
    seen.unwrap_or_else(|| panic!("not {reason}: {:?}", *chat.observe().borrow()))
}
