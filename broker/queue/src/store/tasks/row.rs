//! Reads a task from its row. A damaged row gives a task that has ended, and never an error that
//! would take a whole list or queue with it.

use handoff_protocol::{Problem, Reason, Status, settings::BackendKind};
use sqlx::sqlite::SqliteRow;

use super::{Damage, Header, Task};
use crate::{lifecycle::State, store::Salvage};

pub fn decode_all(rows: &[SqliteRow]) -> Vec<Task> {
    rows.iter().filter_map(decode).collect()
}

/// `None`: its id cannot be read.
pub fn decode(row: &SqliteRow) -> Option<Task> {
    let (mut state_row, mut chat_row) = (Salvage::new(row), Salvage::new(row));
    let mut row = Salvage::new(row);
    let mut task = Task {
        header: Header {
            id: row.parsed("id")?,
            kind: row.parsed("type").unwrap_or_default(),
            title: row.get("title"),
            workspace: row.json("workspace"),
            requested: row.json("requested"),
            retry_of: row.parsed("retry_of"),
            follow_up_to: row.parsed("follow_up_to"),
            backend: row.parsed("backend"),
            in_chat: row.get("in_chat"),
            part: row.parsed("part"),
            job: row.json("job"),
            read_only: row.get("read_only"),
            write: row.get("write"),
            created_at: row.time("created_at").unwrap_or_default(),
        },
        state: State {
            status: state_row.parsed("status").unwrap_or(Status::Failed),
            problem: state_row.json("problem"),
            fenced: state_row.get("fenced"),
            outcome: state_row.get("outcome"),
            timed_out: state_row.get("timed_out"),
            dispatched_at: state_row.time("dispatched_at"),
            processing_at: state_row.time("processing_at"),
            finished_at: state_row.time("finished_at"),
        },
        manual: row.get("manual"),
        session_owned: row.get("carried"),
        route: row.parsed("route"),
        chat_backend: chat_row.parsed::<BackendKind>("chat_backend"),
        chat: row.get("chat"),
        chat_url: chat_row.get("chat_url"),
        answered_by: row.json("answered_by"),
        via: row.parsed("via"),
        fetched_outcome: row.get("fetched_outcome"),
        part_of: row.parsed("part_of"),
        addenda: row.get::<u32>("addenda") as usize,
        damage: None,
    };
    for column in ["chat_pool", "chat_handle"] {
        chat_row.get::<Option<&str>>(column);
    }
    let lost_chat =
        task.chat.is_some() && (task.chat_backend.is_none() || chat_row.damaged.is_some());
    if lost_chat {
        (task.chat, task.chat_backend, task.chat_url) = (None, None, None);
    }

    let has_answer = row.get("has_answer");
    let unreadable = |column| format!("its `{column}` cannot be read");
    let in_state = (state_row.damaged.map(unreadable)).or_else(|| {
        contradiction(&task.state, has_answer, row.get("lacks_message")).map(Into::into)
    });
    let elsewhere = (row.damaged.map(unreadable))
        .or_else(|| lost_chat.then(|| "its chat is lost".into()))
        .or_else(|| (!row.get::<bool>("has_question")).then(|| "its question is lost".into()));
    let is_stored = in_state.is_none() && !task.state.status.is_open();
    if let Some(note) = in_state.or(elsewhere) {
        let problem = Problem::with_note(Reason::TaskDamaged, note);
        task.state.problem = Some(problem.clone());
        if !is_stored {
            task.state
                .end_as_damaged(has_answer, task.header.created_at);
        }
        task.damage = Some(Damage { problem, is_stored });
    }
    Some(task)
}

/// Finds a state that no transaction could have stored, which means that a row was lost or altered.
fn contradiction(state: &State, has_answer: bool, lacks_message: bool) -> Option<&'static str> {
    let status = state.status;
    if status == Status::Completed && !has_answer {
        Some("the database no longer holds the answer")
    } else if lacks_message {
        Some("the record of its message is lost")
    } else if status != Status::Completed && has_answer
        || status.is_open() != state.finished_at.is_none()
        || status == Status::Queued && state.fenced
    {
        Some("its status contradicts its record")
    } else {
        None
    }
}
