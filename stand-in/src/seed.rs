//! Conversations that exist before a test begins.

use crate::{Exchange, Failure, Mode, Space};

/// A saved conversation to create with [`StandIn::seed`](crate::StandIn::seed).
#[derive(Clone, Debug, Default)]
pub struct Seed {
    pub title: Option<String>,
    /// Its turns, oldest first. Answers are Markdown.
    pub turns: Vec<Exchange>,
    /// Adds a last turn that failed this way.
    pub failed_turn: Option<Failure>,
    /// Unsent text that waits in its composer.
    pub draft: Option<String>,
    pub mode: Mode,
    /// The project or custom GPT that it lives in.
    pub space: Option<Space>,
    /// It is at its maximum length, which shows only on the next send.
    pub full: bool,
}

impl Seed {
    /// A conversation of `count` numbered questions and answers.
    pub fn with_turns(count: usize) -> Self {
        let turns = (1..=count).map(|number| Exchange {
            prompt: format!("Earlier question {number}"),
            answer: format!("Earlier answer {number}."),
        });
        Self {
            turns: turns.collect(),
            ..Self::default()
        }
    }
}

/// Where a seeded conversation is.
#[derive(Clone, Debug)]
pub struct Seeded {
    pub id: String,
    pub url: String,
}
