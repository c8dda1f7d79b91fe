//! Imports the tasks of chatgpt-mcp.

mod importing;

pub use crate::store::legacy::{OldDatabase, OldRow, read as read_database};
