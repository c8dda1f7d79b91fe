//! A job: a task that is answered over several turns, within a budget of turns and time.

use std::time::Duration;

use handoff_protocol::{
    ModelChoice, Problem, Reason, TaskId, Timestamp,
    sessions::{EntryKind, JobMode, JobPlan, JobView},
    settings::BackendKind,
};
use serde::{Deserialize, Serialize};

use super::{
    Context, Effect, Lapsed, Order, Piece, Post, Progress, Run, Where, judging::TurnHistory,
    wording,
};
use crate::store::entries;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub task: TaskId,
    pub(super) mode: JobMode,
    pub(super) check: Option<String>,
    pub(super) deadline: Timestamp,
    pub(super) turns: u32,
    most_turns: u32,
    pub(super) phase: Phase,
    /// The latest turn's report.
    pub(super) report: Option<Piece>,
    /// The summary that the current turn passed to `session_finish`.
    summary: Option<String>,
    pub(super) trail: TurnHistory,
    /// Whether the job has a new session, so that its first turn opens a new chat.
    is_fresh: bool,
    /// For a reopened job, the reason it had failed before the late report or verdict arrived.
    #[serde(default)]
    late: Option<Reason>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    /// The next turn is ready to be sent, with this message.
    Due(String),
    Working,
    /// The prime has reported. Its workers may still be running.
    Reported,
    Checking,
    Judging {
        task: TaskId,
        tries: u32,
    },
}

impl Job {
    fn new(task: TaskId, plan: &JobPlan, context: &Context) -> Self {
        let work = context.settings.work;
        Self {
            task,
            mode: plan.mode(),
            check: plan.check.clone(),
            deadline: context.time.after(
                plan.max_seconds
                    .map_or(work.time, |seconds| Duration::from_secs(seconds.into())),
            ),
            turns: 0,
            most_turns: plan.max_turns.unwrap_or(work.turns),
            phase: Phase::Due(String::new()),
            report: None,
            summary: None,
            trail: TurnHistory::default(),
            is_fresh: plan.session.is_none(),
            late: None,
        }
    }

    /// Turns an ordinary task into a job, because its chat is moving.
    pub(super) fn carrying(task: TaskId, context: &Context) -> Self {
        let mut job = Self::new(task, &JobPlan::default(), context);
        job.begin_step();
        job
    }

    /// Reopens the job with the late answer to `turn`. It gets time for one verdict, but no more
    /// turns.
    pub(super) fn with_late_answer(
        mut self,
        turn: TaskId,
        failure: Reason,
        context: &Context,
    ) -> Self {
        if !self.is_judging() {
            (self.phase, self.report) = (Phase::Reported, Some(Piece::AnswerTo(turn)));
        }
        Self {
            deadline: context.time.after(context.settings.work.time),
            most_turns: self.turns,
            late: Some(failure),
            ..self
        }
    }

    pub fn view(&self) -> JobView {
        JobView {
            task: self.task.clone(),
            mode: self.mode,
            turns: self.turns,
            most_turns: self.most_turns,
            judging: self.is_judging(),
        }
    }

    pub(super) fn judge(&self) -> Option<&TaskId> {
        match &self.phase {
            Phase::Judging { task, .. } => Some(task),
            _ => None,
        }
    }

    pub(super) fn awaited(&self) -> impl Iterator<Item = &TaskId> {
        [&self.task].into_iter().chain(self.judge())
    }

    pub(super) fn is_due(&self) -> bool {
        matches!(self.phase, Phase::Due(_))
    }

    pub fn is_judging(&self) -> bool {
        matches!(self.phase, Phase::Checking | Phase::Judging { .. })
    }

    pub(super) fn begin_step(&mut self) {
        (self.phase, self.summary) = (Phase::Working, None);
        self.turns += 1;
    }

    pub(super) fn carry_on(&mut self) {
        if self.phase == Phase::Working {
            self.phase = Phase::Due(wording::CARRY_ON.into());
        }
    }

    /// The job's objective, terms and next message, for a new chat that knows nothing of it.
    pub(super) fn restated(&self) -> Vec<Piece> {
        let next = match &self.phase {
            Phase::Due(message) => message,
            _ => wording::CARRY_ON,
        };
        let [terms, next] = [
            wording::terms(self.mode, self.check.as_deref()),
            next.into(),
        ]
        .map(Piece::Text);
        vec![
            Piece::Text(wording::OBJECTIVE.into()),
            Piece::QuestionOf(self.task.clone()),
            terms,
            next,
        ]
    }
}

