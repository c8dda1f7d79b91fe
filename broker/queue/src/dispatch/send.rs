//! Sends one message: wait until the chat is ready, claim the task, prepare, fence, commit.

use std::time::Duration;

use futures::future::OptionFuture;
use handoff_protocol::{
    ErrorCode, MediaType, Problem, Reason, Status,
    backend::{Delivery, Document, Draft, Intent, Readiness},
    message::MessageKind,
};
use handoff_settings::ReplyMode;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    assigning,
    lane::{Lane, LaneEnded, OpenChat, SLOW, Step},
    outage::Checkpoint,
    watching::Sent,
};
use crate::{
    backoff::Backoff,
    document,
    lifecycle::Event,
    obstacle::{Effect, effect},
    sending::Outgoing,
    store::tasks::Task,
    uploads,
};

/// How often a send may provably fail before the task fails.
const MAX_REFUSALS: u32 = 4;

/// Whether the task has no more use for the message.
fn unwanted(outgoing: Outgoing, task: &Task) -> bool {
    let status = task.state.status;
    task.manual
        || if outgoing.first {
            !matches!(status, Status::Queued | Status::Dispatching)
        } else {
            !status.is_open()
        }
}

impl Lane {
    pub async fn send_first(&mut self) -> Step<Sent> {
        self.retry_storage(|| self.queue.check_intact(&self.id))
            .await?;
        let reply = self.queue.settings().chat.reply;
        let header = &self.task.header;
        if header.follow_up_to.is_some() && self.assignment.place.url.is_none() {
            let problem = Problem::with_note(
                Reason::ChatUnavailable,
                "the task that this follows up has no saved chat",
            );
            return self.end_with(Event::Fail(problem)).await;
        }
        if header.requested.deep_research && !self.in_chatgpt() {
            let problem =
                Problem::with_note(Reason::ModelUnavailable, "only ChatGPT has deep research")
.with_action("Ask again without it; or run `handoff setup` and add the browser, which then takes such questions.");
            return self.end_with(Event::Fail(problem)).await;
        }
        if header.requested.deep_research && reply == ReplyMode::Mcp {
            let problem = Problem::with_note(
                Reason::ModelUnavailable,
                "deep research cannot answer through the connector",
            ).with_action( "To let Handoff read the report off the page, set `chat.reply` to \"auto\" and run `handoff retry ID`; or run `handoff retry ID --manual --whole`.");
            return self.end_with(Event::Fail(problem)).await;
        }
        let whole = reply == ReplyMode::Page && !self.needs_connector()
            || header.requested.deep_research
            || !self.in_chatgpt();
        let kind = if whole {
            MessageKind::Whole
        } else {
            MessageKind::Dispatch
        };
        self.send(Outgoing {
            kind,
            after_outage: false,
            first: true,
        })
        .await
    }

    /// Returns once the message was, or may have been, sent.
    pub async fn send(&mut self, mut outgoing: Outgoing) -> Step<Sent> {
        loop {
            let allowed = || async {
                match self.queue.check_allowed(&self.id).await {
                    Err(error) if error.code == ErrorCode::Conflict => Ok(false),
                    outcome => outcome.map(|()| true),
                }
            };
            if !self.retry_storage(allowed).await? {
                return self
                    .give_up(outgoing, Reason::RepositoryDenied.into())
                    .await;
            }
            match self.attempt(&mut outgoing).await? {
                Ok(sent) => return Ok(sent),
                Err(problem) => outgoing = self.after_not_sent(outgoing, problem).await?,
            }
        }
    }

