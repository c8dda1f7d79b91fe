//! Setup, doctor, uninstall, the login service, and the import from chatgpt-mcp.

mod dialogue;
pub mod doctor;
mod hosts;
pub mod import;
pub mod permissions;
pub mod service;
pub mod test_message;
pub mod tunnel;
pub mod uninstall;
pub mod wizard;

pub use dialogue::Dialogue;
