//! Watching a message that was, or may have been, sent, until its turn is over.

use std::{sync::atomic::Ordering, time::Duration};

use futures::future::{BoxFuture, OptionFuture};
use handoff_protocol::{
    AnsweredBy, Problem, Reason, Status, Timestamp,
    backend::{Delivery, Observation, Readiness, TurnState},
    message::MessageKind,
};
use tokio::time::{Instant, sleep_until};

use super::lane::{Backoff, Lane, OpenChat, Over, Step};
use crate::{
    Queue,
    aftermath::{Ending, Next},
    lifecycle::Event,
    sending::Outgoing,
    store::outbox::Message,
    turn::{Sight, TurnWatch, Verdict},
};

/// How often a page whose stream may be dead is loaded again.
const REVIVE_EVERY: Duration = Duration::from_secs(60);
/// When the wall clock gains this much on the monotonic one, the machine has slept.
const SLEEP: Duration = Duration::from_secs(10);

/// A moment from which to tell whether the connector has been out of reach.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    monotonic: Instant,
    wall: Timestamp,
    failed_calls: u64,
}

impl Start {
    pub fn now(queue: &Queue) -> Self {
        Self {
            monotonic: Instant::now(),
            wall: queue.now(),
            failed_calls: queue.failed_calls.load(Ordering::Relaxed),
        }
    }

    fn slept(&self, queue: &Queue) -> bool {
        queue.now().since(self.wall) > self.monotonic.elapsed() + SLEEP
    }

    fn outage(&self, queue: &Queue) -> bool {
        self.slept(queue) || queue.failed_calls.load(Ordering::Relaxed) != self.failed_calls
    }
}

pub struct Sent {
    /// `None`: ChatGPT fetched a task that we never sent.
    pub message: Option<Message>,
    pub first: bool,
    /// `None`: it was sent before this lane began.
    pub start: Option<Start>,
}

impl Sent {
    pub fn recovered(message: Option<Message>, first: bool) -> Self {
        Self {
            message,
            first,
            start: None,
        }
    }

    fn is_whole(&self) -> bool {
        self.message
            .as_ref()
            .is_some_and(|message| message.kind == MessageKind::Whole)
    }
}

/// What the watch keeps from one look to the next.
struct Vigil {
    sent: Sent,
    turn: TurnWatch,
    /// The backend's search for a message without a receipt.
    inquiry: Option<BoxFuture<'static, Delivery>>,
    reattach: Backoff,
    /// `None`: the chat cannot be found again.
    reattach_at: Option<Instant>,
    revived: Start,
    blocked_by: Option<Reason>,
    /// When a turn that stays silent is worth a person's look.
    silence_ends: Option<Instant>,
}

impl Lane {
    /// Returns the message to send next, if the turn ends without an answer and one is due.
    pub async fn supervise(&mut self, sent: Sent) -> Step<Outgoing> {
        let mut vigil = Vigil {
            reattach_at: sent.message.is_some().then(Instant::now),
            sent,
            turn: TurnWatch::new(self.queue.settings().timeouts, Instant::now()),
            inquiry: None,
            reattach: Backoff::new(Duration::from_millis(100), Duration::from_secs(5)),
            revived: Start::now(&self.queue),
            blocked_by: None,
            silence_ends: None,
        };
        self.reload().await?;
        loop {
            let seen = self.look(&mut vigil).await?;
            self.take_in(&mut vigil, &seen).await?;
            let deadline = match self.judge(&mut vigil, &seen).await? {
                Verdict::WaitUntil(deadline) => deadline,
                Verdict::Free => return Err(Over),
                Verdict::Overdue(reason) => {
                    return self.end_with(Event::TimeOut(reason.into())).await;
                }
                Verdict::Ended(notice) => return self.after_turn(&mut vigil, notice).await,
            };
            let chore_at = if self.open.is_some() {
                Some(vigil.revived.monotonic + REVIVE_EVERY)
            } else {
                vigil.reattach_at
            };
            let silence_ends = vigil.silence_ends.filter(|end| *end > Instant::now());
            let wake_at = chore_at
                .into_iter()
                .chain(silence_ends)
                .fold(deadline, Instant::min);
            let mut open = self.open.clone();
            tokio::select! {
                () = self.task_changed() => self.reload().await?,
                Some(()) = OptionFuture::from(open.as_mut().map(OpenChat::changed)) => {}
                () = sleep_until(wake_at) => {}
                Some(delivery) = OptionFuture::from(vigil.inquiry.as_mut()) => {
                    vigil.inquiry = None;
                    if let Some(again) = self.settle_inquiry(&mut vigil, delivery).await? {
                        return Ok(again);
                    }
                }
            }
        }
    }

