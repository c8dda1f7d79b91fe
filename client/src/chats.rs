//! Chats as plain text, the same for an agent and for a terminal.

use handoff_protocol::backend::{ChatList, ReadChat, Speaker};

pub const PARTIAL_LIST: &str = "This list is partial: there may be older chats.";
pub const PARTIAL_READ: &str =
    "This read is partial: messages may be missing, or the last one unfinished.";

pub fn list_text(list: &ChatList) -> String {
    if list.chats.is_empty() {
        // Programs match on this exact text.
        return "No conversations found in sidebar.".into();
    }
    let numbered = list.chats.iter().zip(1..);
    let lines = numbered.map(|(chat, number)| format!("{number}. {}", chat.title));
    lines.collect::<Vec<_>>().join("\n")
}

/// `note` comes between the title and the messages.
pub fn transcript_text(read: &ReadChat, note: Option<&str>) -> String {
    let mut blocks = vec![format!("=== {} ===", read.chat.summary.title)];
    blocks.extend(note.map(|note| format!("[{note}]")));
    for message in &read.transcript.messages {
        let speaker = match message.speaker {
            Speaker::User => "User:\n",
            Speaker::Assistant => "Assistant:\n",
            Speaker::Unknown => "",
        };
        blocks.push(format!("{speaker}{}", message.text));
    }
    blocks.join("\n\n")
}
