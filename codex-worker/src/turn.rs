//! Runs one turn: replays the chat, sends the question, serves the tool calls and takes the answer.

use std::{collections::VecDeque, time::Duration};

use async_trait::async_trait;
use handoff_local_chat::{Call, Conversation, Work};
use handoff_protocol::{Problem, Usage, limits};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    failure::{self, failed, not_isolated, quote},
    items,
    server::{Message, Server},
    thread::{Plan, Thread, offered_name},
};

/// The kinds of item that a turn has if it uses no tool of Codex's.
const HARMLESS_ITEMS: [&str; 5] = [
    "userMessage",
    "reasoning",
    "agentMessage",
    "dynamicToolCall",
    "contextCompaction",
];
const SUBMIT: &str = "handoff_submit_result";
/// The tokens of one response, as soon as it ends.
const RESPONSE_COUNT: &str = "rawResponse/completed";
/// The tokens of the whole turn, once a response's tool calls have been answered.
const TURN_COUNT: &str = "thread/tokenUsage/updated";
/// How long a submitted answer waits for its token count.
const LAST_COUNT: Duration = Duration::from_secs(2);

pub struct CodexTurn {
    server: Server,
    plan: Plan,
    thread: Thread,
    is_text_only: bool,
    question: Vec<Value>,
    /// Whether the turn's usage includes the response whose tool calls are open.
    is_counted: bool,
    /// What arrived during the wait for a token count.
    deferred: VecDeque<Message>,
    /// What the model has written since its last tool call.
    texts: Vec<String>,
    /// The last of `texts` is marked as the answer.
    is_answering: bool,
}

/// Takes in what Codex reports about usage and the model.
fn note(work: &mut Work, method: &str, params: &Value) {
    let plus = |earlier: Option<Usage>, counts: &Value| {
        let (input, output) = earlier.map_or((0, 0), |it| (it.input_tokens, it.output_tokens));
        let count = |name: &str| counts[name].as_u64().unwrap_or(0);
        Some(Usage {
            input_tokens: input.saturating_add(count("inputTokens")),
            output_tokens: output.saturating_add(count("outputTokens")),
        })
    };
    match method {
        RESPONSE_COUNT if params["usage"].is_object() => {
            work.turn.usage = plus(work.turn.usage, &params["usage"]);
        }
        TURN_COUNT => work.turn.usage = plus(None, &params["tokenUsage"]["total"]),
        "model/rerouted" => {
            let model = quote(params["toModel"].as_str().unwrap_or_default());
            work.turn.warn(format!(
                "OpenAI had {model} answer in place of {}.",
                work.turn.model
            ));
            work.turn.reply_model = Some(model.chars().take(limits::MODEL_NAME).collect());
        }
        "item/completed" if params["item"]["type"] == "contextCompaction" => work.turn.warn(
            "The chat outgrew the model's context, so Codex gave it a summary in place of a part."
                .into(),
        ),
        _ => return,
    }
    work.publish();
}

impl CodexTurn {
    pub fn new(server: Server, plan: Plan, thread: Thread, is_text_only: bool) -> Self {
        Self {
            server,
            plan,
            thread,
            is_text_only,
            question: Vec::new(),
            is_counted: false,
            deferred: VecDeque::new(),
            texts: Vec::new(),
            is_answering: false,
        }
    }

    pub fn model(&self) -> &str {
        &self.thread.model
    }

    /// Gives Codex the chat so far. It sends nothing until a turn starts.
    pub async fn load(&mut self, work: &mut Work) -> Result<(), Problem> {
        work.turn.model.clone_from(&self.thread.model);
        if let Some(toolbox) = &mut work.toolbox {
            toolbox.shows_images = !self.is_text_only;
        }
        let mut messages = work.turn.messages(&work.earlier);
        if self.is_text_only && messages.iter().any(items::has_image) {
            let warning = format!("{} takes no images, so it did not see them.", self.model());
            work.turn.warn(warning);
        }
        self.question = items::input(&messages.pop().unwrap_or_default());
        if !messages.is_empty() {
            let history = Vec::from_iter(messages.iter().flat_map(items::history));
            let params = json!({ "threadId": self.thread.id, "items": history });
            self.server.call("thread/inject_items", params).await?;
        }
        Ok(())
    }

    fn take_text(&mut self, work: &mut Work, message: &Value) {
        // Remarks on the way, such as "Let me think", are stored as those beside a tool call are.
        if message["phase"] == "final_answer" && !self.texts.is_empty() && !self.is_answering {
            let aside = json!({ "role": "assistant", "content": self.partial(), "tool_calls": [] });
            work.turn.exchange.push(aside);
            self.texts.clear();
        }
        self.is_answering = message["phase"] == "final_answer";
        self.texts
            .extend(message["text"].as_str().map(String::from));
    }