    /// What the chat shows, after finding it again if it was lost.
    async fn look(&mut self, vigil: &mut Vigil) -> Step<Observation> {
        if self
            .open
            .as_mut()
            .is_some_and(|open| open.look().readiness == Readiness::Gone)
        {
            vigil.inquiry = None;
            vigil.reattach_at = Some(Instant::now() + vigil.reattach.next());
            self.close_chat().await;
        }
        if let Some(message) = &vigil.sent.message
            && self.open.is_none()
            && self.task.state.status != Status::Completed
            && vigil.reattach_at.is_some_and(|due| due <= Instant::now())
        {
            match self.queue.parts.backend.reattach(&self.seat.place).await {
                Ok(Some(chat)) => {
                    chat.follow(&message.intent).await;
                    self.open = Some(OpenChat::new(chat));
                }
                Ok(None) => {
                    self.show(None);
                    vigil.reattach_at = None;
                }
                Err(problem) => {
                    self.show(Some(problem));
                    vigil.reattach_at = Some(Instant::now() + vigil.reattach.next());
                }
            }
            self.reload().await?;
        }
        let Some(open) = &mut self.open else {
            return Ok(Observation::default());
        };
        if vigil.revived.monotonic.elapsed() >= REVIVE_EVERY {
            if vigil.revived.slept(&self.queue)
                || matches!(open.look().turn, TurnState::Interrupted | TurnState::Silent)
            {
                open.chat.refresh().await;
            }
            vigil.revived = Start::now(&self.queue);
        }
        Ok(open.look())
    }

    /// Stores what is new in an observation.
    async fn take_in(&mut self, vigil: &mut Vigil, seen: &Observation) -> Step<()> {
        let Some(message) = &mut vigil.sent.message else {
            return Ok(());
        };
        // A card in the message's own turn shows that it arrived, even where its bubble is missing.
        let approval = seen.blocked_by() == Some(Reason::ApprovalNeeded);
        let arrived = seen.receipt
            || vigil.sent.first
                && (self.task.state.fetched() || approval && seen.turn != TurnState::Unseen);
        if arrived && !message.receipt {
            self.persist(|| self.queue.record_receipt(&self.id)).await?;
            self.reload().await?;
            message.receipt = true;
            vigil.inquiry = None;
        }
        if self.open.is_none() || seen.readiness == Readiness::Gone {
            return Ok(());
        }
        self.record(message.chat, seen).await?;

        let waiting = self.task.state.status == Status::WaitingApproval;
        if approval != waiting
            && message.receipt
            && self.task.state.status.is_open()
            && seen.readiness != Readiness::Loading
        {
            self.apply(if approval {
                Event::ApprovalShown
            } else {
                Event::ApprovalCleared
            })
            .await?;
        }
        if let Some(reason) = seen
            .blocked_by()
            .filter(|reason| vigil.blocked_by != Some(*reason))
        {
            self.queue.heed(reason).await;
        }
        vigil.blocked_by = seen.blocked_by();
        vigil.silence_ends = match seen.turn {
            TurnState::Silent if !approval => vigil
                .silence_ends
                .or(Some(Instant::now() + self.queue.settings().timeouts.save)),
            TurnState::Unseen => vigil.silence_ends,
            _ => None,
        };
        self.show(match (&seen.readiness, seen.turn) {
            (Readiness::Blocked(problem), _)
                if matches!(
                    problem.reason,
                    Reason::SessionNotReady
                        | Reason::Challenge
                        | Reason::RateLimited
                        | Reason::AccountWarning
                ) =>
            {
                Some(problem.clone())
            }
            _ if vigil.silence_ends.is_some_and(|end| end <= Instant::now()) => {
                Some(Reason::TurnSilent.into())
            }
            (_, TurnState::Interrupted) => Some(Reason::ConnectionInterrupted.into()),
            _ => None,
        });
        Ok(())
    }

    async fn record(&mut self, chat: i64, seen: &Observation) -> Step<()> {
        let mut place = seen.place.clone();
        place.url = self.seat.place.url.clone().or(place.url);
        let answered_by = self.task.answered_by.clone().map(|known| AnsweredBy {
            reply_model: seen.reply_model.clone().or(known.reply_model.clone()),
            downgraded: known.downgraded || seen.downgraded,
            ..known
        });
        if place != self.seat.place || answered_by != self.task.answered_by {
            self.persist(|| {
                self.queue
                    .record_chat(&self.id, chat, &place, answered_by.as_ref())
            })
            .await?;
            self.seat.place = place;
            self.task.answered_by = answered_by;
        }
        Ok(())
    }

