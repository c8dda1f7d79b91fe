//! What takes the place of chatgpt-mcp: its tasks, and the questions that its stop hook asks.

mod hook;
mod importing;

pub use crate::store::legacy::{OldDatabase, OldRow, read as read_database};
