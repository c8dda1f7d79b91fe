//! `handoff canary`: proves the round trip on the user's own account.

use std::{fmt::Display, process::ExitCode};

use anyhow::{Context, ensure};
use handoff_client::{Client, workspace};
use handoff_protocol::{
    AnsweredBy, ModelChoice, NewTask, Problem, Status, TaskId, Workspace, api::Progress,
};
use handoff_setup::test_message::{cancel, follow, prompt, token};
use handoff_terminal::{self as terminal, args::current_folder};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::{place, wait};
use crate::{args::Canary, interruption};

/// 90%, rounded up.
fn passes_needed(runs: u32) -> u32 {
    runs - runs / 10
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    task_id: TaskId,
    passed: bool,
    milliseconds: u128,
    status: Status,
    #[serde(flatten)]
    problem: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<AnsweredBy>,
}

impl Run {
    fn line(&self) -> String {
        let verdict = if self.passed { "pass" } else { "FAIL" };
        let remark = match &self.answered_by {
            _ if !self.passed => self.cause(),
            Some(by) if by.downgraded => AnsweredBy::DOWNGRADE_WARNING.into(),
            _ => String::new(),
        };
        let seconds = self.milliseconds as f64 / 1000.0;
        let line = format!("{verdict}  {seconds:>5.1}s  {remark}");
        line.trim_end().into()
    }

    /// Why it failed, and what to do.
    fn cause(&self) -> String {
        let id = &self.task_id;
        match (&self.problem, self.status) {
            (Some(problem), _) => problem.to_string(),
            (None, Status::Completed) => {
                format!("The answer lacks this run's token. Read it with `handoff show {id}`.")
            }
            (None, status) => format!("{id} ended with status {status}."),
        }
    }
}

/// Why fewer runs were made than asked for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Stopped {
    Blocked,
    Hopeless,
    Interrupted,
}

pub async fn run(client: &Client, canary: Canary) -> anyhow::Result<ExitCode> {
    let workspace = workspace::describe(&place::root(&current_folder()?))?;
    refuse_manual_backend(client).await?;
    let mut interrupt = std::pin::pin!(interruption::catch().context("Cannot catch Ctrl-C")?);
    let (planned, needed) = (canary.runs, passes_needed(canary.runs));
    let say = |line: &dyn Display| match canary.format.json {
        true => {
            terminal::note(line);
            Ok(())
        }
        false => terminal::print(line),
    };
    let messages = if planned == 1 { "message" } else { "messages" };
    say(&format_args!(
        "This sends {planned} real {messages} to ChatGPT on your account, one at a time; {needed} must come back right. Ctrl-C stops it."
    ))?;
    let (sample, how_many) = (
        question(&canary, &workspace, 1, ""),
        format!("{planned} Pro {messages}"),
    );
    tokio::select! {
        _ = &mut interrupt => return Ok(ExitCode::from(wait::INTERRUPTED)),
        notice = client.pro_notice(&sample, &how_many) => notice?.map_or(Ok(()), |notice| say(&notice))?,
    }

    let (mut runs, mut stopped, mut failures) = (Vec::new(), None, 0);
    for number in 1..=planned {
        let token = token();
        let began = Instant::now();
        // Ctrl-C does not interrupt this call, or a task could be created whose id we never learn.
        let task = question(&canary, &workspace, number, &token);
        let id = client.create(&task).await?.task.task_id;
        let progress = tokio::select! {
            biased;
            _ = &mut interrupt => None,
            progress = follow(client, &id, canary.patience) => Some(progress),
        };
        let Some(progress) = progress else {
            cancel(client, &id).await?;
            terminal::note(format_args!("\nCancelled {id}."));
            stopped = Some(Stopped::Interrupted);
            break;
        };
        let Progress { task, answer, .. } = progress.with_context(|| {
            format!("Lost track of the canary's task; end it with `handoff cancel {id}`")
        })?;
        let milliseconds = began.elapsed().as_millis();
        let passed = answer.is_some_and(|answer| answer.result.contains(&token));
        failures += u32::from(!passed);
        if passed {
            client.remove(&id).await?;
        } else if task.status.is_open() {
            cancel(client, &id).await?;
            stopped = Some(Stopped::Blocked);
        } else {
            client.mark_fetched(&task).await;
            stopped =
                (failures > planned - needed && number < planned).then_some(Stopped::Hopeless);
        }
        let run = Run {
            task_id: id,
            passed,
            milliseconds,
            status: task.status,
            problem: task.problem,
            answered_by: task.answered_by,
        };
        let width = planned.to_string().len();
        say(&format_args!("{number:>width$}/{planned}  {}", run.line()))?;
        runs.push(run);
        if stopped.is_some() {
            break;
        }
    }

    let passes = runs.len() as u32 - failures;
    let passed = passes >= needed && stopped != Some(Stopped::Interrupted);
    let verdict = match stopped {
        Some(Stopped::Interrupted) => "Interrupted",
        _ if passed => "Passed",
        _ => "Failed",
    };
    say(&format_args!(
        "{verdict}: {passes} of {planned} came back right, and it takes {needed}."
    ))?;
    let last_cause = runs.last().map(Run::cause).unwrap_or_default();
    match stopped {
        Some(Stopped::Blocked) => say(&format_args!(
            "Stopped, as a run stayed blocked for {}; its task is cancelled. {last_cause}",
            humantime::format_duration(canary.patience)
        ))?,
        Some(Stopped::Hopeless) => say(&format_args!(
            "Stopped early, as it can no longer pass. {last_cause}"
        ))?,
        Some(Stopped::Interrupted) | None => {}
    }
    if canary.format.json {
        terminal::print_json(&json!({
            "passed": passed,
            "planned": planned,
            "needed": needed,
            "passes": passes,
            "stopped": stopped,
            "runs": runs,
        }))?;
    }
    Ok(match stopped {
        Some(Stopped::Interrupted) => ExitCode::from(wait::INTERRUPTED),
        _ if passed => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

/// The daemon is asked, as it may have been started with other settings, or on another machine.
async fn refuse_manual_backend(client: &Client) -> anyhow::Result<()> {
    client.daemon().await?;
    let status = client.status().await?;
    let mut settings = status.iter().flat_map(|status| &status.settings.settings);
    ensure!(
        !settings.any(|setting| setting.key == "chat.backend" && setting.value == "manual"),
        "The manual backend sends nothing, so there is no round trip to prove; set chat.backend to \"browser\""
    );
    Ok(())
}

fn question(canary: &Canary, workspace: &Workspace, number: u32, token: &str) -> NewTask {
    NewTask {
        prompt: prompt(token),
        title: Some(format!("Canary {number} of {}", canary.runs)),
        workspace: workspace.clone(),
        choice: ModelChoice {
            model: canary.model.clone(),
            effort: canary.effort,
            deep_research: false,
        },
        ..NewTask::default()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn nine_in_ten_must_pass_rounded_up() {
        let needed = [1, 9, 10, 11, 19, 20, 21, 100].map(super::passes_needed);
        assert_eq!(needed, [1, 9, 9, 10, 18, 18, 19, 90]);
    }
}
