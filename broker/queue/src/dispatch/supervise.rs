//! Watching a message that was, or may have been, sent, until its turn is over.

use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use handoff_protocol::{
    AnsweredBy, Problem, Reason, Status,
    backend::{Delivery, Observation, Readiness, TurnState},
    message::MessageKind,
};
use tokio::time::{Instant, sleep_until};

use super::{
    lane::{Backoff, Lane, OpenChat, Over, Step},
    outage::Start,
};
use crate::{
    Queue,
    lifecycle::Event,
    obstacle::{Effect, effect},
    sending::Outgoing,
    store::outbox::Message,
    turn::{Sight, TurnWatch, Verdict},
};

const LONGEST_REVIVE_GAP: Duration = Duration::from_secs(15 * 60);
pub struct Sent {
    /// `None`: ChatGPT fetched a task that we never sent.
    pub message: Option<Message>,
    pub first: bool,
    /// `None`: an earlier daemon sent it.
    pub start: Option<Start>,
}

impl Sent {
    pub fn recovered(queue: &Queue, message: Option<Message>, first: bool) -> Self {
        let by_this_daemon = message
            .as_ref()
            .is_some_and(|message| message.fenced_at > queue.opened_at);
        Self {
            message,
            first,
            start: by_this_daemon.then(|| Start::now(queue)),
        }
    }

    pub fn is_whole(&self) -> bool {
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
    /// The page is checked for a sleep or a dead stream this often.
    look_every: Duration,
    looked: Start,
    /// When a page that may be out of date is next loaded again.
    revive: Backoff,
    revive_at: Instant,
    blocked_by: Option<Reason>,
    /// When a turn that stays silent is worth a person's look.
    silence_ends: Option<Instant>,
}

impl Lane {
    /// Returns the message to send next, if the turn ends without an answer and one is due.
    pub async fn supervise(&mut self, sent: Sent) -> Step<Outgoing> {
        let mut timeouts = self.queue.settings().timeouts;
        // Only the web page marks turns as finished that are not.
        if !self.seat.backend.capabilities().web_page {
            timeouts.turn_end = Duration::ZERO;
        }
        let look_every = timeouts.save.max(Duration::from_secs(1));
        let mut vigil = Vigil {
            look_every,
            reattach_at: sent.message.is_some().then(Instant::now),
            sent,
            turn: TurnWatch::new(timeouts, Instant::now()),
            inquiry: None,
            reattach: Backoff::new(Duration::from_millis(100), Duration::from_secs(5)),
            looked: Start::now(&self.queue),
            revive: Backoff::new(look_every, LONGEST_REVIVE_GAP),
            revive_at: Instant::now(),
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
                _ if self.task.carried => return Err(Over),
                Verdict::Overdue(reason) => {
                    return self.end_with(Event::TimeOut(reason.into())).await;
                }
                Verdict::Ended(notice) => {
                    return self
                        .after_turn(&vigil.sent, notice, vigil.turn.approval_unused())
                        .await;
                }
            };
            let chore_at = if self.open.is_some() {
                Some(vigil.looked.monotonic + look_every)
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
            && (self.task.state.status != Status::Completed
                || self.task.header.part.is_some() && self.seat.place.url.is_none())
            && vigil.reattach_at.is_some_and(|due| due <= Instant::now())
        {
            match self.backend()?.reattach(&self.seat.place).await {
                Ok(Some(chat)) => {
                    chat.follow(&message.intent).await;
                    self.open = Some(OpenChat::new(chat));
                }
                Ok(None) if vigil.sent.is_whole() && message.receipt => {
                    let problem = Problem::with_note(
                        Reason::ReplyUnreadable,
                        "its tab was lost before the chat had an address",
                    );
                    return self.end_with(Event::Fail(problem)).await;
                }
                Ok(None) => {
                    self.show(Some(Reason::ChatLost.into()));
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
        if vigil.looked.monotonic.elapsed() >= vigil.look_every {
            let seen = open.look();
            // An inquiry does its own reloading.
            let blind = seen.turn == TurnState::Unseen
                && seen.readiness != Readiness::Ready
                && vigil.inquiry.is_none();
            let doubtful = blind || matches!(seen.turn, TurnState::Interrupted | TurnState::Silent);
            let due =
                vigil.looked.slept(&self.queue) || doubtful && vigil.revive_at <= Instant::now();
            if due && self.queue.pause_of(self.seat.backend).is_none() {
                open.chat.refresh().await;
                vigil.revive_at = Instant::now() + vigil.revive.next();
            }
            vigil.looked = Start::now(&self.queue);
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
            (Readiness::Blocked(problem), turn)
                if !approval
                    && (effect(problem.reason) == Effect::PausesAccount
                        || problem.reason == Reason::ChoiceNeeded
                            && self.task.state.status.is_open()
                        || turn == TurnState::Unseen && problem.reason != Reason::ChatBusy) =>
            {
                Some(problem.clone())
            }
            _ if vigil.silence_ends.is_some_and(|end| end <= Instant::now()) => {
                Some(Reason::TurnSilent.into())
            }
            _ if !message.receipt => Some(Reason::NoReceipt.into()),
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
            usage: seen.usage.or(known.usage),
            warnings: match seen.warnings.is_empty() {
                true => known.warnings.clone(),
                false => seen.warnings.clone(),
            },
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
            _ if self.task.carried && vigil.sent.message.is_none() => return Err(Over),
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
            calls: self.calls,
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
}
