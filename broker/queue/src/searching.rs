//! Finding tasks by their words, by a part of their id, or by their thread.

use std::{convert::Infallible, time::Duration};

use handoff_protocol::{
    Error, ErrorCode, TaskId, TaskView,
    api::{TaskSearch, ThreadEntry},
};

use crate::{
    Change, Queue, Result, next_change,
    store::{damage, removal, search, tasks},
    words::Words,
};

/// A search indexes what is left, so the index can wait for a task's later changes.
const INDEXING_DELAY: Duration = Duration::from_secs(30);
const MAX_CANDIDATES: usize = 10;

impl Queue {
    pub async fn search(&self, wanted: &TaskSearch) -> Result<Vec<TaskView>> {
        let Some(words) = Words::parse(&wanted.words)? else {
            let mut db = self.store.read().await?;
            let found = search::find(&mut db, wanted, None).await?;
            return self.views(&mut db, found).await;
        };
        let Some(query) = words.query() else {
            return Ok(Vec::new());
        };
        self.index_backlog().await?;
        let mut db = self.store.read().await?;
        let found = search::find(&mut db, wanted, Some(&query)).await?;
        let mut views = self.views(&mut db, found).await?;
        for view in &mut views {
            view.excerpt = Some(words.excerpt(&search::texts(&mut db, &view.task_id).await?));
        }
        Ok(views)
    }

    /// Keeps the backlog of the search index short, so that a search does not have to wait for it.
    pub async fn keep_indexing(&self) -> Infallible {
        loop {
            tokio::time::sleep(INDEXING_DELAY).await;
            let mut changes = self.changes.subscribe();
            if let Err(error) = self.index_backlog().await {
                tracing::warn!(%error, "cannot update the search index");
            }
            next_change(&mut changes, |change| matches!(change, Change::Task(_))).await;
        }
    }

    async fn index_backlog(&self) -> Result<()> {
        loop {
            if !search::has_backlog(&mut *self.store.read().await?).await? {
                return Ok(());
            }
            self.write(|write| Box::pin(async move { search::index_some(&mut write.db).await }))
                .await?;
        }
    }

    /// The one task whose id is `part`, or holds it.
    pub async fn complete_id(&self, part: &str) -> Result<TaskId> {
        let mut db = self.store.read().await?;
        // An exact id, even a removed one, is never completed. Otherwise ho_1 could come to name ho_12.
        if let Ok(id) = part.parse::<TaskId>()
            && (tasks::find(&mut db, &id).await?.is_some()
                || damage::has_contents(&mut db, &id).await?
                || removal::was_removed(&mut db, &id).await?)
        {
            return Ok(id);
        }
        let found = search::with_id_part(&mut db, part, MAX_CANDIDATES as u32 + 1).await?;
        match &found[..] {
            [] => {
                let message = format!("Task not found: {part}");
                return Err(Error::new(ErrorCode::NotFound, message));
            }
            [only] => return Ok(only.clone()),
            _ => {}
        }
        let mut message = format!("Several tasks have {part} in their id; type more of it:");
        for id in found.iter().take(MAX_CANDIDATES) {
            if let Some(task) = tasks::find(&mut db, id).await? {
                let title = handoff_protocol::changes::one_line(&task.header.title);
                message += &format!("\n  {id}  {title}");
            }
        }
        if found.len() > MAX_CANDIDATES {
            message += "\n  and older ones";
        }
        Err(Error::conflict(message))
    }

    pub async fn thread(&self, id: &TaskId) -> Result<Vec<ThreadEntry>> {
        Ok(search::thread(&mut *self.store.read().await?, id).await?)
    }
}
