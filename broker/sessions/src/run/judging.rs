//! Decides after each turn whether a goal or loop continues, from the check or the judge, and from
//! whether anything changed.

use handoff_protocol::{
    Problem, Reason, TaskId, paging,
    sessions::{Access, JobMode},
    settings::BackendKind,
};
use handoff_settings::Judge;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Context, Effect, Job, Lapsed, Order, Piece, Post, Progress, Run, Where, job::Phase, wording,
};
use crate::store::sessions;

const MAX_TRIES: u32 = 3;
const MAX_STILL_TURNS: u32 = 3;

#[derive(Debug, Clone)]
pub struct Findings {
    /// Fingerprints of the files before and after the check.
    pub files_before: Option<u64>,
    pub files_after: Option<u64>,
    /// The check's exit code (`None` on timeout) and output, or why it could not run.
    pub checked: Option<Result<(Option<u32>, String), String>>,
}

/// What the previous turn produced, to detect turns that change nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnHistory {
    files: Option<u64>,
    files_changed: bool,
    report: String,
    report_changed: bool,
    reply: String,
    still_turns: u32,
    /// How the latest check failed, if it did.
    pub(super) failure: Option<String>,
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text.trim())[..8])
}

impl TurnHistory {
    pub(super) fn note_report(&mut self, report: &str) {
        self.report_changed = std::mem::replace(&mut self.report, digest(report)) != self.report;
    }
}

#[derive(Debug, PartialEq, Deserialize)]
struct Verdict {
    action: String,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    reply: String,
}

/// Finds the verdict in a judge's answer. Models wrap JSON in reasoning, code fences and prose.
fn verdict_in(answer: &str) -> Option<Verdict> {
    let answer = answer.rsplit("</think>").next()?;
    let starts = answer.match_indices('{').take(20);
    let parse = |(at, _)| {
        serde_json::Deserializer::from_str(&answer[at..])
            .into_iter::<Verdict>()
            .next()?
            .ok()
    };
    let mut verdict = starts.filter_map(parse).next()?;
    verdict.action = verdict.action.trim().to_lowercase();
    (verdict.action == "stop" || verdict.action == "continue" && !verdict.reply.trim().is_empty())
        .then_some(verdict)
}

impl Run {
    /// The turn that is waiting for [`Run::checked`], and its check command if it has one.
    pub fn to_check(&self) -> Option<((TaskId, u32), Option<String>)> {
        let job = self
            .job
            .as_ref()
            .filter(|job| job.phase == Phase::Checking && self.paused_at.is_none())?;
        Some(((job.task.clone(), job.turns), job.check.clone()))
    }

    pub fn checked(&mut self, turn: &(TaskId, u32), findings: Findings, context: &mut Context) {
        let is_due = self.to_check().is_some_and(|(due, _)| due == *turn);
        let Some(job) = self.job.as_mut().filter(|_| is_due) else {
            return;
        };
        job.trail.files_changed =
            std::mem::replace(&mut job.trail.files, findings.files_after) != findings.files_before;
        let command = job.check.clone().unwrap_or_default();
        job.trail.failure = None;
        match findings.checked {
            None => self.ask_judge(1, None, context),
            Some(Err(refusal)) => self.give_up(
                Reason::JudgeFailed,
                &format!("the check could not run: {refusal}"),
                context,
            ),
            Some(Ok((Some(0), _))) if job.mode == JobMode::Goal => {
                context.event(format!("Decision: stop, as the check passed: {command}"));
                self.end_job(Ok(format!("The check passed: `{command}`")), context);
            }
            Some(Ok((Some(0), _))) => self.go_on(
                "the check passed, and this is a loop",
                format!("`{command}` passes. Make the next improvement, and keep it passing."),
                context,
            ),
            Some(Ok((code, output))) => {
                let how = code.map_or("ran out of time".into(), |code| {
                    format!("exited with code {code}")
                });
                job.trail.failure = Some(format!("`{command}` {how}"));
                self.go_on(
                    &format!("the check {how}"),
                    format!(
                        "`{command}` {how}. Find out why, and mend it. Its output:\n\n{output}"
                    ),
                    context,
                );
            }
        }
    }

    fn go_on(&mut self, why: &str, message: String, context: &mut Context) {
        let Some(job) = &mut self.job else { return };
        let trail = &mut job.trail;
        let reply_changed = std::mem::replace(&mut trail.reply, digest(&message)) != trail.reply;
        // With a check, only changed files count as progress. Without one, the work may be all
        // text, so a new report and reply count too.
        let has_moved =
            trail.files_changed || job.check.is_none() && trail.report_changed && reply_changed;
        trail.still_turns = if has_moved { 0 } else { trail.still_turns + 1 };
        if trail.still_turns >= MAX_STILL_TURNS {
            return self.give_up(
                Reason::NoProgress,
                &format!("{MAX_STILL_TURNS} turns in a row changed nothing"),
                context,
            );
        }
        context.event(format!("Decision: continue, as {why}"));
        job.phase = Phase::Due(message);
    }

