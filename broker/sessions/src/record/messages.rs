//! Adds a chat's own messages to its record, if the user lets Handoff read the page.

use std::collections::HashMap;

use handoff_protocol::{
    SessionId,
    backend::{ChatQuery, Speaker},
    sessions::EntryKind,
};
use handoff_settings::ReplyMode;
use sha2::{Digest, Sha256};

use super::estimate_tokens;
use crate::{
    Result, Sessions,
    store::{entries, sessions},
};

impl Sessions {
    pub(crate) fn read_messages_soon(&self, id: &SessionId) {
        let (this, id) = (self.clone(), id.clone());
        tokio::spawn(async move {
            if let Err(error) = this.read_messages(&id).await {
                tracing::info!(session = %id, code = ?error.code, "cannot read the chat's messages");
            }
        });
    }

    pub(crate) async fn read_messages(&self, id: &SessionId) -> Result<()> {
        if self.settings().chat.reply == ReplyMode::Mcp {
            return Ok(());
        }
        let detail = self.detail(id).await?;
        let Some(chat) = detail.chat_url else {
            return Ok(());
        };
        let read = self
            .deps
            .queue
            .read_chat(&ChatQuery {
                backend: None,
                chat,
            })
            .await?;
        if self.detail(id).await?.moves != detail.moves {
            return Ok(());
        }
        let mut seen: HashMap<String, u32> = HashMap::new();
        let messages = read.transcript.messages.into_iter().map(|message| {
            let kind = if message.speaker == Speaker::User {
                EntryKind::User
            } else {
                EntryKind::Assistant
            };
            let digest = hex::encode(Sha256::digest(format!(
                "{} {kind} {}",
                detail.moves, message.text
            )));
            let repeat = seen.entry(digest.clone()).or_default();
            *repeat += 1;
            entries::New {
                identity: Some(format!("{digest} {repeat}")),
                tokens: estimate_tokens(&message.text),
                ..entries::New::text(self.secrets(), id, kind, message.text)
            }
        });
        self.record(messages.collect()).await?;
        if !read.transcript.partial {
            let id = id.clone();
            self.write(move |db| {
                Box::pin(async move { sessions::set_messages_read(db, &id).await })
            })
            .await?;
        }
        Ok(())
    }
}
