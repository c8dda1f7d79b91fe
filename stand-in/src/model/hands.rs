//! Lets a test play a model that works with tools.

use std::{pin::Pin, sync::Arc};

use serde_json::Value;

use super::{TaskId, turn::ActiveTurn};
use crate::Task;

pub type Agent = Arc<
    dyn Fn(Arc<Task>, Hands) -> Pin<Box<dyn Future<Output = Option<String>> + Send>> + Send + Sync,
>;

/// The connector's tools, as one turn of one conversation has them.
pub struct Hands {
    pub(super) turn: ActiveTurn,
    pub(super) task: TaskId,
}

impl Hands {
    /// The text of the result, or of the tool's error.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
        let result = self
            .turn
            .call_for_content(tool, &self.task, arguments)
            .await;
        result.map(|(text, _)| text)
    }
}
