//! The routes for chats that a backend already has.

use handoff_protocol::{
    Error, NewTask,
    backend::{ChatList, ChatQuery, FoundChat, ReadChat},
    settings::BackendKind,
};

use super::{Client, routes::SLOW_DEADLINE};

impl Client {
    pub async fn list_chats(&self, backend: Option<BackendKind>) -> Result<ChatList, Error> {
        let query = ChatQuery {
            backend,
            ..ChatQuery::default()
        };
        self.call(|daemon| daemon.get("chats").query(&query).timeout(SLOW_DEADLINE))
            .await
    }

    pub async fn read_chat(&self, query: &ChatQuery) -> Result<ReadChat, Error> {
        self.call(|daemon| daemon.post("chats/read").json(query).timeout(SLOW_DEADLINE))
            .await
    }

    /// Points `task` at the chat of this name on its backend, and returns that chat's title.
    pub async fn aim_at_chat(&self, task: &mut NewTask, name: String) -> Result<String, Error> {
        let query = ChatQuery {
            backend: task.backend,
            chat: name,
        };
        let FoundChat { backend, summary } = self
            .call(|daemon| {
                daemon
                    .post("chats/find")
                    .json(&query)
                    .timeout(SLOW_DEADLINE)
            })
            .await?;
        (task.backend, task.chat) = (Some(backend), Some(summary.url));
        Ok(summary.title)
    }
}
