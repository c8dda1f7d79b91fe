//! Watches a message that was, or may have been, sent, until its turn is over. [`WatchState`]
//! decides each step; this file does the I/O.

use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use handoff_protocol::{
    AnsweredBy, Problem, Reason,
    backend::{ChatPlace, Delivery, Observation, Readiness},
    message::MessageKind,
};
use tokio::time::{Instant, sleep_until};

use super::{
    lane::{Lane, LaneEnded, OpenChat, Step},
    outage::Checkpoint,
};
use crate::{
    Queue,
    lifecycle::Event,
    sending::Outgoing,
    store::outbox::Message,
    watch_state::{Action, Facts, Reattached, Receipt, WatchState},
};

/// The message that a lane is watching.
pub struct Sent {
    /// `None`: ChatGPT fetched a task that we never sent.
    pub message: Option<Message>,
    pub first: bool,
    /// When the send began, or `None` if an earlier daemon sent it.
    pub start: Option<Checkpoint>,
}

impl Sent {
    pub fn recovered(queue: &Queue, message: Option<Message>, first: bool) -> Self {
        let by_this_daemon = message
            .as_ref()
            .is_some_and(|message| message.fenced_at > queue.opened_at);
        Self {
            message,
            first,
            start: by_this_daemon.then(|| Checkpoint::now(queue)),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.message
            .as_ref()
            .is_some_and(|message| message.kind == MessageKind::Whole)
    }
}

impl Lane {
    /// Returns the message to send next, if the turn ends without an answer and one is due.
    pub async fn watch(&mut self, sent: Sent) -> Step<Outgoing> {
        let mut state = self.new_watch(&sent);
        let mut verification: Option<BoxFuture<'static, Delivery>> = None;
        let mut last_step = Checkpoint::now(&self.queue);
        self.reload().await?;
        loop {
            let seen = self.open.as_mut().map(OpenChat::look);
            let chat_news = seen.as_ref().and_then(|seen| self.chat_news(seen));
            let facts = Facts {
                status: self.task.state.status,
                fetched: self.task.state.fetched(),
                calls: self.calls,
                session_owned: self.task.session_owned,
                posted_by_session: self.task.header.part.is_some(),
                has_url: self.assignment.place.url.is_some(),
                has_chat_news: chat_news.is_some(),
                is_paused: self.pause().is_some(),
                has_slept: last_step.slept(&self.queue),
                seen,
            };
            last_step = Checkpoint::now(&self.queue);
            let action = state.next(&facts, Instant::now());
            if !state.is_verifying() {
                verification = None;
            }
            let chat = self.open.as_ref().map(|open| open.chat.clone());
            match (action, &sent.message, chat) {
                (Action::CloseChat, ..) => self.close_chat().await,
                (Action::Reattach, Some(message), _) => {
                    let outcome = self.reattach(message).await?;
                    state.reattached(outcome, Instant::now());
                    self.reload().await?;
                }
                (Action::ReloadPage, _, Some(chat)) => {
                    chat.refresh().await;
                    state.reloaded(Instant::now());
                }
                (Action::RecordReceipt, ..) => self.record_receipt().await?,
                (Action::RecordChat, Some(message), _) => {
                    if let Some((place, answered_by)) = chat_news {
                        self.record_chat(message.chat, place, answered_by).await?;
                    }
                }
                (Action::Apply(event), ..) => {
                    self.apply(event).await?;
                }
                (Action::PauseAccount(reason), ..) => self.queue.pause_if_limited(reason).await,
                (Action::Verify, Some(message), Some(chat)) => {
                    let intent = message.intent.clone();
                    verification = Some(Box::pin(async move { chat.verify(&intent).await }));
                }
                (Action::GiveUpOnReceipt, ..) => self.time_out_unconfirmed(sent.first).await?,
                (Action::StopTurn, _, Some(chat)) => {
                    chat.stop().await;
                    return Err(LaneEnded);
                }
                (Action::EndWith(event), ..) => return self.end_with(event).await,
                (Action::TurnEnded(notice), ..) => {
                    self.show(None);
                    return self
                        .after_turn(&sent, notice, state.approval_unused())
                        .await;
                }
                (Action::Wait { until, reason }, ..) => {
                    self.show(reason);
                    let Some(delivery) = self.wait(until, verification.as_mut()).await? else {
                        continue;
                    };
                    verification = None;
                    state.verified(delivery == Delivery::Sent);
                    if let Some(again) = self.after_verification(&sent, delivery).await? {
                        return Ok(again);
                    }
                }
                // `Leave`. The other actions come only with the message and chat that they need.
                _ => return Err(LaneEnded),
            }
        }
    }

