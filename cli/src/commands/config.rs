//! `handoff config`.

use handoff_protocol::api::SettingsReport;
use handoff_settings::{self as settings, Home, edit};
use handoff_terminal::{self as terminal, args::Format};
use serde_json::json;
use toml_edit::Value;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Config {
    #[command(subcommand)]
    edit: Option<Edit>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Edit {
    /// Write one setting to config.toml
    Set {
        /// Such as chat.workers
        key: String,
        /// Several make a list; put `--` before values that start with a hyphen
        #[arg(required = true, value_name = "VALUE")]
        values: Vec<String>,
    },
    /// Take one setting out of config.toml
    Unset { key: String },
}

pub fn run(home: &Home, Config { edit, format }: Config) -> anyhow::Result<()> {
    match edit {
        None => show(home, format),
        Some(Edit::Set { key, values }) => write(home, &key, Some(edit::typed(&values))),
        Some(Edit::Unset { key }) => write(home, &key, None),
    }
}

fn show(home: &Home, format: Format) -> anyhow::Result<()> {
    let report = settings::load(home)?.report;
    let path = home.config();
    if format.json {
        let SettingsReport {
            settings, warnings, ..
        } = report;
        let config =
            json!({ "path": path.to_string_lossy(), "settings": settings, "warnings": warnings });
        return terminal::print_json(&config);
    }
    let absent = if path.exists() {
        ""
    } else {
        " (not there yet)"
    };
    print_settings(&format!("File: {}{absent}", path.display()), &report)
}

fn print_settings(heading: &str, report: &SettingsReport) -> anyhow::Result<()> {
    let mut rows = vec![["SETTING", "FROM", "VALUE"].map(String::from)];
    for setting in &report.settings {
        rows.push([&setting.key, &setting.source, &setting.value].map(String::clone));
    }
    terminal::print(format_args!("{heading}\n\n{}", terminal::table(&rows)))?;
    for warning in &report.warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    Ok(())
}

fn write(home: &Home, key: &str, value: Option<Value>) -> anyhow::Result<()> {
    let change = edit::change(home, &[(key, value)])?;
    let denied = settings::load(home).map(|before| before.settings.chat.deny);
    change.apply()?;
    for entry in denied.iter().flatten() {
        if !change.resolved().settings.chat.deny.contains(entry) {
            terminal::note(format_args!(
                "warning: {entry} is no longer denied; `handoff setup --deny` adds to the list"
            ));
        }
    }
    let Some(setting) = change.setting(key) else {
        return terminal::print(format_args!("Removed {key}."));
    };
    let (key, value) = (&setting.key, &setting.value);
    match setting.source.as_str() {
        "config.toml" => terminal::print(format_args!("{key} is {value}."))?,
        "default" => terminal::print(format_args!("{key} is {value}, the default."))?,
        variable => terminal::note(format_args!(
            "warning: saved, but {variable} wins over the file, so {key} is {value}"
        )),
    }
    if !change.is_empty() && change.needs_restart() && home.daemon_info().exists() {
        terminal::note("The running daemon keeps the old value until `handoff stop`.");
    }
    Ok(())
}
