//! Runs one turn: its requests, their retries and the tool calls between them.

use std::time::Duration;

use bytes::Bytes;
use handoff_protocol::{
    Problem, Reason, Usage,
    backend::{Observation, Readiness, TurnState},
    limits,
};
use humantime::format_duration;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    archive::{Archive, ChatId},
    endpoint::Endpoint,
    failure::{Failure, mend, quote},
    history::{Outcome, Turn},
    reply::Reply,
    toolbox::Toolbox,
    truncation::Count,
};

/// The waits before each retry when the server names none. Together they outlast a per-minute rate
/// limit.
const BACKOFF_SECONDS: [u64; 5] = [1, 3, 10, 30, 60];
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);
/// The largest request. It fits the largest task, and bounds a conversation that grows with tool
/// calls.
const LARGEST_REQUEST: usize = 64_000_000;

pub struct Work {
    pub archive: Archive,
    pub chat: ChatId,
    pub earlier: Vec<Turn>,
    pub turn: Turn,
    pub endpoint: Endpoint,
    pub toolbox: Option<Toolbox>,
    pub effort: Option<&'static str>,
    pub most_rounds: u32,
    pub deadline: Duration,
    pub observations: watch::Sender<Observation>,
    /// Cancelled once any request has started to be sent.
    pub leaving: CancellationToken,
    /// Whether to stream. Turned off if the server refuses to stream this model.
    pub streams: bool,
    /// Whether to ask for token counts. Turned off if the server refuses that option.
    pub ask_for_usage: bool,
    /// The latest reply, which may be unfinished.
    pub reply: Reply,
}

impl Work {
    pub async fn save(&self) -> std::io::Result<()> {
        self.archive
            .save(self.chat, self.earlier.len(), &self.turn)
            .await
    }

    /// Saves the turn and only logs a failure, so that a paid reply is still delivered. Follow-ups
    /// will then lack it.
    pub async fn try_to_save(&self) {
        if let Err(error) = self.save().await {
            tracing::warn!(%error, "cannot store an API chat");
        }
    }

    /// Runs until there is an outcome, or until `stop`.
    pub async fn run(&mut self, stop: &CancellationToken) -> Outcome {
        let deadline = self.deadline;
        let answer = tokio::select! {
            biased;
            () = stop.cancelled() => Err(Problem::with_note(Reason::ApiFailed, "it was stopped")),
            answer = self.converse() => answer,
            // Time out slightly before the queue does, because its message would mention ChatGPT.
            () = tokio::time::sleep(deadline - deadline.min(Duration::from_secs(4)) / 4) => Err(mend(
                Reason::ApiFailed,
                &format!("it was not done after {}", format_duration(deadline)),
                "If the model is just slow, raise `timeouts.answer`",
            )),
        };
        answer.map_or_else(
            |problem| Outcome::Failed {
                problem,
                partial: self.reply.all_words(),
            },
            Outcome::Answered,
        )
    }

