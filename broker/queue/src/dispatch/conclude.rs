//! Carries out what `turn_outcome` decides when a turn has ended without an answer.

use handoff_protocol::{Reason, message::MessageKind};

use super::{
    lane::{Lane, LaneEnded, Step},
    watching::Sent,
};
use crate::{
    lifecycle::Event,
    sending::Outgoing,
    turn_outcome::{Next, TurnOutcome},
};

impl Lane {
    pub async fn after_turn(
        &mut self,
        sent: &Sent,
        notice: Option<Reason>,
        approval_unused: bool,
    ) -> Step<Outgoing> {
        let whole = sent.is_whole();
        let messages = self.retry_storage(|| self.queue.messages(&self.id)).await?;
        let reminders = |after_outage| {
            messages
                .iter()
                .filter(|message| {
                    message.kind == MessageKind::Reminder && message.after_outage == after_outage
                })
                .count()
        };
        let outcome = TurnOutcome {
            notice,
            whole,
            fetched: self.task.state.fetched(),
            outage: !whole
                && (sent.start.is_none_or(|start| start.outage(&self.queue))
                    | self.queue.deps.link.check(true).await.is_err()),
            approval_unused,
            reminded: reminders(false) > 0,
            reminders_after_outages: reminders(true),
            may_read_page: self.may_read_page(),
            needs_connector: self.needs_connector(),
            movable: sent.first
                && !self.task.continues_a_chat()
                && self.assignment.pool.is_some()
                && messages.iter().all(|message| message.intent.url.is_some()),
        };
        if notice == Some(Reason::ChatFull) || notice == Some(Reason::ToolsRefused) && !whole {
            self.retry_storage(|| self.queue.retire(&self.assignment))
                .await?;
        }
        match outcome.next() {
            Next::Send { kind, after_outage } => Ok(Outgoing {
                kind,
                after_outage,
                first: false,
            }),
            Next::ReadReply => self.take_reply(&messages).await,
            Next::ReadUnsubmitted => self.take_unsubmitted_answer(&messages).await,
            Next::Move => {
                self.retry_storage(|| self.queue.void_message(&self.id, Some(Event::Displace)))
                    .await?;
                Err(LaneEnded)
            }
            Next::Fail(reason) => self.end_with(Event::Fail(reason.into())).await,
            Next::TimeOut(reason) => self.end_with(Event::TimeOut(reason.into())).await,
        }
    }
}
