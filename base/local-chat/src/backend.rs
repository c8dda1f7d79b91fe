//! Makes a [`Backend`] of an [`Engine`].

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, TaskId,
    api::Diagnosis,
    backend::{Backend, Chat, ChatList, ChatPlace, Transcript},
    settings::BackendKind,
    tools::ToolHost,
};
use handoff_settings::LiveSettings;

use crate::{
    Engine,
    archive::{Archive, ChatId},
    chat::{LocalChat, Shared, unavailable},
    history::{self, Turn},
};

pub struct LocalBackend(Arc<Shared>);

impl LocalBackend {
    /// Its chats are stored in `folder`.
    pub fn new(engine: impl Engine, folder: PathBuf, settings: LiveSettings) -> Self {
        Self(Arc::new(Shared {
            engine: Box::new(engine),
            settings,
            archive: Archive::new(folder),
            tools: OnceLock::new(),
        }))
    }

    fn scheme(&self) -> &'static str {
        self.capabilities().scheme.unwrap_or_default()
    }

    async fn saved(&self, url: &str) -> Result<(ChatId, Vec<Turn>), Problem> {
        let missing = || unavailable("none is stored at that address");
        let id = ChatId::from_url(self.scheme(), url).ok_or_else(missing)?;
        match self.0.archive.turns(id).await.map_err(unavailable)? {
            turns if turns.is_empty() => Err(missing()),
            turns => Ok((id, turns)),
        }
    }
}

#[async_trait]
impl Backend for LocalBackend {
    fn kind(&self) -> BackendKind {
        self.0.engine.kind()
    }

    fn offer_tools(&self, tools: Arc<dyn ToolHost>) {
        self.0.tools.get_or_init(|| tools);
    }

    async fn start(&self, _in_use: Vec<ChatPlace>) {
        self.0.engine.start().await;
    }

    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem> {
        let id = match &place.url {
            Some(url) => self.saved(url).await?.0,
            None => ChatId::generate(self.scheme()),
        };
        Ok(Arc::new(LocalChat::new(
            self.0.clone(),
            id,
            place.url.is_some(),
        )))
    }

    async fn reattach(&self, place: &ChatPlace) -> Result<Option<Arc<dyn Chat>>, Problem> {
        let id = place
            .url
            .as_ref()
            .or(place.handle.as_ref())
            .and_then(|url| ChatId::from_url(self.scheme(), url));
        Ok(id.map(|id| {
            Arc::new(LocalChat::new(self.0.clone(), id, place.url.is_some())) as Arc<dyn Chat>
        }))
    }

    async fn list_chats(&self) -> Result<ChatList, Problem> {
        self.0
            .archive
            .list(self.scheme())
            .await
            .map_err(unavailable)
    }

    async fn read_chat(&self, url: &str) -> Result<Transcript, Problem> {
        Ok(history::transcript(&self.saved(url).await?.1))
    }

    async fn forget(&self, url: &str) {
        if let Some(id) = ChatId::from_url(self.scheme(), url)
            && let Err(error) = self.0.archive.remove(id).await
        {
            tracing::warn!(%error, "cannot delete a chat");
        }
    }

    async fn forget_task(&self, url: &str, task: &TaskId) {
        if let Some(id) = ChatId::from_url(self.scheme(), url)
            && let Err(error) = self.0.archive.erase(id, task).await
        {
            tracing::warn!(%error, "cannot delete a turn of a chat");
        }
    }

    async fn diagnose(&self) -> Diagnosis {
        self.0.engine.diagnose().await
    }

    /// Nothing to do: a request ends with the process, and its turn is already on disk.
    async fn shut_down(&self, _in_use: Vec<ChatPlace>) {}
}
