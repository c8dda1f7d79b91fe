//! A chat's stored turns, and how they are presented to the model and the user. This module does no
//! I/O.

use handoff_protocol::{
    Problem, Reason, TaskId, Usage,
    backend::{ChatMessage, Speaker, Transcript, Upload},
    message::{MessageKind, fenced},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{thoughts::without_thoughts, truncation::Count};

/// The largest task sent in the message itself, about 100,000 tokens. The model fetches a larger
/// one with tools, and chooses what to read.
const LARGEST_INLINE: usize = 400_000;

/// A question, with the exchange and outcome that followed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// The token of the intent that started the turn.
    pub token: String,
    pub task: Option<TaskId>,
    pub line: String,
    pub document: Option<String>,
    /// The images and PDFs that go with the question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uploads: Vec<Upload>,
    /// Whether this turn's requests hold each PDF's text, because the server refused the files.
    #[serde(default)]
    pub pdfs_as_text: bool,
    pub model: String,
    /// Whether a task named the model. If so, follow-ups keep it.
    pub model_was_named: bool,
    pub tools: bool,
    /// Text that tells the model its folder and its rights.
    #[serde(default)]
    pub briefing: Option<String>,
    /// The model's messages and the tools' results, in the form in which they are sent back.
    pub exchange: Vec<Value>,
    pub reply_model: Option<String>,
    pub usage: Option<Usage>,
    /// The token count of the turn's first request, which has none of the turn's own reasoning or
    /// tool calls.
    pub first_count: Option<Count>,
    /// Warnings about what the model could not see or use.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// `None` while the turn runs. It stays so if the daemon ended meanwhile.
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Answered(String),
    Failed { problem: Problem, partial: String },
}

