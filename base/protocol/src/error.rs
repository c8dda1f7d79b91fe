//! The one error that crosses the local API and reaches people and models.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    Invalid,
    TooLarge,
    NotFound,
    /// The request is well formed, but the task's state does not allow it.
    Conflict,
    Unauthorized,
    /// The daemon, its disk or its browser cannot do it now; the same request may work later.
    Unavailable,
    #[serde(other)]
    Internal,
}

/// `message` names the cause and the fix, and is shown as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    #[serde(rename = "error")]
    pub message: String,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Invalid, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Conflict, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::Unavailable, message)
    }

    /// Programs match on this exact text.
    pub fn task_not_found(id: &crate::TaskId) -> Self {
        Self::new(ErrorCode::NotFound, format!("Task not found: {id}"))
    }
}
