//! Runs one turn: its requests, their retries and the tool calls between them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use handoff_local_chat::{Call, Conversation, Outcome, Toolbox, Work, truncation::Count};
use handoff_protocol::{
    MediaType, Problem, Reason, Usage,
    backend::{Readiness, TurnState, Upload},
    limits,
};
use humantime::format_duration;
use serde_json::json;

use crate::{
    endpoint::Endpoint,
    failure::{Failure, mend, quote},
    reply::Reply,
};

/// The waits before each retry when the server names none. Together they outlast a per-minute rate
/// limit.
const BACKOFF_SECONDS: [u64; 5] = [1, 3, 10, 30, 60];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
/// The largest request. It fits the largest task, and bounds a conversation that grows with tool
/// calls.
const LARGEST_REQUEST: usize = 64_000_000;

pub struct Requests {
    pub endpoint: Endpoint,
    pub effort: Option<&'static str>,
    pub most_rounds: u32,
    /// Set if no connection could be made, for the turns that follow.
    pub unreachable: Arc<AtomicBool>,
    /// Whether to stream. Turned off if the server refuses to stream this model.
    pub streams: bool,
    /// Whether to ask for token counts. Turned off if the server refuses that option.
    pub ask_for_usage: bool,
    /// The latest reply, which may be unfinished.
    pub reply: Reply,
}

fn offered_tools(work: &Work) -> Option<&Toolbox> {
    work.toolbox.as_ref().filter(|_| work.turn.tools)
}

fn show(work: &Work, readiness: Readiness, turn: TurnState) {
    work.observations
        .send_modify(|seen| (seen.readiness, seen.turn) = (readiness, turn));
}

#[async_trait]
impl Conversation for Requests {
    fn partial(&self) -> String {
        self.reply.all_words()
    }

    async fn converse(&mut self, work: &mut Work) -> Result<String, Problem> {
        let mut rounds = 0;
        loop {
            self.ask(work).await?;
            self.check_that_all_was_read(work)?;
            work.turn.exchange.push(self.reply.message());
            if self.reply.calls.is_empty() {
                return self.final_text(work);
            }
            work.try_to_save().await;
            let must_fetch = work.turn.must_be_fetched();
            let Some(toolbox) = work.toolbox.as_mut().filter(|_| work.turn.tools) else {
                return Err(Problem::with_note(
                    Reason::ApiFailed,
                    "the model called a tool, though none was offered",
                ));
            };
            for call in &self.reply.calls {
                let call = Call {
                    id: &call.id,
                    name: &call.name,
                    arguments: &call.arguments,
                };
                work.turn
                    .exchange
                    .push(toolbox.run(&call, must_fetch).await);
            }
            if toolbox.withheld_image {
                work.warn(
                    "The model asked for an image, which the API backend cannot show it.".into(),
                );
            }
            if let Some(answer) = work.take_submitted() {
                return Ok(answer);
            }
            rounds += 1;
            if rounds > self.most_rounds {
                return Err(mend(
                    Reason::ApiFailed,
                    &format!(
                        "the model still called tools after {} rounds",
                        self.most_rounds
                    ),
                    "Raise `api.max_tool_rounds`, or set `api.tools` to false",
                ));
            }
        }
    }
}

