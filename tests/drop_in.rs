//! Taking the place of chatgpt-mcp 0.5.

mod aliases;
mod bundle;
mod history;
mod old_database;
mod seed;
mod settings;

pub use self::old_database::OldDatabase;
