//! Moves a session to a new chat: asks the old chat for a brief, sends it to a new chat, and binds
//! the session to that chat.

use std::time::Duration;

use handoff_protocol::{Reason, TaskId, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Context, Effect, Job, Order, Piece, Post, Progress, Run, Where, inbox::HANDOFF, wording,
};

/// The most tokens in a brief built from the record.
pub const RECORD_BRIEF_TOKENS: u64 = 6_000;
const BY_REQUEST: Duration = Duration::from_secs(20 * 60);
const AUTOMATIC: Duration = Duration::from_secs(6 * 60 * 60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    stage: Stage,
    /// When the move is given up. If the chat has written no brief by `halfway`, one is built from
    /// the record.
    pub(super) deadline: Timestamp,
    pub(super) halfway: Timestamp,
    pub(super) automatic: bool,
    /// The old chat has been told to end its turn.
    interrupted: bool,
    brief_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Stage {
    Asking(TaskId),
    Briefed(Vec<Piece>),
    Opening(TaskId),
    /// The deadline has passed, but the message may have been sent, so the move waits for that
    /// task's outcome.
    Claimed(TaskId),
}

impl Move {
    pub fn stage(&self) -> &'static str {
        match self.stage {
            Stage::Asking(_) => "waiting for the brief",
            Stage::Briefed(_) => "has its brief",
            Stage::Opening(_) | Stage::Claimed(_) => "opening a fresh chat",
        }
    }

    pub(super) fn awaited(&self) -> Option<&TaskId> {
        match &self.stage {
            Stage::Asking(task) | Stage::Opening(task) | Stage::Claimed(task) => Some(task),
            Stage::Briefed(_) => None,
        }
    }

    pub(super) fn wake_at(&self) -> Option<Timestamp> {
        match self.stage {
            Stage::Asking(_) => Some(self.halfway),
            Stage::Claimed(_) => None,
            _ => Some(self.deadline),
        }
    }

    pub fn opens_with(&self, task: &TaskId) -> bool {
        matches!(&self.stage, Stage::Opening(own) | Stage::Claimed(own) if own == task)
    }

    fn new(stage: Stage, automatic: bool, context: &Context) -> Self {
        let time = context.settings.work.move_time.unwrap_or(if automatic {
            AUTOMATIC
        } else {
            BY_REQUEST
        });
        Self {
            stage,
            deadline: context.time.after(time),
            halfway: context.time.after(time / 2),
            automatic,
            interrupted: false,
            brief_tokens: RECORD_BRIEF_TOKENS,
        }
    }
}

impl Run {
    /// Starts a move if the chat has reached its token limit. Returns whether it did.
    pub(super) fn move_if_full(&mut self, context: &mut Context) -> bool {
        let is_pro = self
            .prime
            .last
            .as_ref()
            .is_some_and(|last| context.fact(last).is_pro);
        let limit = self.stay_below.max(context.settings.work.compact_at.into());
        let is_due = self.moving.is_none()
            && self.paused_at.is_none()
            && !is_pro
            && context.tokens_of(&context.session) >= limit;
        if is_due {
            self.begin_move(true, context);
        }
        is_due
    }

    /// Asks the chat for a brief. The request waits in the queue until the turn ends, but a chat
    /// that calls a tool is told at once.
    pub(super) fn begin_move(&mut self, automatic: bool, context: &mut Context) {
        let why = if automatic {
            "it is full"
        } else {
            "the user asked"
        };
        context.event(format!(
            "Moving to a fresh chat at about {} tokens, as {why}.",
            context.tokens_of(&context.session)
        ));
        let post = Post {
            choice: self.choice.clone(),
            ..Post::new(
                "Brief",
                vec![Piece::Text(wording::brief_request())],
                self.in_same_chat(),
            )
        };
        let task = self.post(post, &context.session.clone(), context);
        self.moving = Some(Move::new(Stage::Asking(task), automatic, context));
    }

    /// Starts a move for a chat that is too full to write a brief.
    pub(super) fn move_without_brief(&mut self, context: &mut Context) {
        if self.moving.is_none() {
            context.event("Moving to a fresh chat, as ChatGPT says that this one is full.");
            self.moving = Some(Move::new(
                Stage::Briefed(vec![Piece::Record]),
                true,
                context,
            ));
        }
    }

    /// Returns the refusal for a tool call during a move. It makes a chat that never pauses end its
    /// turn.
    pub(super) fn refuse_during_move(&mut self, context: &Context) -> Option<String> {
        self.interrupt(context);
        Some(match &self.moving.as_ref()?.stage {
            Stage::Asking(task) => wording::brief_request_in_turn(task),
            _ => wording::MOVING.into(),
        })
    }

    /// Takes over the open task from the old chat. The new chat will answer it, so it must stay
    /// open when this turn ends.
    fn interrupt(&mut self, context: &Context) {
        let Some(moving) = &mut self.moving else {
            return;
        };
        if let (false, Some(turn)) = (
            std::mem::replace(&mut moving.interrupted, true),
            &self.prime.turn,
        ) {
            self.orders.push(Order::HandToSession(turn.clone()));
            if self.turn_is_asked && self.job.is_none() {
                self.job = Some(Job::carrying(turn.clone(), context));
            }
        }
    }