impl Requests {
    fn check_that_all_was_read(&self, work: &mut Work) -> Result<(), Problem> {
        let Reply {
            model,
            provider,
            usage,
            ..
        } = &self.reply;
        let tools = offered_tools(work).map(Toolbox::definitions);
        let tool_bytes = tools.map(|tools| tools.to_string().len());
        let Some(count) = Count::new(
            json!([work.turn.model, model, provider, tool_bytes]).to_string(),
            &work.turn.messages(&work.earlier),
            usage.map_or(0, |usage| usage.input_tokens),
        ) else {
            return Ok(());
        };
        // Compare with the previous turn only if all earlier ones were answered, because failed or
        // removed turns may no longer be sent.
        let previous = (work.earlier.last())
            .filter(|_| work.earlier.iter().all(|turn| turn.answer().is_some()))
            .and_then(|turn| turn.first_count.as_ref());
        let Some(expected) = count.shortfall(work.turn.first_count.as_ref().or(previous)) else {
            if work.turn.exchange.is_empty() {
                work.turn.first_count = Some(count);
            }
            return Ok(());
        };
        let note = format!(
            "the server read {} tokens of at least {expected}, so it has cut the task short",
            count.read
        );
        let fix = "Give the server a larger context (in Ollama, OLLAMA_CONTEXT_LENGTH)";
        Err(mend(Reason::ApiFailed, &note, fix))
    }

    fn final_text(&self, work: &Work) -> Result<String, Problem> {
        if work.is_unread() {
            return Err(mend(
                Reason::ApiFailed,
                "the task is too large for one message, and the model replied without fetching it",
                "Choose a model that can use tools, or set `api.tools` to false to send the task whole",
            ));
        }
        let last = self.reply.answer();
        if offered_tools(work).is_some_and(|toolbox| toolbox.is_unparsed_call(last)) {
            return Err(mend(
                Reason::ApiFailed,
                "the reply is a tool call that the server passed on as text",
                "Turn on the server's parser for this model's tool calls, or set `api.tools` to false",
            ));
        }
        Ok(work.turn.with_asides(last))
    }

    fn body(&self, work: &Work) -> Result<Bytes, Problem> {
        let mut body = json!({ "model": work.turn.model, "stream": self.streams });
        body["messages"] = work.turn.messages(&work.earlier).into();
        if self.streams && self.ask_for_usage {
            body["stream_options"] = json!({ "include_usage": true });
        }
        if let Some(effort) = self.effort {
            body["reasoning_effort"] = effort.into();
        }
        if let Some(toolbox) = offered_tools(work) {
            body["tools"] = toolbox.definitions();
        }
        let body = body.to_string();
        if body.len() > LARGEST_REQUEST {
            let note = format!(
                "the conversation has grown past {} MB",
                LARGEST_REQUEST / 1_000_000
            );
            return Err(Problem::with_note(Reason::ApiFailed, note)
                .with_action("Ask again in a new chat, with fewer files."));
        }
        Ok(body.into())
    }

