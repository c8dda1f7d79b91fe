//! The secret that the daemon itself needs.

pub use crate::secrets::local_token;
