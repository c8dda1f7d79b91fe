//! Addresses for chats in an app that gives them no URL or id.
//!
//! Titles change and repeat, so a chat that Handoff wrote in is identified by a line that Handoff
//! sent there, which contains a task's id. The title only says where to look first.

use std::{fmt, iter};

use handoff_protocol::{
    Problem,
    backend::{APP_SCHEME, Speaker},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    problems,
    system::AppKind,
    view::{Message, View},
};

const MARK_BYTES: usize = 12;
const LONGEST_MENTION: usize = 100;
/// A reply of at least this length is assumed to be unique to its chat.
const DISTINCTIVE: usize = 1000;

/// A hash of a text, which can be stored where the text itself must not be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark(String);

impl Mark {
    pub fn of(text: &str) -> Self {
        Self(hex::encode(&Sha256::digest(text.trim())[..MARK_BYTES]))
    }

    /// The mark of a reply that is long enough to identify its chat. Such a reply can push all of
    /// Handoff's own lines out of the tree.
    pub fn of_reply(text: &str) -> Option<Self> {
        (text.len() >= DISTINCTIVE).then(|| Self::of(text))
    }

    fn parse(text: &str) -> Option<Self> {
        (hex::decode(text).ok()?.len() == MARK_BYTES).then(|| Self(text.into()))
    }
}

/// The message itself, then each version of it without a leading `@` mention, which may be several
/// words long.
pub fn unmentioned(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_start();
    let limit = if text.starts_with('@') {
        LONGEST_MENTION
    } else {
        0
    };
    let spaces = text
        .char_indices()
        .take(limit)
        .filter(|(_, character)| *character == ' ');
    iter::once(text).chain(spaces.map(move |(offset, _)| &text[offset + 1..]))
}

/// Whether a user message begins with the marked line. A message that only quotes it does not
/// count.
pub fn opens_with(kind: AppKind, message: &Message, line: &Mark) -> bool {
    // Classic's speakers are only a guess, so they are not checked.
    (kind == AppKind::Classic || message.speaker == Speaker::User)
        && unmentioned(&message.text)
            .any(|text| Mark::of(text.lines().next().unwrap_or("")) == *line)
}

/// What identifies a chat: its title and the marks of its messages. With no marks, only the title
/// is used.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clues {
    pub title: Option<Mark>,
    pub marks: Vec<Mark>,
}

impl Clues {
    pub fn has_title(&self, title: &str) -> bool {
        self.title == Some(Mark::of(title))
    }

    pub fn marked_in(&self, view: &View) -> bool {
        view.messages.iter().any(|message| {
            Mark::of_reply(&message.text).is_some_and(|reply| self.marks.contains(&reply))
                || self
                    .marks
                    .iter()
                    .any(|line| opens_with(view.tree.kind, message, line))
        })
    }

    /// Whether the window shows this chat. The view must include the sidebar.
    pub fn is_shown(&self, view: &View) -> bool {
        let mut namesakes = view
            .rows
            .iter()
            .filter(|row| self.has_title(&row.title))
            .peekable();
        let listed = namesakes.peek().is_some();
        let titled = view.title.as_deref().map(|title| self.has_title(title));
        if self.marks.is_empty() {
            listed && titled == Some(true) && namesakes.all(|row| row.open)
        } else {
            // Check the title too, because a branch of the chat has the same messages under another
            // title.
            self.marked_in(view) && (titled != Some(false) || !listed)
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    /// A chat that Handoff began with this line.
    Sent(Mark),
    /// A chat from the list, by title. Once Handoff writes in it, the next chat with this title
    /// gets the next number.
    Titled(Mark, u32),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub kind: AppKind,
    pub key: Key,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Problem> {
        let parse = || {
            let parts: Vec<_> = url.strip_prefix(APP_SCHEME)?.split('/').collect();
            let key = match parts[1..] {
                ["sent", line] => Key::Sent(Mark::parse(line)?),
                ["title", title, number] => Key::Titled(Mark::parse(title)?, number.parse().ok()?),
                _ => return None,
            };
            Some(Self {
                kind: AppKind::named(parts[0])?,
                key,
            })
        };
        parse().ok_or_else(|| {
            problems::unavailable("its address is not one of the desktop app's")
                .with_action("Ask in a new chat; if `chat.worker_url` is set, unset it.")
        })
    }

    pub fn clues(&self) -> Clues {
        match self.key.clone() {
            Key::Sent(line) => Clues {
                title: None,
                marks: vec![line],
            },
            Key::Titled(title, _) => Clues {
                title: Some(title),
                marks: Vec::new(),
            },
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{APP_SCHEME}{}/", self.kind)?;
        match &self.key {
            Key::Sent(Mark(line)) => write!(formatter, "sent/{line}"),
            Key::Titled(Mark(title), number) => write!(formatter, "title/{title}/{number}"),
        }
    }
}