    fn new_watch(&self, sent: &Sent) -> WatchState {
        let mut timeouts = self.queue.settings().timeouts;
        // Only the web page marks turns as finished that are not.
        if !self.assignment.backend.capabilities().web_page {
            timeouts.turn_end = Duration::ZERO;
        }
        let receipt = match &sent.message {
            None => Receipt::NoMessage,
            Some(message) if message.receipt => Receipt::Received,
            Some(_) => Receipt::Awaited,
        };
        WatchState::new(
            timeouts,
            receipt,
            sent.first,
            sent.is_whole(),
            Instant::now(),
        )
    }

    /// Returns when the task or the chat changes, at `until`, or with the verification's result.
    async fn wait(
        &mut self,
        until: Instant,
        verification: Option<&mut BoxFuture<'static, Delivery>>,
    ) -> Step<Option<Delivery>> {
        let mut open = self.open.clone();
        tokio::select! {
            () = self.task_changed() => self.reload().await?,
            Some(()) = OptionFuture::from(open.as_mut().map(OpenChat::changed)) => {}
            () = sleep_until(until) => {}
            Some(delivery) = OptionFuture::from(verification) => return Ok(Some(delivery)),
        }
        Ok(None)
    }

    async fn reattach(&mut self, message: &Message) -> Step<Reattached> {
        Ok(
            match self.backend()?.reattach(&self.assignment.place).await {
                Ok(Some(chat)) => {
                    chat.follow(&message.intent).await;
                    self.open = Some(OpenChat::new(chat));
                    Reattached::Found
                }
                Ok(None) => Reattached::Lost,
                Err(problem) => Reattached::Failed(problem),
            },
        )
    }

    async fn record_receipt(&mut self) -> Step<()> {
        self.retry_storage(|| self.queue.record_receipt(&self.id))
            .await?;
        self.reload().await
    }

    /// The chat's place and who is answering, if `seen` adds to what is stored of them.
    fn chat_news(&self, seen: &Observation) -> Option<(ChatPlace, Option<AnsweredBy>)> {
        let mut place = seen.place.clone();
        place.url = self.assignment.place.url.clone().or(place.url);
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
        (place != self.assignment.place || answered_by != self.task.answered_by)
            .then_some((place, answered_by))
    }

    async fn record_chat(
        &mut self,
        chat: i64,
        place: ChatPlace,
        answered_by: Option<AnsweredBy>,
    ) -> Step<()> {
        self.retry_storage(|| {
            self.queue
                .record_chat(&self.id, chat, &place, answered_by.as_ref())
        })
        .await?;
        self.assignment.place = place;
        self.task.answered_by = answered_by;
        Ok(())
    }

    /// Acts on what the backend found out. Returns the message to send again, if it was not sent.
    async fn after_verification(
        &mut self,
        sent: &Sent,
        delivery: Delivery,
    ) -> Step<Option<Outgoing>> {
        let Some(message) = &sent.message else {
            return Ok(None);
        };
        let chat_is_gone =
            (self.open.as_mut()).is_some_and(|open| open.look().readiness == Readiness::Gone);
        match delivery {
            Delivery::Sent => self.record_receipt().await?,
            Delivery::NotSent(problem) => {
                self.void(sent.first).await?;
                let outgoing = Outgoing {
                    kind: message.kind,
                    after_outage: message.after_outage,
                    first: sent.first,
                };
                return self.after_not_sent(outgoing, problem).await.map(Some);
            }
            // The verification was cut short. It is repeated once the chat is found again.
            Delivery::Unknown if chat_is_gone => {}
            Delivery::Unknown => self.time_out_unconfirmed(sent.first).await?,
        }
        Ok(None)
    }

    /// Ends the task because its message has neither a receipt nor a proof that it was not sent.
    async fn time_out_unconfirmed(&mut self, first: bool) -> Step<()> {
        let problem = match first {
            true => Reason::DeliveryUnknown.into(),
            false => Problem::with_note(self.missing_step(), "it may not have been asked again"),
        };
        self.apply(Event::TimeOut(problem)).await.map(drop)
    }
}
