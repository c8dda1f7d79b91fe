//! ChatGPT's side of MCP, over HTTP.

use serde_json::{Value, json};

use super::{Era, Rig, ToolResult, mcp::tool_result};

/// It keeps working over a restart of the daemon, as the port and the secret stay the same.
#[derive(Clone)]
pub struct Connector {
    pub url: String,
    pub era: Era,
}

impl Rig {
    /// Starts the daemon unless it is running, and does not wait for its tunnel.
    pub async fn connector(&self) -> Connector {
        self.start_daemon().await;
        Connector {
            url: self.api().connector().await.unwrap().local,
            era: Era::Discover,
        }
    }
}

impl Connector {
    /// The whole JSON-RPC reply. Each request has its own connection, so none is left from a dead daemon.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let mut request = super::http()
            .post(&self.url)
            .header("User-Agent", "openai-mcp/1.0.0")
            .header("Accept", "application/json, text/event-stream")
            .header("MCP-Protocol-Version", self.era.version());
        if self.era == Era::Discover {
            request = request.header("Mcp-Method", method);
            if let Some(tool) = params["name"].as_str() {
                request = request.header("Mcp-Name", tool);
            }
        }
        let request = request.json(&self.era.request(1, method, params));
        request.send().await.unwrap().json().await.unwrap()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let params = json!({ "name": tool, "arguments": arguments });
        tool_result(&self.request("tools/call", params).await)
    }

    /// The fields of a task's first page, without any blocks of files that follow them.
    pub async fn fetch(&self, id: &str) -> Value {
        let params = json!({ "name": "handoff_get_task", "arguments": { "taskId": id } });
        let mut reply = self.request("tools/call", params).await;
        if let Some(blocks) = reply["result"]["content"].as_array_mut() {
            blocks.truncate(1);
        }
        tool_result(&reply).unwrap()
    }

    pub async fn submit(&self, id: &str, result: &str) -> ToolResult {
        let arguments = json!({ "taskId": id, "result": result });
        self.call("handoff_submit_result", arguments).await
    }

    /// Fetches a task and answers it.
    pub async fn answer(&self, id: &str, result: &str) {
        self.fetch(id).await;
        self.submit(id, result).await.unwrap();
    }
}
