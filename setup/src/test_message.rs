//! The test message that `handoff setup` and `handoff canary` send to prove a round trip.

use std::time::Duration;

use anyhow::Context;
use handoff_client::{Client, WaitEvent};
use handoff_protocol::{ErrorCode, TaskId, api::Progress};
use handoff_terminal::{self as terminal, StatusLine};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

pub fn token() -> String {
    hex::encode_upper(rand::random::<[u8; 6]>())
}

/// The test's prompt, which ends with the token.
pub fn prompt(token: &str) -> String {
    format!("This is a connection test. Your whole answer is this word: {token}")
}

/// Returns the outcome, or the open task once it has been blocked for `patience` in all.
pub async fn follow(client: &Client, id: &TaskId, patience: Duration) -> anyhow::Result<Progress> {
    let (blocked, mut changes) = watch::channel(None);
    let line = StatusLine::start();
    let mut told = None;
    let report = |event: WaitEvent<'_>| match event {
        WaitEvent::Open(task) => {
            line.set(terminal::task::status_of(task));
            if task.problem != told {
                told.clone_from(&task.problem);
                told.iter().for_each(|problem| line.note(problem));
            }
            blocked.send_replace(task.trouble().map(|_| task.clone()));
        }
        WaitEvent::Reconnecting | WaitEvent::Unresponsive(_) | WaitEvent::Stopped => {
            line.set("The daemon is away; waiting for it.".into());
        }
    };
    let out_of_patience = async {
        let mut left = patience;
        loop {
            let (task, since) = (changes.borrow_and_update().clone(), Instant::now());
            match task {
                None => drop(changes.changed().await),
                Some(task) if timeout(left, changes.changed()).await.is_err() => return task,
                Some(_) => left = left.saturating_sub(since.elapsed()),
            }
        }
    };
    tokio::select! {
        biased;
        progress = client.wait(id, None, report) => Ok(progress?),
        task = out_of_patience => Ok(Progress { task, answer: None, changes: None, thread: Vec::new() }),
    }
}

pub async fn cancel(client: &Client, id: &TaskId) -> anyhow::Result<()> {
    match client.cancel(id).await {
        // A conflict means that the task has just ended by itself.
        Err(error) if error.code != ErrorCode::Conflict => Err(error)
            .with_context(|| format!("Cannot cancel the canary's task; run `handoff cancel {id}`")),
        _ => Ok(()),
    }
}
