//! Turns what went wrong in Codex into a reason and a fix. Pure.

use std::fmt::Display;

use handoff_protocol::{Problem, Reason};
use serde_json::Value;

const LONGEST_QUOTE: usize = 400;

/// Codex's words, as one short line. They are masked where they are read, before this cuts them.
pub fn quote(text: impl Display) -> String {
    let text = text.to_string();
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The line of Codex's stderr that says why it gave up.
pub fn cause_in(stderr: &str) -> Option<&str> {
    let mut lines = (stderr.lines().map(str::trim))
        .filter(|line| !line.is_empty() && !line.starts_with("WARNING"));
    let error = lines.clone().find(|line| line.starts_with("Error"));
    error.or(lines.next_back())
}

pub fn failed(cause: impl Display) -> Problem {
    Problem::with_note(Reason::CodexFailed, quote(cause))
}

pub fn not_isolated(cause: impl Display) -> Problem {
    Problem::with_note(Reason::CodexNotIsolated, quote(cause))
}

pub fn needs_chatgpt(what: &str) -> Problem {
    Problem::with_note(Reason::ModelUnavailable, format_args!("Codex has no {what}")).with_action(
        "Ask again without it; or run `handoff setup` and add the browser, which then takes such questions.",
    )
}

/// From the `error` of a turn that failed.
pub fn of_turn(error: &Value) -> Problem {
    let message = error["message"]
        .as_str()
        .unwrap_or("its turn was interrupted");
    let problem = |reason| Problem::with_note(reason, quote(message));
    // A name, or an object with that name as its one key.
    let info = &error["codexErrorInfo"];
    let details = info.as_object().and_then(|info| info.values().next());
    let status = details.and_then(|details| details["httpStatusCode"].as_u64());
    match (info.as_str().unwrap_or_default(), status) {
        (name, _) if name.ends_with("LimitExceeded") => problem(Reason::CodexLimitReached),
        (_, Some(429)) => problem(Reason::CodexLimitReached),
        ("unauthorized", _) | (_, Some(401)) => {
            problem(Reason::CodexLoggedOut).with_fix_then_retry("Run `codex login`")
        }
        ("modelNotFound", _) => problem(Reason::CodexFailed)
            .with_action("Ask again with one of Codex's models, or correct `codex.model`."),
        ("contextWindowExceeded", _) => {
            problem(Reason::ChatFull).with_action("Ask again in a new chat, with fewer files.")
        }
        (name, _) if name.contains("Policy") => problem(Reason::CodexFailed)
            .with_action("Handoff does not reword or resend a blocked request."),
        _ if message.starts_with("Missing environment variable") => problem(Reason::CodexFailed)
            .with_fix_then_retry("Put that variable in the file .env in Codex's home"),
        _ => problem(Reason::CodexFailed),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The shapes are those of Codex 0.177.
    #[test]
    fn each_error_has_its_reason_and_fix() {
        let http = |status: Value| json!({ "httpConnectionFailed": { "httpStatusCode": status } });
        for (info, reason, fix) in [
            (
                json!("usageLimitExceeded"),
                Reason::CodexLimitReached,
                "Wait",
            ),
            (http(429.into()), Reason::CodexLimitReached, "Wait"),
            (http(401.into()), Reason::CodexLoggedOut, "codex login"),
            (http(Value::Null), Reason::CodexFailed, "handoff retry"),
            (json!("modelNotFound"), Reason::CodexFailed, "codex.model"),
            (
                json!("contextWindowExceeded"),
                Reason::ChatFull,
                "fewer files",
            ),
            (json!("cyberPolicy"), Reason::CodexFailed, "does not reword"),
        ] {
            let problem =
                of_turn(&json!({ "message": "Its\n\u{1b}words", "codexErrorInfo": info }));
            assert_eq!(problem.reason, reason, "{info}");
            assert!(problem.action.contains(fix), "{problem}");
            assert!(problem.detail.ends_with("(Its words)"), "{problem}");
        }
    }

    #[test]
    fn the_cause_is_neither_a_warning_nor_a_backtrace() {
        let stderr = "WARNING: proceeding\nError: no such profile\n\nStack backtrace:\n 0: x\n";
        assert_eq!(cause_in(stderr), Some("Error: no such profile"));
        assert_eq!(cause_in("WARNING: proceeding\n"), None);
    }
}
