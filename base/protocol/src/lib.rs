//! The types and traits that all crates share: ids, tasks, reasons, wire types, `Backend` and
//! `ToolHost`. This crate does no I/O.

mod agent_files;
pub mod api;
mod attachment;
pub mod backend;
pub mod brief;
pub mod changes;
pub mod coverage;
mod error;
pub mod findings;
mod ids;
pub mod import;
pub mod json;
pub mod keys;
pub mod limits;
mod masked_values;
pub mod message;
pub mod paging;
mod ports;
mod reason;
pub mod returned_files;
pub mod sessions;
pub mod settings;
mod task;
pub mod task_pages;
pub mod text;
mod time;
pub mod tools;

pub use agent_files::AgentFiles;
pub use attachment::{Attachment, DIFF_PATH, FileDetails, FileInfo, LineRange, Media, MediaType};
pub use error::{Error, ErrorCode};
pub use ids::{FileId, SessionId, TaskId};
pub use masked_values::MaskedValues;
pub use ports::PrivatePorts;
pub use reason::{Problem, Reason};
pub use task::*;
pub use time::Timestamp;
