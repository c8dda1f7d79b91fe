//! The simulated app's state, and how it changes over time.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::watch, time::Instant};

use super::screen::{self, Drawn};
use crate::AppKind;

pub const EDITOR: &str = "com.example.editor";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Language {
    #[default]
    English,
    German,
    Japanese,
    Chinese,
    /// Handoff has no labels for it.
    Finnish,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Normal,
    Cyclic,
    EndlessDeep,
    EndlessWide,
    /// The window has no content at all.
    Blank,
}

/// Ways in which the app can misbehave. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Quirks {
    pub language: Language,
    pub shape: Shape,
    /// The time from Send to the end of a turn. The text appears in its second half.
    pub turn: Duration,
    /// For this long, a reply that already looks finished keeps growing.
    pub trickle: Duration,
    pub untrusted: bool,
    pub screen_locked: bool,
    pub uninstalled: bool,
    pub logged_out: bool,
    /// Every call times out.
    pub hung: bool,
    /// Reading the Stop button and the status fails, as if they had just been replaced.
    pub flaky: bool,
    /// The window is on another Space: unless the app is in front, its tree is frozen and it lists
    /// no window.
    pub other_space: bool,
    pub covered: bool,
    pub cannot_be_raised: bool,
    /// macOS does not name the focused application while that is the editor.
    pub electron_editor: bool,
    /// After Send, every call times out for this long.
    pub stall_after_send: Duration,
    /// Reading the content of a text element fails.
    pub unreadable_words: bool,
    pub sidebar_hidden: bool,
    /// Classic shows no Send button beside an empty composer.
    pub rests_without_send: bool,
    pub work_mode: bool,
    /// A second composer with the same label.
    pub twin_composer: bool,
    /// The accessibility flag is off, and setting it does nothing.
    pub sleeping: bool,
    pub ignores_send: bool,
    pub ignores_rows: bool,
    pub ignores_model: bool,
    /// Send works, but reports a timeout.
    pub send_times_out: bool,
    /// The message shows with a failure, and gets no reply.
    pub send_fails: bool,
    /// The composer keeps no more characters than this.
    pub composer_limit: Option<usize>,
    /// Only this many of the last messages are in the tree.
    pub viewport: Option<usize>,
    /// The sidebar shows this many rows, and hides the rest behind "Show more".
    pub rows: Option<usize>,
    pub dialog: Option<String>,
    pub approval_card: bool,
}

pub struct Conversation {
    pub id: usize,
    pub title: String,
    pub pinned: bool,
    /// The messages, alternating from the user's. A running turn's reply is already stored in full.
    pub messages: Vec<Arc<str>>,
    pub running_since: Option<Instant>,
    pub ended_at: Option<Instant>,
    pub failed: bool,
}

pub struct World {
    pub kind: AppKind,
    pub quirks: Quirks,
    pub now: Instant,
    pub pid: Option<i32>,
    launches: i32,
    /// When the accessibility flag was set. The tree appears two seconds later.
    pub woken_at: Option<Instant>,
    pub chats: Vec<Conversation>,
    made: usize,
    pub open: Option<usize>,
    pub draft: String,
    pub reply: Arc<str>,
    pub held: bool,
    pub model: &'static str,
    pub effort: &'static str,
    /// The model picker's state: 0 is closed, 1 shows the efforts, and 2 also shows the models.
    pub menu: u8,
    pub front: String,
    raised_at: Instant,
    pub stalled_until: Instant,
    pub raises: usize,
    pub stops: usize,
    pub reads: usize,
    pub sent: watch::Sender<Vec<String>>,
    /// The tree as the app last published it, by path.
    pub screen: HashMap<String, Drawn>,
}

impl World {
    pub fn new(kind: AppKind) -> Self {
        let now = Instant::now();
        Self {
            kind,
            quirks: Quirks::default(),
            now,
            pid: Some(500),
            launches: 0,
            woken_at: None,
            chats: Vec::new(),
            made: 0,
            open: None,
            draft: String::new(),
            reply: "A simulated reply.".into(),
            held: false,
            model: "5.6 Sol",
            effort: "Medium",
            menu: 0,
            front: EDITOR.into(),
            raised_at: now,
            stalled_until: now,
            raises: 0,
            stops: 0,
            reads: 0,
            sent: watch::Sender::default(),
            screen: HashMap::new(),
        }
    }

