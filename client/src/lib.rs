//! Finds or starts the daemon and calls it; gathers attachments; the coding agent's tools.

mod attachments;
pub mod chats;
pub mod convert;
mod daemon;
mod disk;
mod pro_notice;
mod program_copy;
pub mod request;
mod returned_files;
mod tools;
pub mod workspace;

#[cfg(windows)]
pub use daemon::stop_handle_inheritance;
pub use daemon::{Client, RemoteAddress, WaitEvent, installed_program};
pub use program_copy::ProgramCopy;
pub use tools::{AgentTools, Allowance, KnownHost};
