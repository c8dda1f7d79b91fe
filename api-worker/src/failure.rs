//! How a request can fail, whether it may be retried, and what the user is told. This module does
//! no I/O.

use std::time::{Duration, SystemTime};

use handoff_protocol::{Problem, Reason, json};
use humantime::format_duration;
use serde_json::Value;

use crate::reply::LARGEST_REPLY;

const LONGEST_QUOTE: usize = 300;
/// A word that shares this many consecutive bytes with the key is redacted as a piece of it.
const KEY_PIECE: usize = 8;

/// An error that the server reported.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Complaint {
    /// The HTTP status. For an error inside a 200 response, the error's code if that looks like a
    /// status.
    pub status: Option<u16>,
    /// The error's code and type, if they are strings.
    pub kind: String,
    pub message: String,
    pub retry_after: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// No connection was made, so nothing was sent.
    Unreachable(String),
    Complaint(Complaint),
    Broken,
    Stalled(Duration),
    TooLarge,
    /// The response is not a chat completion at all.
    Foreign,
    Garbled,
    /// The reply ended early, with this finish reason.
    CutOff(String),
    Declined,
    Empty,
}

impl Complaint {
    pub fn within(body: &Value) -> Option<Self> {
        let error = &body["error"];
        (error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()))
            .then(|| Self::from_error(error))
    }

    fn from_error(error: &Value) -> Self {
        let code = &error["code"];
        let number = code.as_u64().or_else(|| code.as_str()?.parse().ok());
        let joined = |parts: &[&Value]| {
            let texts = parts.iter().filter_map(|part| part.as_str());
            texts.collect::<Vec<_>>().join(": ")
        };
        Self {
            status: number
                .and_then(|number| u16::try_from(number).ok())
                .filter(|status| (400..600).contains(status)),
            kind: joined(&[code, &error["type"]]),
            // OpenRouter puts the provider's own words in `raw`.
            message: joined(&[
                error,
                &error["message"],
                &error["detail"],
                &error["metadata"]["raw"],
            ]),
            retry_after: None,
        }
    }

    pub fn from_response(
        status: u16,
        retry_after: Option<&str>,
        body: &str,
        now: SystemTime,
    ) -> Self {
        let mut complaint = match json::parse::<Value>(body) {
            Ok(json) => {
                let json = json.get(0).unwrap_or(&json);
                Self::within(json).unwrap_or_else(|| Self::from_error(json))
            }
            Err(_) => Self::default(),
        };
        if complaint.message.is_empty() && !body.trim_start().starts_with('<') {
            complaint.message = body.into();
        }
        Self {
            status: Some(status),
            retry_after: retry_after.and_then(|text| wait_asked_for(text.trim(), now)),
            ..complaint
        }
    }

    fn mentions(&self, words: &[&str]) -> bool {
        let text = format!("{} {}", self.kind, self.message).to_lowercase();
        words.iter().any(|word| text.contains(word))
    }

    /// Whether the server rejected the request because of a feature that one of `words` names.
    pub fn objects_to(&self, words: &[&str]) -> bool {
        matches!(self.status, Some(400 | 404 | 422 | 500 | 501))
            && self.mentions(words)
            && !self.is_too_long()
    }

    fn is_too_long(&self) -> bool {
        self.status == Some(413)
            || self.mentions(&[
                "context length",
                "context_length",
                "context size",
                "context window",
                "prompt is too long",
            ])
    }

    fn is_about_money(&self) -> bool {
        self.status == Some(402) || self.mentions(&["insufficient_quota"])
    }

    /// Whether the refusal is temporary and the model did no work, so that a retry is safe.
    pub fn is_passing(&self) -> bool {
        match self.status {
            _ if self.is_about_money() || self.is_too_long() => false,
            // A gateway timed out, but the model behind it may have kept working.
            Some(504 | 524) => false,
            Some(status) => matches!(status, 408 | 429 | 500 | 502..),
            None => self.mentions(&["rate_limit", "overloaded", "server_error"]),
        }
    }

    /// The status and the server's message, for a problem's note.
    pub fn account(&self, key: Option<&str>) -> String {
        let status = self.status.map(|status| format!("HTTP {status}"));
        // Drop a 401's message, which often shows both ends of the key.
        let message = Some(quote(&self.message, key))
            .filter(|text| !text.is_empty() && self.status != Some(401));
        let parts: Vec<_> = status
            .into_iter()
            .chain(message.map(|text| format!("it said \"{text}\"")))
            .collect();
        match parts.is_empty() {
            true => "an error with no message".into(),
            false => parts.join("; "),
        }
    }

    fn problem(&self, key: Option<&str>) -> Problem {
        let account = self.account(key);
        let refused = |fix| mend(Reason::ApiRefused, &account, fix);
        let ask_otherwise = |cause: &str, action| {
            Problem::with_note(Reason::ApiRefused, format!("{cause}; {account}"))
                .with_action(action)
        };
        match self.status {
            Some(401) => mend(
                Reason::ApiNotConfigured,
                &format!(
                    "{account}; {}",
                    if key.is_some() {
                        "the key was not accepted"
                    } else {
                        "no key is set"
                    }
                ),
                "Give the key with `handoff key set api`",
            ),
            _ if self.is_about_money() => refused("Add credit with the API's provider"),
            _ if self.is_too_long() => Problem::with_note(Reason::ApiRefused, account).with_action(
                "Ask again with fewer files, in a new chat, or of a model with a larger context.",
            ),
            _ if self.mentions(&["v1/responses", "responses api"]) => ask_otherwise(
                "the model needs OpenAI's Responses API, and Handoff uses chat completions",
                "Ask with another model, or with this one through a server that translates, such as OpenRouter. ChatGPT's own Pro model is `--backend browser --effort pro`.",
            ),
            _ if self.mentions(&["not a chat model"]) => ask_otherwise(
                "the model does not take chat messages",
                "Ask with another model, or set `api.model` to a chat model.",
            ),
            _ if self.objects_to(&["reasoning_effort", "reasoning effort", "support thinking"]) => {
                ask_otherwise(
                    "the model does not take this effort",
                    "Ask again with another effort, or with none.",
                )
            }
            Some(300..400) => {
                refused("Handoff follows no redirect. Set `api.base_url` to the final address")
            }
            Some(404) if self.mentions(&["model"]) && !self.mentions(&["/models"]) => refused(
                "The server does not offer that model. If the task named it, ask again with another. Or correct `api.model`",
            ),
            Some(404 | 405) => refused(
                "If the task named its model, ask again with another. Or check `api.model`, and `api.base_url`, which usually ends in /v1",
            ),
            Some(400..500) if !self.is_passing() => Problem::with_note(Reason::ApiRefused, account),
            _ => Problem::with_note(Reason::ApiFailed, account),
        }
    }
}

