//! The MCP client: a new session for every call.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
    ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::{Value, json};

use super::TaskId;
use super::turn::ActiveTurn;
use crate::{Era, ToolCall};

const CLIENT_NAME: &str = "openai-mcp";
const CLIENT_VERSION: &str = "1.0.0";

pub fn http_client() -> Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .user_agent(format!("{CLIENT_NAME}/{CLIENT_VERSION}"))
        .no_proxy()
        // The connector is on loopback, and loading the system's roots would slow every start.
        .tls_certs_only([])
        // A kept connection to a killed daemon would fail the first call to its successor.
        .pool_max_idle_per_host(0);
    Ok(builder.build()?)
}

async fn connect(
    http: &reqwest::Client,
    url: &str,
    era: Era,
) -> Result<RunningService<RoleClient, ClientConfig>> {
    let config = StreamableHttpClientTransportConfig::with_uri(url);
    let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
    let (version, lifecycle) = match era {
        Era::Initialize => (
            ProtocolVersion::V_2025_11_25,
            ClientLifecycleMode::Initialize,
        ),
        Era::Discover => (
            ProtocolVersion::V_2026_07_28,
            ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        ),
    };
    let identity = Implementation::new(CLIENT_NAME, CLIENT_VERSION);
    let client =
        ClientConfig::new(ClientCapabilities::default(), identity).with_protocol_version(version);
    // The transport's own error spells out the URL, whose secret must not reach the page.
    let session = client.serve_with_lifecycle(transport, lifecycle).await;
    session.map_err(|_| anyhow!("the connector could not be reached"))
}

/// What ChatGPT does when an app is added or refreshed.
pub async fn list_tools(http: &reqwest::Client, url: &str, era: Era) -> Result<usize> {
    let tools = connect(http, url, era).await?.list_all_tools().await;
    Ok(tools
        .map_err(|_| anyhow!("the connector did not list its tools"))?
        .len())
}

/// A result that begins with JSON.
pub struct Parsed {
    pub fields: Value,
    /// The text after it.
    pub rest: String,
    /// In base64.
    pub images: Vec<String>,
}

impl ActiveTurn {
    /// Calls a tool about a task and parses its JSON. Only a call with no answer is repeated.
    pub async fn call(
        &self,
        tool: &'static str,
        id: &TaskId,
        mut arguments: Value,
    ) -> Result<Parsed> {
        arguments["taskId"] = id.as_written().into();
        let result = self.call_for_content(tool, id, arguments).await;
        let (text, images) = result.map_err(|error| anyhow!("{tool} failed: {error}"))?;
        let mut values = serde_json::Deserializer::from_str(&text).into_iter();
        let fields: Value = (values.next().and_then(Result::ok))
            .with_context(|| format!("the result of {tool} is cut off or is not JSON"))?;
        Ok(Parsed {
            fields,
            rest: text[values.byte_offset()..].into(),
            images,
        })
    }

    /// The result's text and its images.
    pub async fn call_for_content(
        &self,
        tool: &'static str,
        id: &TaskId,
        arguments: Value,
    ) -> Result<(String, Vec<String>), String> {
        let settings = self.settings();
        let mut repeats_left = settings.call_repeats;
        self.show(|turn| {
            if turn.tools_called.last() != Some(&tool) {
                turn.tools_called.push(tool);
            }
        });
        loop {
            let mut called_at = Instant::now();
            let attempt = self.attempt(tool, &arguments, settings.era, &mut called_at);
            let attempt = tokio::time::timeout(settings.call_timeout, attempt).await;
            let answer = attempt.unwrap_or_else(|_| Err(anyhow!("the call timed out")));
            let was_answered = answer.is_ok();
            let blocks = answer.iter().flat_map(|result| &result.content);
            let images: Vec<_> = blocks
                .filter_map(|block| Some(block.as_image()?.data.clone()))
                .collect();
            let mut outcome = answer
                .map_err(|error| format!("{error:#}"))
                .and_then(text_of);
            let cut = outcome
                .as_mut()
                .is_ok_and(|text| cut_to(text, settings.result_limit));

            let call = Arc::new(ToolCall {
                conversation_id: self.conversation_id.clone(),
                task_id: id.plain(),
                tool,
                arguments: arguments.clone(),
                called_at,
                outcome,
                cut,
            });
            self.site
                .record
                .send_modify(|record| record.tool_calls.push(call.clone()));
            if was_answered || repeats_left == 0 {
                return call.outcome.clone().map(|text| (text, images));
            }
            repeats_left -= 1;
            tokio::time::sleep(settings.call_repeat_delay).await;
        }
    }

    async fn attempt(
        &self,
        tool: &'static str,
        arguments: &Value,
        era: Era,
        called_at: &mut Instant,
    ) -> Result<CallToolResult> {
        let url = self.site.lock().connector_url.clone();
        let url = url.context("no connector is set up")?;
        let session = connect(&self.site.http, &url, era).await?;

        let mut request = CallToolRequestParams::new(tool);
        request.arguments = arguments.as_object().cloned();
        let meta = json!({
            "openai/session": self.conversation(|conversation| conversation.mcp_session.clone()),
            "openai/subject": "v1/simulated-user",
            "openai/locale": "en-US",
        });
        request.meta = meta.as_object().cloned().map(Into::into);
        *called_at = Instant::now();
        session
            .call_tool(request)
            .await
            .map_err(|error| match error {
                rmcp::ServiceError::McpError(refusal) => {
                    anyhow!("the connector refused: {refusal}")
                }
                _ => anyhow!("the connection broke during the call"),
            })
    }
}

fn text_of(result: CallToolResult) -> Result<String, String> {
    let blocks = result.content.iter().filter_map(|block| block.as_text());
    let text = blocks.map(|block| block.text.as_str()).collect();
    if result.is_error == Some(true) {
        Err(text)
    } else {
        Ok(text)
    }
}

/// Cuts at the last line end that fits, and says whether it had to.
fn cut_to(text: &mut String, limit: usize) -> bool {
    if text.len() <= limit {
        return false;
    }
    let fits = text.floor_char_boundary(limit);
    text.truncate(text[..fits].rfind('\n').unwrap_or(fits));
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_result_is_cut_at_a_line_or_a_character() {
        for (text, limit, kept) in [("ab\ncd", 5, "ab\ncd"), ("ab\ncd", 4, "ab"), ("éé", 3, "é")]
        {
            let mut result = text.to_string();
            assert_eq!(cut_to(&mut result, limit), text != kept);
            assert_eq!(result, kept);
        }
    }
}
