//! The hooks that tie a task to a coding agent's conversation and resume that conversation with its outcome,
//! and the coding agents' files that name them.

mod allowance;
mod claims;
mod created_task;
mod dialect;
pub mod files;
mod host;
mod payload;
mod remote;
mod wording;

use std::{
    io::{self, Write},
    time::Duration,
};

use handoff_client::{Client, WaitEvent};
use handoff_protocol::{Error, ErrorCode, Timestamp, api::Bind};
use handoff_settings::Home;
use serde_json::{Value, json};

pub use allowance::KNOWN_HOSTS;
use dialect::{Agent, Dialect};
pub use host::{Event, Host, Origin};

/// Shorter than any host's default timeout for a hook.
const BIND_DEADLINE: Duration = Duration::from_secs(20);
/// The part of the host's timeout that a stop hook reserves for starting and replying.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(20);

const STOPPED: &str = "handoff: This conversation has work pending, and `handoff stop` ended the daemon. The hook waits until it is back; `handoff list` starts it.";

/// One run of a hook, as its command line describes it.
pub struct Hook {
    pub host: Host,
    pub event: Event,
    /// The time after which the host kills the hook.
    pub timeout: Option<Duration>,
    /// The hook runs in the background, where only [`Reply::Wake`] reaches the agent.
    pub wake: bool,
    pub origin: Origin,
}

pub enum Reply {
    /// Printed on stdout, with exit code 0.
    Json(Value),
    /// Printed on stderr, with exit code 2.
    Wake(String),
}

impl Reply {
    /// The reply that every host takes as "do nothing".
    pub fn no_action() -> Self {
        Self::Json(json!({}))
    }
}

impl Hook {
    /// Reads the host's payload from stdin. On an error, reply [`Reply::no_action`].
    pub fn run(&self, home: &Home) -> Result<Reply, Error> {
        let began = Timestamp::now();
        let payload = payload::from_stdin()?;
        let dialect = Dialect::of(self.host);
        let reply = match self.event {
            // The coding agent that sent this payload has its own copy of the hook.
            _ if (dialect.is_from_other_host)(&payload) => None,
            Event::PreTool if self.host == Host::Cursor => {
                dialect::injection(&payload).map(Reply::Json)
            }
            Event::PreTool => None,
            Event::PostTool => self.post_tool(dialect, &payload, home)?.map(Reply::Json),
            Event::Stop => self.stop(dialect, &payload, home, began)?,
        };
        Ok(reply.unwrap_or_else(Reply::no_action))
    }

    fn post_tool(
        &self,
        dialect: &Dialect,
        payload: &Value,
        home: &Home,
    ) -> Result<Option<Value>, Error> {
        let conversation = dialect
            .conversation(payload)
            .ok_or_else(|| missing("a conversation id"))?;
        let tool_use = dialect
            .tool_use(payload)
            .ok_or_else(|| missing("a tool's name"))?;
        let task_id = created_task::id(tool_use);
        let Some(task_id) = task_id.filter(|_| claims::take(home, payload, self.origin)) else {
            return Ok(None);
        };
        let note = match dialect::agent(payload) {
            Agent::Main => wording::bound(&task_id),
            Agent::Subagent => wording::bound_in_subagent(&task_id),
            Agent::SeparateSubagent => {
                return Ok((dialect.note)(payload, &wording::wait_yourself(&task_id)));
            }
        };
        let bind = Bind {
            conversation: conversation.into(),
            task_id,
        };
        let client = Client::from_env(home.clone())?;
        block_on(async {
            let bound = tokio::time::timeout(BIND_DEADLINE, client.bind(&bind)).await;
            bound.map_err(|_| {
                Error::unavailable("The daemon did not reply, so this conversation will not be resumed; run `handoff status`")
            })?
        })?;
        if Client::is_remote(home) {
            remote::mark_pending(home, conversation);
        }
        Ok((dialect.note)(payload, &note))
    }

    fn stop(
        &self,
        dialect: &Dialect,
        payload: &Value,
        home: &Home,
        began: Timestamp,
    ) -> Result<Option<Reply>, Error> {
        let conversation = dialect
            .conversation(payload)
            .ok_or_else(|| missing("a conversation id"))?;
        let waits = dialect::may_resume(payload)
            && (Client::is_remote(home) || home.pending_marker(conversation).exists())
            && claims::take(home, payload, self.origin);
        if !waits {
            return Ok(None);
        }
        let allowed = self.timeout.unwrap_or(Duration::MAX);
        // The settings are read only now, to keep the usual hook quick.
        let configured = handoff_settings::load(home)
            .ok()
            .and_then(|resolved| resolved.settings.timeouts.hook);
        let limit = configured
            .unwrap_or(Duration::MAX)
            .min(allowed.saturating_sub(TIMEOUT_MARGIN));
        let client = Client::from_env(home.clone())?;
        // With `wake`, stderr is the message that resumes the agent.
        let mut may_explain = !self.wake;
        let explain = |event: WaitEvent| {
            if matches!(event, WaitEvent::Stopped) && std::mem::take(&mut may_explain) {
                let _ = writeln!(io::stderr(), "{STOPPED}");
            }
        };
        let announcement = block_on(async {
            match Client::is_remote(home) {
                true => remote::wait_for_outcomes(&client, home, conversation, began, limit).await,
                false => {
                    client
                        .wait_for_outcomes(conversation, began, limit, explain)
                        .await
                }
            }
        })?;
        Ok(wording::announce(&announcement).map(|message| {
            if self.wake {
                Reply::Wake(message)
            } else {
                Reply::Json((dialect.resume)(&message))
            }
        }))
    }
}

fn missing(what: &str) -> Error {
    Error::invalid(format!(
        "The payload lacks {what}, so the hook did nothing; check the host and event in its command"
    ))
}

fn block_on<Output>(work: impl Future<Output = Result<Output, Error>>) -> Result<Output, Error> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| {
            Error::new(
                ErrorCode::Internal,
                format!("Cannot start a runtime: {error}"),
            )
        })?
        .block_on(work)
}
