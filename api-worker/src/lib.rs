//! A backend for any OpenAI-compatible chat completions API.

mod archive;
mod chat;
mod endpoint;
mod events;
mod failure;
mod history;
mod proxy;
mod reply;
mod thoughts;
mod toolbox;
mod truncation;
mod work;

use std::{
    fmt::Display,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use async_trait::async_trait;
use handoff_protocol::{
    Problem, Reason, TaskId,
    api::Diagnosis,
    backend::{Backend, Chat, ChatList, ChatPlace, Transcript},
    keys::Keys,
    settings::BackendKind,
    tools::ToolHost,
};
use handoff_settings::{Home, LiveSettings};

use self::{
    archive::{Archive, ChatId},
    chat::ApiChat,
    endpoint::Endpoint,
    failure::Failure,
    history::Turn,
};

struct Shared {
    settings: LiveSettings,
    keys: Arc<dyn Keys>,
    archive: Archive,
    tools: OnceLock<Arc<dyn ToolHost>>,
    /// The last attempt to connect failed.
    unreachable: AtomicBool,
}

pub struct ApiBackend(Arc<Shared>);

fn no_model() -> Problem {
    Problem::with_note(Reason::ApiNotConfigured, "no model is set")
        .with_action("Set `api.model` to the name of one of the API's models.")
}

/// The problem for a chat that cannot be opened. It has its own wording, because the usual one
/// mentions ChatGPT.
fn unavailable(cause: impl Display) -> Problem {
    Problem {
        reason: Reason::ChatUnavailable,
        detail: format!("Handoff cannot open this API chat. ({cause})"),
        action: "Ask again in a new chat.".into(),
    }
}

impl ApiBackend {
    /// Creates the backend. It reads no key and makes no connection until a task is sent to it.
    pub fn new(home: Home, settings: LiveSettings, keys: Arc<dyn Keys>) -> Self {
        Self(Arc::new(Shared {
            settings,
            keys,
            archive: Archive::new(&home),
            tools: OnceLock::new(),
            unreachable: AtomicBool::new(false),
        }))
    }

    /// Gives the backend its tools. This is separate from `new`, because the tools need the queue
    /// and the queue needs its backends. Only the first call has an effect.
    pub fn offer(&self, tools: Arc<dyn ToolHost>) {
        self.0.tools.get_or_init(|| tools);
    }

    async fn saved(&self, url: &str) -> Result<(ChatId, Vec<Turn>), Problem> {
        let missing = || unavailable("none is stored at that address");
        let id = ChatId::from_url(url).ok_or_else(missing)?;
        match self.0.archive.turns(id).await.map_err(unavailable)? {
            turns if turns.is_empty() => Err(missing()),
            turns => Ok((id, turns)),
        }
    }

    /// Checks the configuration against the server. `Ok` may hold a warning.
    async fn examine(&self) -> Result<Option<String>, Problem> {
        let settings = self.0.settings.borrow().api.clone();
        let endpoint = Endpoint::new(&settings, &*self.0.keys).await?;
        let models = match endpoint.models().await {
            Ok(models) => models,
            // Not every server lists its models, or lets every key see the list.
            Err(Failure::Complaint(complaint))
                if matches!(complaint.status, Some(403..=405 | 501)) =>
            {
                None
            }
            Err(failure) => {
                let mut problem = failure.problem(endpoint.key());
                // Reword the advice, because a diagnosis has no task to retry.
                problem.action = match problem.fix_before_the_task() {
                    Some(fix) if !matches!(failure, Failure::Stalled(_)) => fix,
                    _ => Reason::ApiUnreachable.action().into(),
                };
                return Err(problem);
            }
        };
        let model = settings.model.ok_or_else(no_model)?;
        // An unlisted model is only a warning, because llama.cpp accepts any name.
        Ok(match models {
            Some(models) if models.contains(&model) => None,
            Some(models) => Some(format!(
                "The model {model} is not among the {} that the API lists; check `api.model`.",
                models.len()
            )),
            None => Some(
                "The API gives no list of models; check `api.base_url`, which usually ends in /v1."
                    .into(),
            ),
        })
    }
}

#[async_trait]
impl Backend for ApiBackend {
    fn kind(&self) -> BackendKind {
        BackendKind::Api
    }

    async fn start(&self, _in_use: Vec<ChatPlace>) {}

    async fn open(&self, place: &ChatPlace) -> Result<Arc<dyn Chat>, Problem> {
        let id = match &place.url {
            Some(url) => self.saved(url).await?.0,
            None => ChatId::generate(),
        };
        Ok(Arc::new(ApiChat::new(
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
            .and_then(|url| ChatId::from_url(url));
        Ok(id.map(|id| {
            Arc::new(ApiChat::new(self.0.clone(), id, place.url.is_some())) as Arc<dyn Chat>
        }))
    }

    async fn list_chats(&self) -> Result<ChatList, Problem> {
        self.0.archive.list().await.map_err(unavailable)
    }

    async fn read_chat(&self, url: &str) -> Result<Transcript, Problem> {
        Ok(history::transcript(&self.saved(url).await?.1))
    }

    async fn forget(&self, url: &str) {
        if let Some(id) = ChatId::from_url(url)
            && let Err(error) = self.0.archive.remove(id).await
        {
            tracing::warn!(%error, "cannot delete an API chat");
        }
    }

    async fn forget_task(&self, url: &str, task: &TaskId) {
        if let Some(id) = ChatId::from_url(url)
            && let Err(error) = self.0.archive.erase(id, task).await
        {
            tracing::warn!(%error, "cannot delete a turn of an API chat");
        }
    }

    async fn diagnose(&self) -> Diagnosis {
        let finding = self.examine().await;
        Diagnosis {
            problem: finding.as_ref().err().cloned(),
            doubt: finding.ok().flatten(),
            ..Diagnosis::default()
        }
    }

    /// Nothing to do: a request ends with the process, and its turn is already on disk.
    async fn shut_down(&self, _in_use: Vec<ChatPlace>) {}
}
