//! Runs the real binary as a user, a coding agent and ChatGPT would.

mod api;
mod chat;
pub mod chrome;
mod codex;
mod connector;
mod hook;
mod mcp;
mod process;
mod pty;
mod reading;
mod rig;
pub mod samples;
mod scene;
mod skip;
mod system;

use std::time::Duration;

pub use api::{Api, ApiReply, ApiRequest};
pub use chat::{Chat, word_after};
pub use chrome::Chrome;
pub use codex::Codex;
pub use connector::Connector;
pub use hook::{post_tool_payload, stop_payload};
pub use mcp::{Era, Mcp, ToolResult, tool_text};
pub use process::{Finished, Running, signal};
pub use pty::Pty;
pub use reading::{Pages, tokens};
pub use rig::{Port, Rig};
pub use scene::{Scene, answer_to};
pub use skip::say_skipped;
pub use system::has_sandbox;

/// This deadline only turns a hang into a failure. No test measures time.
const PATIENCE: Duration = Duration::from_secs(300);

pub async fn within<Output>(what: &str, work: impl Future<Output = Output>) -> Output {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For the few facts that no event announces, such as a process having ended.
pub async fn eventually<Output>(
    what: &str,
    mut look: impl AsyncFnMut() -> Option<Output>,
) -> Output {
    within(what, async {
        loop {
            match look().await {
                Some(output) => return output,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    })
    .await
}

/// An HTTP client for loopback.
pub fn http() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.timeout(PATIENCE).build().unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Text of `units` UTF-16 units that is easy to damage: emoji, right-to-left runs, escapes, line ends.
pub fn awkward_text(units: usize) -> String {
    let mut text = String::new();
    let mut left = units;
    for line in 0.. {
        let line =
            format!("{line} 👩‍👩‍👧 שלום עולם مرحبا e\u{301} \"quoted\" \\n `code` <b>\t日本語 \r\n");
        let Some(rest) = left.checked_sub(line.encode_utf16().count()) else {
            break;
        };
        text += &line;
        left = rest;
    }
    text + &".".repeat(left)
}

/// A number that a variable may change.
pub fn run_size(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| {
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}
