//! The `agents` tool, with which a chat spawns workers and exchanges messages with them.

use std::time::Duration;

use handoff_protocol::{
    Answer, Effort, Error, ModelChoice, Status,
    limits::{self, check_length},
    sessions::WorkerView,
    settings::Right,
    tools::Output,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    Result, Sessions,
    binding::Caller,
    run::{Context, PRIME, Run, WorkerSpec},
};

const LONGEST_WAIT: u64 = 50;
/// Status lists this many of the newest workers, plus any older ones that are awake.
const MAX_LISTED: usize = 16;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Spawn,
    Message,
    Status,
    Finish,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ReasoningEffort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
    Ultra,
    Pro,
}

impl From<ReasoningEffort> for Effort {
    fn from(effort: ReasoningEffort) -> Self {
        use ReasoningEffort::*;
        match effort {
            None | Minimal | Low => Self::Instant,
            Medium => Self::Medium,
            High => Self::High,
            Xhigh | Max | Ultra => Self::ExtraHigh,
            Pro => Self::Pro,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewWorker {
    /// All that it is to do. It sees nothing of your chat.
    #[schemars(length(min = 1, max = limits::MESSAGE))]
    task: String,
    /// A short name.
    #[schemars(length(max = 60))]
    label: Option<String>,
    /// A name in ChatGPT's model picker.
    #[schemars(length(max = 80))]
    model: Option<String>,
    /// How hard it thinks.
    reasoning_effort: Option<ReasoningEffort>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// A worker's id, or `prime`.
    to: String,
    /// The message.
    #[schemars(length(min = 1, max = limits::MESSAGE))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What to do. Only a worker can `finish`.
    action: Action,
    /// For spawn.
    #[schemars(length(min = 1, max = 8))]
    workers: Option<Vec<NewWorker>>,
    /// For spawn: put before each task.
    #[schemars(length(max = limits::MESSAGE))]
    context: Option<String>,
    /// For message: a worker's id, or `prime`.
    #[schemars(length(max = 40))]
    to: Option<String>,
    /// For message.
    #[schemars(length(max = limits::MESSAGE))]
    text: Option<String>,
    /// For message, in place of `to` and `text`. All are queued, or none.
    #[schemars(length(min = 1, max = 16))]
    messages: Option<Vec<Message>>,
    /// For status: wait this long for a report or a message.
    #[schemars(range(max = LONGEST_WAIT))]
    wait_seconds: Option<u64>,
    /// For finish: your report.
    result: Option<String>,
}

fn check_present(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(format!("{field} is missing or empty.")));
    }
    Ok(())
}

fn check_text(field: &str, text: &str) -> Result<()> {
    check_present(field, text)?;
    check_length(field, text, limits::MESSAGE)
}

fn worker_specs(workers: Vec<NewWorker>, context: Option<String>) -> Result<Vec<WorkerSpec>> {
    if !(1..=8).contains(&workers.len()) {
        return Err(Error::invalid("workers must list 1 to 8 workers."));
    }
    check_length(
        "context",
        context.as_deref().unwrap_or_default(),
        limits::MESSAGE,
    )?;
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let spec = |worker: NewWorker| {
        check_text("task", &worker.task)?;
        check_length("label", worker.label.as_deref().unwrap_or_default(), 60)?;
        check_length("model", worker.model.as_deref().unwrap_or_default(), 80)?;
        Ok(WorkerSpec {
            label: given(worker.label),
            prompt: given(context.clone())
                .into_iter()
                .chain([worker.task])
                .collect::<Vec<_>>()
                .join("\n\n"),
            choice: ModelChoice {
                model: given(worker.model),
                effort: worker.reasoning_effort.map(Effort::from),
                deep_research: false,
            },
        })
    };
    workers.into_iter().map(spec).collect()
}

fn messages(input: Input) -> Result<Vec<(String, String)>> {
    let messages = match (input.to, input.text, input.messages) {
        (Some(to), Some(text), None) => vec![Message { to, text }],
        (None, None, Some(several)) if (1..=16).contains(&several.len()) => several,
        _ => return Err(Error::invalid("Pass to and text, or 1 to 16 messages.")),
    };
    let checked = |Message { to, text }| {
        check_length("to", &to, 40)
            .and(check_text("text", &text))
            .map(|()| (to, text))
    };
    messages.into_iter().map(checked).collect()
}

fn output(text: String, structured: Value) -> Output {
    Output {
        structured: Some(structured),
        ..text.into()
    }
}

fn status(run: &Run, context: &Context, own: &str) -> Output {
    let mut workers = run.worker_views(context);
    let unlisted = workers.len().saturating_sub(MAX_LISTED);
    let mut index = 0..;
    workers.retain(|worker| index.next() >= Some(unlisted) || worker.state.is_awake());
    let line = |worker: &WorkerView| {
        let reason = worker
            .reason
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        let revivable = if worker.revivable {
            "revivable"
        } else {
            "not revivable"
        };
        format!(
            "\n{} {:?}: {}{reason}, {revivable}, recording {}",
            worker.id, worker.label, worker.state, worker.recording
        )
    };
    let free = run.free_slots(context);
    let text = format!(
        "You are {own}. Free worker slots: {free}.\n{PRIME}: recording {}{}",
        context.session,
        workers.iter().map(line).collect::<String>()
    );
    let text = [text]
        .into_iter()
        .chain(
            run.one_chat_warning(context)
                .filter(|_| own == PRIME)
                .map(String::from),
        )
        .collect::<Vec<_>>()
        .join("\n");
    let prime = json!({ "id": PRIME, "role": PRIME, "label": PRIME, "state": "active", "revivable": false, "waiting": run.prime.waiting(context).count() });
    let listed = workers.iter().map(|worker| {
        let mut agent = json!(worker);
        agent["role"] = "worker".into();
        agent
    });
    output(
        text,
        json!({ "run_id": context.session, "self": own, "free_worker_slots": free, "agents": std::iter::once(prime).chain(listed).collect::<Vec<_>>() }),
    )
}

impl Sessions {
    pub(crate) async fn agents_tool(
        &self,
        caller: &Caller,
        withheld: &handoff_workbench::Withheld,
        input: Input,
        request: String,
        hung_up: &CancellationToken,
    ) -> Result<Output> {
        super::check_identity(caller)?;
        let given = [
            ("workers", input.workers.is_some()),
            ("context", input.context.is_some()),
            ("to", input.to.is_some()),
            ("text", input.text.is_some()),
            ("messages", input.messages.is_some()),
            ("wait_seconds", input.wait_seconds.is_some()),
            ("result", input.result.is_some()),
        ];
        let (action, own): (_, &[&str]) = match input.action {
            Action::Spawn => ("spawn", &["workers", "context"]),
            Action::Message => ("message", &["to", "text", "messages"]),
            Action::Status => ("status", &["wait_seconds"]),
            Action::Finish => ("finish", &["result"]),
        };
        super::check_fields(action, &given, own)?;
        // A worker's report is accepted even after the user has denied `agents`.
        if !matches!(input.action, Action::Finish) {
            let allowed = handoff_workbench::allows(&self.settings().workbench, Right::Agents);
            allowed.map_err(|error| {
                Error::conflict(error.message.replace("TOOL_DISABLED", "FEATURE_DISABLED"))
            })?;
        }
        if matches!(input.action, Action::Spawn | Action::Message) {
            withheld.check(Right::Agents)?;
        }
        let (id, prime) = (&caller.session.view.id, &caller.prime.view.id);
        let me = |run: &Run, context: &Context| {
            run.worker_views(context)
                .into_iter()
                .find(|worker| worker.recording == *id)
        };
        match input.action {
            Action::Spawn if !caller.is_prime() => Err(Error::conflict(
                "A worker cannot spawn workers. Do the work yourself, or tell the prime.",
            )),
            Action::Spawn => {
                let specs = worker_specs(input.workers.unwrap_or_default(), input.context)?;
                let spawned = self.update_run(prime, |run, context| {
                    let became_prime = run.worker_views(context).is_empty();
                    let names = run.spawn(specs, request, context)?;
                    let workers: Vec<_> = run.worker_views(context).into_iter().filter(|worker| names.contains(&worker.id)).collect();
                    let text = format!("Started {}. {}", names.join(", "), run.one_chat_warning(context).unwrap_or("To wait for a report, use action status with wait_seconds."));
                    Ok(output(text, json!({ "run_id": prime, "self": PRIME, "became_prime": became_prime, "workers": workers })))
                });
                spawned.await
            }
            Action::Message => {
                let messages = messages(input)?;
                let queued = messages.len();
                let waking = self
                    .update_run(prime, |run, context| {
                        run.message(id, messages, request, context)
                    })
                    .await?;
                let wakes = waking.iter().map(|name| format!(" Waking {name}."));
                Ok(output(
                    format!("Queued {queued}.{}", wakes.collect::<String>()),
                    json!({ "queued": queued, "waking": waking }),
                ))
            }
            Action::Status => {
                let wait = Duration::from_secs(input.wait_seconds.unwrap_or(0).min(LONGEST_WAIT));
                let has_news = |run: &Run, context: &Context| match me(run, context) {
                    Some(worker) => worker.waiting > 0,
                    None => run.awake() == 0 || run.prime.waiting(context).next().is_some(),
                };
                self.hold(prime, wait, hung_up, has_news).await?;
                self.update_run(prime, |run, context| {
                    Ok(status(
                        run,
                        context,
                        &me(run, context).map_or(PRIME.into(), |worker| worker.id),
                    ))
                })
                .await
            }
            Action::Finish if caller.is_prime() => Err(Error::conflict(
                "Only a worker can finish. Use session_finish, or handoff_submit_result.",
            )),
            Action::Finish => {
                let result = input.result.unwrap_or_default();
                // A report is an answer, so it has no length limit.
                check_present("result", &result)?;
                let task = self
                    .update_run(prime, |run, context| Ok(run.task_of_worker(id, context)))
                    .await?;
                let answer = Answer::from(result);
                let accepted = match &task {
                    Some(task) => Some(self.submit(task, answer, &[]).await?.0),
                    None => None,
                };
                let status = accepted.filter(|new| !new.repeated).map(|new| new.status);
                let worker = self
                    .update_run(prime, |run, context| Ok(me(run, context)))
                    .await?;
                let (name, state) = worker.map(|worker| (worker.id, worker.state)).unzip();
                Ok(output(
                    match status {
                        Some(Status::Cancelled) => "Your task was cancelled. Your text is kept for the user. End your turn.",
                        Some(_) => "The prime has your report. End your turn.",
                        None => "You have no open task, so nothing more was sent. End your turn.",
                    }
                    .into(),
                    json!({ "self": name, "state": state, "repeat": status.is_none() }),
                ))
            }
        }
    }
}
