//! The `session_finish` tool, with which a chat sums up its turn and collects waiting messages.

use std::time::Duration;

use handoff_protocol::{Error, limits, tools::Output};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    Result, Sessions,
    binding::Caller,
    run::{Context, Run},
};

const LONGEST_SUMMARY: usize = 1_000;
const LONGEST_HOLD: Duration = Duration::from_secs(25);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What you did in this turn, and how things stand.
    #[schemars(length(min = 1, max = LONGEST_SUMMARY))]
    summary: String,
}

fn has_news(run: &Run, context: &Context) -> bool {
    run.prime.waiting(context).next().is_some() || run.task_to_point_at(context).is_some()
}

/// Whether a report or verdict is still to come that only a tool result could deliver.
fn expects_news(run: &Run, context: &Context) -> bool {
    let is_judging = run.job.as_ref().is_some_and(|job| job.is_judging());
    run.moving.is_none()
        && run.one_chat_warning(context).is_none()
        && (run.awake() > 0 || is_judging && !run.is_reachable(context))
}

impl Sessions {
    pub(crate) async fn finish_tool(
        &self,
        caller: &Caller,
        Input { summary }: Input,
        hung_up: &CancellationToken,
    ) -> Result<Output> {
        super::check_identity(caller)?;
        if !caller.is_prime() {
            return Err(Error::conflict(
                "A worker finishes with handoff_submit_result, or with the agents tool's action finish.",
            ));
        }
        limits::check_length("summary", &summary, LONGEST_SUMMARY)?;
        if summary.trim().is_empty() {
            return Err(Error::invalid("summary is empty; say what you did."));
        }
        let id = &caller.session.view.id;
        let summed_up = self.update_run(id, |run, context| {
            run.sum_up(&summary, context);
            Ok(())
        });
        summed_up.await?;
        self.hold(id, LONGEST_HOLD, hung_up, |run, context| {
            has_news(run, context) || !expects_news(run, context)
        })
        .await?;
        let answer = self.update_run(id, |run, context| {
            Ok(match &run.prime.turn {
                _ if has_news(run, context) => "HELD: Do what follows, then call session_finish again.".into(),
                _ if expects_news(run, context) => "HELD: Workers or the judge are still at work. Call session_finish again to wait for them.".into(),
                Some(task) => format!("RELEASED: Nothing is waiting. Task {task} still needs its answer: call handoff_submit_result, then {}.", if run.job.is_some() && !run.is_reachable(context) { "session_finish again" } else { "end your turn" }),
                None => "RELEASED: Nothing is waiting. You may end your turn.".to_owned(),
            })
        });
        Ok(answer.await?.into())
    }
}
