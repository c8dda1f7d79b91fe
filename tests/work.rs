//! Work that outlives one chat. Except in `story`, the test plays ChatGPT with the manual backend.

mod agents;
mod endings;
mod goals;
mod moving;
mod outcomes;
mod read_only;
mod story;

use handoff_protocol::{TaskId, sessions::EntryQuery};

use crate::support::{Chat, Rig};

fn rig() -> Rig {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command", "agents"]);
    rig
}

/// Has `chat` fetch the next task of this title. Gives its id and prompt.
async fn take(rig: &Rig, chat: &Chat, title: &str) -> (TaskId, String) {
    let id = rig.queued(title).await.task_id;
    let prompt = chat.fetch(&id).await["prompt"].as_str().unwrap().to_owned();
    (id, prompt)
}

/// Gives the prompt.
async fn answer(rig: &Rig, chat: &Chat, title: &str, result: &str) -> String {
    let (id, prompt) = take(rig, chat, title).await;
    chat.submit(id, result).await;
    prompt
}

async fn start_job(rig: &Rig, flags: &[&str]) -> String {
    rig.run(&[&["work", "Make it work.", "--detach"], flags].concat())
        .await
        .ok()
        .stdout
        .trim()
        .into()
}

/// Gives the ids of the job and its fetched first turn, once both have timed out.
async fn lapsed_job(rig: &Rig, chat: &Chat, flags: &[&str]) -> (String, TaskId) {
    rig.set("timeouts.answer", "300ms");
    let job = start_job(rig, flags).await;
    let (turn, _) = take(rig, chat, "Turn 1").await;
    rig.run(&["wait", &job]).await.fails(1, "NOT_SUBMITTED");
    rig.unset("timeouts.answer");
    (job, turn)
}

/// The texts of a session's record, one to a line.
async fn record(rig: &Rig, session: &str) -> String {
    let query = EntryQuery {
        limit: Some(200),
        ..EntryQuery::default()
    };
    let entries = rig.api().entries(session, &query).await.unwrap();
    entries.into_iter().map(|entry| entry.text + "\n").collect()
}
