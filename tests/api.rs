//! The API backend, against a synthetic server.

mod chats;
mod context;
mod failures;
mod keys;
mod models;
mod streams;
mod tools;
mod uploads;

use serde_json::Value;

use crate::support::{Api, Rig};

async fn on_api() -> (Rig, Api) {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let api = Api::start(&rig).await;
    (rig, api)
}

/// Asks, and gives the task once it has an outcome.
async fn outcome(rig: &Rig, args: &[&str]) -> Value {
    rig.run(&[&["ask", "--json"], args].concat()).await.json()
}

#[track_caller]
fn assert_failed(task: &Value, reason: &str, words: &str) {
    assert_eq!(
        [&task["status"], &task["reason"]],
        ["FAILED", reason],
        "{task}"
    );
    assert_eq!(task["result"], Value::Null);
    crate::support::assert_has(&format!("{} {}", task["detail"], task["action"]), words);
}