impl Run {
    /// Starts a job, or returns why it cannot run in this session. `unfit` is the reason that its
    /// check could never run, if any.
    pub fn start_job(
        &mut self,
        task: &TaskId,
        plan: &JobPlan,
        choice: &ModelChoice,
        backend: Option<BackendKind>,
        unfit: Option<Problem>,
        context: &mut Context,
    ) -> Option<Problem> {
        if self.last_job.as_ref() == Some(task) {
            return None;
        }
        let is_busy = self.job.is_some() || self.turn_is_asked && self.prime.turn.is_some();
        if let Some(problem) = is_busy.then(|| Reason::SessionBusy.into()).or(unfit) {
            return Some(problem);
        }
        let job = Job::new(task.clone(), plan, context);
        if job.is_fresh {
            self.backend = backend;
        }
        // Overwrite both, so that the job does not inherit an earlier task's model or effort.
        (self.choice.model, self.choice.effort) = (choice.model.clone(), choice.effort);
        context.effects.push(Effect::Own {
            task: task.clone(),
            session: context.session.clone(),
            posted: false,
        });
        let until = match (job.mode, &job.check) {
            (JobMode::Loop, _) => "nothing changes",
            (_, Some(_)) => "its check passes",
            (JobMode::Goal, None) => "a judge finds it done",
            (JobMode::Once, None) => "it is answered",
        };
        let began = format!(
            "A job began. It goes on until {until}, for at most {} turns.",
            job.most_turns
        );
        // Tagging the entry marks where the job's part of the record begins, which removal needs.
        let mut entry =
            entries::New::text(&context.secrets, &context.session, EntryKind::Event, began);
        entry.task = Some(task.clone());
        context.effects.push(Effect::Log(entry));
        (self.job, self.last_job, self.paused_at) = (Some(job), Some(task.clone()), None);
        (self.lapsed, self.only_reads) = (None, false);
        None
    }

    pub(super) fn next_step(&self) -> Option<Post> {
        let job = self.job.as_ref()?;
        let Phase::Due(message) = &job.phase else {
            return None;
        };
        let title = format!("Turn {}", job.turns + 1);
        if job.turns > 0 {
            return Some(Post::new(
                title,
                vec![Piece::Text(message.clone())],
                self.in_same_chat(),
            ));
        }
        let prompt = vec![
            Piece::QuestionOf(job.task.clone()),
            Piece::Text(wording::terms(job.mode, job.check.as_deref())),
            Piece::Rights,
        ];
        let place = if job.is_fresh {
            Where::FreshChat
        } else {
            self.in_same_chat()
        };
        Some(Post {
            files_of: Some(job.task.clone()),
            ..Post::new(title, prompt, place)
        })
    }

    /// The task that `job` waits for, or was waiting for when it failed.
    pub fn turn_of_job(&self, job: &TaskId) -> Option<TaskId> {
        let moving = self.moving.as_ref().and_then(|moving| moving.awaited());
        let open =
            (self.job.as_ref()).and_then(|job| moving.or(self.prime.turn.as_ref()).or(job.judge()));
        let turn = open.or(self.lapsed_turn());
        turn.filter(|_| self.last_job.as_ref() == Some(job))
            .cloned()
    }

    pub fn sum_up(&mut self, summary: &str, context: &mut Context) {
        // A chat that was told HELD calls again with the same summary. The identity keeps it from
        // being recorded twice.
        let mut entry = entries::New::text(
            &context.secrets,
            &context.session,
            EntryKind::Assistant,
            summary,
        );
        entry.identity = Some(format!("summary {:?} {}", self.prime.last, entry.text));
        context.effects.push(Effect::Log(entry));
        context.effects.push(Effect::ReadMessages);
        self.told_to_go_on &= self.awake() > 0;
        self.job
            .iter_mut()
            .for_each(|job| job.summary = Some(summary.into()));
    }

    pub(super) fn observe_job(&mut self, context: &mut Context) {
        let Some(job) = &self.job else { return };
        match context.fact(&job.task).progress {
            // The chat that was being left has answered the task after all.
            Progress::Answered(_) => self.end_work(context),
            Progress::Failed(_) | Progress::Withdrawn => {
                context.event("The job was cancelled.");
                self.abort_work(context);
            }
            _ => {}
        }
    }

    pub(super) fn step_ended(&mut self, step: TaskId, progress: Progress, context: &mut Context) {
        let Some(job) = self.job.as_mut().filter(|job| job.phase == Phase::Working) else {
            return;
        };
        match progress {
            Progress::Answered(report) => {
                job.trail.note_report(&report);
                (job.phase, job.report) = (Phase::Reported, Some(Piece::AnswerTo(step)));
            }
            Progress::Failed(problem)
                if problem.reason == Reason::NotSubmitted && job.summary.is_some() =>
            {
                job.trail
                    .note_report(job.summary.as_deref().unwrap_or_default());
                (job.phase, job.report) = (Phase::Reported, job.summary.take().map(Piece::Text));
            }
            Progress::Failed(problem) if problem.reason == Reason::ChatFull => {
                job.carry_on();
                self.move_without_brief(context);
            }
            // The turn may have run, so it is not sent again.
            Progress::Failed(problem) => {
                let action = format!(
                    "Look at its chat. To carry on from there, run `handoff sessions goal {}` with the objective.",
                    context.session
                );
                self.lapsed = Some(Lapsed {
                    job: job.clone(),
                    turn: step,
                    reason: problem.reason,
                });
                self.end_job(Err(problem.with_action(&action)), context);
            }
            _ => {
                self.orders.push(Order::Cancel(job.task.clone()));
                context.event("The job's turn was cancelled, and the job with it.");
                self.abort_work(context);
            }
        }
    }

