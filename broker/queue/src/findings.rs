//! Finds an answer's findings, and has them checked against what its chat was given.

use handoff_protocol::{
    Answer, Attachment, DIFF_PATH, Error, ErrorCode, TaskId, TaskType,
    findings::{self, Finding, Snapshot},
};

use crate::{
    Queue, Result,
    store::{contents, files, tasks},
};

/// How far back the check of a follow-up looks for files.
const MAX_EARLIER_TASKS: usize = 20;

#[derive(Default)]
struct Sent {
    root: String,
    files: Vec<Attachment>,
    diff: Option<String>,
}

impl Queue {
    /// Never fails, as no trouble with findings may cost the answer. They then stay unchecked.
    pub(crate) async fn check_findings(&self, id: &TaskId, answer: &mut Answer) {
        let task = self.stored(id).await;
        let is_review = task.is_ok_and(|task| task.header.kind == TaskType::CodeReview);
        // Models fill optional fields with empty lists, whatever was asked.
        let mut given = (answer.findings.take()).filter(|list| is_review || !list.is_empty());
        if is_review && given.as_ref().is_none_or(Vec::is_empty) {
            let block = findings::block_in(&answer.result);
            given = block.map(|block| block.findings).or(given);
        }
        if let Some(list) = given.as_mut().filter(|list| !list.is_empty())
            && let Ok(checked) = self.checked(id, list.clone()).await
        {
            *list = checked;
        }
        answer.findings = given;
    }

    async fn checked(&self, id: &TaskId, mut list: Vec<Finding>) -> Result<Vec<Finding>> {
        let Sent { root, files, diff } = self.sent_for(id).await?;
        let checking = tokio::task::spawn_blocking(move || {
            let snapshot = Snapshot {
                root: &root,
                files: &files,
                diff: diff.as_deref(),
            };
            findings::check(&mut list, &snapshot);
            list
        });
        (checking.await).map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))
    }

    /// The newest copy of each file, and the newest diff, from this task and those that it continues.
    async fn sent_for(&self, id: &TaskId) -> Result<Sent> {
        let mut db = self.store.read().await?;
        let (mut sent, mut next) = (Sent::default(), Some(id.clone()));
        for _ in 0..MAX_EARLIER_TASKS {
            let Some(id) = next.take() else { break };
            let Some(task) = tasks::find(&mut db, &id).await? else {
                break;
            };
            if sent.root.is_empty() {
                sent.root = task.header.workspace.root;
            }
            let mut older = files::whole(&mut db, &id).await?;
            let long_diff = (older.extract_if(.., |file| file.relative_path == DIFF_PATH)).last();
            older.retain(|old| !(sent.files.iter()).any(|new| replaces(new, old)));
            sent.files.extend(older);
            if sent.diff.is_none() {
                let diff = contents::question(&mut db, &id).await?.context.git_diff;
                sent.diff = diff.or(long_diff.map(|file| file.content));
            }
            next = task.part_of.or(task.header.follow_up_to);
        }
        Ok(sent)
    }
}

fn replaces(new: &Attachment, old: &Attachment) -> bool {
    new.relative_path == old.relative_path
        && (new.details.lines.is_none() || new.details.first_line() == old.details.first_line())
}
