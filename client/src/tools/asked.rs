//! Which question a call means when it names none.
//!
//! One server can serve several conversations, and most hosts do not say which one calls. A wrong
//! guess would give away another's answer and silence its hook, so a doubt is an error.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::{Error, ErrorCode, TaskId, TaskView, api::ListQuery, tools::ToolCall};

use crate::Client;

const REMEMBERED: usize = 200;
const MAX_CANDIDATES: usize = 20;

/// What was asked through this server, oldest first, each with its conversation if that is known.
#[derive(Default)]
pub struct Asked(Mutex<VecDeque<(Option<String>, TaskId)>>);

fn conversation(call: &ToolCall) -> Option<String> {
    let named = ["threadId", "sessionId"].map(|key| call.meta.get(key)?.as_str());
    named.into_iter().flatten().next().map(str::to_owned)
}

impl Asked {
    fn lock(&self) -> MutexGuard<'_, VecDeque<(Option<String>, TaskId)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn remember(&self, call: &ToolCall, id: &TaskId) {
        let entry = (conversation(call), id.clone());
        let mut asked = self.lock();
        asked.retain(|earlier| *earlier != entry);
        asked.push_back(entry);
        if asked.len() > REMEMBERED {
            asked.pop_front();
        }
    }

    /// `None`: the caller has asked nothing here.
    pub async fn meant(&self, client: &Client, call: &ToolCall) -> Result<Option<TaskId>, Error> {
        let caller = conversation(call);
        let ids: Vec<_> = (self.lock().iter())
            .filter(|(asker, _)| *asker == caller)
            .map(|(_, id)| id.clone())
            .collect();
        let mut tasks = Vec::new();
        for id in &ids[ids.len().saturating_sub(MAX_CANDIDATES)..] {
            match client.task(id).await {
                Err(error) if error.code == ErrorCode::NotFound => {}
                task => tasks.push(task?),
            }
        }
        // What was asked while an earlier outcome was still due may be another conversation's.
        let oldest_due = tasks.iter().position(|task| !task.fetched);
        match &tasks[oldest_due.unwrap_or(tasks.len().saturating_sub(1))..] {
            [] => Ok(None),
            [task] => Ok(Some(task.task_id.clone())),
            several => Err(Error::invalid(format!(
                "Several questions could be meant. Call again with the taskId of yours:{}",
                lines(several)
            ))),
        }
    }
}

/// The server may have been restarted since the question was asked.
pub async fn nothing_asked(client: &Client, repository: String) -> Error {
    let query = ListQuery {
        repository: Some(repository),
        asked_only: true,
        ..ListQuery::default()
    };
    let mut tasks = match client.list(&query).await {
        Ok(tasks) => tasks,
        Err(error) => return error,
    };
    tasks.retain(|task| !task.fetched);
    let next = match tasks.is_empty() {
        true => "Ask with ask_chatgpt_tool, or pass a taskId.".into(),
        false => format!(
            "If one of these is yours, call again with its taskId:{}",
            lines(&tasks)
        ),
    };
    let message = format!("This conversation has asked nothing since the server started. {next}");
    Error::new(ErrorCode::NotFound, message)
}

fn lines(tasks: &[TaskView]) -> String {
    let line = |task: &TaskView| format!("\n- {} ({}): {}", task.task_id, task.status, task.title);
    tasks.iter().map(line).collect()
}
