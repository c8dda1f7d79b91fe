//! Which backend a task goes to, and what holds for all tasks on one.

use std::sync::Arc;

use handoff_protocol::{
    Error, ModelChoice, Problem,
    api::Diagnosis,
    backend::Backend,
    settings::{BackendKind, ChatSettings},
};

use crate::{Queue, Result, store::tasks::Task};

impl Task {
    /// The backend that it waits for while it is queued.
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

    /// Whether it makes sense in one particular chat only.
    pub fn continues_a_chat(&self) -> bool {
        self.header.follow_up_to.is_some() || self.header.in_chat.is_some()
    }

    /// What the asker named, and for the rest the settings, which name things in ChatGPT's picker.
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
        let mut backends = self.parts.backends.iter();
        let found = backends.find(|backend| backend.kind() == kind).cloned();
        found.ok_or_else(|| {
            Error::conflict(format!(
                "The {kind} backend has no chats that Handoff can reach; name another backend, or change `chat.backend`."
            ))
        })
    }

    /// Unless `kind` says otherwise, of the backend in the settings; by hand, of the default one.
    pub async fn diagnose(&self, kind: Option<BackendKind>) -> Result<Diagnosis> {
        let kind = match kind.unwrap_or(self.settings().chat.backend) {
            BackendKind::Manual => ChatSettings::default().backend,
            kind => kind,
        };
        Ok(self.backend(kind)?.diagnose().await)
    }

    /// Why nothing may be done in the user's account just now, if this backend would.
    pub(crate) fn pause_of(&self, kind: BackendKind) -> Option<Problem> {
        self.pause().filter(|_| kind.capabilities().chatgpt)
    }

    /// What is in the way of every task on this backend.
    pub(crate) fn blocker(&self, kind: BackendKind) -> Option<Problem> {
        self.pause_of(kind)
            .or_else(|| self.holds.blocking(kind).map(|(_, problem)| problem))
    }

    /// As the user is told it. The scheduler must keep trying a read that fails.
    pub(crate) fn in_the_way(&self, kind: BackendKind) -> Option<Problem> {
        let unreadable = self.holds.unreadable.borrow().clone();
        unreadable.or_else(|| self.blocker(kind))
    }

    /// How many of its chats may work at once now.
    pub(crate) fn workers(&self, kind: BackendKind) -> usize {
        self.at_most(kind, self.settings().chat.workers)
    }

    /// As many of `workers` as the backend, and a recent throttle, allow.
    pub(crate) fn at_most(&self, kind: BackendKind, mut workers: usize) -> usize {
        if kind.capabilities().chatgpt {
            workers = self.account.borrow().workers(workers, self.now());
        }
        workers.min(kind.capabilities().most_chats)
    }
}