/// `Retry-After` is a number of seconds or a date.
fn wait_asked_for(text: &str, now: SystemTime) -> Option<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) => (seconds >= 0.0).then(|| Duration::from_secs(seconds.ceil() as u64)),
        Err(_) => {
            let wait = httpdate::parse_http_date(text).ok()?.duration_since(now);
            Some(Duration::from_secs(
                wait.unwrap_or_default().as_secs_f64().ceil() as u64,
            ))
        }
    }
}

/// A problem whose action is to apply `fix` and then retry the task.
pub fn mend(reason: Reason, note: &str, fix: &str) -> Problem {
    Problem::with_note(reason, note).with_fix_then_retry(fix)
}

/// Shortens a server's message to one line, with any piece of the key redacted.
pub fn quote(text: &str, key: Option<&str>) -> String {
    let key = key.unwrap_or_default().as_bytes();
    let piece = KEY_PIECE.min(key.len());
    let gives_key_away = |word: &str| {
        let mut pieces = word.as_bytes().windows(piece.max(1));
        piece > 0 && pieces.any(|seen| key.windows(piece).any(|part| part == seen))
    };
    // Take more than the quote needs, so that a piece of the key that starts within it is seen
    // whole.
    let start: String = text.trim().chars().take(4 * LONGEST_QUOTE).collect();
    let words = start.split(|character: char| character.is_whitespace() || character.is_control());
    let words = words
        .filter(|word| !word.is_empty())
        .map(|word| if gives_key_away(word) { "[key]" } else { word });
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

impl Failure {
    pub fn problem(&self, key: Option<&str>) -> Problem {
        let failed = |note: &str| Problem::with_note(Reason::ApiFailed, note);
        match self {
            Self::Unreachable(cause) => Problem::with_note(Reason::ApiUnreachable, cause),
            Self::Complaint(complaint) => complaint.problem(key),
            Self::Broken => failed("the connection ended before the reply did"),
            Self::Stalled(silence) => mend(
                Reason::ApiFailed,
                &format!("it sent nothing for {}", format_duration(*silence)),
                "If the model is just slow, raise `api.stall`",
            ),
            Self::TooLarge => failed(&format!(
                "the reply is too large; the limit is {} MB",
                LARGEST_REPLY / 1_000_000
            ))
            .with_action("Ask for a shorter answer, or ask another model."),
            Self::Foreign => mend(
                Reason::ApiFailed,
                "what came back is not a chat completion",
                "Check `api.base_url`, which usually ends in /v1",
            ),
            Self::Garbled => failed("a part of the stream is not JSON"),
            Self::CutOff(reason) if reason == "length" => {
                failed("it was cut off at the model's length limit").with_action(
                    "Ask for a shorter answer, or of a model or server with a larger context.",
                )
            }
            Self::CutOff(reason) if reason != "content_filter" => failed(&format!(
                "it ended early, with the reason \"{}\"",
                quote(reason, key)
            )),
            Self::CutOff(_) | Self::Declined => Problem::with_note(
                Reason::ApiRefused,
                "the model or its content filter declined to answer",
            )
            .with_action("Handoff does not reword or resend a blocked request."),
            Self::Empty => failed("the reply is empty, or has only reasoning"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn complaint(status: u16, body: &str) -> Complaint {
        Complaint::from_response(status, None, body, SystemTime::UNIX_EPOCH)
    }

    #[test]
    fn only_what_was_turned_away_for_now_is_repeated() {
        let passing: Vec<_> = (300..506)
            .chain([524, 529])
            .filter(|status| complaint(*status, "").is_passing())
            .collect();
        assert_eq!(passing, [408, 429, 500, 502, 503, 505, 529]);
        assert!(!complaint(429, r#"{"error":{"code":"insufficient_quota"}}"#).is_passing());
        let inside = |code: Value| {
            Complaint::within(&json!({ "error": { "code": code } }))
                .unwrap()
                .is_passing()
        };
        let codes = [
            json!(429),
            json!("503"),
            json!("server_error"),
            json!(400),
            json!("odd"),
            json!(70_000),
        ];
        assert_eq!(codes.map(inside), [true, true, true, false, false, false]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |text| {
            wait_asked_for(text, SystemTime::UNIX_EPOCH + Duration::from_secs(60))
                .map(|wait| wait.as_secs())
        };
        assert_eq!(
            ["7", "0.2", "1e99", "-1", "NaN", "soon"].map(wait),
            [Some(7), Some(1), Some(u64::MAX), None, None, None]
        );
        assert_eq!(
            [
                "Thu, 01 Jan 1970 00:01:30 GMT",
                "Thu, 01 Jan 1970 00:00:00 GMT"
            ]
            .map(wait),
            [Some(30), Some(0)]
        );
    }

    #[test]
    fn each_server_s_form_of_error_is_read() {
        for body in [
            r#"{"error":{"message":"No."}}"#,
            r#"[{"error":{"message":"No."}}]"#,
            r#"{"error":"No."}"#,
            r#"{"object":"error","message":"No."}"#,
            r#"{"detail":"No."}"#,
            "No.\r\n",
        ] {
            assert_eq!(
                complaint(400, body).account(None),
                r#"HTTP 400; it said "No.""#
            );
        }
        assert_eq!(
            complaint(502, "<html>Bad gateway").account(None),
            "HTTP 502"
        );
    }

    #[test]
    fn a_quote_is_one_short_line_with_no_piece_of_the_key() {
        let key = Some("sk-0123456789abcdef");
        assert_eq!(
            quote("bad\n\u{1b}[2J 'sk-0123456789abcdef' or sk-01234***", key),
            "bad [2J [key] or [key]"
        );
        assert_eq!(quote("it is abc.", Some("abc")), "it is [key]");
        assert_eq!(
            quote(&"é".repeat(9_000), key).chars().count(),
            LONGEST_QUOTE + 1
        );
    }
}
