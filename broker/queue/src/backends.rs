//! Which backend a task goes to, and the limits that apply to all tasks on a backend.

use std::sync::Arc;

use handoff_protocol::{
    Error, ModelChoice, Problem, api::Diagnosis, backend::Backend, settings::BackendKind,
};
use handoff_settings::ChatSettings;

use crate::{Queue, Result, store::tasks::Task};

impl Task {
    /// The backend that the task waits for while it is queued.
    pub fn destination(&self, chat: &ChatSettings) -> BackendKind {
        // With the manual backend, nothing is automated unless the asker names another.
        let by_hand = chat.backend == BackendKind::Manual && self.header.backend.is_none();
        match self.manual || by_hand {
            true => BackendKind::Manual,
            false => self.route.unwrap_or(chat.backend),
        }
    }

    /// Whether a follow-up could be sent.
    pub fn has_chat(&self) -> bool {
        self.chat_url.is_some()
            || !self.manual && (self.state.status.is_open() || self.chat.is_some())
    }

    /// Whether the task must go to one particular chat.
    pub fn continues_a_chat(&self) -> bool {
        self.header.follow_up_to.is_some() || self.header.in_chat.is_some()
    }

    /// The model and effort that the asker named. The settings fill the gaps for ChatGPT only, as
    /// they name entries in its picker.
    pub fn choice(&self, chat: &ChatSettings, backend: &dyn Backend) -> ModelChoice {
        let mut choice = self.header.requested.clone();
        if backend.capabilities().chatgpt {
            choice.model = choice.model.or_else(|| chat.model.clone());
            choice.effort = choice.effort.or(chat.effort);
        }
        choice
    }
}

impl Queue {
    pub fn backend(&self, kind: BackendKind) -> Result<Arc<dyn Backend>> {
        let mut backends = self.deps.backends.iter();
        let found = backends.find(|backend| backend.kind() == kind).cloned();
        found.ok_or_else(|| {
            Error::conflict(format!(
                "The {kind} backend has no chats that Handoff can reach; name another backend, or change `chat.backend`."
            ))
        })
    }

    /// Diagnoses `kind`, or else the backend in the settings. For `manual`, it diagnoses the
    /// default backend.
    pub async fn diagnose(&self, kind: Option<BackendKind>) -> Result<Diagnosis> {
        let kind = match kind.unwrap_or(self.settings().chat.backend) {
            BackendKind::Manual => ChatSettings::default().backend,
            kind => kind,
        };
        Ok(self.backend(kind)?.diagnose().await)
    }

    /// The account's pause, if there is one and this backend uses the ChatGPT account.
    pub(crate) fn pause_of(&self, kind: BackendKind) -> Option<Problem> {
        self.pause().filter(|_| kind.capabilities().chatgpt)
    }

    /// The problem that stops every task on this backend.
    pub(crate) fn blocker(&self, kind: BackendKind) -> Option<Problem> {
        self.pause_of(kind)
            .or_else(|| self.wait_reasons.blocking(kind).map(|(_, problem)| problem))
    }

    /// The blocker that users see, which includes a failing read of the queue. The scheduler
    /// ignores that one, so that it keeps trying.
    pub(crate) fn shown_blocker(&self, kind: BackendKind) -> Option<Problem> {
        let unreadable = self.wait_reasons.unreadable.borrow().clone();
        unreadable.or_else(|| self.blocker(kind))
    }

    /// How many chats may work at once on this backend now.
    pub(crate) fn chat_limit(&self, kind: BackendKind) -> usize {
        self.limit_chats(kind, self.settings().chat.workers)
    }

    /// Limits a number of chats to what the backend and a recent throttle allow.
    pub(crate) fn limit_chats(&self, kind: BackendKind, mut chats: usize) -> usize {
        if kind.capabilities().chatgpt {
            chats = self.account.borrow().chat_limit(chats, self.now());
        }
        chats.min(kind.capabilities().most_chats)
    }
}
