//! `handoff chats`.

use std::process::ExitCode;

use handoff_client::{Client, chats};
use handoff_protocol::{Home, backend::ChatQuery, settings::BackendKind};

use super::block_on;
use crate::{
    args::{Format, listed},
    terminal,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List or read your chats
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
    let client = Client::from_env(home)?;
    match action {
        Action::List(options) => block_on(list(&client, options))?,
        Action::Read { title, options } => block_on(read(&client, title, options))?,
    }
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
