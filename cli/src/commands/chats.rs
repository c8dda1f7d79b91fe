//! `handoff chats`.

use std::process::ExitCode;

use handoff_protocol::Home;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(_: Home, command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}
