//! The four conversation tools, `handoff chats` and `handoff ask --chat`.

mod asking;
mod browsing;
mod on_the_api;

use serde_json::{Value, json};

use crate::support::{Mcp, tool_text};

pub const ASK: &str = "ask_chatgpt_tool";
const RESPONSE: &str = "get_chatgpt_response_tool";
pub const LIST: &str = "list_conversations_tool";
pub const READ: &str = "read_conversation_tool";

async fn call_with(ide: &Mcp, meta: Value, tool: &str, arguments: Value) -> Result<String, String> {
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    tool_text(&ide.request("tools/call", params).await)
}

pub async fn call(ide: &Mcp, tool: &str, arguments: Value) -> Result<String, String> {
    call_with(ide, json!({}), tool, arguments).await
}

/// Follows the notes that end each page but the last. Returns the whole text and how many pages it had.
async fn join_pages(
    ide: &Mcp,
    mut text: String,
    tool: &str,
    mut arguments: Value,
) -> (String, usize) {
    let (mut whole, mut page) = (String::new(), 1);
    while let Some((start, note)) = text.rsplit_once(&format!("\n\n[Page {page} of ")) {
        page += 1;
        assert!(
            note.contains(tool) && note.ends_with(&format!("page {page}.]")),
            "{note}"
        );
        whole += start;
        arguments["page"] = page.into();
        text = call(ide, tool, arguments.clone()).await.unwrap();
    }
    (whole + &text, page)
}