    pub(super) fn observe_move(&mut self, context: &mut Context) {
        let Some(moving) = &mut self.moving else {
            return;
        };
        let task = moving.awaited().cloned();
        let progress = task
            .as_ref()
            .map(|task| context.fact(task).progress)
            .unwrap_or_default();
        let is_late = context.time >= moving.deadline;
        match (&moving.stage, task, progress) {
            (_, _, Progress::Withdrawn) => self.fail_move("its task was cancelled", context),
            (Stage::Asking(_), Some(task), Progress::Answered(brief)) => {
                let characters = brief.trim().chars().count() as u64;
                let least = if context.tokens_of(&context.session) >= 20_000 {
                    1_000
                } else {
                    200
                };
                let mut pieces = vec![Piece::AnswerTo(task)];
                if characters < least {
                    context.event("The chat's brief is too short, so the record's is added.");
                    pieces.push(Piece::Record);
                } else {
                    moving.brief_tokens = characters / 4;
                }
                moving.stage = Stage::Briefed(pieces);
            }
            (Stage::Asking(_), Some(task), progress)
                if context.time >= moving.halfway || matches!(progress, Progress::Failed(_)) =>
            {
                context.event("The chat gave no brief, so one is built from the record.");
                self.orders.push(Order::Cancel(task));
                moving.stage = Stage::Briefed(vec![Piece::Record]);
            }
            (Stage::Asking(_), ..) => {}
            (_, Some(task), Progress::Fetched | Progress::Answered(_)) => {
                self.commit_move(task, context)
            }
            // A slow tab may still fetch the task, so wait until the deadline.
            (_, _, Progress::Failed(problem))
                if !is_late
                    && matches!(problem.reason, Reason::DeliveryUnknown | Reason::NotFetched) => {}
            (_, _, Progress::Failed(problem)) => self.fail_move(&problem.to_string(), context),
            (_, Some(task), Progress::Sent) if is_late => moving.stage = Stage::Claimed(task),
            _ if is_late => self.fail_move("its deadline has passed", context),
            _ => {}
        }
    }

    pub(super) fn open_fresh_chat(&mut self, context: &mut Context) {
        let Some(Move {
            stage: Stage::Briefed(brief),
            ..
        }) = self.moving.clone()
        else {
            return;
        };
        if self.paused_at.is_some() || self.job.as_ref().is_some_and(Job::is_judging) {
            return;
        }
        if self.prime.turn.is_some() {
            self.interrupt(context);
        }
        let mut prompt = [vec![Piece::Text(wording::RESUMED.into())], brief].concat();
        prompt.extend(self.job.as_ref().map_or_else(
            || vec![Piece::Text(wording::CARRY_ON.into())],
            Job::restated,
        ));
        let is_unread = |last: &&TaskId| {
            !self.turn_is_asked
                && !context.fact(last).was_fetched
                && !matches!(context.fact(last).progress, Progress::Answered(_))
        };
        if let Some(unread) = self.prime.last.as_ref().filter(is_unread) {
            prompt.extend([
                Piece::Text(wording::UNREAD.into()),
                Piece::QuestionOf(unread.clone()),
            ]);
        }
        prompt.push(Piece::Text(wording::end_of_turn(self.job.is_some())));
        let post = Post {
            choice: self.choice.clone(),
            files_of: self.job.as_ref().map(|job| job.task.clone()),
            ..Post::new("Resume", prompt, Where::FreshChat)
        };
        let task = self.post(post, &context.session.clone(), context);
        self.moving
            .iter_mut()
            .for_each(|moving| moving.stage = Stage::Opening(task.clone()));
    }

    /// Completes the move. Only the chat changes: the session keeps its folders, commands and
    /// workers.
    pub(super) fn commit_move(&mut self, task: TaskId, context: &mut Context) {
        let Some(moving) = self.moving.take() else {
            return;
        };
        self.withdraw_turn();
        self.withdraw_judge();
        self.begin_step(task);
        self.url = None;
        self.moves += 1;
        self.stay_below = moving.brief_tokens + u64::from(context.settings.work.compact_at) / 2;
        context.tokens.remove(&context.session);
        context.effects.push(Effect::RetireChats);
        context.event("Moved to a fresh chat. The old one has no tools now.");
    }

    /// Gives up the move, and lets the work continue in the old chat.
    pub(super) fn fail_move(&mut self, why: &str, context: &mut Context) {
        let was_told_to_stop = self
            .moving
            .as_ref()
            .is_some_and(|moving| moving.interrupted);
        self.abort_move(why, context);
        if was_told_to_stop && self.job.is_none() {
            self.tell_prime(
                HANDOFF,
                format!("The move is off. {}", wording::CARRY_ON),
                context,
            );
        }
    }

    pub(super) fn abort_move(&mut self, why: &str, context: &mut Context) {
        let Some(moving) = self.moving.take() else {
            return;
        };
        context.event(format!(
            "The move was given up, and the session stays in its chat: {why}"
        ));
        self.orders
            .extend(moving.awaited().cloned().map(Order::Cancel));
        self.stay_below =
            context.tokens_of(&context.session) + u64::from(context.settings.work.compact_at) / 4;
        if moving.interrupted && self.prime.turn.is_some() {
            self.withdraw_turn();
            self.job.iter_mut().for_each(Job::carry_on);
        }
    }
}
