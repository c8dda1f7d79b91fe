//! The list of commands, and the parsing of the command line.

use std::{path::PathBuf, time::Duration};

use clap::{
    CommandFactory, FromArgMatches, Parser, Subcommand,
    error::{ContextKind, ContextValue, ErrorKind},
};
use handoff_setup::{doctor, service, uninstall, wizard};
use handoff_terminal::args::{Format, duration};

use crate::{
    args::{Ask, Canary, List, OneTask, Retry, Review},
    commands::{self, dashboard},
    demo, help,
};

/// Exits with 2 on a wrong call.
pub fn parse() -> Args {
    if let Ok(AgentArgs { home, command }) = AgentArgs::try_parse() {
        let command = Command::Agent(command);
        return Args { home, command };
    }
    let matches = help::grouped(Args::command()).try_get_matches();
    let args = matches.and_then(|matches| Args::from_arg_matches(&matches));
    args.unwrap_or_else(|mut error| {
        if let Some(tip) = tip(&error) {
            error.insert(
                ContextKind::Suggested,
                ContextValue::StyledStrs(vec![tip.into()]),
            );
        }
        error.exit()
    })
}

/// Advice for the usual mistakes with a question, which the parser cannot know.
fn tip(error: &clap::Error) -> Option<&'static str> {
    let given = |kind| error.get(kind).map(ToString::to_string);
    match error.kind() {
        ErrorKind::UnknownArgument => (!given(ContextKind::InvalidArg)?.starts_with('-')
            && std::env::args_os().any(|argument| argument == "ask"))
        .then_some("quote the question and each glob, as in: handoff ask 'Why?' -f 'src/*.rs'"),
        ErrorKind::InvalidSubcommand => given(ContextKind::InvalidSubcommand)?
            .contains([' ', '?'])
            .then_some("put `ask` before a question, as in: handoff ask 'Why?'"),
        _ => None,
    }
}

/// Tried first, as describing every other command would be a good part of a hook's whole run.
#[derive(Parser)]
struct AgentArgs {
    #[arg(long, global = true)]
    home: Option<PathBuf>,
    #[command(subcommand)]
    command: commands::agent::Command,
}

#[derive(Parser)]
#[command(name = "handoff", version, about)]
pub struct Args {
    /// Handoff's home folder [default: $CHATGPT_MCP_HOME, or ~/.chatgpt-mcp]
    #[arg(long, global = true, value_name = "DIR")]
    pub home: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Connect your coding agents and your ChatGPT, step by step; safe to run again
    Setup(Box<wizard::Options>),
    #[command(flatten)]
    Client(ClientCommand),
    /// Open the page that shows what is happening, and steer it
    Dashboard(dashboard::Options),
    /// Print the settings, where each comes from, and the file's path; or change one
    Config(commands::config::Config),
    /// Run one whole handoff against a simulated ChatGPT, in a throw-away home
    Demo(demo::Options),
    /// Take Handoff out of your coding agents' files; with --purge, delete its data too
    Uninstall(uninstall::Options),
    /// Start the daemon at login
    #[command(subcommand)]
    Service(service::Command),
    /// Run the daemon in the foreground
    #[command(aliases = ["worker", "remote-mcp"])]
    Serve {
        /// Print `ready` once listening, for the client that started it
        #[arg(long, hide = true)]
        background: bool,
        /// Succeed if a daemon is running already, so that the login service does not retry
        #[arg(long, hide = true)]
        service: bool,
    },
    #[command(flatten)]
    Chats(commands::chats::Command),
    #[command(flatten)]
    Workbench(commands::workbench::Command),
    #[command(flatten)]
    Sessions(commands::sessions::Command),
    #[command(flatten)]
    Keys(commands::keys::Command),
    /// Take over the tasks and settings of chatgpt-mcp; nothing is sent, and its files stay as they are
    Import(commands::import::Import),
    /// Zip this workspace's text files, with credentials masked, for a review by hand
    Bundle(commands::bundle::Bundle),
    #[command(flatten)]
    Shell(commands::shell::Command),
    #[command(flatten)]
    Agent(commands::agent::Command),
}

/// The commands that talk to the daemon.
#[derive(Subcommand)]
pub enum ClientCommand {
    /// Ask ChatGPT: the answer goes to stdout, progress to stderr
    Ask(Ask),
    /// Have ChatGPT review this branch or the uncommitted work; its findings are checked against the code
    Review(Review),
    /// Have ChatGPT work on an objective in your approved folders, over several turns and chats
    Work(commands::work::Work),
    /// List or search this repository's tasks, newest first
    #[command(alias = "search")]
    List(List),
    /// Show a task and its answer
    Show {
        #[command(flatten)]
        task: OneTask,
        /// Instead, write the files that came with the answer into this folder; none is overwritten
        #[arg(long, value_name = "DIR")]
        save: Option<PathBuf>,
    },
    /// Print what a task changed, as a patch
    Diff(commands::changes::Diff),
    /// Take back what a task changed, or one turn or patch of it; your own edits stay
    Undo(commands::changes::TakeBack),
    /// Wait for a task's outcome and print its answer
    Wait {
        #[command(flatten)]
        task: OneTask,
        /// Give up after this long, such as 90 (seconds) or 10m; the task carries on
        #[arg(long, value_name = "TIME", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// End a task for good
    Cancel(OneTask),
    /// Ask a task's question again, as a new task
    Retry(Retry),
    /// Delete tasks, with their files and answers
    Rm(commands::remove::Remove),
    /// Print the line to paste into ChatGPT, and leave the sending of that task to you
    Paste {
        #[command(flatten)]
        task: OneTask,
        /// Print the prompt and files themselves, for a chat with no connector
        #[arg(long)]
        whole: bool,
    },
    /// Hand in an answer that you copied from ChatGPT
    Answer {
        #[command(flatten)]
        task: OneTask,
        /// The file that holds the answer [default: stdin]
        file: Option<PathBuf>,
    },
    /// Read a task's reply off ChatGPT's page, when it was written but not handed in
    Recover(OneTask),
    /// Show what is running and what waits; starts nothing
    Status(Format),
    /// Stop the daemon; open tasks carry on at its next start
    Stop(Format),
    /// Let sending go on after an account warning
    Resume {
        /// Instead, try the connector again for the models that `status` shows as page only
        #[arg(long)]
        connector: bool,
    },
    /// Print the connector's URL for ChatGPT; it holds a secret
    ConnectorUrl {
        /// That of the second app, which has the desktop tools
        #[arg(long)]
        desktop: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Check every hop from your coding agent to ChatGPT; each failure names its fix
    #[command(visible_alias = "check")]
    Doctor(doctor::Options),
    /// Prove the round trip with real messages on your account; 90% must come back right
    Canary(Canary),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_agree() {
        super::Args::command().debug_assert();
    }
}
