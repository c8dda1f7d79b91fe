//! The whole chain: a real daemon, real Chromium, and the stand-in for ChatGPT.

use std::{ops::Deref, path::PathBuf, sync::OnceLock};

use handoff_client::{Client, WaitEvent};
use handoff_protocol::{NewTask, Reason, Status, TaskId, TaskView, Workspace, api::Progress};
use handoff_stand_in::{Config, Question, Record, Seed, Seeded, Settings, StandIn};

use super::{Chrome, PATIENCE, Port, Rig};

/// Makes a test of each named `async fn(Layout)` on each of ChatGPT's layouts.
#[macro_export]
macro_rules! on_both_layouts {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn shell() {
                super::$test(handoff_stand_in::Layout::Shell).await;
            }

            #[tokio::test]
            async fn classic() {
                super::$test(handoff_stand_in::Layout::Classic).await;
            }
        }
    )+};
}

/// What the stand-in answers unless a test says otherwise.
pub fn answer_to(prompt: &str) -> String {
    format!("The answer to: {prompt}")
}

fn prosemirror() -> PathBuf {
    let bundle =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../target/stand-in/prosemirror.js");
    assert!(
        bundle.exists(),
        "the stand-in's editor is not built; run scripts/test, or `npm ci && npm run bundle`"
    );
    bundle
}

/// Settings may be changed until the first task, which starts the daemon.
pub struct Scene {
    pub rig: Rig,
    pub chrome: Chrome,
    pub chatgpt: StandIn,
    client: OnceLock<Client>,
    /// Fixed, so that the client follows a restart.
    _api_port: Port,
    _profile: tempfile::TempDir,
}

impl Deref for Scene {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Scene {
    pub async fn start(change: impl FnOnce(&mut Settings)) -> Self {
        let mut scene = Self::without_browser(change);
        scene.chrome.start().await;
        scene
    }

    /// The daemon is pointed at a browser that is not running.
    pub fn without_browser(change: impl FnOnce(&mut Settings)) -> Self {
        Self::with_page(None, change)
    }

    /// As above, with an optional script that draws the page in place of the stand-in's own.
    pub fn with_page(page_script: Option<String>, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        change(&mut settings);
        let chatgpt = StandIn::start(Config {
            settings,
            prosemirror_bundle: Some(prosemirror()),
            page_script,
            patience: PATIENCE,
        })
        .unwrap();
        chatgpt.answer_with(|question: &Question| answer_to(question.prompt()));
        let (rig, profile) = (Rig::new(), tempfile::tempdir().unwrap());
        let chrome = Chrome::new(profile.path().into());
        rig.set("chat.backend", "browser");
        rig.set("chat.url", chatgpt.url());
        // As setup leaves it.
        rig.set("chat.app", "Handoff");
        rig.set("browser.endpoint", chrome.endpoint());
        rig.set("timeouts.turn_end", "400ms");
        let api_port = Port::reserve();
        rig.set("daemon.port", i64::from(api_port.number));
        Self {
            rig,
            chrome,
            chatgpt,
            client: OnceLock::new(),
            _api_port: api_port,
            _profile: profile,
        }
    }

    /// Messages name no app, so that a send is one insertion and one click.
    pub fn without_mention(self) -> Self {
        self.unset("chat.app");
        self
    }

    /// Has every task share one saved chat.
    pub fn pin(&self, seed: Seed) -> Seeded {
        let chat = self.chatgpt.seed(seed);
        self.set("chat.worker_url", chat.url.as_str());
        chat
    }

    /// Starts the daemon unless it is running, and tells the stand-in where the connector is.
    pub async fn connect(&self) -> &Client {
        if self.client.get().is_none() || self.daemon().is_none() {
            self.chatgpt.set_connector(self.connector().await.url);
        }
        self.client.get_or_init(|| self.api())
    }

