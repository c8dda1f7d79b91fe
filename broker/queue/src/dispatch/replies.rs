//! Answers read off the page, which happens only by the user's choice.

use std::time::Duration;

use handoff_protocol::{
    Answer, Error, Problem, Reason, Status, TaskId, Via,
    backend::{Backend, Chat, Readiness, TurnState},
    message::MessageKind,
};
use handoff_settings::ReplyMode;

use super::{
    assigning,
    lane::{Lane, LaneEnded, OpenChat, Step},
};
use crate::{
    Queue, Result,
    lifecycle::Event,
    page_only::PAGE_ONLY_FOR,
    sending::Outgoing,
    store::{account, outbox::Message},
};

/// A reply that is shorter than this is more likely an excuse than the answer.
const SHORTEST_UNSUBMITTED_ANSWER: usize = 200;
const PAGE_LOAD: Duration = Duration::from_secs(20);

/// After a reminder the answer may be in either turn, with only a remark in the other.
async fn longest_reply(
    chat: &dyn Chat,
    messages: &[Message],
) -> std::result::Result<String, Problem> {
    let mut best = Err(Reason::ReplyUnreadable.into());
    for message in messages {
        chat.follow(&message.intent).await;
        let reply = chat.read_reply().await;
        if reply.as_ref().ok().map(String::len) >= best.as_ref().ok().map(String::len) {
            best = reply;
        }
    }
    best
}

fn reading_via(backend: &dyn Backend) -> Via {
    match backend.capabilities().chatgpt {
        true => Via::Page,
        false => Via::Api,
    }
}

impl Lane {
    pub fn may_read_page(&self) -> bool {
        self.queue.settings().chat.reply != ReplyMode::Mcp
    }

    /// Whether the task is useless without the local tools, which only a fetch gives its chat.
    pub fn needs_connector(&self) -> bool {
        let header = &self.task.header;
        (header.part.is_some() || header.write) && self.queue.settings().workbench.is_in_use()
    }

    /// Names the model for the page-only marks: the one asked for, or else the one that the picker
    /// shows.
    fn model_key(&self) -> String {
        let (chat, requested) = (&self.queue.settings().chat, &self.task.header.requested);
        let picked = self
            .open
            .as_ref()
            .and_then(|open| open.observations.borrow().picked_model.clone());
        match (
            requested.model.as_ref().or(chat.model.as_ref()),
            requested.effort.or(chat.effort),
        ) {
            (None, None) => picked.unwrap_or_default(),
            (model, effort) => serde_json::json!([model, effort]).to_string(),
        }
    }

    pub async fn is_page_only(&self) -> Step<bool> {
        if !self.may_read_page() || self.needs_connector() {
            return Ok(false);
        }
        let key = self.model_key();
        let read = || async {
            Ok(account::page_only_since(&mut *self.queue.store.read().await?, &key).await?)
        };
        Ok(self
            .retry_storage(read)
            .await?
            .is_some_and(|since| self.queue.now().is_within(PAGE_ONLY_FOR, since)))
    }

    /// Takes the reply to the latest message as the answer.
    pub async fn take_reply<T>(&mut self, messages: &[Message]) -> Step<T> {
        let Some(open) = &mut self.open else {
            return Err(LaneEnded);
        };
        match open.chat.read_reply().await {
            Ok(reply) => self.accept(reply, messages).await,
            // The next lane finds the chat again.
            Err(_) if open.look().readiness == Readiness::Gone => Err(LaneEnded),
            Err(problem) => self.end_with(Event::Fail(problem)).await,
        }
    }

    pub async fn take_unsubmitted_answer(&mut self, messages: &[Message]) -> Step<Outgoing> {
        let Some(open) = &self.open else {
            return Err(LaneEnded);
        };
        match longest_reply(&*open.chat, messages).await {
            Ok(reply) if reply.chars().count() >= SHORTEST_UNSUBMITTED_ANSWER => {
                self.accept(reply, messages).await
            }
            _ => Ok(Outgoing {
                kind: MessageKind::Whole,
                after_outage: false,
                first: false,
            }),
        }
    }

