//! `handoff work`.

use std::{process::ExitCode, time::Duration};

use handoff_client::Client;
use handoff_protocol::{
    SessionId, limits,
    sessions::{JobMode, JobPlan},
};
use handoff_terminal::args::{WrongCall, duration};

use super::ask;
use crate::args::{Ask, TaskFlags};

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
    /// Let it change nothing and run no command
    #[arg(long, conflicts_with = "check")]
    read_only: bool,
    #[command(flatten)]
    flags: TaskFlags,
}

pub async fn run(
    client: &Client,
    work: Work,
    session: Option<SessionId>,
) -> anyhow::Result<ExitCode> {
    if session.is_some() && work.flags.backend.is_some() {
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
    let mut ask = Ask {
        prompt: work.objective,
        ..Ask::default()
    };
    ask.flags.task = work.flags;
    let mut request = ask::request(&mut ask)?;
    (request.task.job, request.task.read_only) = (Some(plan), work.read_only);
    ask::send(client, request, ask.flags).await
}
