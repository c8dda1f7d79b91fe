//! A conversation and its turns, as the server keeps them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::wire::{ConversationView, Part, Selection, SidebarRow};
use crate::model::{Progress, ResearchRun};
use crate::reply_html;
use crate::{
    Exchange, Failure, FalseFinish, Interruption, Message, Mode, Seed, Settings, Space, TurnState,
};

pub struct Conversation {
    pub id: String,
    /// The anonymous id that the connector sees.
    pub mcp_session: String,
    pub title: String,
    pub mode: Mode,
    pub space: Option<Space>,
    pub temporary: bool,
    pub selection: Option<Selection>,
    pub turns: Vec<Turn>,
    pub running: Option<Running>,
    pub history: Vec<Exchange>,
    /// How far the model got with each task, by id.
    pub progress: HashMap<String, Progress>,
    pub asked_before_research: bool,
    pub had_chip: bool,
    pub always_allowed: bool,
    pub refuses_tools: bool,
    pub full: bool,
}

/// The handle of a running turn.
#[derive(Default)]
pub struct Running {
    pub stop: CancellationToken,
    /// Messages sent into the turn, which the model takes up before it ends.
    pub joined: VecDeque<Arc<Message>>,
}

impl Conversation {
    pub fn new(mode: Mode, space: Option<Space>, temporary: bool) -> Self {
        Self {
            id: Uuid::new_v4().to_string(),
            mcp_session: format!("v1/{}", Uuid::new_v4().simple()),
            title: "Simulated chat".into(),
            mode,
            space,
            temporary,
            selection: None,
            turns: Vec::new(),
            running: None,
            history: Vec::new(),
            progress: HashMap::new(),
            asked_before_research: false,
            had_chip: false,
            always_allowed: false,
            refuses_tools: false,
            full: false,
        }
    }

    pub fn seeded(seed: Seed, settings: &Settings) -> Self {
        let mut conversation = Self::new(seed.mode, seed.space, false);
        let past_turn = |prompt: &str, state| {
            let bubble = Bubble {
                id: Uuid::new_v4().to_string(),
                parts: vec![Part::typed(prompt)],
                files: Vec::new(),
            };
            let mut turn = Turn::new(bubble, &settings.model);
            turn.replying = true;
            turn.state = state;
            turn
        };
        for exchange in &seed.turns {
            let mut turn = past_turn(&exchange.prompt, TurnState::Complete);
            turn.write(&exchange.answer);
            conversation.turns.push(turn);
        }
        if let Some(failure) = seed.failed_turn {
            let mut turn = past_turn("A question that got no answer", TurnState::Failed);
            turn.notice = Some(Notice::Failed(failure));
            conversation.turns.push(turn);
        }
        conversation.title = seed.title.unwrap_or(conversation.title);
        conversation.history = seed.turns;
        conversation.full = seed.full;
        conversation
    }

    pub fn path(&self) -> String {
        let base = self.space.as_ref().map(Space::base_path);
        format!("{}/c/{}", base.unwrap_or_default(), self.id)
    }

    pub fn view(&self, turn_window: usize) -> ConversationView<'_> {
        let earlier_turns = self.turns.len().saturating_sub(turn_window.max(1));
        ConversationView {
            id: &self.id,
            path: self.path(),
            title: &self.title,
            mode: self.mode,
            selection: self.selection.as_ref(),
            earlier_turns,
            turns: &self.turns[earlier_turns..],
        }
    }

    pub fn sidebar_row(&self) -> SidebarRow<'_> {
        SidebarRow {
            id: &self.id,
            path: self.path(),
            title: &self.title,
            mode: self.mode,
        }
    }
}

/// A question and its reply.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// The question, and any message that joined the turn.
    pub bubbles: Vec<Bubble>,
    pub reply_id: String,
    /// The reply has begun to show.
    pub replying: bool,
    pub state: TurnState,
    pub model: String,
    pub tools_called: Vec<&'static str>,
    #[serde(skip)]
    pub markdown: String,
    pub html: String,
    pub notice: Option<Notice>,
    pub awaits_approval: bool,
    pub false_finish: Option<FalseFinish>,
    pub research: Option<ResearchRun>,
}

impl Turn {
    pub fn new(question: Bubble, model: &str) -> Self {
        Self {
            bubbles: vec![question],
            reply_id: Uuid::new_v4().to_string(),
            replying: false,
            state: TurnState::Running,
            model: model.into(),
            tools_called: Vec::new(),
            markdown: String::new(),
            html: String::new(),
            notice: None,
            awaits_approval: false,
            false_finish: None,
            research: None,
        }
    }

    /// Replaces the reply's text.
    pub fn write(&mut self, markdown: &str) {
        self.markdown = markdown.into();
        self.html = reply_html::render(markdown);
    }
}

/// A user message as the page shows it.
#[derive(Debug, Serialize)]
pub struct Bubble {
    pub id: String,
    pub parts: Vec<Part>,
    pub files: Vec<String>,
}

/// What the site says about a turn, in the page's language.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "about", rename_all = "camelCase")]
pub enum Notice {
    Failed(Failure),
    Interrupted(Interruption),
    Full,
    /// Holds the slug of the model that ran out.
    UsageLimit(String),
}
