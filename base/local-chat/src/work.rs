//! One turn while it runs: what is stored of it, what its observers see, and when it must end.

use std::time::Duration;

use async_trait::async_trait;
use handoff_protocol::{Problem, Reason, backend::Observation};
use humantime::format_duration;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    archive::{Archive, ChatId},
    history::{Outcome, Turn},
    toolbox::Toolbox,
};

/// A prepared turn's exchange with the model. Dropping it ends the exchange.
#[async_trait]
pub trait Conversation: Send {
    /// Sends the turn, serves the tool calls, and returns the answer. It is called at most once.
    ///
    /// Failing with `ApiUnreachable` before [`Work::leaving`] is cancelled puts the task back in
    /// the queue. Any other failure ends the task.
    async fn converse(&mut self, work: &mut Work) -> Result<String, Problem>;

    /// What the model had written when the turn failed.
    fn partial(&self) -> String;
}

pub struct Work {
    pub(crate) archive: Archive,
    pub(crate) chat: ChatId,
    pub earlier: Vec<Turn>,
    pub turn: Turn,
    pub toolbox: Option<Toolbox>,
    pub(crate) deadline: Duration,
    pub(crate) failure: Reason,
    pub observations: watch::Sender<Observation>,
    /// The engine must cancel this token when its first request starts to be sent. That is the
    /// message's receipt.
    pub leaving: CancellationToken,
}

impl Work {
    pub(crate) async fn save(&self) -> std::io::Result<()> {
        self.archive
            .save(self.chat, self.earlier.len(), &self.turn)
            .await
    }

    /// Saves the turn and only logs a failure, so that a paid reply is still delivered. Follow-ups
    /// will then lack it.
    pub async fn try_to_save(&self) {
        if let Err(error) = self.save().await {
            tracing::warn!(%error, "cannot store a chat");
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.turn.warn(warning);
        self.publish();
    }

    /// Shows the turn's usage, model and warnings to its observers.
    pub fn publish(&self) {
        self.observations.send_modify(|seen| {
            seen.usage = self.turn.usage;
            seen.reply_model.clone_from(&self.turn.reply_model);
            seen.warnings.clone_from(&self.turn.warnings);
        });
    }

    /// The answer, if the model has handed it in with a tool. The turn then ends, as a closing
    /// message would cost another request, and nobody would read it.
    pub fn take_submitted(&mut self) -> Option<String> {
        let answer = self.toolbox.as_mut()?.submitted.take()?;
        let closing = json!({ "role": "assistant", "content": "The answer is submitted." });
        self.turn.exchange.push(closing);
        Some(answer)
    }

    /// Whether the task was too large for the message, and the model has not fetched it.
    pub fn is_unread(&self) -> bool {
        self.turn.must_be_fetched() && !self.toolbox.as_ref().is_some_and(|toolbox| toolbox.fetched)
    }
}

/// Runs until there is an outcome, or until `stop`.
pub(crate) async fn run(
    work: &mut Work,
    conversation: &mut dyn Conversation,
    stop: &CancellationToken,
) -> Outcome {
    if (work.earlier.last()).is_some_and(|previous| work.turn.lacks(previous)) {
        work.warn(
            "The model did not see the question before this one, which was refused or too large."
                .into(),
        );
    }
    let (deadline, failure) = (work.deadline, work.failure);
    let answer = tokio::select! {
        biased;
        () = stop.cancelled() => Err(Problem::with_note(failure, "it was stopped")),
        answer = conversation.converse(work) => answer,
        // Time out slightly before the queue does, because its message would mention ChatGPT.
        () = tokio::time::sleep(deadline - deadline.min(Duration::from_secs(4)) / 4) => {
            let note = format!("it was not done after {}", format_duration(deadline));
            let fix = "If the model is just slow, raise `timeouts.answer`";
            Err(Problem::with_note(failure, note).with_fix_then_retry(fix))
        }
    };
    answer.map_or_else(
        |problem| Outcome::Failed {
            problem,
            partial: conversation.partial(),
        },
        Outcome::Answered,
    )
}
