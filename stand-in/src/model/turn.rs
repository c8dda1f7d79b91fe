//! A turn from its start to its end, and what it shows on the way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::site::conversation::{Conversation, Notice, Turn};
use crate::site::{Site, State};
use crate::{Behaviour, EndedTurn, Message, Settings, TurnState};

/// The model's view of the turn that it is running.
#[derive(Clone)]
pub struct ActiveTurn {
    pub site: Arc<Site>,
    pub conversation_id: String,
    pub message: Arc<Message>,
    pub behaviour: Behaviour,
}

/// Why a turn ends before its work is done.
pub enum Halt {
    /// It ends normally, with this Markdown.
    Says(String),
    Fails(Notice),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Says(format!("I could not finish the task: {error:#}."))
    }
}

pub async fn run_turn(
    site: Arc<Site>,
    message: Arc<Message>,
    behaviour: Behaviour,
    stop: CancellationToken,
) {
    let conversation_id = message.conversation_id.clone();
    let mut turn = ActiveTurn {
        site,
        conversation_id,
        message,
        behaviour,
    };
    loop {
        let outcome = stop.run_until_cancelled(turn.respond()).await;
        let outcome = outcome.unwrap_or(TurnState::Stopped);
        // Hold one lock, so that no message joins the turn between the check and the end.
        let mut state = turn.site.lock();
        let conversation = state.conversations.get_mut(&turn.conversation_id);
        let running = conversation.and_then(|conversation| conversation.running.as_mut());
        match running.and_then(|running| running.joined.pop_front()) {
            Some(joined) if outcome == TurnState::Complete => {
                turn.message = joined;
                turn.behaviour = Behaviour::Normal;
            }
            _ => return turn.end(&mut state, outcome),
        }
    }
}

/// A zero-length sleep would still wait for the timer's next tick.
pub async fn take_time(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}

impl ActiveTurn {
    pub fn settings(&self) -> Settings {
        self.site.lock().settings.clone()
    }

    pub fn conversation<T: Default>(&self, visit: impl FnOnce(&mut Conversation) -> T) -> T {
        let mut state = self.site.lock();
        let conversation = state.conversations.get_mut(&self.conversation_id);
        conversation.map(visit).unwrap_or_default()
    }

    /// Changes the turn and pushes it to the pages that show it.
    pub fn show(&self, change: impl FnOnce(&mut Turn)) {
        self.conversation(|conversation| conversation.turns.last_mut().map(change));
        self.site.lock().publish(&self.conversation_id);
    }

    /// Replaces the reply's text.
    pub fn write(&self, markdown: &str) {
        self.show(|turn| turn.write(markdown));
    }

    /// Writes the reply in a few growing chunks.
    pub async fn stream(&self, markdown: &str) {
        const CHUNKS: usize = 4;
        let chunk_delay = self.settings().chunk_delay;
        for chunk in 1..CHUNKS {
            self.write(&markdown[..markdown.floor_char_boundary(markdown.len() * chunk / CHUNKS)]);
            take_time(chunk_delay).await;
        }
        self.write(markdown);
    }

    async fn respond(&self) -> TurnState {
        take_time(self.settings().reply_delay).await;
        self.show(|turn| turn.replying = true);
        match self.work().await {
            Ok(()) => TurnState::Complete,
            Err(Halt::Says(markdown)) => {
                self.write(&markdown);
                TurnState::Complete
            }
            Err(Halt::Fails(notice)) => {
                self.show(|turn| turn.notice = Some(notice));
                TurnState::Failed
            }
        }
    }

    fn end(&self, state: &mut State, outcome: TurnState) {
        let Some(conversation) = state.conversations.get_mut(&self.conversation_id) else {
            return;
        };
        conversation.running = None;
        let Some(turn) = conversation.turns.last_mut() else {
            return;
        };
        turn.state = outcome;
        turn.replying = true;
        turn.awaits_approval = false;
        turn.false_finish = None;
        turn.notice
            .take_if(|notice| matches!(notice, Notice::Interrupted(_)));
        let ended = Arc::new(EndedTurn {
            conversation_id: self.conversation_id.clone(),
            state: outcome,
            reply: turn.markdown.clone(),
            model: turn.model.clone(),
            ended_at: Instant::now(),
        });
        state.publish(&self.conversation_id);
        state.note_pauses();
        self.site.record.send_modify(|record| {
            record.running_turns -= 1;
            record.ended_turns.push(ended);
        });
    }
}
