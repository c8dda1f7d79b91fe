//! A typed call for each route of the local API that answers without waiting.

use std::time::Duration;

use handoff_protocol::{
    Answer, Error, ErrorCode, NewTask, Question, TaskId, TaskView,
    api::{
        Activity, Bind, ConnectorUrls, Created, DaemonInfo, DaemonStatus, Diagnosis, Fetched,
        ListQuery, Paste, PasteRequest, Progress, Removed, Retry, TaskSearch, WaitQuery,
    },
    import::{Imported, OldTask},
    returned_files::ReturnedBytes,
    settings::BackendKind,
};
use reqwest::Method;
use serde::Serialize;

use super::{
    Client, endpoint::Endpoint, failure::Failure, local::Start, variables::read_only_is_set,
};

/// The deadline for a call that may have to start a browser and load a page, or upload every
/// attachment.
pub const SLOW_DEADLINE: Duration = Duration::from_secs(180);

impl Client {
    pub async fn daemon(&self) -> Result<DaemonInfo, Error> {
        self.call(|daemon| daemon.get("daemon")).await
    }

    /// The daemon's status, or `None` if none is running. This starts no daemon.
    pub async fn status(&self) -> Result<Option<DaemonStatus>, Error> {
        match self
            .call_with_retries(Start::Never, |daemon| daemon.get("status"))
            .await
        {
            Err(Failure::NotRunning) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    pub async fn connector(&self) -> Result<ConnectorUrls, Error> {
        self.call(|daemon| daemon.get("connector")).await
    }

    pub async fn dashboard_link(&self) -> Result<String, Error> {
        self.call(|daemon| daemon.post("dashboard/link")).await
    }

    pub async fn resume(&self) -> Result<(), Error> {
        self.call(|daemon| daemon.post("resume")).await
    }

    pub async fn forget_page_only(&self) -> Result<(), Error> {
        self.call(|daemon| daemon.request(Method::DELETE, "page-only"))
            .await
    }

    pub async fn diagnosis(&self) -> Result<Diagnosis, Error> {
        self.call(|daemon| daemon.get("diagnosis").timeout(SLOW_DEADLINE))
            .await
    }

    pub async fn diagnosis_of(&self, backend: BackendKind) -> Result<Diagnosis, Error> {
        let path = format!("diagnosis?backend={backend}");
        self.call(|daemon| daemon.get(&path).timeout(SLOW_DEADLINE))
            .await
    }

    pub async fn create(&self, task: &NewTask) -> Result<Created, Error> {
        if task.read_only || !read_only_is_set() {
            return self.create_once("tasks", task, task.read_only).await;
        }
        let task = NewTask {
            read_only: true,
            ..task.clone()
        };
        self.create_once("tasks", &task, true).await
    }

    pub async fn retry(&self, id: &TaskId, mut retry: Retry) -> Result<Created, Error> {
        retry.read_only |= read_only_is_set();
        self.create_once(&format!("tasks/{id}/retry"), &retry, retry.read_only)
            .await
    }

    /// Creates a task. Every attempt carries the same idempotency key, so a retry does not create a
    /// second one.
    async fn create_once(
        &self,
        path: &str,
        body: &impl Serialize,
        read_only: bool,
    ) -> Result<Created, Error> {
        let key = uuid::Uuid::new_v4().to_string();
        let creating = self.call(|daemon| {
            let request = daemon.post(path).timeout(SLOW_DEADLINE);
            request.header("Idempotency-Key", &key).json(body)
        });
        let created: Created = creating.await?;
        // An older remote daemon ignores `read_only`, so check that it took effect.
        if read_only && !created.task.read_only {
            if !created.existing {
                self.cancel(&created.task.task_id).await?;
            }
            return Err(Error::conflict(
                "The daemon is too old to keep one task read-only; upgrade it, or run `handoff read-only on` there",
            ));
        }
        Ok(created)
    }

    pub async fn list(&self, query: &ListQuery) -> Result<Vec<TaskView>, Error> {
        self.call(|daemon| daemon.get("tasks").query(query)).await
    }

    /// The first search after an upgrade may have to wait for the index.
    pub async fn search(&self, search: &TaskSearch) -> Result<Vec<TaskView>, Error> {
        self.call(|daemon| daemon.get("search").query(search).timeout(SLOW_DEADLINE))
            .await
    }

    /// As [`Self::list`], but only the tasks that hold `words`, if there are any.
    pub async fn list_matching(
        &self,
        query: &ListQuery,
        words: &str,
    ) -> Result<Vec<TaskView>, Error> {
        if words.trim().is_empty() {
            return self.list(query).await;
        }
        let search = TaskSearch {
            words: words.into(),
            repository: query.repository.clone(),
            status: query.status,
            limit: query.limit.or(Some(20)),
            ..TaskSearch::default()
        };
        self.search(&search).await
    }

    /// The open tasks. This starts no daemon.
    pub async fn activity(&self) -> Result<Activity, Error> {
        let asking = self.call_with_retries(Start::Never, |daemon| daemon.get("activity"));
        Ok(asking.await?)
    }

    /// The one task that has `part` in its id. `part` has only an id's characters.
    pub async fn complete_id(&self, part: &str) -> Result<TaskId, Error> {
        self.call(|daemon| daemon.get(&format!("ids/{part}"))).await
    }

    /// The task that `last` stands for: the newest that was asked, never one that a session posted.
    pub async fn last(&self, repository: &str) -> Result<TaskId, Error> {
        let query = ListQuery {
            repository: Some(repository.into()),
            asked_only: true,
            limit: Some(1),
            ..ListQuery::default()
        };
        let newest = self.list(&query).await?.into_iter().next();
        newest.map(|task| task.task_id).ok_or_else(|| {
            let message = format!(
                "No task has been asked from {repository}; pass a task's id in place of `last`"
            );
            Error::new(ErrorCode::NotFound, message)
        })
    }

    pub async fn task(&self, id: &TaskId) -> Result<TaskView, Error> {
        let progress: Progress = self
            .call(|daemon| daemon.get(&format!("tasks/{id}")))
            .await?;
        Ok(progress.task)
    }

    /// The task as it is now, with its answer if it has one.
    pub async fn progress(&self, id: &TaskId) -> Result<Progress, Error> {
        let query = WaitQuery {
            answer: true,
            ..WaitQuery::default()
        };
        self.call(|daemon| daemon.get(&format!("tasks/{id}")).query(&query))
            .await
    }

    pub async fn question(&self, id: &TaskId) -> Result<Question, Error> {
        self.call(|daemon| daemon.get(&format!("tasks/{id}/question")))
            .await
    }

    pub async fn returned_file(&self, id: &TaskId, sha256: &str) -> Result<ReturnedBytes, Error> {
        let path = format!("tasks/{id}/returned-files/{sha256}");
        self.call(|daemon| daemon.get(&path).timeout(SLOW_DEADLINE))
            .await
    }

    pub async fn remove(&self, id: &TaskId) -> Result<Removed, Error> {
        self.task(id).await?;
        let path = format!("tasks/{id}");
        let request =
            |daemon: &Endpoint| daemon.request(Method::DELETE, &path).timeout(SLOW_DEADLINE);
        match self.call(request).await {
            // The task existed a moment ago, so this was a retry of a delete whose reply was lost.
            Err(error) if error.code == ErrorCode::NotFound => Ok(Removed::default()),
            outcome => outcome.map(Option::unwrap_or_default),
        }
    }

    pub async fn remove_all(&self, ids: &[TaskId]) -> Result<Vec<Removed>, Error> {
        self.call(|daemon| daemon.post("removals").timeout(SLOW_DEADLINE).json(ids))
            .await
    }

    /// Tells the daemon that the asker has received this outcome. Errors are ignored: they cost
    /// only a needless announcement, and must not withhold the outcome.
    pub async fn mark_fetched(&self, task: &TaskView) {
        if task.fetched || task.status.is_open() {
            return;
        }
        let path = format!("tasks/{}/fetched", task.task_id);
        let fetched = Fetched {
            status: task.status,
            addenda: task.addenda.len(),
        };
        let _: Result<(), _> = self
            .call_with_retries(Start::UnlessStopped, |daemon| {
                daemon.post(&path).json(&fetched)
            })
            .await;
    }

    pub async fn cancel(&self, id: &TaskId) -> Result<TaskView, Error> {
        self.call(|daemon| daemon.post(&format!("tasks/{id}/cancel")))
            .await
    }

    pub async fn paste(&self, id: &TaskId, request: PasteRequest) -> Result<Paste, Error> {
        self.call(|daemon| daemon.post(&format!("tasks/{id}/paste")).json(&request))
            .await
    }

    pub async fn answer(&self, id: &TaskId, answer: &Answer) -> Result<TaskView, Error> {
        self.call(|daemon| daemon.post(&format!("tasks/{id}/answer")).json(answer))
            .await
    }

    pub async fn recover(&self, id: &TaskId) -> Result<Progress, Error> {
        let path = format!("tasks/{id}/recover");
        self.call(|daemon| daemon.post(&path).timeout(SLOW_DEADLINE))
            .await
    }

    /// Imports tasks, and returns a reply for each in order. Repeating the call adds nothing.
    pub async fn import(&self, tasks: &[OldTask]) -> Result<Vec<Imported>, Error> {
        self.call(|daemon| daemon.post("import").timeout(SLOW_DEADLINE).json(tasks))
            .await
    }

    pub async fn bind(&self, bind: &Bind) -> Result<(), Error> {
        self.call(|daemon| daemon.post("hooks/bind").json(bind))
            .await
    }
}