    /// Handles a message that provably was not sent: ends the task, or waits and gives the message
    /// to try next.
    pub async fn after_not_sent(&mut self, outgoing: Outgoing, problem: Problem) -> Step<Outgoing> {
        if outgoing.first && self.task.state.status == Status::Dispatching {
            self.apply(Event::Release).await?;
        }
        let effect = effect(problem.reason);
        let refused = effect == Effect::Retry;
        self.refusals += u32::from(refused);
        match problem.reason {
            Reason::AppNotOffered if self.may_read_page() && !self.needs_connector() => {
                Ok(Outgoing {
                    kind: MessageKind::Whole,
                    after_outage: false,
                    ..outgoing
                })
            }
            _ if effect == Effect::Final || refused && self.refusals >= MAX_REFUSALS => {
                self.give_up(outgoing, problem).await
            }
            reason => {
                self.queue.pause_if_limited(reason).await;
                if (self.open.as_mut()).is_some_and(|open| open.look().readiness == Readiness::Gone)
                {
                    self.close_chat().await;
                }
                self.wait_because(outgoing, problem)?;
                // These two show only once the message is typed, so their retries back off further.
                let typed = matches!(reason, Reason::UnknownLayout | Reason::SendFailed);
                let wait = if typed {
                    self.retry_delay.next()
                } else {
                    self.retry_delay.next().min(SLOW)
                };
                self.while_wanted(outgoing, sleep(wait)).await?;
                if let Some(open) = self
                    .open
                    .as_ref()
                    .filter(|_| wait > SLOW || refused && self.refusals > 1)
                {
                    open.chat.refresh().await;
                }
                Ok(outgoing)
            }
        }
    }

    /// Makes one attempt to send. An inner error means that provably nothing was sent.
    async fn attempt(&mut self, outgoing: &mut Outgoing) -> Step<Result<Sent, Problem>> {
        let mut open = match self.ready_chat(*outgoing).await? {
            Ok(open) => open,
            Err(problem) => return Ok(Err(problem)),
        };
        if outgoing.kind == MessageKind::Dispatch && self.is_page_only().await? {
            outgoing.kind = MessageKind::Whole;
        }
        let outgoing = *outgoing;
        if outgoing.kind != MessageKind::Whole {
            let check = self.queue.deps.link.check(false);
            if let Err(problem) = self
                .explain_if_slow(Reason::TunnelNotReady.into(), check)
                .await
            {
                return Ok(Err(problem));
            }
        }
        let start = Checkpoint::now(&self.queue);
        let intent = match self.claim_and_prepare(outgoing, &open).await? {
            Ok(intent) => intent,
            Err(problem) => return Ok(Err(problem)),
        };
        self.show(None);

        let pacer = self.pacer.clone();
        let turn = OptionFuture::from(self.in_chatgpt().then(|| pacer.slot()));
        let turn = self.explain_if_slow(Reason::SendGap.into(), turn);
        let slot = self.while_wanted(outgoing, turn).await?;
        self.show(None);
        if let Some(pause) = self.pause() {
            // A pause can last for hours, and until the message is abandoned the user's own chats
            // have the task's model and effort.
            drop(slot);
            open.chat.abandon().await;
            return Ok(Err(pause));
        }
        self.assignment.place.handle = open.look().place.handle;
        let fence = || {
            self.queue
                .fence(&self.id, &self.assignment, outgoing, &intent)
        };
        let mut message = match self.retry_storage(fence).await? {
            Ok(message) => message,
            Err(problem) => return Ok(Err(problem)),
        };
        self.assignment.chat = Some(message.chat);
        // A tool call also proves that the message arrived, even if the page never shows it.
        let proven = |task: &Task| {
            task.state.status == Status::Completed || outgoing.first && task.state.fetched()
        };
        let commit = self.explain_if_slow(Reason::NoReceipt.into(), open.chat.commit(&intent));
        let delivery = self.unless(proven, commit).await?;
        drop(slot);
        match delivery {
            Some(Delivery::NotSent(problem)) => {
                self.void(outgoing.first).await?;
                return Ok(Err(problem));
            }
            Some(Delivery::Sent) => {
                self.retry_storage(|| self.queue.record_receipt(&self.id))
                    .await?;
                message.receipt = true;
            }
            Some(Delivery::Unknown) | None => {}
        }
        Ok(Ok(Sent {
            message: Some(message),
            first: outgoing.first,
            start: Some(start),
        }))
    }

