//! The tools for sessions and workers. ChatGPT caches tool names and schemas, so only add to them.

mod agents;
mod cursor;
mod finish;
mod session;

use std::time::Duration;

use handoff_protocol::{
    Error, SessionId,
    tools::{Effect, ToolSpec},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Result, Sessions,
    binding::Caller,
    run::{Context, Run},
};

pub const SESSION: &str = "session";
pub const AGENTS: &str = "agents";
pub const FINISH: &str = "session_finish";

pub fn specs() -> Vec<ToolSpec> {
    vec![
        ToolSpec::new::<session::Input>(
            SESSION,
            "Search the record",
            Effect::ReadOnly,
            "Use this to search or read the record of this project's chats: their messages, and each tool call with its result.",
        ),
        ToolSpec::new::<agents::Input>(
            AGENTS,
            "Work with other chats",
            Effect::Adds,
            "Use this to hand separate parts of a large task to worker chats, which have your tools and folders. \
             Their reports and messages come at the end of your later tool results. A worker that has reported sleeps, and a message wakes it.",
        ),
        ToolSpec::new::<finish::Input>(
            FINISH,
            "Finish a turn",
            Effect::Adds,
            "Use this before you end a turn in which you used local tools. It records your summary, and gives you anything that is waiting. \
             After HELD, do what comes with it and call again. After RELEASED, you are done.",
        ),
    ]
}

fn check_identity(caller: &Caller) -> Result<()> {
    match caller.is_attributed() {
        true => Ok(()),
        false => Err(Error::conflict(
            "UNIDENTIFIED_CALLER: This tool must know which chat is calling, and this call names none. Carry on without it.",
        )),
    }
}

/// Rejects a field that belongs to another action, because the model probably meant that action.
fn check_fields(action: &str, given: &[(&str, bool)], own: &[&str]) -> Result<()> {
    match given
        .iter()
        .find(|(name, is_given)| *is_given && !own.contains(name))
    {
        Some((name, _)) => Err(Error::invalid(format!(
            "{name} is not a field of action {action}; leave it out."
        ))),
        None => Ok(()),
    }
}

impl Sessions {
    /// Waits until `is_ready` holds for the run, `limit` passes or the caller disconnects.
    async fn hold(
        &self,
        id: &SessionId,
        limit: Duration,
        hung_up: &CancellationToken,
        is_ready: impl Fn(&Run, &Context) -> bool,
    ) -> Result<()> {
        let (mut changes, deadline) = (self.changes(), tokio::time::Instant::now() + limit);
        while !self
            .update_run(id, |run, context| Ok(is_ready(run, context)))
            .await?
        {
            let changed = tokio::time::timeout_at(deadline, changes.changed());
            if !matches!(hung_up.run_until_cancelled(changed).await, Some(Ok(_))) {
                break;
            }
        }
        Ok(())
    }
}
