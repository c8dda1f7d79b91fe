//! `handoff sessions`.

mod output;

use std::process::ExitCode;

use anyhow::Context;
use handoff_client::Client;
use handoff_protocol::{
    Reason,
    backend::ChatQuery,
    sessions::{Access, EntryQuery, SessionQuery, Steer},
};
use serde_json::json;

pub use self::output::table;
use handoff_terminal::{self as terminal, args::Format};

use super::{place, work};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read the record of what chats did, and steer their work
    #[command(subcommand)]
    Sessions(Action),
}

#[derive(clap::Args)]
pub struct One {
    /// A session's id, the id of one of its tasks, or `last`
    #[arg(value_name = "ID")]
    id: String,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// List sessions, latest first
    List {
        /// Only those whose record holds these words
        query: Vec<String>,
        /// How many at most
        #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Show how a session stands, and its latest steps
    Show(One),
    /// Print its whole record, as Markdown or JSON
    Export(One),
    /// Print a brief of it, for another chat or agent to carry on from
    Brief(One),
    /// Send its chat a message
    Say {
        #[command(flatten)]
        session: One,
        text: String,
    },
    /// Move it to a fresh chat
    Compact {
        #[command(flatten)]
        session: One,
        /// Give up a move that is under way
        #[arg(long)]
        cancel: bool,
    },
    /// Give it a goal, or with --loop a loop
    Goal {
        /// A session's id, the id of one of its tasks, or `last`
        id: String,
        #[command(flatten)]
        work: work::Work,
    },
    /// Send it nothing more until it is resumed
    Pause(One),
    /// End a pause, or tell an idle chat to carry on
    Resume(One),
    /// End its job, turn, workers and commands
    Stop(One),
    /// Say where a chat that you began by hand is, so that Handoff can send to it
    Attach {
        #[command(flatten)]
        session: One,
        /// The chat's address
        url: String,
    },
    /// Delete its record
    Rm(One),
}

impl Command {
    /// Whether it starts work.
    pub fn asks(&self) -> bool {
        matches!(
            self,
            Self::Sessions(
                Action::Goal { .. }
                    | Action::Say { .. }
                    | Action::Resume(_)
                    | Action::Compact { .. }
            )
        )
    }
}

pub async fn run(client: Client, command: Command) -> anyhow::Result<ExitCode> {
    let Command::Sessions(action) = command;
    act(&client, action).await
}

async fn named(client: &Client, id: String) -> anyhow::Result<String> {
    if id != "last" {
        return place::completed(client, id).await;
    }
    let here = place::repository()?;
    // The session at work is not that of a task which is still waiting for it.
    if let Ok(last) = client.last(&here).await
        && let Some(problem) = client.task(&last).await?.problem
        && problem.reason == Reason::CheckoutBusy
    {
        anyhow::bail!(
            "The latest task, {last}, is waiting for its checkout. Pass a session's id from `handoff sessions list`, or run `handoff cancel {last}`"
        );
    }
    let mut latest = client
        .sessions(&SessionQuery {
            limit: Some(1_000),
            ..SessionQuery::default()
        })
        .await?;
    latest.retain(|session| {
        session.prime.is_none()
            && session
                .workspace
                .as_ref()
                .is_none_or(|workspace| workspace.repository == here)
    });
    // A call from an unrelated chat must not redirect a stop or a message away from the running
    // work.
    latest.sort_by_key(|session| {
        (
            !session.at_work,
            session.access == Access::Unattributed,
            session.awaits_admission,
        )
    });
    let last = latest
        .first()
        .context("This repository has no session; pass an id from `handoff sessions list`")?;
    Ok(last.id.to_string())
}

async fn act(client: &Client, action: Action) -> anyhow::Result<ExitCode> {
    match action {
        Action::List {
            query,
            limit,
            format,
        } => list(client, query.join(" "), limit, format).await?,
        Action::Show(One { id, format }) => {
            print_record(client, &named(client, id).await?, false, format).await?
        }
        Action::Export(One { id, format }) => {
            print_record(client, &named(client, id).await?, true, format).await?
        }
        Action::Brief(One { id, format }) => match client.brief(&named(client, id).await?).await? {
            brief if format.json => terminal::print_json(&json!({ "brief": brief }))?,
            brief => terminal::print(brief)?,
        },
        Action::Rm(session) => remove(client, session).await?,
        Action::Say { session, text } => steer(client, session, Steer::Say { text }).await?,
        Action::Compact {
            session,
            cancel: false,
        } => steer(client, session, Steer::Compact).await?,
        Action::Compact {
            session,
            cancel: true,
        } => steer(client, session, Steer::CancelMove).await?,
        Action::Pause(session) => steer(client, session, Steer::Pause).await?,
        Action::Resume(session) => steer(client, session, Steer::Resume).await?,
        Action::Stop(session) => steer(client, session, Steer::Stop).await?,
        Action::Attach { session, url } => {
            steer(
                client,
                session,
                Steer::Attach {
                    url: chat_address(client, url).await?,
                },
            )
            .await?
        }
        Action::Goal { id, mut work } => {
            let session = client.session(&named(client, id).await?).await?.session.id;
            work.goal = true;
            return work::run(client, work, Some(session)).await;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn steer(client: &Client, One { id, format }: One, action: Steer) -> anyhow::Result<()> {
    let detail = client.steer(&named(client, id).await?, &action).await?;
    match format.json {
        true => terminal::print_json(&detail),
        false => terminal::print(output::summary(&detail)),
    }
}

async fn remove(client: &Client, One { id, format }: One) -> anyhow::Result<()> {
    let id = named(client, id).await?;
    client.remove_session(&id).await?;
    match format.json {
        true => terminal::print_json(&json!({ "id": id, "removed": true })),
        false => terminal::print(format_args!("Removed the record of {id}.")),
    }
}

/// Resolves a title to an address, which needs the user's permission to read the page.
async fn chat_address(client: &Client, name: String) -> anyhow::Result<String> {
    if url::Url::parse(&name).is_ok_and(|url| url.path().contains("/c/")) {
        return Ok(name);
    }
    let found = client
        .read_chat(&ChatQuery {
            backend: None,
            chat: name,
        })
        .await;
    Ok(found.context("That is not a chat's address, such as https://chatgpt.com/c/<id>, and it was not found as a title")?.chat.summary.url)
}

async fn list(client: &Client, query: String, limit: u32, format: Format) -> anyhow::Result<()> {
    let sessions = client
        .sessions(&SessionQuery {
            query: Some(query),
            repository: None,
            limit: Some(limit),
        })
        .await?;
    match (format.json, sessions.is_empty()) {
        (true, _) => terminal::print_json(&sessions),
        (false, true) => {
            terminal::note("No sessions.");
            Ok(())
        }
        (false, false) => terminal::print(table(&sessions)),
    }
}

async fn print_record(
    client: &Client,
    id: &str,
    whole: bool,
    format: Format,
) -> anyhow::Result<()> {
    let detail = client.session(id).await?;
    let mut entries = Vec::new();
    let mut query = EntryQuery {
        after: whole.then_some(0),
        limit: whole.then_some(200),
        ..EntryQuery::default()
    };
    loop {
        let page = client.entries(id, &query).await?;
        query.after = page.last().map(|entry| entry.number);
        entries.extend(page);
        if !whole || query.after.is_none() {
            break;
        }
    }
    match (format.json, whole) {
        (true, _) => {
            let mut all = json!(detail);
            all["entries"] = json!(entries);
            terminal::print_json(&all)
        }
        (false, true) => terminal::print(output::markdown(&detail, &entries)),
        (false, false) => terminal::print(format_args!(
            "{}\n\n{}",
            output::summary(&detail),
            output::steps(&entries)
        )),
    }
}
