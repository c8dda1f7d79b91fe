//! The commands about keys, the tunnel and the connector's secret.

pub mod tunnel;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use handoff_client::Client;
use handoff_protocol::keys::KeyName;
use handoff_secrets::{self as secrets, Place};
use handoff_settings::{self as settings, Home};
use handoff_terminal::{
    self as terminal,
    args::{Format, WrongCall},
};
use serde_json::json;
use strum::IntoEnumIterator;

use super::{block_on, input};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store, remove or list the keys for the tunnel and the API
    #[command(subcommand)]
    Key(KeyCommand),
    /// Check the tunnel, and show when ChatGPT last came through it
    Tunnel(Format),
    /// Replace the secret in the connector's URL; ChatGPT then needs the new URL
    RotateSecret(Format),
}

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Store a key, typed at a hidden prompt or piped to stdin
    Set {
        #[command(flatten)]
        key: Named,
        /// Taken only to be refused, as clap's own refusal would repeat the key.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// Remove a stored key
    Remove(Named),
    /// Show which keys there are and where, but not the keys
    List(Format),
}

#[derive(clap::Args)]
pub struct Named {
    /// Whose key it is
    #[arg(ignore_case = true, value_parser = key_names())]
    name: KeyName,
}

fn key_names() -> impl TypedValueParser<Value = KeyName> {
    let names = KeyName::iter().map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<KeyName>())
}

pub fn run(home: Home, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Key(command) => key(&home, command)?,
        Command::Tunnel(format) => return block_on(tunnel::show(&Client::from_env(home)?, format)),
        Command::RotateSecret(format) => {
            block_on(tunnel::rotate_secret(&Client::from_env(home)?, format))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn key(home: &Home, command: KeyCommand) -> anyhow::Result<()> {
    anyhow::ensure!(
        !Client::is_remote(home),
        "Keys are kept on the daemon's machine, and that is another one; run this there"
    );
    match command {
        KeyCommand::Set { key, value } if value.is_empty() => set(home, key.name),
        KeyCommand::Set { .. } => Err(WrongCall(
            "A key is never an argument, which other programs and your shell's history can see. \
             Run `handoff key set NAME` alone, and paste or pipe the key",
        )
        .into()),
        KeyCommand::Remove(key) => remove(home, key.name),
        KeyCommand::List(format) => list(home, format),
    }
}

fn set(home: &Home, name: KeyName) -> anyhow::Result<()> {
    let use_keyring = settings::load(home)?.settings.daemon.keyring;
    let key = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("Paste the {name} key (it will not show): "))
            .context("Cannot read from the terminal; pipe the key to stdin instead")?,
        false => input::from_stdin("key", secrets::LONGEST_KEY)?,
    };
    let file = home.key_file(name);
    let before = secrets::key_place(home, name)?;
    let place = secrets::set_key(home, use_keyring, name, &key)?;
    if (before, place) == (Some(Place::Keyring), Place::File) {
        terminal::note(
            "warning: the old key is still in the OS keyring, under handoff-connector; delete it there",
        );
    }
    let place = match place {
        Place::Keyring => "the OS keyring".into(),
        Place::File if use_keyring => format!(
            "the private file {}, as no OS keyring would take it",
            file.display()
        ),
        Place::File => format!("the private file {}", file.display()),
    };
    warn_of_variable(name);
    terminal::print(format_args!("Stored the {name} key in {place}."))
}

fn remove(home: &Home, name: KeyName) -> anyhow::Result<()> {
    let removed = secrets::remove_key(home, name)?;
    warn_of_variable(name);
    match removed {
        true => terminal::print(format_args!("Removed the {name} key.")),
        false => terminal::print(format_args!("No {name} key is stored.")),
    }
}

fn warn_of_variable(name: KeyName) {
    if secrets::key_in_environment(name).is_some() {
        terminal::note(format_args!(
            "warning: {} is set, and wins over a stored key; unset it and run `handoff stop`",
            name.variable()
        ));
    }
}

fn list(home: &Home, format: Format) -> anyhow::Result<()> {
    let mut keys = Vec::new();
    for name in KeyName::iter() {
        let source = match secrets::key_in_environment(name) {
            Some(_) => Some(name.variable().to_owned()),
            None => secrets::key_place(home, name)?.map(|place| place.to_string()),
        };
        keys.push((name.to_string(), source));
    }
    let keys = keys.into_iter();
    if format.json {
        let keys = keys.map(|(name, source)| json!({ "name": name, "source": source }));
        return terminal::print_json(&keys.collect::<Vec<_>>());
    }
    let mut rows = vec![["KEY", "FROM"].map(String::from)];
    rows.extend(keys.map(|(name, source)| [name, source.unwrap_or_else(|| "not set".into())]));
    terminal::print(terminal::table(&rows))
}
