//! `handoff chats`.

use std::process::ExitCode;

use anyhow::bail;
use handoff_client::{Client, chats};
use handoff_protocol::{
    backend::ChatQuery,
    sessions::{SessionQuery, Steer},
    settings::BackendKind,
};
use handoff_settings::Home;
use handoff_terminal::{
    self as terminal,
    args::{Format, listed},
};

use super::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or read your chats, or decide which have local tools
    #[command(subcommand)]
    Chats(Action),
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the chats' titles, newest first
    List(Options),
    /// Print a chat's messages
    Read {
        /// The chat's title, a part of that, or its address
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        title: String,
        #[command(flatten)]
        options: Options,
    },
    /// Let a chat that you began by hand use all roots, or lift a block
    Admit {
        /// The id that the chat was told [default: the one chat that is asking]
        session: Option<String>,
    },
    /// Refuse every call of a chat, and stop its work
    Block {
        /// Its session's id, or a task's [default: the one chat that is asking]
        session: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Options {
    /// Whose chats [default: chat.backend]
    #[arg(long, ignore_case = true, value_parser = listed::<BackendKind>())]
    backend: Option<BackendKind>,
    #[command(flatten)]
    format: Format,
}

pub fn run(home: Home, Command::Chats(action): Command) -> anyhow::Result<ExitCode> {
    let client = Client::from_env(home.clone())?;
    block_on(async {
        super::daemon::name_unused_variables(&client, &home, false).await;
        match action {
            Action::List(options) => list(&client, options).await,
            Action::Read { title, options } => read(&client, title, options).await,
            Action::Admit { session } => decide(&client, session, Steer::Admit).await,
            Action::Block { session } => decide(&client, session, Steer::Block).await,
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, Options { backend, format }: Options) -> anyhow::Result<()> {
    let list = client.list_chats(backend).await?;
    if format.json {
        return terminal::print_json(&list);
    }
    terminal::print(chats::list_text(&list))?;
    if list.partial {
        terminal::note(chats::PARTIAL_LIST);
    }
    Ok(())
}

async fn read(
    client: &Client,
    chat: String,
    Options { backend, format }: Options,
) -> anyhow::Result<()> {
    let read = client.read_chat(&ChatQuery { backend, chat }).await?;
    if format.json {
        return terminal::print_json(&read);
    }
    terminal::print(chats::transcript_text(&read, None))?;
    if read.transcript.partial {
        terminal::note(chats::PARTIAL_READ);
    }
    Ok(())
}

async fn decide(client: &Client, session: Option<String>, action: Steer) -> anyhow::Result<()> {
    let session = match session {
        Some(session) => session,
        None => {
            let mut asking = client
                .sessions(&SessionQuery {
                    limit: Some(1_000),
                    ..SessionQuery::default()
                })
                .await?;
            asking.retain(|session| session.awaits_admission);
            match &asking[..] {
                [only] => only.id.to_string(),
                [] => bail!(
                    "No chat is asking to be admitted. Name a session from `handoff sessions list`"
                ),
                _ => bail!(
                    "Several chats are asking; name the one whose id your chat was told:\n{}",
                    super::sessions::table(&asking)
                ),
            }
        }
    };
    let view = client.steer(&session, &action).await?.session;
    terminal::print(format_args!(
        "{} is {}.",
        view.id,
        if view.blocked { "blocked" } else { "admitted" }
    ))
}
