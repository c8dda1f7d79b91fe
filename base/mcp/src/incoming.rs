//! Repairs a client's message before rmcp parses it, which would refuse or drop it.

use handoff_protocol::{json, tools};
use rmcp::transport::{
    async_rw::DEFAULT_MAX_LINE_LENGTH,
    common::http_header::{HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION},
};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};

const PIPE_BYTES: usize = 64 * 1024;

/// One JSON-RPC message, or bytes that were meant to be one.
pub struct Incoming {
    text: String,
    /// Null if the text is not JSON.
    message: Value,
}

impl Incoming {
    pub fn new(bytes: &[u8]) -> Self {
        let mut text = json::repair(bytes);
        let mut message: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some(arguments) = message.pointer_mut("/params/arguments")
            && let Some(Ok(decoded)) = arguments.as_str().map(tools::parse_arguments)
        {
            *arguments = decoded.into();
            text = format!("{message}\n");
        }
        Self { text, message }
    }

    pub fn message(&self) -> &Value {
        &self.message
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// The HTTP headers that must repeat parts of the body, since MCP 2026-07-28. An older request
    /// has no version in its body, and needs none of them.
    pub fn mirrored_headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let params = &self.message["params"];
        let version = &params["_meta"]["io.modelcontextprotocol/protocolVersion"];
        [
            (HEADER_MCP_PROTOCOL_VERSION, version),
            (HEADER_MCP_METHOD, &self.message["method"]),
            (HEADER_MCP_NAME, &params["name"]),
        ]
        .into_iter()
        .filter(|_| version.is_string())
        .filter_map(|(name, value)| Some((name, value.as_str()?)))
    }
}

/// Wraps `input` so that each line is repaired. An overlong line passes through in pieces, and rmcp
/// refuses it.
pub fn repaired_lines(input: impl AsyncRead + Send + Unpin + 'static) -> impl AsyncRead + Unpin {
    let (reader, mut writer) = tokio::io::duplex(PIPE_BYTES);
    let mut input = BufReader::new(input);
    tokio::spawn(async move {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut input).take(DEFAULT_MAX_LINE_LENGTH as u64);
            let Ok(1..) = bounded.read_until(b'\n', &mut line).await else {
                break;
            };
            let text = Incoming::new(&line).into_text();
            if writer.write_all(text.as_bytes()).await.is_err() {
                break;
            }
        }
    });
    reader
}
