//! What each command does.

mod actions;
mod ask;
mod canary;
mod daemon;
mod doctor;
mod dry_run;
mod ide;
mod input;
mod list;
mod place;
mod show;
mod wait;

use std::process::ExitCode;

use handoff_client::Client;
use tokio::runtime::Builder;

use crate::{
    args::{Args, ClientCommand, Command},
    settings,
};

pub fn run(Args { home, command }: Args) -> anyhow::Result<ExitCode> {
    let home = settings::home(home);
    match command {
        Command::Hook { host, event } => ide::hook(home, host, event),
        Command::Mcp => block_on(Builder::new_current_thread(), ide::mcp(home))?,
        Command::Config(format) => daemon::config(&home?, format)?,
        Command::Serve { background } => block_on(
            Builder::new_multi_thread(),
            crate::daemon::serve(home?, background),
        )?,
        Command::Demo => return block_on(Builder::new_current_thread(), crate::demo::run()),
        Command::Client(command) => {
            let client = Client::from_env(home?)?;
            return block_on(Builder::new_current_thread(), call(&client, command));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn call(client: &Client, command: ClientCommand) -> anyhow::Result<ExitCode> {
    use ClientCommand::*;
    match command {
        Ask(ask) => return ask::run(client, ask).await,
        Wait { task, timeout } => return wait::run(client, task, timeout).await,
        Recover(task) => return wait::recover(client, task).await,
        Doctor { page, format } => return doctor::run(client, page, format).await,
        Canary(canary) => return canary::run(client, canary).await,
        List(list) => list::run(client, list).await?,
        Show(task) => show::run(client, task).await?,
        Cancel(task) => actions::cancel(client, task).await?,
        Retry {
            task,
            manual,
            whole,
        } => actions::retry(client, task, manual || whole, whole).await?,
        Rm(task) => actions::remove(client, task).await?,
        Paste { task, whole } => actions::paste(client, task, whole).await?,
        Answer { task, file } => actions::answer(client, task, file.as_deref()).await?,
        Status(format) => daemon::status(client, format).await?,
        Stop(format) => daemon::stop(client, format).await?,
        Resume => daemon::resume(client).await?,
        ConnectorUrl(format) => daemon::connector_url(client, format).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<Output>(
    mut builder: Builder,
    work: impl Future<Output = anyhow::Result<Output>>,
) -> anyhow::Result<Output> {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A blocked read of stdin must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