    async fn accept<T>(&mut self, result: String, messages: &[Message]) -> Step<T> {
        let answer = Answer::from(result);
        let via = reading_via(&*self.backend()?);
        if let Err(error) = answer.check(via) {
            return self
                .end_with(Event::Fail(Problem::with_note(
                    Reason::ReplyUnreadable,
                    error,
                )))
                .await;
        }
        if messages
            .iter()
            .any(|message| message.kind == MessageKind::Dispatch)
        {
            let key = self.model_key();
            let learn = || {
                let key = key.clone();
                self.queue.write(move |write| {
                    Box::pin(async move {
                        account::learn_page_only(&mut write.db, &key, write.now).await
                    })
                })
            };
            self.retry_storage(learn).await?;
        }
        self.retry_storage(|| self.queue.submit(&self.id, answer.clone(), via))
            .await?;
        Err(LaneEnded)
    }
}

impl Queue {
    /// Reads the reply to a task that ended without an answer, and takes it as the answer.
    pub async fn recover(&self, id: &TaskId) -> Result<()> {
        let task = self.stored(id).await?;
        match task.state.status {
            Status::Completed => return Ok(()),
            Status::Failed | Status::TimedOut => {}
            status => {
                return Err(Error::conflict(format!(
                    "{id} is {status}; only a task that failed or timed out can be recovered."
                )));
            }
        }
        let no_chat = || {
            Error::conflict(format!(
                "Handoff knows of no chat for {id}. Pass the answer to `handoff answer {id}`, or run `handoff retry {id}`."
            ))
        };
        let messages = self.messages(id).await?;
        let mut latest = messages.last().cloned().ok_or_else(no_chat)?;
        // If the research never started there is no report, so the ordinary reply is read.
        latest.intent.selected.deep_research &= task
            .state
            .problem
            .as_ref()
            .is_none_or(|problem| problem.reason != Reason::ResearchNotStarted);
        let assignment =
            assigning::stored_assignment(&mut *self.store.read().await?, &task).await?;
        let unreadable = |problem: Problem| Error::conflict(problem.for_task(id).to_string());
        let backend = self.backend(assignment.backend)?;
        let via = reading_via(&*backend);
        // On a task of its own, so that the chat is given back even if the caller hangs up.
        let reading = tokio::spawn(async move {
            let Some(chat) = backend.reattach(&assignment.place).await? else {
                return Ok(None);
            };
            chat.follow(&latest.intent).await;
            let mut open = OpenChat::new(chat);
            let loaded = open.observations.wait_for(|seen| {
                matches!(seen.turn, TurnState::Ended { .. })
                    || seen.readiness == Readiness::Gone
                    || seen.blocked_by() == Some(Reason::ChoiceNeeded)
            });
            let _ = tokio::time::timeout(PAGE_LOAD, loaded).await;
            let seen = open.look();
            let relevant = if latest.kind == MessageKind::Whole {
                std::slice::from_ref(&latest)
            } else {
                &messages
            };
            let reply = match (seen.turn, seen.readiness) {
                (TurnState::Ended { .. }, _) => {
                    longest_reply(&*open.chat, relevant).await.map(Some)
                }
                (_, Readiness::Blocked(problem)) if problem.reason == Reason::ChoiceNeeded => {
                    Err(problem)
                }
                (TurnState::Unseen, Readiness::Blocked(problem)) => Err(problem),
                (TurnState::Unseen, _) => Err(Problem::with_note(
                    Reason::ReplyUnreadable,
                    "the chat does not show this task's turn",
                )),
                _ => Err(Reason::ChatBusy.into()),
            };
            open.chat.close().await;
            reply
        });
        let reply = reading
            .await
            .unwrap_or_else(|_| Err(Reason::ReplyUnreadable.into()));
        let result = reply.map_err(unreadable)?.ok_or_else(no_chat)?;
        self.submit(id, Answer::from(result), via).await.map(drop)
    }
}
