//! A backend for any OpenAI-compatible chat completions API.

mod endpoint;
mod events;
mod failure;
mod proxy;
mod reply;
mod work;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use handoff_local_chat::{Conversation, Engine, LocalBackend, Work, effort_name, thoughts};
use handoff_protocol::{ModelChoice, Problem, Reason, api::Diagnosis, settings::BackendKind};
use handoff_secrets::KeyStore;
use handoff_settings::{Home, Kept, LiveSettings};

use self::{endpoint::Endpoint, failure::Failure, reply::Reply, work::Requests};

struct Api {
    settings: LiveSettings,
    keys: Arc<KeyStore>,
    /// The last attempt to connect failed.
    unreachable: Arc<AtomicBool>,
}

/// Creates the backend. It reads no key and makes no connection until a task is sent to it.
pub fn backend(home: &Home, settings: LiveSettings, keys: Arc<KeyStore>) -> LocalBackend {
    let api = Api {
        settings: settings.clone(),
        keys,
        unreachable: Arc::default(),
    };
    LocalBackend::new(api, home.path(Kept::ApiChats), settings)
}

fn no_model() -> Problem {
    Problem::with_note(Reason::ApiNotConfigured, "no model is set")
        .with_action("Set `api.model` to the name of one of the API's models.")
}

fn no_pro() -> Problem {
    Problem::with_note(Reason::ModelUnavailable, "only ChatGPT has the effort pro")
        .with_action("Ask again with another effort, or on the browser backend.")
}

impl Api {
    /// Checks the configuration against the server. `Ok` may hold a warning.
    async fn examine(&self) -> Result<Option<String>, Problem> {
        let settings = self.settings.borrow().api.clone();
        let endpoint = Endpoint::new(&settings, &self.keys).await?;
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
impl Engine for Api {
    fn kind(&self) -> BackendKind {
        BackendKind::Api
    }

    fn failure(&self) -> Reason {
        Reason::ApiFailed
    }

    fn takes_tools(&self) -> bool {
        self.settings.borrow().api.tools
    }

    async fn prepare(
        &self,
        work: &mut Work,
        choice: &mut ModelChoice,
    ) -> Result<Box<dyn Conversation>, Problem> {
        let settings = self.settings.borrow().api.clone();
        let effort = (choice.effort).map(|effort| effort_name(effort).ok_or_else(no_pro));
        let effort = effort.transpose()?;
        work.turn.model = (choice.model.clone().or(settings.model.clone())).ok_or_else(no_model)?;
        let endpoint = Endpoint::new(&settings, &self.keys).await?;
        // While the server is down, probe it first, which avoids writing a turn for each attempt.
        if self.unreachable.load(Ordering::Relaxed) {
            if let Err(failure @ Failure::Unreachable(_)) = endpoint.models().await {
                return Err(failure.problem(None));
            }
            self.unreachable.store(false, Ordering::Relaxed);
        }
        Ok(Box::new(Requests {
            endpoint,
            effort,
            most_rounds: settings.max_tool_rounds,
            unreachable: self.unreachable.clone(),
            streams: true,
            ask_for_usage: true,
            reply: Reply::default(),
        }))
    }

    async fn diagnose(&self) -> Diagnosis {
        let finding = self.examine().await;
        Diagnosis {
            problem: finding.as_ref().err().cloned(),
            doubt: finding.ok().flatten(),
            ..Diagnosis::default()
        }
    }
}