    async fn judge(&mut self, vigil: &mut Vigil, seen: &Observation) -> Step<Verdict> {
        let unconfirmed = vigil
            .sent
            .message
            .as_ref()
            .filter(|message| !message.receipt);
        match (self.task.state.status, &self.open) {
            (Status::Cancelled, Some(open)) => {
                open.chat.stop().await;
                return Err(Over);
            }
            (Status::Completed, None)
            | (Status::Cancelled | Status::Failed | Status::TimedOut, _) => return Err(Over),
            (Status::Completed, _) => vigil.inquiry = None,
            (_, Some(open)) => {
                if let (Some(message), None) = (unconfirmed, &vigil.inquiry) {
                    let (chat, intent) = (open.chat.clone(), message.intent.clone());
                    vigil.inquiry = Some(Box::pin(async move { chat.verify(&intent).await }));
                }
            }
            // With the chat gone, only a tool call can still tell.
            (_, None)
                if unconfirmed.is_some()
                    && vigil.inquiry.is_none()
                    && vigil.reattach_at.is_none() =>
            {
                let wait = tokio::time::sleep(self.queue.settings().timeouts.save);
                vigil.inquiry = Some(Box::pin(futures::FutureExt::map(wait, |()| {
                    Delivery::Unknown
                })));
            }
            _ => {}
        }
        let answered = self.task.state.status == Status::Completed;
        let sight = Sight {
            has_task: self.task.state.fetched() || vigil.sent.is_whole(),
            answered,
            approval: seen.blocked_by() == Some(Reason::ApprovalNeeded),
            turn: if unconfirmed.is_some() && !answered {
                TurnState::Unseen
            } else {
                seen.turn
            },
            saved: self.seat.place.url.is_some(),
        };
        Ok(match vigil.turn.observe(sight, Instant::now()) {
            Verdict::Overdue(_) if unconfirmed.is_some() && vigil.sent.first => {
                Verdict::Overdue(Reason::DeliveryUnknown)
            }
            verdict => verdict,
        })
    }

    async fn settle_inquiry(
        &mut self,
        vigil: &mut Vigil,
        delivery: Delivery,
    ) -> Step<Option<Outgoing>> {
        let first = vigil.sent.first;
        let Some(message) = &mut vigil.sent.message else {
            return Ok(None);
        };
        let lost = self
            .open
            .as_mut()
            .is_some_and(|open| open.look().readiness == Readiness::Gone);
        match delivery {
            Delivery::Sent => {
                self.persist(|| self.queue.record_receipt(&self.id)).await?;
                message.receipt = true;
                self.reload().await.map(|()| None)
            }
            Delivery::NotSent(problem) => {
                self.void(first).await?;
                let outgoing = Outgoing {
                    kind: message.kind,
                    after_outage: message.after_outage,
                    first,
                };
                self.setback(outgoing, problem).await.map(Some)
            }
            // The look was cut short; take another once the chat is found again.
            Delivery::Unknown if lost => Ok(None),
            Delivery::Unknown if first => self
                .apply(Event::TimeOut(Reason::DeliveryUnknown.into()))
                .await
                .map(|_| None),
            Delivery::Unknown => {
                let problem =
                    Problem::with_note(self.missing(), "it may not have been asked again");
                self.apply(Event::TimeOut(problem)).await.map(|_| None)
            }
        }
    }

    async fn after_turn(&mut self, vigil: &mut Vigil, notice: Option<Reason>) -> Step<Outgoing> {
        let whole = vigil.sent.is_whole();
        let messages = self.persist(|| self.queue.messages(&self.id)).await?;
        let reminders = |after_outage| {
            messages
                .iter()
                .filter(|message| {
                    message.kind == MessageKind::Reminder && message.after_outage == after_outage
                })
                .count()
        };
        let ending = Ending {
            notice,
            whole,
            fetched: self.task.state.fetched(),
            outage: !whole
                && (vigil
                    .sent
                    .start
                    .is_none_or(|start| start.outage(&self.queue))
                    | self.queue.parts.link.check(true).await.is_err()),
            approval_unused: vigil.turn.approval_unused(),
            reminded: reminders(false) > 0,
            reminders_after_outages: reminders(true),
            may_read_page: self.may_read_page(),
            movable: vigil.sent.first
                && self.task.header.follow_up_to.is_none()
                && self.seat.pool.is_some()
                && messages.iter().all(|message| message.intent.url.is_some()),
        };
        if notice == Some(Reason::ChatFull) || notice == Some(Reason::ToolsRefused) && !whole {
            self.persist(|| self.queue.retire(&self.seat)).await?;
        }
        match ending.next() {
            Next::Send { kind, after_outage } => Ok(Outgoing {
                kind,
                after_outage,
                first: false,
            }),
            Next::ReadReply => self.take_reply(&messages).await,
            Next::Rescue => self.rescue(&messages).await,
            Next::Move => {
                self.persist(|| self.queue.void_message(&self.id, Some(Event::Displace)))
                    .await?;
                Err(Over)
            }
            Next::Fail(reason) => self.end_with(Event::Fail(reason.into())).await,
            Next::TimeOut(reason) => self.end_with(Event::TimeOut(reason.into())).await,
        }
    }
}
