//! Shows a job's turns, calls and checks as they happen, from its session's record.

use std::time::Duration;

use handoff_client::Client;
use handoff_protocol::{
    TaskView,
    changes::one_line,
    sessions::{EntryKind, EntryQuery},
};
use handoff_terminal::StatusLine;
use tokio::sync::watch;

const ROUND_MS: u32 = 60_000;
const RETRY: Duration = Duration::from_secs(1);

/// Runs `waiting`, and meanwhile follows the task that `writer` comes to hold, if it does.
pub async fn show_during<T>(
    waiting: impl Future<Output = T>,
    client: &Client,
    mut writer: watch::Receiver<Option<TaskView>>,
    line: &StatusLine,
) -> T {
    let mut follower = None;
    let following = async {
        let found = writer.wait_for(Option::is_some).await.ok();
        let Some(task) = found.and_then(|task| task.clone()) else {
            return std::future::pending().await;
        };
        let follower = follower.insert(Follower {
            client,
            line,
            task,
            after: None,
        });
        loop {
            // Ignore a failure here, because the wait itself reports problems with the daemon.
            if follower.show_news(ROUND_MS).await.is_none() {
                tokio::time::sleep(RETRY).await;
            }
        }
    };
    let outcome = tokio::select! {
        outcome = waiting => outcome,
        never = following => never,
    };
    if let Some(mut follower) = follower {
        follower.show_news(0).await;
    }
    outcome
}

struct Follower<'a> {
    client: &'a Client,
    line: &'a StatusLine,
    task: TaskView,
    after: Option<i64>,
}

impl Follower<'_> {
    async fn show_news(&mut self, wait_ms: u32) -> Option<()> {
        let query = EntryQuery {
            after: self.after,
            limit: Some(200),
            wait_ms: Some(wait_ms),
            ..EntryQuery::default()
        };
        let id = self.task.task_id.as_str();
        for entry in self.client.follow_entries(id, &query).await.ok()? {
            self.after = Some(entry.number);
            let text = one_line(&entry.headline);
            match entry.kind {
                // The session may have had earlier work.
                _ if entry.at < self.task.created_at => {}
                EntryKind::Event => self.line.note(text),
                EntryKind::Tool if !text.starts_with("handoff_") => self.line.set(text),
                _ => {}
            }
        }
        Some(())
    }
}
