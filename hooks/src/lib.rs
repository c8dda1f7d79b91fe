//! The hooks that tie a task to an IDE conversation and resume that conversation with its outcome.

mod created_task;
mod cursor;
mod dialect;
mod payload;
mod wording;

use std::time::Duration;

use handoff_client::Client;
use handoff_protocol::{Error, ErrorCode, Home, Timestamp, api::Bind};
use serde_json::{Value, json};
use strum::{EnumString, VariantNames};

use dialect::Dialect;

/// Well inside the shortest time that a host gives a hook by default.
const BIND_DEADLINE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    Cursor,
}

impl Host {
    fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Cursor => &cursor::Cursor,
        }
    }
}

#[derive(Debug, Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    PostTool,
    Stop,
}

/// The reply that asks nothing of any host.
pub fn no_action() -> Value {
    json!({})
}

/// Reads the host's payload from stdin and returns the reply. On an error, reply [`no_action`].
///
/// `longest_wait` is asked only when there is work to wait for.
pub fn run(
    host: Host,
    event: Event,
    home: &Home,
    longest_wait: impl FnOnce() -> Duration,
) -> Result<Value, Error> {
    let began = Timestamp::now();
    let payload = payload::from_stdin()?;
    let reply = match event {
        Event::PostTool => post_tool(host.dialect(), &payload, home)?,
        Event::Stop => stop(host.dialect(), &payload, home, began, longest_wait)?,
    };
    Ok(reply.unwrap_or_else(no_action))
}

fn lacks(what: &str) -> Error {
    Error::invalid(format!(
        "The payload lacks {what}, so the hook did nothing; check the host and event in its command"
    ))
}

fn post_tool(dialect: &dyn Dialect, payload: &Value, home: &Home) -> Result<Option<Value>, Error> {
    let conversation = dialect
        .conversation(payload)
        .ok_or_else(|| lacks("a conversation id"))?;
    let tool_use = dialect
        .tool_use(payload)
        .ok_or_else(|| lacks("a tool's name and result"))?;
    let Some(task_id) = created_task::id(tool_use) else {
        return Ok(None);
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
    Ok(dialect.note(payload, &wording::bound(&bind.task_id)))
}

fn stop(
    dialect: &dyn Dialect,
    payload: &Value,
    home: &Home,
    began: Timestamp,
    longest_wait: impl FnOnce() -> Duration,
) -> Result<Option<Value>, Error> {
    let conversation = dialect
        .conversation(payload)
        .ok_or_else(|| lacks("a conversation id"))?;
    if !dialect.may_resume(payload) {
        return Ok(None);
    }
    if !Client::is_remote_in_env() && !home.pending_marker(conversation).exists() {
        return Ok(None);
    }
    let client = Client::from_env(home.clone())?;
    let announcement = block_on(client.wait_for_outcomes(conversation, began, longest_wait()))?;
    Ok(wording::announce(&announcement).map(|message| dialect.resume(&message)))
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
