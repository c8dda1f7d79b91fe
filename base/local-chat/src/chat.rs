//! One chat, as the queue sees it. A turn is saved before its request is sent, so a turn that is
//! not on disk was certainly never sent.

use std::{
    fmt::Display,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use handoff_protocol::{
    ModelChoice, Problem, Reason, TaskId,
    backend::{Chat, Delivery, Draft, Intent, Observation, Readiness, TurnState},
    tools::ToolHost,
};
use handoff_settings::LiveSettings;
use tokio::sync::{Mutex, oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    Conversation, Engine,
    archive::{Archive, ChatId},
    history::{Outcome, Turn},
    toolbox::Toolbox,
    work::{self, Work},
};

/// What all the chats of one backend use.
pub struct Shared {
    pub engine: Box<dyn Engine>,
    pub settings: LiveSettings,
    pub archive: Archive,
    pub tools: OnceLock<Arc<dyn ToolHost>>,
}

pub struct LocalChat {
    shared: Arc<Shared>,
    id: ChatId,
    observations: watch::Sender<Observation>,
    /// How the followed turn ended.
    outcome: watch::Sender<Option<Outcome>>,
    prepared: Mutex<Option<(Work, Box<dyn Conversation>)>>,
    /// The token of the turn that this object started, and the handle that cancels it.
    begun: Mutex<Option<(String, CancellationToken)>>,
}

/// The problem for a chat that cannot be opened. It has its own wording, because the usual one
/// mentions ChatGPT.
pub fn unavailable(cause: impl Display) -> Problem {
    Problem {
        reason: Reason::ChatUnavailable,
        detail: format!("Handoff cannot open this chat. ({cause})"),
        action: "Ask again in a new chat.".into(),
    }
}

fn task_in(line: &str) -> Option<TaskId> {
    line.split([' ', '=']).find_map(|word| word.parse().ok())
}

/// Publishes a finished turn to the observers. One with no outcome has `failure` as its reason.
fn conclude(
    turn: Turn,
    failure: Reason,
    observations: &watch::Sender<Observation>,
    outcome: &watch::Sender<Option<Outcome>>,
) {
    let size = turn.answer().map_or(0, str::len) as u64;
    outcome.send_replace(Some(turn.outcome.unwrap_or_else(|| Outcome::Failed {
        problem: Problem::with_note(
            failure,
            "the daemon ended while waiting for it; the request may have been billed, so it was not repeated",
        ),
        partial: String::new(),
    })));
    observations.send_modify(|seen| {
        seen.place.url.clone_from(&seen.place.handle);
        seen.readiness = Readiness::Ready;
        seen.receipt = true;
        seen.turn = TurnState::Ended { size, notice: None };
        seen.reply_model = turn.reply_model;
        seen.usage = turn.usage;
        seen.warnings = turn.warnings;
    });
}

impl LocalChat {
    pub fn new(shared: Arc<Shared>, id: ChatId, saved: bool) -> Self {
        Self {
            shared,
            id,
            observations: watch::Sender::new(Observation {
                place: id.place(saved),
                readiness: Readiness::Ready,
                ..Observation::default()
            }),
            outcome: watch::Sender::new(None),
            prepared: Mutex::default(),
            begun: Mutex::default(),
        }
    }

    fn start_over(&self, turn: TurnState) {
        self.outcome.send_replace(None);
        self.observations.send_modify(|seen| {
            *seen = Observation {
                place: seen.place.clone(),
                readiness: Readiness::Ready,
                turn,
                ..Observation::default()
            }
        });
    }

    async fn stored(&self, intent: &Intent) -> std::io::Result<Option<Turn>> {
        let turns = self.shared.archive.turns(self.id).await?;
        // A chat has a URL only once it has a turn, so no turns means that its files were deleted.
        if turns.is_empty() && self.observations.borrow().place.url.is_some() {
            return Err(std::io::Error::other("its files are gone"));
        }
        Ok(turns.into_iter().find(|turn| turn.token == intent.token))
    }
}

/// Runs a turn to its end, even if nobody waits for it. If the request was never sent, `unsent`
/// gets the reason.
async fn see_through(
    mut work: Work,
    mut conversation: Box<dyn Conversation>,
    stop: CancellationToken,
    unsent: oneshot::Sender<Problem>,
    outcome: watch::Sender<Option<Outcome>>,
) {
    let stored = async {
        if work.earlier.is_empty() {
            work.archive.create(work.chat, work.turn.question()).await?;
        }
        work.save().await
    };
    let ending = match stored.await {
        Ok(()) => work::run(&mut work, &mut *conversation, &stop).await,
        Err(error) => Outcome::Failed {
            problem: Problem::with_note(Reason::StorageFailed, error),
            partial: String::new(),
        },
    };
    drop(conversation);
    if let Outcome::Failed { problem, .. } = &ending
        && matches!(
            problem.reason,
            Reason::ApiUnreachable | Reason::StorageFailed
        )
        && !work.leaving.is_cancelled()
    {
        // If removal fails, the turn just reads as unanswered.
        let _ = work.archive.withdraw(work.chat, work.earlier.len()).await;
        let _ = unsent.send(problem.clone());
        return;
    }
    work.turn.outcome = Some(ending);
    work.try_to_save().await;
    conclude(work.turn, work.failure, &work.observations, &outcome);
}

#[async_trait]
impl Chat for LocalChat {
    fn observe(&self) -> watch::Receiver<Observation> {
        self.observations.subscribe()
    }

    async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let shared = &self.shared;
        let deadline = shared.settings.borrow().timeouts.answer;
        *self.prepared.lock().await = None;
        let earlier = shared.archive.turns(self.id).await.map_err(unavailable)?;
        let answered = || earlier.iter().filter(|turn| turn.answer().is_some());
        let kept = answered().next_back().filter(|turn| turn.model_was_named);
        let named = draft
            .choice
            .model
            .clone()
            .or(kept.map(|turn| turn.model.clone()));
        let task = task_in(&draft.line);
        let host = shared.tools.get().filter(|_| shared.engine.takes_tools());
        let briefing = match host.zip(task.as_ref()) {
            Some((host, task)) => host.briefing(task).await,
            None => None,
        };
        let toolbox = host.zip(task.clone()).map(|(host, task)| {
            Toolbox::new(
                host.clone(),
                self.id.url(),
                task,
                answered().filter_map(|turn| turn.task.clone()).collect(),
            )
        });
        let mut work = Work {
            archive: shared.archive.clone(),
            chat: self.id,
            turn: Turn {
                token: ulid::Ulid::new().to_string(),
                task,
                line: draft.line.clone(),
                document: draft
                    .document
                    .as_ref()
                    .map(|document| document.text.clone()),
                uploads: draft.uploads.clone(),
                model_was_named: named.is_some(),
                tools: toolbox.is_some(),
                briefing,
                ..Turn::default()
            },
            earlier,
            toolbox,
            deadline,
            failure: shared.engine.failure(),
            observations: self.observations.clone(),
            leaving: CancellationToken::new(),
        };
        let mut selected = ModelChoice {
            model: named,
            ..draft.choice.clone()
        };
        let conversation = shared.engine.prepare(&mut work, &mut selected).await?;
        let intent = Intent {
            token: work.turn.token.clone(),
            line: draft.line.clone(),
            url: (!work.earlier.is_empty()).then(|| self.id.url()),
            earlier_turns: Vec::new(),
            selected: ModelChoice {
                model: Some(work.turn.model.clone()),
                ..selected
            },
        };
        *self.prepared.lock().await = Some((work, conversation));
        Ok(intent)
    }

    async fn commit(&self, intent: &Intent) -> Delivery {
        let prepared = self
            .prepared
            .lock()
            .await
            .take_if(|(work, _)| work.turn.token == intent.token);
        let Some((work, conversation)) = prepared else {
            return self.verify(intent).await;
        };
        let (leaving, stop) = (work.leaving.clone(), CancellationToken::new());
        *self.begun.lock().await = Some((intent.token.clone(), stop.clone()));
        self.start_over(TurnState::Running);
        let (unsent, proof) = oneshot::channel();
        tokio::spawn(see_through(
            work,
            conversation,
            stop,
            unsent,
            self.outcome.clone(),
        ));
        tokio::select! {
            () = leaving.cancelled() => {}
            proof = proof => if let Ok(problem) = proof {
                self.start_over(TurnState::Unseen);
                return Delivery::NotSent(problem);
            }
        }
        self.observations.send_modify(|seen| {
            seen.place = self.id.place(true);
            seen.receipt = true;
        });
        Delivery::Sent
    }

    async fn follow(&self, intent: &Intent) {
        if self
            .begun
            .lock()
            .await
            .as_ref()
            .is_some_and(|(token, _)| *token == intent.token)
        {
            return;
        }
        let failure = self.shared.engine.failure();
        let lost = match self.stored(intent).await {
            Ok(Some(turn)) => return conclude(turn, failure, &self.observations, &self.outcome),
            Ok(None) => return self.start_over(TurnState::Unseen),
            Err(error) => unavailable(error),
        };
        let outcome = Some(Outcome::Failed {
            problem: lost,
            partial: String::new(),
        });
        conclude(
            Turn {
                outcome,
                ..Turn::default()
            },
            failure,
            &self.observations,
            &self.outcome,
        );
    }

    async fn verify(&self, intent: &Intent) -> Delivery {
        match self.stored(intent).await {
            Ok(Some(_)) => Delivery::Sent,
            Ok(None) => Delivery::NotSent(Problem {
                detail: "The request had not gone out when the daemon ended.".into(),
                ..Reason::ApiBusy.into()
            }),
            Err(_) => Delivery::Unknown,
        }
    }

    async fn refresh(&self) {}

    async fn stop(&self) {
        if let Some((_, stop)) = &*self.begun.lock().await {
            stop.cancel();
        }
    }

    async fn read_reply(&self) -> Result<String, Problem> {
        match self.outcome.borrow().clone() {
            Some(Outcome::Answered(answer)) => Ok(answer),
            Some(Outcome::Failed {
                mut problem,
                partial,
            }) => {
                if !partial.trim().is_empty() {
                    problem.action += &format!(
                        " `handoff chats read --backend {} {}` shows the part that came.",
                        self.shared.engine.kind(),
                        self.id.url()
                    );
                }
                Err(problem)
            }
            None => Err(Reason::ChatBusy.into()),
        }
    }

    /// Also stops the request, to avoid paying for a reply that nobody would read.
    async fn close(&self) {
        *self.prepared.lock().await = None;
        self.stop().await;
    }
}
