//! OpenAI's Codex CLI as a backend. It has the user's login, and the model gets only Handoff's tools.

mod catalog;
mod failure;
mod items;
mod launch;
mod private_home;
mod program;
mod rehearsal;
mod server;
mod thread;
mod turn;

use std::sync::Arc;

use async_trait::async_trait;
use handoff_local_chat::{Conversation, Engine, LocalBackend, Work, effort_name};
use handoff_protocol::{
    ModelChoice, Problem, Reason, api::Diagnosis, settings::BackendKind, tools::ToolSpec,
};
use handoff_secrets::KnownSecrets;
use handoff_settings::{Home, Kept, LiveSettings};

pub use self::program::locate;
use self::{
    failure::needs_chatgpt,
    launch::{Launched, Launcher},
    thread::Plan,
    turn::CodexTurn,
};

struct Codex {
    settings: LiveSettings,
    launcher: Arc<Launcher>,
}

/// Creates the backend. It starts no program until a task is sent to it.
pub fn backend(home: &Home, settings: LiveSettings, secrets: KnownSecrets) -> LocalBackend {
    let codex = Codex {
        settings: settings.clone(),
        launcher: Arc::new(Launcher::new(home, secrets)),
    };
    LocalBackend::new(codex, home.path(Kept::CodexChats), settings)
}

impl Codex {
    /// Starts Codex, and a thread that is shown to have only `tools`. Nothing reaches a model.
    async fn open(
        &self,
        tools: &[ToolSpec],
        choice: &mut ModelChoice,
    ) -> Result<CodexTurn, Problem> {
        let settings = self.settings.borrow().codex.clone();
        choice.model = choice.model.take().or(settings.model.clone());
        choice.effort = choice.effort.or(settings.effort);
        let effort =
            (choice.effort).map(|effort| effort_name(effort).ok_or_else(|| needs_chatgpt("Pro")));
        let effort = effort.transpose()?;
        let Launched {
            mut server,
            catalog,
            is_openai,
        } = self.launcher.clone().launch(settings).await?;
        // An unlisted name is passed on, as another provider has models of its own.
        let listed = (choice.model.as_deref()).and_then(|name| catalog.slug_of(name));
        if is_openai && listed.is_none() && choice.is_pro() {
            let offered = catalog.listed().join(", ");
            return Err(needs_chatgpt(&format!("Pro model, only {offered}")));
        }
        let model = listed.or(choice.model.as_deref());
        let plan = Plan::new(&mut server, tools, model, effort).await?;
        rehearsal::rehearse(&mut server, &plan).await?;
        let thread = thread::start(&mut server, plan.thread.clone()).await?;
        let is_text_only = catalog.is_text_only(&thread.model);
        Ok(CodexTurn::new(server, plan, thread, is_text_only))
    }
}

#[async_trait]
impl Engine for Codex {
    fn kind(&self) -> BackendKind {
        BackendKind::Codex
    }

    fn failure(&self) -> Reason {
        Reason::CodexFailed
    }

    async fn start(&self) {
        self.launcher.remove_leftovers().await;
    }

    async fn prepare(
        &self,
        work: &mut Work,
        choice: &mut ModelChoice,
    ) -> Result<Box<dyn Conversation>, Problem> {
        let tools = (work.toolbox.as_ref()).map_or(&[][..], |toolbox| &toolbox.specs);
        let mut turn = self.open(tools, choice).await?;
        turn.load(work).await?;
        Ok(Box::new(turn))
    }

    async fn diagnose(&self) -> Diagnosis {
        self.launcher.forget_obstacle().await;
        match self.open(&[], &mut ModelChoice::default()).await {
            Ok(turn) => Diagnosis {
                layout: Some(format!("Ready, with {}", turn.model())),
                ..Diagnosis::default()
            },
            Err(mut problem) => {
                // A diagnosis has no task to retry.
                problem.action = match problem.action == Reason::CodexFailed.action() {
                    true => "Check that `codex` works in a terminal.".into(),
                    false => problem.fix(),
                };
                Diagnosis {
                    problem: Some(problem),
                    ..Diagnosis::default()
                }
            }
        }
    }
}
