//! What a page and the server say to each other. `page/types.js` has the other side.

use serde::{Deserialize, Serialize};

use super::conversation::Turn;
use crate::model::ResearchCommand;
use crate::{Approval, Editor, Effort, Layout, Marker, Mode, Settings, WrongInputKind};

/// A piece of a draft or of a message's bubble.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Part {
    Chip { app: String },
    Text { text: String, pasted: bool },
}

impl Part {
    pub fn typed(text: &str) -> Self {
        Self::Text {
            text: text.into(),
            pasted: false,
        }
    }

    /// Parts as plain text, with a chip as `@Name`.
    pub fn plain_text(parts: &[Self]) -> String {
        let pieces = parts.iter().map(|part| match part {
            Self::Chip { app } => format!("@{app}"),
            Self::Text { text, .. } => text.clone(),
        });
        pieces.collect()
    }
}

#[derive(Debug, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum FromPage {
    Open {
        path: String,
    },
    EditorMounted {
        editor: Editor,
    },
    Markers {
        layout: Layout,
        markers: Vec<Marker>,
    },
    Draft {
        parts: Vec<Part>,
    },
    Picked {
        model: String,
        effort: Effort,
    },
    Send(Outgoing),
    Stop,
    Research {
        reply_id: String,
        command: ResearchCommand,
    },
    Approve {
        answer: Approval,
    },
    Wrong {
        kind: WrongInputKind,
        detail: String,
    },
    LostClick {
        swallowed: bool,
    },
    Drifted,
    Pong,
}

/// A message as the composer hands it over.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outgoing {
    pub id: String,
    pub text: String,
    pub parts: Vec<Part>,
    pub upload_ids: Vec<String>,
    pub mode: Mode,
    pub model: String,
    pub effort: Effort,
    pub deep_research: bool,
    pub editor: Editor,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum ToPage<'a> {
    Settings {
        settings: &'a Settings,
    },
    Sidebar {
        rows: Vec<SidebarRow<'a>>,
    },
    /// The answer to `Open`.
    Opened {
        kind: ViewKind,
        /// What precedes `/c/` in the address of a chat begun here.
        base_path: String,
        /// Addresses that the page takes on, one after the other.
        rewrites: Vec<String>,
        draft: &'a [Part],
        conversation: Option<ConversationView<'a>>,
    },
    Conversation {
        conversation: ConversationView<'a>,
    },
    TypeDraft {
        text: &'a str,
    },
    Navigate {
        url: &'a str,
    },
    Ping,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ViewKind {
    New,
    Temporary,
    Saved,
    Shared,
    Missing,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConversationView<'a> {
    pub id: &'a str,
    pub path: String,
    pub title: &'a str,
    pub mode: Mode,
    pub selection: Option<&'a Selection>,
    /// How many turns come before the mounted window.
    pub earlier_turns: usize,
    pub turns: &'a [Turn],
}

/// What the picker showed at a conversation's latest message.
#[derive(Debug, Serialize)]
pub struct Selection {
    pub model: String,
    pub effort: Effort,
}

#[derive(Serialize)]
pub struct SidebarRow<'a> {
    pub id: &'a str,
    pub path: String,
    pub title: &'a str,
    pub mode: Mode,
}