    fn ask_judge(&mut self, tries: u32, nudge: Option<&str>, context: &mut Context) {
        let Some(job) = &mut self.job else { return };
        let text = |text: &str| Piece::Text(text.into());
        let request = [
            Piece::Text(wording::judge_request(job.mode, nudge)),
            text(wording::OBJECTIVE),
            Piece::QuestionOf(job.task.clone()),
            Piece::Record,
            Piece::ChangesOf(job.task.clone()),
            text("## The latest report"),
        ];
        let prompt = request.into_iter().chain(job.report.clone()).collect();
        let backend = (context.settings.work.judge == Judge::Api).then_some(BackendKind::Api);
        let post = Post {
            backend,
            ..Post::new("Judge", prompt, Where::FreshChat)
        };
        job.phase = Phase::Judging {
            task: post.task.clone(),
            tries,
        };
        let new = sessions::New {
            prime: Some(context.session.clone()),
            ..sessions::New::titled(&format!("Judge of turn {}", job.turns), Access::Judge, None)
        };
        let judge = new.id.clone();
        context.effects.push(Effect::Begin(new));
        self.post(post, &judge, context);
    }

    pub(super) fn observe_judge(&mut self, context: &mut Context) {
        let Some(Job {
            phase: Phase::Judging { task, tries },
            mode,
            ..
        }) = self.job.clone()
        else {
            return;
        };
        let answer = match context.fact(&task).progress {
            Progress::Queued | Progress::Sent | Progress::Fetched => return,
            Progress::Answered(answer) => answer,
            Progress::Failed(Problem { reason, .. }) => {
                self.lapsed = self.job.clone().map(|job| Lapsed {
                    job,
                    turn: task.clone(),
                    reason: Reason::JudgeFailed,
                });
                // Leave the judging phase first, so that the judge's task is not cancelled and can
                // still accept a late verdict.
                (self.job.iter_mut()).for_each(|job| job.phase = Phase::Reported);
                return self.give_up(
                    Reason::JudgeFailed,
                    &format!("the judge's task {task} ended with {reason}"),
                    context,
                );
            }
            Progress::Withdrawn => {
                return self.give_up(
                    Reason::JudgeFailed,
                    "the judge's task was cancelled",
                    context,
                );
            }
        };
        match verdict_in(&answer) {
            Some(verdict) if verdict.action == "continue" => self.go_on(
                &format!("the judge says: {}", said(&verdict)),
                verdict.reply,
                context,
            ),
            Some(verdict) if mode == JobMode::Goal => {
                context.event(format!(
                    "Decision: stop, as the judge says: {}",
                    said(&verdict)
                ));
                self.end_job(Ok(String::new()), context);
            }
            Some(_) if tries >= MAX_TRIES => self.give_up(
                Reason::NoProgress,
                "the judge finds nothing more to do",
                context,
            ),
            None if tries >= MAX_TRIES => self.give_up(
                Reason::JudgeFailed,
                &format!("{MAX_TRIES} answers in a row held no verdict"),
                context,
            ),
            _ if self.paused_at.is_some() => {}
            verdict => {
                let nudge = if verdict.is_some() {
                    "An earlier answer was \"stop\", which is not a choice here."
                } else {
                    "An earlier answer was not such an object."
                };
                context.event(format!("The judge is asked again. {nudge}"));
                self.ask_judge(tries + 1, Some(nudge), context);
            }
        }
    }

    pub(super) fn withdraw_judge(&mut self) {
        self.orders.extend(
            self.job
                .as_ref()
                .and_then(Job::judge)
                .cloned()
                .map(Order::Cancel),
        );
    }
}

fn said(verdict: &Verdict) -> String {
    let words = [&verdict.reason, &verdict.reply, &verdict.action]
        .into_iter()
        .find(|words| !words.trim().is_empty());
    paging::shortened(words.map_or("", String::as_str), 1_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_found_in_its_wrapping_and_nonsense_is_none() {
        let wrapped = "<think>{\"action\":\"stop\"}</think>Sure {so}:\n```json\n{\"action\":\"Continue\",\"reply\":\"add {tests}\"}\n```";
        assert_eq!(
            verdict_in(wrapped).map(|verdict| verdict.reply).as_deref(),
            Some("add {tests}")
        );
        for nonsense in [
            "",
            "stop",
            "{\"action\":\"maybe\"}",
            "{\"action\":\"continue\"}",
            "{\"action\":",
        ] {
            assert_eq!(verdict_in(nonsense), None, "{nonsense}");
        }
    }
}