    async fn claim_and_prepare(
        &mut self,
        outgoing: Outgoing,
        open: &OpenChat,
    ) -> Step<Result<Intent, Problem>> {
        let draft = match self.draft(outgoing).await? {
            Ok(draft) => draft,
            Err(problem) => return Ok(Err(problem)),
        };
        if self.in_chatgpt()
            && draft.choice.is_pro()
            && let Some(problem) = self.retry_storage(|| self.queue.pro_refusal()).await?
        {
            return Ok(Err(problem));
        }
        if outgoing.first && !self.apply(Event::Claim).await? {
            return Err(LaneEnded);
        }
        let slow = Problem::with_note(Reason::PageLoading, "it has not yet taken the message");
        Ok(self.explain_if_slow(slow, open.chat.prepare(&draft)).await)
    }

    /// Records that the latest message is proven not sent.
    pub async fn void(&mut self, first: bool) -> Step<()> {
        self.retry_storage(|| {
            self.queue
                .void_message(&self.id, first.then_some(Event::NotSent))
        })
        .await?;
        self.reload().await
    }

    /// An inner error: the backend cannot carry one of the task's files.
    async fn draft(&self, outgoing: Outgoing) -> Step<Result<Draft, Problem>> {
        let mut draft = Draft {
            line: outgoing.kind.line(&self.id),
            choice: self
                .task
                .choice(&self.queue.settings().chat, &*self.backend()?),
            ..Draft::default()
        };
        let whole = outgoing.kind == MessageKind::Whole;
        let mut question = self.retry_storage(|| self.queue.question(&self.id)).await?;
        let has_pdf = (question.files.iter()).any(|file| file.media_type == MediaType::Pdf);
        let mut files = Vec::new();
        if whole || has_pdf && outgoing.kind == MessageKind::Dispatch {
            (question, files) = self
                .retry_storage(|| self.queue.question_and_files(&self.id))
                .await?;
        }
        let uploads = match uploads::plan(&self.id, &files, self.backend()?.capabilities(), whole) {
            Ok(uploads) => uploads,
            Err(problem) => return Ok(Err(problem)),
        };
        if whole {
            draft.document = Some(Document {
                name: format!("{}.md", self.id),
                text: document::compose(&question, &files, &uploads),
            });
        } else {
            draft.mention = self.queue.settings().chat.app.clone();
            draft.app_added_at = self.queue.deps.link.app_added_at();
        }
        draft.uploads = uploads.into_iter().flatten().collect();
        Ok(Ok(draft))
    }

    /// Opens the chat and waits until it is ready. An inner error is a problem that waiting will
    /// not clear.
    async fn ready_chat(&mut self, outgoing: Outgoing) -> Step<Result<OpenChat, Problem>> {
        let mut reloads = Backoff::new(Duration::from_secs(20), Duration::from_secs(120));
        let mut reload_at = Instant::now() + reloads.next();
        let mut slow_at = Instant::now() + SLOW;
        let mut maybe_stale = !outgoing.first;
        loop {
            self.wait_out_pause(outgoing).await?;
            let mut open = match self.open_chat(outgoing).await? {
                Ok(open) => open,
                Err(problem) => return Ok(Err(problem)),
            };
            let mut wake_at = reload_at;
            match open.look().readiness {
                Readiness::Ready => return Ok(Ok(open)),
                Readiness::Gone => {
                    self.close_chat().await;
                    return Ok(Err(Problem::with_note(
                        Reason::PageLoading,
                        "its tab was closed or crashed",
                    )));
                }
                Readiness::Loading if Instant::now() < slow_at => wake_at = slow_at,
                Readiness::Loading => self.wait_because(outgoing, Reason::PageLoading.into())?,
                Readiness::Blocked(problem) => match effect(problem.reason) {
                    Effect::BlocksBackend | Effect::BlocksTask => {
                        self.wait_because(outgoing, problem)?
                    }
                    // The dialog may be the one that caused the pause which just ended. Nobody
                    // dismisses it, so reload once.
                    Effect::PausesAccount if std::mem::take(&mut maybe_stale) => {
                        open.chat.refresh().await;
                        continue;
                    }
                    _ => return Ok(Err(problem)),
                },
            }
            let news = async {
                tokio::select! {
                    () = open.changed() => {}
                    () = sleep_until(wake_at) => {}
                }
            };
            self.while_wanted(outgoing, news).await?;
            // The cause may have been cleared in another tab, which this one learns only by loading.
            if Instant::now() >= reload_at {
                open.chat.refresh().await;
                reload_at = Instant::now() + reloads.next();
                // Keep showing the present reason while the page loads again.
                slow_at = Instant::now() + self.queue.settings().timeouts.receipt;
            }
        }
    }