    pub fn bundle(&self) -> &'static str {
        if self.kind == AppKind::Current {
            "com.openai.codex"
        } else {
            "com.openai.chat"
        }
    }

    pub fn in_front(&self) -> bool {
        self.front == self.bundle()
    }

    pub fn advance(&mut self, now: Instant) {
        self.now = now;
        let (held, turn) = (self.held, self.quirks.turn);
        for chat in &mut self.chats {
            if chat
                .running_since
                .take_if(|since| !held && now >= *since + turn)
                .is_some()
            {
                chat.ended_at = Some(now);
                if chat.messages.len() == 2 {
                    chat.title = "A question from an editor".into();
                }
            }
        }
    }

    /// Publishes the tree, unless the window is out of sight.
    pub fn draw(&mut self) {
        let seen = self.in_front() && self.now >= self.raised_at + Duration::from_secs(1);
        if seen || !(self.quirks.other_space || self.quirks.covered) {
            self.screen = screen::draw(self);
        }
    }

    pub fn alter(&mut self, change: impl FnOnce(&mut Quirks)) {
        let mut quirks = self.quirks.clone();
        change(&mut quirks);
        if quirks.other_space || quirks.covered {
            self.wake_now();
            self.draw();
        }
        self.quirks = quirks;
    }

    pub fn wake_now(&mut self) {
        self.woken_at = self.now.checked_sub(Duration::from_secs(2));
    }

    pub fn has_content(&self) -> bool {
        let awake = self
            .woken_at
            .is_some_and(|at| self.now >= at + Duration::from_secs(2));
        (awake || self.kind == AppKind::Classic) && self.quirks.shape != Shape::Blank
    }

    pub fn chat(&self) -> Option<&Conversation> {
        self.chats.iter().find(|chat| Some(chat.id) == self.open)
    }

    pub fn listed(&mut self, place: usize) -> &mut Conversation {
        &mut self.chats[place]
    }

    pub fn delete(&mut self, place: usize) {
        let id = self.chats.remove(place).id;
        self.open.take_if(|open| *open == id);
    }

    pub fn add_chat(&mut self, title: &str, messages: &[&str]) {
        self.made += 1;
        let messages = messages.iter().map(|text| Arc::from(*text)).collect();
        let chat = Conversation {
            id: self.made,
            title: title.into(),
            pinned: false,
            messages,
            running_since: None,
            ended_at: None,
            failed: false,
        };
        self.chats.insert(0, chat);
    }

    pub fn transcripts(&self) -> Vec<Vec<String>> {
        let texts = |chat: &Conversation| chat.messages.iter().map(ToString::to_string).collect();
        self.chats.iter().map(texts).collect()
    }

    pub fn quit(&mut self) {
        (self.pid, self.woken_at, self.open) = (None, None, None);
        self.draft.clear();
    }

    pub fn launch(&mut self, raise: bool) {
        self.launches += 1;
        self.pid.get_or_insert(500 + self.launches);
        self.raises += usize::from(raise);
        if raise && !self.quirks.cannot_be_raised && !self.in_front() {
            (self.front, self.raised_at) = (self.bundle().into(), self.now);
        }
    }

    fn send(&mut self) {
        let text = std::mem::take(&mut self.draft);
        self.stalled_until = self.now + self.quirks.stall_after_send;
        if self.open.is_none() {
            self.add_chat(&text.chars().take(30).collect::<String>(), &[]);
            self.open = Some(self.made);
        }
        let place = self
            .chats
            .iter()
            .position(|chat| Some(chat.id) == self.open);
        let mut chat = self.chats.remove(place.unwrap_or(0));
        chat.messages.push(text.as_str().into());
        chat.failed = self.quirks.send_fails;
        if !chat.failed {
            chat.messages.push(self.reply.clone());
            chat.running_since = Some(self.now);
        }
        self.chats.insert(0, chat);
        self.sent.send_modify(|sent| sent.push(text));
    }

    pub fn perform(&mut self, action: Action) {
        match action {
            Action::Send if !self.quirks.ignores_send && !self.draft.is_empty() => self.send(),
            Action::Stop => {
                let open = self
                    .chats
                    .iter_mut()
                    .find(|chat| Some(chat.id) == self.open);
                self.stops += open
                    .and_then(|chat| chat.running_since.take())
                    .iter()
                    .count();
            }
            Action::NewChat => self.open = None,
            Action::Open(id) if !self.quirks.ignores_rows => self.open = Some(id),
            Action::ShowMore => self.quirks.rows = None,
            Action::Menu(level) => self.menu = level,
            Action::Model(name) if !self.quirks.ignores_model => {
                (self.model, self.menu) = (name, 0)
            }
            Action::Effort(name) => (self.effort, self.menu) = (name, 0),
            Action::Forbidden => self
                .sent
                .send_modify(|sent| sent.push("a press that must never happen".into())),
            _ => {}
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Send,
    Stop,
    NewChat,
    Open(usize),
    ShowMore,
    Menu(u8),
    Model(&'static str),
    Effort(&'static str),
    /// A control that must never be pressed. It counts as a send, so that any test notices.
    Forbidden,
}
