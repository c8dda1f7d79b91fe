//! `handoff work`.

use std::{process::ExitCode, time::Duration};

use handoff_client::Client;
use handoff_protocol::{
    Effort, SessionId, limits,
    sessions::{JobMode, JobPlan},
    settings::BackendKind,
};
use handoff_terminal::args::{Format, WrongCall, duration, listed};

use super::ask;
use crate::args::{Ask, AskFlags};

#[derive(clap::Args)]
pub struct Work {
    /// What to achieve; `-` or none reads it from stdin
    objective: Option<String>,
    /// Go on until a judge finds the objective met
    #[arg(long)]
    pub goal: bool,
    /// Go on until this command succeeds in the sandbox
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Go on until the budget is spent or nothing changes
    #[arg(long = "loop", conflicts_with = "goal")]
    endless: bool,
    /// The most turns [default: work.turns]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::JOB_TURNS)))]
    turns: Option<u32>,
    /// The most time, such as 30m [default: work.time]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time: Option<Duration>,
    /// Attach a file, FILE:10-40, a folder, a glob, or `-` for stdin; a leading `!` excludes. Repeatable
    #[arg(short, long = "file", value_name = "GLOB")]
    files: Vec<String>,
    /// Where to work [default: chat.backend]
    #[arg(long, ignore_case = true, value_parser = listed::<BackendKind>())]
    backend: Option<BackendKind>,
    /// A name in ChatGPT's model picker, or one of the API's models
    #[arg(long)]
    model: Option<String>,
    /// How hard ChatGPT thinks
    #[arg(long, ignore_case = true, value_parser = listed::<Effort>())]
    effort: Option<Effort>,
    /// Let it change nothing and run no command
    #[arg(long, conflicts_with = "check")]
    read_only: bool,
    /// Print the job's id and do not wait
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(
    client: &Client,
    work: Work,
    session: Option<SessionId>,
) -> anyhow::Result<ExitCode> {
    if session.is_some() && work.backend.is_some() {
        return Err(WrongCall("A session stays on its backend; leave out --backend").into());
    }
    let mode = match (work.endless, work.goal) {
        (true, _) => JobMode::Loop,
        (_, true) => JobMode::Goal,
        _ => JobMode::Once,
    };
    let plan = JobPlan {
        mode: Some(mode),
        check: work.check,
        max_turns: work.turns,
        max_seconds: work
            .time
            .map(|time| time.as_secs().try_into().unwrap_or(u32::MAX)),
        session,
    };
    let Work {
        objective: prompt,
        files,
        backend,
        model,
        effort,
        read_only,
        detach,
        format,
        ..
    } = work;
    ask::run(
        client,
        Ask {
            prompt,
            flags: AskFlags {
                files,
                backend,
                model,
                effort,
                read_only,
                detach,
                format,
                ..AskFlags::default()
            },
            ..Ask::default()
        },
        Some(plan),
    )
    .await
}
