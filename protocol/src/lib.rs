//! The words that every room shares: ids, tasks, reasons, wire types and the seams between rooms.

mod agent_files;
pub mod api;
mod attachment;
pub mod backend;
pub mod changes;
pub mod deny;
mod error;
mod home;
mod ids;
pub mod import;
pub mod json;
pub mod keys;
pub mod limits;
pub mod masking;
pub mod message;
pub mod paging;
pub mod ports;
mod reason;
pub mod reserve;
pub mod secret_files;
pub mod sessions;
pub mod settings;
mod task;
pub mod text;
mod time;
pub mod tools;

pub use agent_files::AgentFiles;
pub use attachment::{Attachment, FileDetails, FileInfo, LineRange, Media, MediaType};
pub use error::{Error, ErrorCode};
pub use home::{Home, Kept, write_private};
pub use ids::{FileId, SessionId, TaskId};
pub use reason::{Problem, Reason};
pub use task::*;
pub use time::Timestamp;
