//! Runs the command that was parsed.

use std::process::ExitCode;

use clap::CommandFactory;
use handoff_client::{Client, ProgramCopy};
use handoff_settings::{self as settings, Home};
use handoff_setup::{doctor, service, uninstall, wizard};

use crate::{
    commands::*,
    demo,
    parser::{Args, ClientCommand, Command},
};

pub fn run(Args { home, command }: Args) -> anyhow::Result<ExitCode> {
    let home = settings::home(home);
    // The older copy still works, so this does not end the command.
    if let Ok(home) = &home
        && let Err(error) = ProgramCopy::of(home).upgrade()
    {
        handoff_terminal::note(format_args!("warning: {error}"));
    }
    match command {
        Command::Agent(command) => return agent::run(home, command),
        Command::Chats(command) => return chats::run(home?, command),
        Command::Workbench(command) => block_on(workbench::run(home?, command))?,
        Command::Sessions(command) => {
            let home = home?;
            let client = Client::from_env(home.clone())?;
            return block_on(async {
                daemon::name_unused_variables(&client, &home, command.asks()).await;
                sessions::run(client, command).await
            });
        }
        Command::Dashboard(options) => block_on(dashboard::open(home?, options))?,
        Command::Keys(command) => return keys::run(home?, command),
        Command::Import(args) => block_on(import::run(&home?, args))?,
        Command::Bundle(args) => bundle::run(&home?, args)?,
        Command::Shell(command) => return shell::run(home?, command, Args::command()),
        Command::Config(command) => config::run(&home?, command)?,
        Command::Setup(options) => return block_on(wizard::run(home?, *options)),
        Command::Uninstall(options) => return block_on(uninstall::run(home?, options)),
        Command::Service(command) => return block_on(service::run(&home?, command)),
        Command::Serve { service: true, .. } => serve_as_service(home?)?,
        Command::Serve { background, .. } => serve(home?, background)?,
        Command::Demo(options) => return block_on(demo::run(options)),
        Command::Client(command) => {
            let home = home?;
            let client = Client::from_env(home.clone())?;
            return block_on(call(&client, &home, command));
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn call(client: &Client, home: &Home, command: ClientCommand) -> anyhow::Result<ExitCode> {
    use ClientCommand::*;
    match &command {
        Ask(ask) if ask.flags.dry_run => {}
        Review(review) if review.flags.dry_run => {}
        Ask(_) | Review(_) | Work(_) | Retry(_) | Canary(_) => {
            daemon::name_unused_variables(client, home, true).await
        }
        Status(_) | Doctor(_) => daemon::name_unused_variables(client, home, false).await,
        _ => {}
    }
    match command {
        Ask(ask) => return ask::run(client, ask).await,
        Review(review) => return review::run(client, review).await,
        Work(work) => return work::run(client, work, None).await,
        Wait { task, timeout } => return wait::run(client, task, timeout).await,
        Recover(task) => return wait::recover(client, task).await,
        Doctor(options) => return doctor::run(client, home, options).await,
        Canary(canary) => return canary::run(client, canary).await,
        List(list) => list::run(client, list).await?,
        Show { task, save: None } => show::run(client, task).await?,
        Show {
            task,
            save: Some(folder),
        } => show::save(client, task, &folder).await?,
        Diff(diff) => changes::diff(client, diff).await?,
        Undo(undo) => changes::undo(client, undo).await?,
        Cancel(task) => actions::cancel(client, task).await?,
        Retry(retry) => actions::retry(client, retry).await?,
        Rm(tasks) => remove::run(client, tasks).await?,
        Paste { task, whole } => actions::paste(client, task, whole).await?,
        Answer { task, file } => actions::answer(client, task, file.as_deref()).await?,
        Status(format) => status::run(client, format).await?,
        Stop(format) => daemon::stop(client, format).await?,
        Resume { connector } => daemon::resume(client, connector).await?,
        ConnectorUrl { desktop, format } => {
            keys::tunnel::connector_url(client, desktop, format).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}
