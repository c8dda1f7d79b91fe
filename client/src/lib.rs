//! Finds or starts the daemon and calls it; gathers attachments; the IDE's tools.

mod attachments;
pub mod chats;
mod daemon;
mod masking;
pub mod request;
mod tools;
pub mod workspace;

pub use daemon::{Client, RemoteAddress, WaitEvent, installed_program};
pub use tools::IdeTools;
