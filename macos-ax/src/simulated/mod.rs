//! A synthetic ChatGPT desktop app, written from public descriptions of the real ones. It shares
//! no label or class with the backend. Its time is tokio's, so a test can pause it.
//!
//! ```text
//! let app = SimulatedApp::new(AppKind::Current);
//! let backend = app.backend(home, settings);
//! app.reply_with("Forty-two.");
//! app.hold();     // turns stay running
//! app.release();  // and now finish
//! assert_eq!(app.sends(), 1);
//! ```

mod calls;
mod page;
mod reply;
mod screen;
mod world;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use handoff_settings::{Home, LiveSettings};
use tokio::{runtime::Handle, sync::watch};

use self::world::World;
pub use self::world::{Language, Quirks, Shape};
use crate::{
    AppKind, MacosBackend,
    app::{App, lock},
    driver::Driver,
    labels::Labels,
    view::View,
    walk::Scope,
};

/// A handle to a simulated app. Clones share one app, which outlives any backend.
#[derive(Clone)]
pub struct SimulatedApp {
    world: Arc<Mutex<World>>,
    clock: Handle,
}

impl SimulatedApp {
    /// An app that is running behind an editor, logged in and on an empty chat. Call this within a
    /// tokio runtime.
    pub fn new(kind: AppKind) -> Self {
        Self {
            world: Arc::new(Mutex::new(World::new(kind))),
            clock: Handle::current(),
        }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        let _clock = self.clock.enter();
        let mut world = lock(&self.world);
        world.advance(tokio::time::Instant::now());
        world
    }

    fn driver(&self) -> Driver {
        let app = self.clone();
        Driver::start(move || app)
    }

    /// The real backend, driving this app. `home` must exist. A second backend simulates a new
    /// daemon.
    pub fn backend(&self, home: Home, settings: LiveSettings) -> MacosBackend {
        MacosBackend {
            app: App::new(self.driver(), home, settings),
        }
    }

    /// Sets the reply to each later message. It may have paragraphs, headings, lists, tables and
    /// fenced code.
    pub fn reply_with(&self, markdown: &str) {
        self.world().reply = markdown.into();
    }

    /// Makes turns show half of their reply and keep running until [`Self::release`].
    pub fn hold(&self) {
        self.world().held = true;
    }

    pub fn release(&self) {
        self.world().held = false;
    }

    /// A channel with every message that was sent, oldest first.
    pub fn sent(&self) -> watch::Receiver<Vec<String>> {
        self.world().sent.subscribe()
    }

    pub fn sends(&self) -> usize {
        self.sent().borrow().len()
    }

    /// How many turns were stopped.
    pub fn stops(&self) -> usize {
        self.world().stops
    }

    /// Adds a finished chat at the top of the list. `messages` alternate, beginning with the
    /// user's.
    pub fn add_chat(&self, title: &str, messages: &[&str]) {
        self.world().add_chat(title, messages);
    }

    /// The messages of each chat, in the list's order.
    pub fn chats(&self) -> Vec<Vec<String>> {
        self.world().transcripts()
    }

    /// Renames the chat at this place in the list, as a user would.
    pub fn rename(&self, place: usize, title: &str) {
        self.world().listed(place).title = title.into();
    }

    pub fn pin(&self, place: usize) {
        self.world().listed(place).pinned = true;
    }

    pub fn delete(&self, place: usize) {
        self.world().delete(place);
    }

    pub fn switch_to(&self, place: usize) {
        let mut world = self.world();
        world.open = Some(world.listed(place).id);
    }

    pub fn type_draft(&self, text: &str) {
        self.world().draft = text.into();
    }

    pub fn draft(&self) -> String {
        self.world().draft.clone()
    }

    pub fn quit(&self) {
        self.world().quit();
    }

    /// Changes how the app behaves from now on.
    pub fn alter(&self, change: impl FnOnce(&mut Quirks)) {
        self.world().alter(change);
    }

    /// The selected model and effort.
    pub fn selection(&self) -> (&'static str, &'static str) {
        let world = self.world();
        (world.model, world.effort)
    }

    /// Selects a model, as a user would.
    pub fn select_model(&self, name: &'static str) {
        self.world().model = name;
    }

    /// The bundle that has the focus, and how often the app has been raised.
    pub fn focus(&self) -> (String, usize) {
        let world = self.world();
        (world.front.clone(), world.raises)
    }

    /// How many calls have read attributes.
    pub fn reads(&self) -> usize {
        self.world().reads
    }

    /// For the benchmark: takes snapshots of the open chat, and returns the number of nodes and the
    /// time to parse each.
    pub async fn time_parsing(&self, samples: usize) -> (usize, Vec<Duration>) {
        let (driver, kind) = (self.driver(), self.world().kind);
        self.world().wake_now();
        let (mut nodes, mut times) = (0, Vec::new());
        for _ in 0..samples {
            let snapshot = driver
                .run(move |control| control.snapshot(kind, Scope::All))
                .await;
            let Ok(Ok(Some(snapshot))) = snapshot else {
                break;
            };
            let copy = snapshot.nodes().to_vec();
            nodes = copy.len();
            let start = std::time::Instant::now();
            let view = std::hint::black_box(View::new(
                crate::tree::Tree::new(kind, copy),
                Labels::built_in(),
            ));
            times.extend((!view.messages.is_empty()).then(|| start.elapsed()));
        }
        (nodes, times)
    }
}