    async fn open_chat(&mut self, outgoing: Outgoing) -> Step<Result<OpenChat, Problem>> {
        if let Some(open) = &self.open {
            return Ok(Ok(open.clone()));
        }
        if !outgoing.first && self.assignment.place.url.is_none() {
            return self.give_up(outgoing, Reason::ChatUnavailable.into()).await;
        }
        let backend = self.backend()?;
        let opening = backend.open(&self.assignment.place);
        let opened = self
            .explain_if_slow(Reason::PageLoading.into(), opening)
            .await;
        Ok(opened.map(|chat| self.open.insert(OpenChat::new(chat)).clone()))
    }

    /// Waits until the account's pause ends. A task that has sent nothing goes back to the queue
    /// instead, as fewer chats may work after a pause.
    async fn wait_out_pause(&mut self, outgoing: Outgoing) -> Step<()> {
        let mut account = self.queue.account.subscribe();

        while let Some(pause) = self.pause() {
            if outgoing.first {
                return Err(LaneEnded);
            }

            self.show(Some(pause));
            let wait = account
                .borrow_and_update()
                .next_change(self.queue.now())
                .unwrap_or(Duration::MAX);
            let _ = self
                .while_wanted(outgoing, tokio::time::timeout(wait, account.changed()))
                .await?;
        }

        Ok(())
    }

    /// Shows why the task waits. If the problem blocks the whole backend, only one lane stays to
    /// watch it, so the user has one tab to fix it in.
    fn wait_because(&self, outgoing: Outgoing, problem: Problem) -> Step<()> {
        let blocks_queue = outgoing.first && effect(problem.reason) == Effect::BlocksBackend;
        if blocks_queue
            && self
                .queue
                .wait_reasons
                .blocking(self.assignment.backend)
                .is_some_and(|(watcher, _)| watcher != self.id)
        {
            return Err(LaneEnded);
        }
        self.queue.set_wait_reason(
            &self.id,
            problem,
            blocks_queue.then_some(self.assignment.backend),
        );
        Ok(())
    }

    async fn while_wanted<T>(
        &mut self,
        outgoing: Outgoing,
        work: impl Future<Output = T>,
    ) -> Step<T> {
        let (queue, assigned_under) = (self.queue.clone(), self.assigned_under.clone());
        // When the settings change, a task that has sent nothing goes back to the queue for a new
        // assignment.
        let backend = self.assignment.backend;
        let must_reassign = |task: &Task| {
            let settings = queue.settings();
            outgoing.first
                && (task.destination(&settings.chat) != backend
                    || !assigning::is_still_valid(&assigned_under, &settings))
        };
        self.unless(|task| unwanted(outgoing, task) || must_reassign(task), work)
            .await?
            .ok_or(LaneEnded)
    }

    async fn give_up<T>(&mut self, outgoing: Outgoing, problem: Problem) -> Step<T> {
        // A pinned chat that cannot be used is the user's to correct, unless it is simply full.
        let pinned = self.assignment.place.url.is_some()
            && self.assignment.place.url == self.queue.settings().chat.worker_url;
        let spent = match problem.reason {
            Reason::ChatFull => true,
            Reason::ChatUnavailable | Reason::WorkMode => !pinned,
            _ => false,
        };
        if spent && self.assignment.pool.is_some() && self.assignment.place.url.is_some() {
            self.retry_storage(|| self.queue.retire(&self.assignment))
                .await?;
            if outgoing.first && !self.task.continues_a_chat() {
                return Err(LaneEnded);
            }
        }
        if outgoing.first {
            return self.end_with(Event::Fail(problem)).await;
        }
        let note = format!("it could not be asked again: {}", problem.reason);
        self.end_with(Event::TimeOut(Problem::with_note(
            self.missing_step(),
            note,
        )))
        .await
    }

    /// The reason that names the step which ChatGPT has not taken: fetching or submitting.
    pub fn missing_step(&self) -> Reason {
        if self.task.state.fetched() {
            Reason::NotSubmitted
        } else {
            Reason::NotFetched
        }
    }
}
