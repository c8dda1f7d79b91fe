//! The sessions database. It is separate from the queue's, so that a large record never holds up
//! the queue. No other module of this crate writes SQL.

pub mod entries;
pub mod removal;
pub mod retention;
pub mod sessions;
pub mod steps;

pub use handoff_queue::store::{Db, Result, Salvage, from_json, parsed, parsed_optional, to_json};

/// The schema's migrations, in order. Add new ones, and never edit an existing one.
pub const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/sessions/0001_sessions.sql"),
    include_str!("../../../../migrations/sessions/0002_sweeps.sql"),
    include_str!("../../../../migrations/sessions/0003_steps.sql"),
];

/// Builds an FTS5 query that matches each word as a prefix, with none of the input read as FTS5
/// syntax. Returns `None` if there are no words.
fn words_query(query: &str) -> Option<String> {
    let words = query
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| format!("\"{word}\"*")).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
