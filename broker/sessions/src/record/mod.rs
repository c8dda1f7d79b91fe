//! Writing to the record, and pruning it.

mod brief;
mod calendar;
mod messages;

use std::{collections::HashSet, sync::atomic::Ordering, time::Duration};

use futures::future::BoxFuture;
use handoff_protocol::{
    Error, ErrorCode, SessionId, Timestamp,
    sessions::{EntryKind, Outcome},
    tools::ToolCall,
};
use handoff_queue::Removal;
use handoff_workbench::Done;
use serde_json::Value;

use self::calendar::RetentionClock;
use crate::{
    Result, Sessions,
    store::{self, Db, entries, retention},
};

const PRUNE_EVERY: Duration = Duration::from_secs(6 * 60 * 60);
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

pub fn estimate_tokens(text: &str) -> u64 {
    (text.chars().count() as u64).div_ceil(4)
}

/// The argument that best describes a call, for its headline.
fn subject(arguments: &Value) -> String {
    let words = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items
            .iter()
            .filter_map(|item| item.as_str().or(item["type"].as_str()))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    };
    if let Some(Value::String(patch)) = arguments.get("patch") {
        let files = patch
            .lines()
            .filter_map(|line| Some(line.strip_prefix("*** ")?.split_once(" File: ")?.1));
        return files.collect::<Vec<_>>().join(", ");
    }
    let names = [
        "cmd",
        "cmds",
        "paths",
        "action",
        "query",
        "path",
        "session_id",
        "summary",
        "taskId",
        "actions",
        "what",
    ];
    names
        .iter()
        .find_map(|name| arguments.get(*name))
        .map(words)
        .unwrap_or_default()
}

impl Sessions {
    /// Builds the record's entry for a tool call. `outcome` is `None` if the call has not run yet.
    pub(crate) fn entry_of_call(
        &self,
        session: &SessionId,
        call: &ToolCall,
        outcome: Option<&Result<Done>>,
        replaces: Option<i64>,
    ) -> entries::New {
        let mut arguments = Value::Object(call.arguments.clone());
        // A submit's `files` hold such addresses too, in whatever shape the model gave them.
        for place in ["/file/download_url", "/files"] {
            if let Some(address) = arguments.pointer_mut(place) {
                *address = "[not recorded, as it is a credential]".into();
            }
        }
        self.secrets().mask().apply_to_json(&mut arguments);
        // Shorten only after masking, because a truncated credential is no longer recognised.
        let headline = entries::headline(&format!("{} {}", call.name, subject(&arguments)));
        let arguments = arguments.to_string();
        let done = outcome.and_then(|outcome| outcome.as_ref().ok());
        let (text, result) = match outcome {
            None => (String::new(), Outcome::Running),
            Some(Ok(done)) if done.exited_badly => {
                (done.output.text(), Outcome::ProcessExitNonzero)
            }
            Some(Ok(done)) => (done.output.text(), Outcome::Ok),
            Some(Err(Error {
                code: ErrorCode::Internal | ErrorCode::Unavailable,
                message,
            })) => (message.clone(), Outcome::ToolInternalError),
            Some(Err(error)) => (error.message.clone(), Outcome::ToolRejected),
        };
        let structured = done
            .and_then(|done| done.output.structured.as_ref())
            .map(Value::to_string);
        let in_chat = [&arguments, &text]
            .into_iter()
            .chain(&structured)
            .map(|text| estimate_tokens(text))
            .sum();
        let patch = done.and_then(|done| done.patch.clone());
        entries::New {
            headline,
            tokens: if outcome.is_some() { in_chat } else { 0 },
            call: Some(entries::Call {
                tool: entries::headline(&call.name),
                arguments,
                outcome: result,
                patch: patch
                    .map(|id| (self.deps.workbench.patches.size(&id).unwrap_or(0), id))
                    .map(|(size, id)| (id, size)),
                images: done
                    .map(|done| done.output.images.clone())
                    .unwrap_or_default(),
                replaces,
            }),
            ..entries::New::text(self.secrets(), session, EntryKind::Tool, text)
        }
    }

