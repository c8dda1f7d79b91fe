//! The coding agent's part in the demo: an MCP client on stdio, and Cursor's hook payloads.

use anyhow::{Context, ensure};
use rmcp::{RoleClient, ServiceExt, model::CallToolRequestParams, service::RunningService};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Child};

use super::sandbox::Sandbox;

/// `handoff mcp`, which is killed when this is dropped.
pub struct Tools {
    session: RunningService<RoleClient, ()>,
    _server: Child,
}

impl Tools {
    pub async fn connect(sandbox: &Sandbox) -> anyhow::Result<Self> {
        let server = sandbox.handoff(&["mcp"]).spawn();
        let mut server = server.context("Cannot run `handoff mcp`")?;
        let pipes = server.stdout.take().zip(server.stdin.take());
        let session = ().serve(pipes.context("`handoff mcp` has no pipes")?).await;
        Ok(Self {
            session: session.context("`handoff mcp` did not answer")?,
            _server: server,
        })
    }

    pub async fn count(&self) -> anyhow::Result<usize> {
        Ok(self.session.list_all_tools().await?.len())
    }

    /// The tool's JSON output.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> anyhow::Result<Value> {
        let mut request = CallToolRequestParams::new(tool);
        request.arguments = arguments.as_object().cloned();
        let result = self.session.call_tool(request).await?;
        let blocks = result.content.iter().filter_map(|block| block.as_text());
        let text: String = blocks.map(|block| block.text.as_str()).collect();
        ensure!(result.is_error != Some(true), "{tool} failed: {text}");
        Ok(serde_json::from_str(&text)?)
    }
}

/// A running hook, which is killed when this is dropped.
pub struct Hook(Child);

impl Hook {
    /// `output` is that of `handoff_create_task`.
    pub async fn post_tool(sandbox: &Sandbox, output: &Value) -> anyhow::Result<Self> {
        let payload = json!({
            "hook_event_name": "postToolUse",
            "tool_name": "MCP:handoff_create_task",
            "tool_output": output.to_string(),
        });
        Self::start(sandbox, "post-tool", payload).await
    }

    pub async fn stop(sandbox: &Sandbox) -> anyhow::Result<Self> {
        let payload = json!({ "hook_event_name": "stop", "status": "completed", "loop_count": 0 });
        Self::start(sandbox, "stop", payload).await
    }

    async fn start(sandbox: &Sandbox, event: &str, mut payload: Value) -> anyhow::Result<Self> {
        payload["conversation_id"] = "demo".into();
        let hook = sandbox.handoff(&["hook", "cursor", event]).spawn();
        let mut hook = hook.with_context(|| format!("Cannot run the {event} hook"))?;
        let mut stdin = hook.stdin.take().context("The hook has no stdin")?;
        stdin.write_all(payload.to_string().as_bytes()).await?;
        Ok(Self(hook))
    }

    /// Waits for the hook to exit, and returns this field of its reply.
    pub async fn reply(self, field: &str) -> anyhow::Result<String> {
        let output = self.0.wait_with_output().await?;
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let text = reply[field].as_str().with_context(|| {
            let complaint = String::from_utf8_lossy(&output.stderr);
            format!("The hook replied without {field}. {}", complaint.trim())
        })?;
        Ok(text.into())
    }
}
