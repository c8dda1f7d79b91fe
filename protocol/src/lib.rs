//! The words that every room shares: ids, tasks, reasons, wire types and the seams between rooms.

pub mod api;
pub mod backend;
pub mod deny;
mod error;
mod home;
mod ids;
pub mod import;
pub mod keys;
pub mod limits;
pub mod message;
pub mod paging;
pub mod ports;
mod reason;
pub mod secret_files;
pub mod sessions;
pub mod settings;
mod task;
mod time;
pub mod tools;

pub use error::{Error, ErrorCode};
pub use home::{Home, Kept, write_private};
pub use ids::{FileId, SessionId, TaskId};
pub use reason::{Problem, Reason};
pub use task::*;
pub use time::Timestamp;