    /// Runs a tool, and returns the response for Codex.
    async fn run_tool(&mut self, work: &mut Work, params: &Value) -> Result<Value, Problem> {
        let arguments = params["arguments"].to_string();
        let offered = params["tool"].as_str().unwrap_or_default();
        let specs = work.toolbox.iter().flat_map(|toolbox| &toolbox.specs);
        let name = specs
            .map(|spec| spec.name)
            .find(|name| offered_name(name) == offered);
        let call = Call {
            id: params["callId"].as_str().unwrap_or_default(),
            name: name.unwrap_or(offered),
            arguments: &arguments,
        };
        let function = json!({ "name": offered, "arguments": arguments });
        let calls = json!([{ "id": call.id, "type": "function", "function": function }]);
        let aside = Some(self.partial()).filter(|text| !text.is_empty());
        self.texts.clear();
        (work.turn.exchange)
            .push(json!({ "role": "assistant", "content": aside, "tool_calls": calls }));
        work.try_to_save().await;
        let must_fetch = work.turn.must_be_fetched();
        let toolbox = work.toolbox.as_mut();
        let toolbox =
            toolbox.ok_or_else(|| failed("the model called a tool, though none was offered"))?;
        let result = toolbox.run(&call, must_fetch).await;
        let response = json!({ "success": true, "contentItems": items::tool_output(&result) });
        work.turn.exchange.push(result);
        Ok(response)
    }

    /// A submitted answer wakes the asker at once, so the tokens must be on record before it.
    async fn wait_for_count(&mut self, work: &mut Work) -> Result<(), Problem> {
        while !self.is_counted {
            match self.server.receive().await? {
                Message::Notification { method, params } if method == RESPONSE_COUNT => {
                    self.is_counted = true;
                    note(work, &method, &params);
                }
                other => self.deferred.push_back(other),
            }
        }
        Ok(())
    }

    fn answer(&self, work: &mut Work, turn: &Value) -> Result<String, Problem> {
        if turn["status"] != "completed" {
            let mut error = turn["error"].clone();
            self.server.mask.apply_to_json(&mut error);
            return Err(failure::of_turn(&error));
        }
        if work.is_unread() {
            return Err(failed(
                "the task is too large for one message, and the model replied without fetching it",
            ));
        }
        let last = self.partial();
        let answer = work.turn.with_asides(&last);
        if answer.trim().is_empty() {
            return Err(failed("the model wrote nothing"));
        }
        (work.turn.exchange).push(json!({ "role": "assistant", "content": last }));
        Ok(answer)
    }
}

#[async_trait]
impl Conversation for CodexTurn {
    async fn converse(&mut self, work: &mut Work) -> Result<String, Problem> {
        let params = self
            .plan
            .turn(&self.thread, std::mem::take(&mut self.question));
        work.leaving.cancel();
        let started = self.server.send("turn/start", params).await?;
        loop {
            let message = match self.deferred.pop_front() {
                Some(message) => message,
                None => self.server.receive().await?,
            };
            match message {
                Message::Response(id, Err(words)) if id == started => return Err(failed(words)),
                Message::Response(..) => {}
                Message::Request { id, method, params } if method == "item/tool/call" => {
                    if params["tool"] == SUBMIT
                        && let Ok(counted) = timeout(LAST_COUNT, self.wait_for_count(work)).await
                    {
                        counted?;
                    }
                    let response = self.run_tool(work, &params).await?;
                    if let Some(answer) = work.take_submitted() {
                        return Ok(answer);
                    }
                    self.server.respond(id, response).await?;
                }
                Message::Request { id, .. } => self.server.decline(id).await?,
                Message::Notification { params, .. } if params["threadId"] != *self.thread.id => {}
                Message::Notification { method, params } => {
                    let kind = params["item"]["type"].as_str().unwrap_or_default();
                    match method.as_str() {
                        "item/started" if !HARMLESS_ITEMS.contains(&kind) => {
                            return Err(not_isolated(format_args!("the model began a {kind}")));
                        }
                        "item/completed" if kind == "agentMessage" => {
                            self.take_text(work, &params["item"])
                        }
                        "turn/completed" => return self.answer(work, &params["turn"]),
                        RESPONSE_COUNT | TURN_COUNT => {
                            self.is_counted = method == RESPONSE_COUNT;
                            note(work, &method, &params);
                        }
                        _ => note(work, &method, &params),
                    }
                }
            }
        }
    }

    fn partial(&self) -> String {
        self.texts.join("\n\n")
    }
}
