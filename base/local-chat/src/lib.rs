//! Chats that Handoff stores and runs itself, for a model that remembers nothing.
//!
//! This crate has the chats on disk, the proof that a turn was never sent, and the tools that a
//! chat may reach. A backend adds an [`Engine`], which talks to the model.

mod archive;
mod backend;
mod chat;
mod history;
pub mod thoughts;
mod toolbox;
pub mod truncation;
mod work;

use async_trait::async_trait;
use handoff_protocol::{
    Effort, ModelChoice, Problem, Reason, api::Diagnosis, settings::BackendKind,
};

pub use self::{
    backend::LocalBackend,
    history::{Outcome, Turn},
    toolbox::{Call, Toolbox},
    work::{Conversation, Work},
};

#[async_trait]
pub trait Engine: Send + Sync + 'static {
    fn kind(&self) -> BackendKind;

    /// The reason to report for a turn that gave no complete reply.
    fn failure(&self) -> Reason;

    fn takes_tools(&self) -> bool {
        true
    }

    /// Called once, when the daemon starts. A turn may already be running.
    async fn start(&self) {}

    /// Gets ready for a turn, and sends nothing. It sets `work.turn.model`. `choice` is what the
    /// task asks for, and the engine may fill in the rest.
    async fn prepare(
        &self,
        work: &mut Work,
        choice: &mut ModelChoice,
    ) -> Result<Box<dyn Conversation>, Problem>;

    async fn diagnose(&self) -> Diagnosis;
}

/// The name that OpenAI's APIs have for an effort. Only ChatGPT has `pro`.
pub fn effort_name(effort: Effort) -> Option<&'static str> {
    match effort {
        Effort::Instant => Some("low"),
        Effort::Medium => Some("medium"),
        Effort::High => Some("high"),
        Effort::ExtraHigh => Some("xhigh"),
        Effort::Pro => None,
    }
}