    pub(super) fn advance_job(&mut self, context: &mut Context) {
        let can_yield = |job: &Job| job.is_judging() && job.late.is_none();
        if self.prime.has_user_message() && self.job.as_ref().is_some_and(can_yield) {
            context.event("Decision: continue, as the user has spoken.");
            self.withdraw_judge();
            self.job
                .iter_mut()
                .for_each(|job| job.phase = Phase::Reported);
        }
        self.observe_judge(context);
        let (has_mail, awake) = (self.prime.waiting(context).next().is_some(), self.awake());
        let Some(job) = self.job.as_mut().filter(|_| self.paused_at.is_none()) else {
            return;
        };
        match job.phase {
            Phase::Reported if has_mail && job.late.is_none() => {
                job.phase = Phase::Due(String::new())
            }
            Phase::Reported if awake > 0 => {}
            Phase::Reported if job.mode == JobMode::Once => {
                return self.end_job(Ok(String::new()), context);
            }
            Phase::Reported => job.phase = Phase::Checking,
            _ => {}
        }
        // A move counts as a turn. A turn within the budget that a move interrupts may still finish
        // in the new chat.
        let needs_turn = job.is_due()
            || job.phase == Phase::Working && self.moving.is_some() && job.turns > job.most_turns;
        let spent = if context.time >= job.deadline {
            "its time is up".into()
        } else if needs_turn && job.late.is_some() {
            "no turn follows a late answer".into()
        } else if needs_turn && job.turns >= job.most_turns {
            format!("it has had its {} turns", job.most_turns)
        } else {
            return;
        };
        self.give_up(Reason::BudgetSpent, &spent, context);
    }

    /// Ends the job without meeting its goal. For a loop this is the normal end, so it counts as
    /// success.
    pub(super) fn give_up(&mut self, reason: Reason, why: &str, context: &mut Context) {
        context.event(format!("Decision: stop, as {why}."));
        let Some(job) = &self.job else { return };
        let why = match &job.trail.failure {
            Some(failure) => format!("{why}, and its last check failed: {failure}"),
            None => why.into(),
        };
        let is_loop_end = job.mode == JobMode::Loop && job.report.is_some();
        let outcome = match is_loop_end && reason != Reason::JudgeFailed {
            true => Ok(format!("The loop has ended, as {why}.")),
            false => Err(Problem::with_note(reason, &why).with_action(&format!(
                "Read how far it got with `handoff sessions show {0}`. To carry on, run `handoff sessions goal {0}` with the objective and any check.",
                context.session
            ))),
        };
        self.end_job(outcome, context);
    }

    /// Concludes the job. An `Ok` outcome holds the text to append to the last report.
    pub(super) fn end_job(&mut self, mut outcome: Result<String, Problem>, context: &mut Context) {
        let Some(job) = self.job.clone() else { return };
        let is_under_way = self.prime.turn.is_some() || self.awake() > 0;
        let failed = outcome.is_err();
        let mut remarks = Vec::new();
        // If only the verdict was late, the report itself needs no remark.
        if let Some(reason) = job.late.filter(|reason| *reason != Reason::JudgeFailed) {
            remarks.push(format!(
                "The last report came after the job had ended with {reason}, and its chat could change nothing from then on."
            ));
        }
        if let (true, Some(Piece::AnswerTo(turn))) = (failed, &job.report) {
            remarks.push(format!("Its last report is the answer to {turn}."));
        }
        if (failed || is_under_way) && self.prime.has_user_message() {
            remarks.push("Your latest message never reached its chat.".into());
        }
        for remark in remarks {
            match &mut outcome {
                Ok(ending) => *ending = format!("{ending}\n\n{remark}").trim_start().into(),
                Err(problem) => problem.detail += &format!(" {remark}"),
            }
        }
        // Fail the turn that the chat is working on instead of cancelling it, because a failed task
        // still accepts a late report.
        let is_fetched = |turn: &mut TaskId| context.fact(turn).progress == Progress::Fetched;
        if !self.turn_is_asked
            && let Some(turn) = self.prime.turn.take_if(is_fetched)
        {
            self.orders.push(Order::Conclude {
                job: turn.clone(),
                outcome: Err(Reason::BudgetSpent.into()),
                last_step: None,
            });
            self.lapsed = Some(Lapsed {
                job: job.clone(),
                turn,
                reason: Reason::BudgetSpent,
            });
        }
        context.event(match &outcome {
            Ok(_) => "The job is done.".into(),
            Err(problem) => format!("The job has failed. {}: {}", problem.reason, problem.detail),
        });
        self.orders.push(Order::Conclude {
            job: job.task.clone(),
            outcome: outcome.map(|ending| {
                job.report
                    .iter()
                    .cloned()
                    .chain([Piece::Text(ending)])
                    .collect()
            }),
            last_step: self.prime.last.clone(),
        });
        match failed || is_under_way {
            true => self.abort_work(context),
            false => self.end_work(context),
        }
    }

    pub(super) fn drop_job(&mut self) {
        self.withdraw_judge();
        self.job = None;
    }
}