    async fn converse(&mut self) -> Result<String, Problem> {
        let previous = self.earlier.last();
        if previous.is_some_and(|previous| self.turn.lacks(previous)) {
            self.warn("The model did not see the question before this one, which was refused or too large.".into());
        }
        let mut rounds = 0;
        loop {
            self.ask().await?;
            self.check_that_all_was_read()?;
            self.turn.exchange.push(self.reply.message());
            if self.reply.calls.is_empty() {
                return self.final_text();
            }
            self.try_to_save().await;
            let must_fetch = self.turn.must_be_fetched();
            let Some(toolbox) = self.toolbox.as_mut().filter(|_| self.turn.tools) else {
                return Err(Problem::with_note(
                    Reason::ApiFailed,
                    "the model called a tool, though none was offered",
                ));
            };
            for call in &self.reply.calls {
                self.turn.exchange.push(toolbox.run(call, must_fetch).await);
            }
            let submitted = toolbox.submitted.take();
            if toolbox.withheld_image {
                self.warn(
                    "The model asked for an image, which the API backend cannot show it.".into(),
                );
            }
            // Stop here. A closing message would cost another request, and nobody would read it.
            if let Some(answer) = submitted {
                self.turn
                    .exchange
                    .push(json!({ "role": "assistant", "content": "The answer is submitted." }));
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

    fn warn(&mut self, warning: String) {
        self.turn.warn(warning);
        self.observations
            .send_modify(|seen| seen.warnings.clone_from(&self.turn.warnings));
    }

    fn offered_tools(&self) -> Option<&Toolbox> {
        self.toolbox.as_ref().filter(|_| self.turn.tools)
    }

    fn check_that_all_was_read(&mut self) -> Result<(), Problem> {
        let Reply {
            model,
            provider,
            usage,
            ..
        } = &self.reply;
        let tools = self.offered_tools().map(Toolbox::definitions);
        let tool_bytes = tools.map(|tools| tools.to_string().len());
        let Some(count) = Count::new(
            json!([self.turn.model, model, provider, tool_bytes]).to_string(),
            &self.turn.messages(&self.earlier),
            usage.map_or(0, |usage| usage.input_tokens),
        ) else {
            return Ok(());
        };
        // Compare with the previous turn only if all earlier ones were answered, because failed or
        // removed turns may no longer be sent.
        let previous = (self.earlier.last())
            .filter(|_| self.earlier.iter().all(|turn| turn.answer().is_some()))
            .and_then(|turn| turn.first_count.as_ref());
        let Some(expected) = count.shortfall(self.turn.first_count.as_ref().or(previous)) else {
            if self.turn.exchange.is_empty() {
                self.turn.first_count = Some(count);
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

    fn final_text(&self) -> Result<String, Problem> {
        if self.turn.must_be_fetched()
            && !self.toolbox.as_ref().is_some_and(|toolbox| toolbox.fetched)
        {
            return Err(mend(
                Reason::ApiFailed,
                "the task is too large for one message, and the model replied without fetching it",
                "Choose a model that can use tools, or set `api.tools` to false to send the task whole",
            ));
        }
        let last = self.reply.answer();
        if self
            .offered_tools()
            .is_some_and(|toolbox| toolbox.is_unparsed_call(last))
        {
            return Err(mend(
                Reason::ApiFailed,
                "the reply is a tool call that the server passed on as text",
                "Turn on the server's parser for this model's tool calls, or set `api.tools` to false",
            ));
        }
        // Include longer text from earlier rounds. A model may write its answer beside a tool call,
        // and end with just "Done."
        let asides = self.turn.asides().filter(|aside| aside.len() > last.len());
        Ok(asides.chain([last]).collect::<Vec<_>>().join("\n\n"))
    }

    fn body(&self) -> Result<Bytes, Problem> {
        let mut body = json!({ "model": self.turn.model, "stream": self.streams });
        body["messages"] = self.turn.messages(&self.earlier).into();
        if self.streams && self.ask_for_usage {
            body["stream_options"] = json!({ "include_usage": true });
        }
        if let Some(effort) = self.effort {
            body["reasoning_effort"] = effort.into();
        }
        if let Some(toolbox) = self.offered_tools() {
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
    async fn ask(&mut self) -> Result<(), Problem> {
        let mut backoff = BACKOFF_SECONDS.into_iter().map(Duration::from_secs);
        loop {
            self.reply = Reply::default();
            let outcome = self
                .endpoint
                .complete(self.body()?, self.leaving.clone(), &mut self.reply)
                .await;
            self.count();
            let Err(failure) = outcome else { return Ok(()) };
            let key = self.endpoint.key();
            let mut problem = failure.problem(key);
            let (waiting, asked_for) = match &failure {
                _ if self.reply.has_begun() => return Err(problem),
                // Nothing was sent, so return the task to the queue, which waits for the server
                // without a limit.
                Failure::Unreachable(_) if !self.leaving.is_cancelled() => return Err(problem),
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
                    if self.turn.tools
                        && self.turn.exchange.is_empty()
                        && complaint.objects_to(&["tool", "function call"]) =>
                {
                    self.warn(format!(
                        "The model was asked without tools, so it could not read or change anything outside the task: the API refused them ({}).",
                        complaint.account(key)
                    ));
                    self.turn.tools = false;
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
            self.turn.outcome = Some(Outcome::Failed {
                problem: Problem::with_note(
                    Reason::ApiFailed,
                    "it turned the request away, and the daemon ended before asking again",
                ),
                partial: String::new(),
            });
            self.try_to_save().await;
            self.turn.outcome = None;
            let next = format!("Wait; Handoff asks again after {}.", format_duration(wait));
            self.show(
                Readiness::Blocked(waiting.with_action(&next)),
                TurnState::Unseen,
            );
            tokio::time::sleep(wait).await;
            self.try_to_save().await;
            self.show(Readiness::Ready, TurnState::Running);
        }
    }

    fn show(&self, readiness: Readiness, turn: TurnState) {
        self.observations
            .send_modify(|seen| (seen.readiness, seen.turn) = (readiness, turn));
    }

    fn count(&mut self) {
        if let Some(more) = self.reply.usage {
            let Usage {
                input_tokens,
                output_tokens,
            } = self.turn.usage.get_or_insert_default();
            *input_tokens = input_tokens.saturating_add(more.input_tokens);
            *output_tokens = output_tokens.saturating_add(more.output_tokens);
        }
        if let Some(model) = &self.reply.model {
            let name = quote(model, self.endpoint.key());
            self.turn.reply_model = Some(name.chars().take(limits::MODEL_NAME).collect());
        }
        self.observations.send_modify(|seen| {
            seen.usage = self.turn.usage;
            seen.reply_model.clone_from(&self.turn.reply_model);
        });
    }
}