    pub fn new_task(&self, prompt: &str) -> NewTask {
        let root = self.workspace.to_str().unwrap().to_owned();
        NewTask {
            prompt: prompt.into(),
            workspace: Workspace {
                repository: root.clone(),
                root,
                ..Workspace::default()
            },
            ..NewTask::default()
        }
    }

    pub async fn create(&self, prompt: &str) -> TaskId {
        self.create_with(prompt, |_| {}).await
    }

    pub async fn create_with(&self, prompt: &str, change: impl FnOnce(&mut NewTask)) -> TaskId {
        let mut task = self.new_task(prompt);
        change(&mut task);
        self.connect()
            .await
            .create(&task)
            .await
            .unwrap()
            .task
            .task_id
    }

    /// Waits until the task meets the condition. The test fails if the task ends without meeting
    /// it.
    pub async fn reaches(&self, id: &TaskId, wanted: impl Fn(&TaskView) -> bool) -> Progress {
        let client = self.connect().await;
        let (sender, mut views) = tokio::sync::mpsc::unbounded_channel();
        let on_event = |event: WaitEvent| {
            if let WaitEvent::Open(task) = event
                && wanted(task)
            {
                sender.send(task.clone()).unwrap();
            }
        };
        let progress = tokio::select! {
            biased;
            Some(task) = views.recv() => Progress { task, answer: None, changes: None, thread: Vec::new() },
            progress = client.wait(id, Some(PATIENCE), on_event) => progress.unwrap(),
        };
        let progress = views.try_recv().map_or(progress, |task| Progress {
            task,
            answer: None,
            changes: None,
            thread: Vec::new(),
        });
        let TaskView {
            status, problem, ..
        } = &progress.task;
        assert!(
            wanted(&progress.task),
            "the task is {status}: {problem:?}\nChatGPT saw {}",
            self.chatgpt.record()
        );
        progress
    }

    /// Waits for this status with this reason.
    pub async fn reports(&self, id: &TaskId, status: Status, reason: Reason) -> TaskView {
        let wanted = |task: &TaskView| {
            task.status == status
                && task
                    .problem
                    .as_ref()
                    .is_some_and(|problem| problem.reason == reason)
        };
        self.reaches(id, wanted).await.task
    }

    pub async fn answer(&self, id: &TaskId) -> String {
        self.reaches(id, |task| task.status == Status::Completed)
            .await
            .answer
            .unwrap()
            .result
    }

    /// Expects the usual answer, after exactly one message and no wrong input.
    pub async fn completes(&self, id: &TaskId, prompt: &str) {
        assert_eq!(self.answer(id).await, answer_to(prompt));
        self.assert_sent(id, 1);
    }

    /// One whole handoff that must go smoothly.
    pub async fn hand_off(&self, prompt: &str) -> TaskId {
        let id = self.create(prompt).await;
        self.completes(&id, prompt).await;
        id
    }

    /// Also expects that the page has had no wrong input.
    #[track_caller]
    pub fn assert_sent(&self, id: &TaskId, count: usize) {
        let record = self.chatgpt.record();
        let naming = record
            .messages
            .iter()
            .filter(|message| message.text.replace('\\', "").contains(id.as_str()));
        assert_eq!(naming.count(), count, "{record}");
        assert_eq!(record.wrong_inputs, []);
    }

    pub async fn sees(&self, condition: impl FnMut(&Record) -> bool) -> Record {
        let seen = self.chatgpt.wait_for(condition).await;
        seen.unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// Lets the held turn go on, once there is one.
    pub async fn release(&self) {
        self.sees(|record| !record.paused.is_empty()).await;
        self.chatgpt.release();
    }

    /// Waits until the task's chat has its lasting address.
    pub async fn chat_url(&self, id: &TaskId) -> String {
        let client = self.connect().await;
        super::eventually("the chat's address", async || {
            client.task(id).await.unwrap().chat_url
        })
        .await
    }
}