    /// Gets one complete reply. A request is retried only if the model has not started on it.
    async fn ask(&mut self, work: &mut Work) -> Result<(), Problem> {
        let mut backoff = BACKOFF_SECONDS.into_iter().map(Duration::from_secs);
        loop {
            self.reply = Reply::default();
            let outcome = self
                .endpoint
                .complete(self.body(work)?, work.leaving.clone(), &mut self.reply)
                .await;
            self.count(work);
            let Err(failure) = outcome else { return Ok(()) };
            let key = self.endpoint.key();
            let mut problem = failure.problem(key);
            let (waiting, asked_for) = match &failure {
                _ if self.reply.has_begun() => return Err(problem),
                // Nothing was sent, so return the task to the queue, which waits for the server
                // without a limit.
                Failure::Unreachable(_) if !work.leaving.is_cancelled() => {
                    self.unreachable.store(true, Ordering::Relaxed);
                    return Err(problem);
                }
                Failure::Unreachable(_) => {
                    let waiting = problem.clone();
                    problem = problem.with_fix_then_retry("Start that server");
                    (waiting, None)
                }
                Failure::Complaint(complaint)
                    if self.ask_for_usage && complaint.objects_to(&["stream_options"]) =>
                {
                    self.ask_for_usage = false;
                    continue;
                }
                Failure::Complaint(complaint)
                    if work.turn.tools
                        && work.turn.exchange.is_empty()
                        && complaint.objects_to(&["tool", "function call"]) =>
                {
                    work.warn(format!(
                        "The model was asked without tools, so it could not read or change anything outside the task: the API refused them ({}).",
                        complaint.account(key)
                    ));
                    work.turn.tools = false;
                    continue;
                }
                Failure::Complaint(complaint)
                    if self.streams
                        && complaint.objects_to(&[
                            "'stream'",
                            "verified to stream",
                            "support streaming",
                        ]) =>
                {
                    self.streams = false;
                    continue;
                }
                Failure::Complaint(complaint)
                    if !work.turn.pdfs_as_text
                        && has_upload(work, |kind| kind == MediaType::Pdf)
                        && complaint.objects_to(&["file", "pdf", "content", "format"]) =>
                {
                    let account = complaint.account(key);
                    let is_scan = |upload: &Upload| {
                        !upload.media.media_type.is_image() && upload.text.is_empty()
                    };
                    if work.turn.uploads.iter().any(is_scan) {
                        return Err(refused_upload("a PDF that has no text", &account));
                    }
                    work.warn(format!(
                        "The model got only the text of the PDFs: the API refused the files ({account})."
                    ));
                    work.turn.pdfs_as_text = true;
                    continue;
                }
                Failure::Complaint(complaint)
                    if has_upload(work, MediaType::is_image)
                        && complaint.objects_to(&["image", "vision", "multimodal"]) =>
                {
                    return Err(refused_upload("an image", &complaint.account(key)));
                }
                Failure::Complaint(complaint) if complaint.is_passing() => (
                    Problem::with_note(Reason::ApiBusy, complaint.account(key)),
                    complaint.retry_after,
                ),
                _ => return Err(problem),
            };
            let Some(usual) = backoff.next() else {
                problem.detail += &format!(" It was asked {} times.", BACKOFF_SECONDS.len() + 1);
                return Err(problem);
            };
            let wait = asked_for.unwrap_or(usual);
            if wait > LONGEST_RETRY_AFTER {
                let fix = format!("Wait {}, as it asks", format_duration(wait));
                return Err(problem.with_fix_then_retry(&fix));
            }
            tracing::info!(reason = %waiting.reason, ?wait, "the API will be asked again");
            // Save this outcome during the wait. Otherwise, after a crash, the next daemon would
            // say that the request may have been billed.
            work.turn.outcome = Some(Outcome::Failed {
                problem: Problem::with_note(
                    Reason::ApiFailed,
                    "it turned the request away, and the daemon ended before asking again",
                ),
                partial: String::new(),
            });
            work.try_to_save().await;
            work.turn.outcome = None;
            let next = format!("Wait; Handoff asks again after {}.", format_duration(wait));
            show(
                work,
                Readiness::Blocked(waiting.with_action(&next)),
                TurnState::Unseen,
            );
            tokio::time::sleep(wait).await;
            work.try_to_save().await;
            show(work, Readiness::Ready, TurnState::Running);
        }
    }

    fn count(&self, work: &mut Work) {
        if let Some(more) = self.reply.usage {
            let Usage {
                input_tokens,
                output_tokens,
            } = work.turn.usage.get_or_insert_default();
            *input_tokens = input_tokens.saturating_add(more.input_tokens);
            *output_tokens = output_tokens.saturating_add(more.output_tokens);
        }
        if let Some(model) = &self.reply.model {
            let name = quote(model, self.endpoint.key());
            work.turn.reply_model = Some(name.chars().take(limits::MODEL_NAME).collect());
        }
        work.publish();
    }
}

fn has_upload(work: &Work, is_wanted: fn(MediaType) -> bool) -> bool {
    let mut uploads = work
        .earlier
        .iter()
        .chain([&work.turn])
        .flat_map(|turn| &turn.uploads);
    uploads.any(|upload| is_wanted(upload.media.media_type))
}

fn refused_upload(what: &str, account: &str) -> Problem {
    Problem::with_note(
        Reason::ApiRefused,
        format!("it does not take {what}; {account}"),
    )
    .with_action("Ask again with a model that can see images, or without that file.")
}
