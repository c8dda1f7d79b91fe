//! Sessions as text.

use handoff_protocol::{
    Timestamp,
    message::fenced,
    sessions::{Entry, Outcome, SessionDetail, SessionView},
};
use handoff_terminal as terminal;

fn state(session: &SessionView) -> String {
    match &session.prime {
        _ if session.blocked => "blocked".into(),
        _ if session.awaits_admission => "asks to be admitted".into(),
        _ if session.at_work => "at work".into(),
        Some(prime) => format!("serves {prime}"),
        None if session.open_task.is_some() => "at work".into(),
        None => session.access.to_string(),
    }
}

fn ago(time: Timestamp) -> String {
    terminal::roughly(Timestamp::now().since(time))
}

pub fn table(sessions: &[SessionView]) -> String {
    let row = |session: &SessionView| {
        [
            session.id.to_string(),
            state(session),
            ago(session.updated_at),
            session.calls.to_string(),
            session.title.clone(),
        ]
    };
    let heading = ["ID", "STATE", "IDLE", "CALLS", "TITLE"].map(String::from);
    terminal::table(
        &std::iter::once(heading)
            .chain(sessions.iter().map(row))
            .collect::<Vec<_>>(),
    )
}

pub fn summary(detail: &SessionDetail) -> String {
    let session = &detail.session;
    let bound = if session.tokens_are_lower_bound {
        "at least"
    } else {
        "about"
    };
    let job = detail.job.as_ref().map(|job| {
        let judging = if job.judging { ", being judged" } else { "" };
        format!(
            "{}: {}, turn {} of {}{judging}",
            job.task, job.mode, job.turns, job.most_turns
        )
    });
    let rows = [
        (
            "Session",
            Some(format!(
                "{} ({})",
                session.id,
                if detail.paused {
                    "paused".into()
                } else {
                    state(session)
                }
            )),
        ),
        ("Title", Some(session.title.clone())),
        (
            "Workspace",
            session
                .workspace
                .as_ref()
                .map(|workspace| workspace.root.clone()),
        ),
        ("Chat", detail.chat_url.clone()),
        ("Task", detail.task.as_ref().map(ToString::to_string)),
        (
            "Tokens",
            Some(format!(
                "{bound} {} of {}",
                session.tokens, detail.compact_at
            )),
        ),
        ("Job", job),
        ("Move", detail.moving.clone()),
        (
            "Waiting",
            match detail.waiting {
                0 => None,
                1 => Some("1 message, for its next tool call or turn".into()),
                many => Some(format!("{many} messages, for its next tool call or turn")),
            },
        ),
    ];
    let workers = detail.workers.iter().map(|worker| {
        let reason = worker
            .reason
            .map(|reason| format!(" ({reason})"))
            .unwrap_or_default();
        let revivable = if worker.revivable {
            ""
        } else {
            ", not revivable"
        };
        [
            worker.id.clone(),
            format!(
                "{}{reason}{revivable}: {} {}",
                worker.state, worker.recording, worker.label
            ),
        ]
    });
    let rows = rows
        .into_iter()
        .filter_map(|(name, value)| Some([name.into(), value?]));
    terminal::table(&rows.chain(workers).collect::<Vec<_>>())
}

fn remark(entry: &Entry) -> String {
    match (&entry.patch, entry.outcome) {
        (Some(patch), _) => format!(" [{patch}{}]", if entry.undoable { "" } else { ", undone" }),
        (_, Some(outcome)) if outcome != Outcome::Ok => format!(" [{outcome}]"),
        _ => String::new(),
    }
}

pub fn steps(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        [
            ago(entry.at),
            entry.kind.to_string(),
            format!("{}{}", entry.headline, remark(entry)),
        ]
    };
    terminal::table(&entries.iter().map(row).collect::<Vec<_>>())
}

/// Renders a session as Markdown, with everything that a model or a file wrote in code fences.
pub fn markdown(detail: &SessionDetail, entries: &[Entry]) -> String {
    let section = |entry: &Entry| {
        let name = entry.tool.clone().unwrap_or(entry.kind.to_string());
        let arguments = entry
            .arguments
            .iter()
            .map(|arguments| format!("{arguments:#}"));
        let blocks: Vec<_> = arguments
            .chain([entry.text.clone()])
            .map(|text| fenced(&text))
            .collect();
        let images = (entry.images > 0).then(|| {
            format!(
                "\n\nImages: {}, shown in `handoff dashboard`.",
                entry.images
            )
        });
        format!(
            "\n\n## {} {name}{}\n\n{}{}",
            entry.at,
            remark(entry),
            blocks.join("\n\n"),
            images.unwrap_or_default()
        )
    };
    format!(
        "# Session {}\n\n{}{}",
        detail.session.id,
        fenced(&summary(detail)),
        entries.iter().map(section).collect::<String>()
    )
}