fn message(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

impl Turn {
    pub fn question(&self) -> &str {
        self.document.as_ref().unwrap_or(&self.line)
    }

    /// Whether the turn was erased because its task was removed.
    pub fn is_erased(&self) -> bool {
        self.line.is_empty()
    }

    pub fn answer(&self) -> Option<&str> {
        match &self.outcome {
            Some(Outcome::Answered(answer)) => Some(answer),
            _ => None,
        }
    }

    /// Whether the task is so large that the model gets only its id, and must fetch it.
    pub fn must_be_fetched(&self) -> bool {
        self.tools && self.question().len() > LARGEST_INLINE
    }

    /// The turn's user message. With tools it includes the dispatch line, which gives the model the
    /// task's id.
    fn opening(&self, tools: bool, pdfs_as_text: bool) -> Value {
        let mut text = match (&self.task, &self.document) {
            (Some(task), _) if tools && self.must_be_fetched() => MessageKind::Dispatch.line(task),
            (_, Some(document)) if tools => {
                let parts = [Some(&self.line), self.briefing.as_ref(), Some(document)];
                Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join("\n\n")
            }
            _ => self.question().into(),
        };
        let mut parts = Vec::new();
        for Upload {
            name,
            media,
            text: extracted,
        } in &self.uploads
        {
            if media.media_type.is_image() {
                // An image part has no name of its own.
                parts.push(json!({ "type": "text", "text": name }));
                parts
                    .push(json!({ "type": "image_url", "image_url": { "url": media.data_url() } }));
            } else if pdfs_as_text {
                text += &format!("\n\n## The text of {name}\n\n{}", fenced(extracted));
            } else {
                let file = json!({ "filename": name, "file_data": media.data_url() });
                parts.push(json!({ "type": "file", "file": file }));
            }
        }
        if parts.is_empty() {
            return message("user", &text);
        }
        parts.insert(0, json!({ "type": "text", "text": text }));
        json!({ "role": "user", "content": parts })
    }

    /// Whether to include this turn in later requests. An unanswered question is kept, because a
    /// follow-up may refer to it, unless it was asked again or would make the server refuse the
    /// whole chat.
    fn is_worth_recalling<'a>(&self, mut later: impl Iterator<Item = &'a Turn>) -> bool {
        match &self.outcome {
            _ if self.is_erased() => false,
            Some(Outcome::Answered(_)) => true,
            Some(Outcome::Failed { problem, .. })
                if matches!(problem.reason, Reason::ApiRefused | Reason::ChatFull) =>
            {
                false
            }
            _ => !self.must_be_fetched() && later.all(|turn| turn.question() != self.question()),
        }
    }

    /// Whether the previous question is left out of this turn's request, although this turn does
    /// not repeat it.
    pub fn lacks(&self, previous: &Turn) -> bool {
        !previous.is_erased()
            && previous.question() != self.question()
            && !previous.is_worth_recalling(std::iter::empty())
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The text that the model wrote alongside its tool calls.
    pub fn asides(&self) -> impl Iterator<Item = &str> {
        (self.exchange.iter())
            .filter(|message| message["tool_calls"].is_array())
            .filter_map(|message| message["content"].as_str().map(without_thoughts))
    }

    /// The answer, given the model's `last` text. It includes longer text from earlier rounds,
    /// because a model may write its answer beside a tool call, and end with just "Done."
    pub fn with_asides(&self, last: &str) -> String {
        let asides = self.asides().filter(|aside| aside.len() > last.len());
        asides.chain([last]).collect::<Vec<_>>().join("\n\n")
    }

    /// The messages of this turn's next request.
    pub fn messages(&self, earlier: &[Turn]) -> Vec<Value> {
        let mut messages = Vec::new();
        for (index, turn) in earlier.iter().enumerate() {
            if !turn.is_worth_recalling(earlier[index + 1..].iter().chain([self])) {
                continue;
            }
            messages.push(turn.opening(self.tools && turn.tools, self.pdfs_as_text));
            match turn.answer() {
                // Replay the full exchange only if it is still valid: signed reasoning works with
                // one model, and tool messages need the tools.
                Some(_) if turn.model == self.model && (self.tools || !turn.tools) => {
                    messages.extend_from_slice(&turn.exchange);
                }
                // Many chat templates require user and assistant messages to alternate.
                answer => messages.push(message(
                    "assistant",
                    answer.unwrap_or("(No answer was given.)"),
                )),
            }
        }
        messages.push(self.opening(self.tools, self.pdfs_as_text));
        messages.extend_from_slice(&self.exchange);
        messages
    }
}

pub fn transcript(turns: &[Turn]) -> Transcript {
    let mut transcript = Transcript::default();
    for turn in turns.iter().filter(|turn| !turn.is_erased()) {
        let reply = match &turn.outcome {
            Some(Outcome::Answered(text) | Outcome::Failed { partial: text, .. }) => text.as_str(),
            None => "",
        };
        let asides = turn.asides().filter(|aside| !reply.contains(aside));
        let replies = asides.chain([reply]).map(|text| (Speaker::Assistant, text));
        let said = [(Speaker::User, turn.question())]
            .into_iter()
            .chain(replies);
        let said = said.filter(|(_, text)| !text.is_empty());
        transcript
            .messages
            .extend(said.map(|(speaker, text)| ChatMessage {
                speaker,
                text: text.into(),
            }));
        transcript.partial |= turn.answer().is_none();
    }
    transcript
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(question: &str, outcome: Option<Outcome>) -> Turn {
        Turn {
            line: question.into(),
            outcome,
            ..Turn::default()
        }
    }

    fn failed(reason: Reason) -> Option<Outcome> {
        Some(Outcome::Failed {
            problem: reason.into(),
            partial: "Hal".into(),
        })
    }

    fn contents(turn: &Turn, earlier: &[Turn]) -> Vec<String> {
        let messages = turn.messages(earlier).into_iter();
        messages
            .map(|message| message["content"].as_str().unwrap().into())
            .collect()
    }

    #[test]
    fn a_question_with_no_answer_is_recalled_once_unless_it_was_refused() {
        let earlier = [
            turn("A", None),
            turn("Huge", failed(Reason::ApiRefused)),
            turn("B", failed(Reason::ApiFailed)),
        ];
        assert_eq!(
            contents(&turn("B", None), &earlier),
            ["A", "(No answer was given.)", "B"]
        );
    }

    #[test]
    fn tool_messages_go_back_only_to_the_same_model_with_tools() {
        let earlier = [Turn {
            tools: true,
            exchange: vec![message("tool", "Result"), message("assistant", "Yes")],
            ..turn("A", Some(Outcome::Answered("Yes".into())))
        }];
        let next = |model: &str, tools| {
            contents(
                &Turn {
                    model: model.into(),
                    tools,
                    ..turn("B", None)
                },
                &earlier,
            )
        };
        assert_eq!(next("", true), ["A", "Result", "Yes", "B"]);
        assert_eq!(next("", false), ["A", "Yes", "B"]);
        assert_eq!(next("other", true), ["A", "Yes", "B"]);
    }
}
