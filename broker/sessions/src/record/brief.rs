//! Builds a summary of a session from its record alone.

use handoff_protocol::{
    SessionId, paging,
    sessions::{Entry, EntryKind, EntryQuery, Outcome},
};

use crate::{
    Result, Sessions,
    run::RECORD_BRIEF_TOKENS,
    store::{entries, sessions},
};

const BUDGET: usize = RECORD_BRIEF_TOKENS as usize * 4;

/// A section with the newest items that fit the budget, oldest first.
fn section(heading: &str, items: impl DoubleEndedIterator<Item = String>, budget: usize) -> String {
    let mut used = 0;
    let fits = |item: &String| {
        used += paging::weight(item);
        used <= budget
    };
    let mut items: Vec<_> = items.rev().take_while(fits).collect();
    items.reverse();
    match items.is_empty() {
        true => String::new(),
        false => format!("## {heading}\n\n{}\n\n", items.join("\n")),
    }
}

fn step(entry: &Entry) -> String {
    match entry.outcome {
        Some(Outcome::ProcessExitNonzero) => format!(
            "- {} (failed: {})",
            entry.headline,
            paging::fitting_end(entry.text.trim(), 300).replace('\n', " ")
        ),
        Some(Outcome::Ok) | None => format!("- {}", entry.headline),
        Some(_) => format!("- {} (did not run)", entry.headline),
    }
}

impl Sessions {
    pub async fn brief(&self, id: &SessionId) -> Result<String> {
        let mut db = self.store.read().await?;
        let session = sessions::get(&mut db, id).await?;
        let first = match (
            entries::first_question(&mut db, id).await?,
            &session.run.job,
        ) {
            // A job's objective enters the record only when it is fetched, so a user's message may
            // come first. Use the job's prompt then.
            (None | Some((_, false)), Some(job))
                if let Ok(question) = self.deps.queue.question(&job.task).await =>
            {
                Some(question.prompt)
            }
            (first, _) => first.map(|(text, _)| text),
        };
        let latest = entries::list(
            &mut db,
            id,
            &EntryQuery {
                limit: Some(200),
                ..EntryQuery::default()
            },
        )
        .await?;
        let of_kind = |kind| latest.iter().filter(move |entry| entry.kind == kind);
        let quoted = |entry: &Entry| format!("{}\n", paging::shortened(&entry.text, BUDGET / 10));
        let later = of_kind(EntryKind::User).filter(|entry| Some(&entry.text) != first.as_ref());
        let patches = latest.iter().filter(|entry| entry.undoable);
        let local =
            of_kind(EntryKind::Tool).filter(|entry| !entry.headline.starts_with("handoff_"));
        let sections = [
            section(
                "The request",
                first.iter().map(|text| paging::shortened(text, BUDGET / 5)),
                BUDGET,
            ),
            section("What was asked since", later.map(quoted), BUDGET / 8),
            section(
                "The latest answers and summaries",
                of_kind(EntryKind::Assistant).map(quoted),
                BUDGET / 4,
            ),
            section(
                "Reports and messages of workers",
                of_kind(EntryKind::Agent).map(quoted),
                BUDGET / 8,
            ),
            section("Files changed", patches.map(step), BUDGET / 10),
            section("The latest steps", local.map(step), BUDGET / 5),
        ];
        Ok(format!(
            "# {}\n\nHandoff put this together from its record. The `session` tool has the rest, under session_id {id}.\n\n{}",
            session.view.title,
            sections.concat().trim_end()
        ))
    }
}
