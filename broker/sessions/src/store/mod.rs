//! The sessions' own SQLite file, so that a large record never holds up the queue. No other module
//! here writes SQL.

pub mod entries;
pub mod removal;
pub mod retention;
pub mod sessions;
pub mod steps;

pub use handoff_queue::store::{Db, Result, Salvage, from_json, parsed, parsed_optional, to_json};

/// In order, and only ever added to.
pub const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/sessions/0001_sessions.sql"),
    include_str!("../../../../migrations/sessions/0002_sweeps.sql"),
    include_str!("../../../../migrations/sessions/0003_steps.sql"),
];

/// Each word as a prefix, and never as FTS5's own syntax. `None`: there is no word to find.
fn words_query(query: &str) -> Option<String> {
    let words = query
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let words: Vec<_> = words.map(|word| format!("\"{word}\"*")).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