    /// Adds entries to the record, and returns the last one's number.
    pub(crate) async fn record(&self, new: Vec<entries::New>) -> Result<Option<i64>> {
        let (now, bytes) = (self.now(), new.iter().map(entries::New::bytes).sum());
        let number = self.write(move |db| {
            Box::pin(async move {
                let mut number = None;
                for entry in &new {
                    number = entries::insert(db, entry, now).await?;
                }
                Ok(number)
            })
        });
        let number = number.await?;
        let caps = self.settings().record;
        if self.bytes_since_prune.fetch_add(bytes, Ordering::Relaxed) + bytes
            > (u64::from(caps.session_mb.min(caps.total_mb)) << 20) / 10
        {
            self.prune_due.notify_one();
        }
        Ok(number)
    }

    pub(crate) async fn tidy_after_crash(&self) -> Result<()> {
        let patches = self.deps.workbench.patches.clone();
        self.write(|db| {
            Box::pin(entries::mark_interrupted(db, move |id| {
                patches.size(id).is_some()
            }))
        })
        .await?;
        let known = self.patch_ids().await?;
        self.deps.workbench.patches.retain(|id| known.contains(id));
        Ok(())
    }

    async fn patch_ids(&self) -> Result<HashSet<String>> {
        Ok(entries::patches(&mut *self.store.read().await?)
            .await?
            .into_iter()
            .collect())
    }

    /// Runs a deletion, which returns how many rows it removed, and then frees the disk space.
    pub(crate) async fn delete<Work>(&self, work: Work) -> Result<()>
    where
        Work: for<'a> FnOnce(&'a mut Db) -> BoxFuture<'a, store::Result<u64>> + Send + 'static,
    {
        let before = self.patch_ids().await?;
        if self.write(work).await? > 0 {
            let after = self.patch_ids().await?;
            self.deps
                .workbench
                .patches
                .retain(|id| after.contains(id) || !before.contains(id));
            self.write(|db| Box::pin(retention::merge_index(db)))
                .await?;
            let pruned = self.prune_snapshots(false).await;
            self.store.compact().await?;
            pruned?;
        }
        Ok(())
    }

    pub async fn forget_tasks(&self, removals: &[Removal]) -> Result<()> {
        self.remove_from_record(removals).await
    }

    async fn prune(&self, calendar: &mut RetentionClock) -> Result<()> {
        self.bytes_since_prune.store(0, Ordering::Relaxed);
        let swept_at = retention::swept_at(&mut *self.store.read().await?).await?;
        let (caps, now) = (self.settings().record, calendar.today(swept_at, self.now()));
        let pruning = self.delete(move |db| {
            Box::pin(async move {
                // Store the time only when it is stale, which saves most starts a commit.
                if !swept_at.is_some_and(|then| now.is_within(PRUNE_EVERY, then)) {
                    retention::set_swept_at(db, now).await?;
                }
                let cut = if caps.days == 0 {
                    i64::MIN
                } else {
                    now.0 - i64::from(caps.days) * DAY_MS
                };
                let aged = retention::drop_older_than(db, Timestamp(cut)).await?;
                Ok(aged
                    + retention::fit(
                        db,
                        i64::from(caps.session_mb) << 20,
                        i64::from(caps.total_mb) << 20,
                    )
                    .await?)
            })
        });
        pruning.await?;
        let pruned = self.prune_snapshots(true).await;
        let workbench = &self.deps.workbench;
        let sweep = workbench.begin_sweep();
        let mut wanted =
            retention::active_since(&mut *self.store.read().await?, Timestamp(now.0 - DAY_MS))
                .await?;
        wanted.extend(workbench.running().into_iter().map(|command| command.owner));
        let tidy = move || sweep.finish(|owner| wanted.iter().any(|id| owner.starts_with(id)));
        let _ = tokio::task::spawn_blocking(tidy).await;
        pruned
    }

    pub(crate) async fn keep_pruned(&self) -> std::convert::Infallible {
        let (mut settings, mut calendar) = (self.deps.settings.clone(), RetentionClock::default());
        loop {
            let caps = self.settings().record;
            // The store logs any error, and the next round tries again.
            let _ = self.prune(&mut calendar).await;
            let changed = async {
                while settings.changed().await.is_ok() {
                    if settings.borrow().record != caps {
                        return;
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                () = tokio::time::sleep(PRUNE_EVERY) => {}
                () = self.prune_due.notified() => {}
                () = changed => {}
            }
        }
    }
}
