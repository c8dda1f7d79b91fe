//! `list_conversations_tool` and `read_conversation_tool`.

use std::{collections::VecDeque, sync::Arc};

use handoff_protocol::{Error, backend::ChatQuery, limits, settings::BackendKind, tools::ToolCall};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::{LIST_CHATS, READ_CHAT, host::Allowance};
use crate::{Client, chats};

const TEXTS_KEPT: usize = 8;

#[derive(Deserialize, JsonSchema)]
pub struct ListInput {
    /// Whose chats to list. Set it only if the user asks; the default is their setting.
    backend: Option<BackendKind>,
    /// The page of a long list to return. Default: 1.
    #[schemars(range(min = 1))]
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadInput {
    /// The chat's title, a part of that, or its address.
    #[schemars(length(min = 1, max = limits::PATH))]
    conversation: String,
    /// Where the chat is. Set it only if the user asks; the default is their setting.
    backend: Option<BackendKind>,
    /// The page of a long chat to return. Default: 1.
    #[schemars(range(min = 1))]
    page: Option<usize>,
}

/// The latest texts, so that later pages fit the first and cost no further visit to ChatGPT.
#[derive(Default)]
pub struct Conversations(Mutex<VecDeque<(Source, Arc<str>)>>);

type Source = (&'static str, ChatQuery);

impl Conversations {
    pub async fn list(
        &self,
        client: &Client,
        call: &ToolCall,
        allowance: Allowance,
    ) -> Result<String, Error> {
        let ListInput { backend, page } = call.input()?;
        let query = ChatQuery {
            backend,
            ..ChatQuery::default()
        };
        let fetch = async {
            call.progress.send_replace("Listing the chats.".into());
            let list = client.list_chats(backend).await?;
            let text = chats::list_text(&list);
            Ok(match list.partial {
                true => format!("{text}\n\n[{}]", chats::PARTIAL_LIST),
                false => text,
            })
        };
        self.page(allowance, (LIST_CHATS, query), page, fetch).await
    }

    pub async fn read(
        &self,
        client: &Client,
        call: &ToolCall,
        allowance: Allowance,
    ) -> Result<String, Error> {
        let input: ReadInput = call.input()?;
        let query = ChatQuery {
            backend: input.backend,
            chat: input.conversation,
        };
        let fetch = async {
            call.progress.send_replace("Reading the chat.".into());
            let read = client.read_chat(&query).await?;
            let note = read.transcript.partial.then_some(chats::PARTIAL_READ);
            Ok(chats::transcript_text(&read, note))
        };
        let source = (READ_CHAT, query.clone());
        self.page(allowance, source, input.page, fetch).await
    }

    async fn page(
        &self,
        allowance: Allowance,
        source: Source,
        page: Option<usize>,
        fetch: impl Future<Output = Result<String, Error>>,
    ) -> Result<String, Error> {
        let page = page.unwrap_or(1);
        let next = format!("{} with the same arguments and", source.0);
        let kept = (self.0.lock().await.iter())
            .find(|(earlier, _)| page != 1 && *earlier == source)
            .map(|(_, text)| text.clone());
        let text = match kept {
            Some(text) => text,
            None => {
                let text = Arc::<str>::from(allowance.limit(Instant::now(), fetch).await?);
                let mut kept = self.0.lock().await;
                kept.push_front((source, text.clone()));
                kept.truncate(TEXTS_KEPT);
                text
            }
        };
        Ok(allowance.page(&text, page, &next)?.0)
    }
}
