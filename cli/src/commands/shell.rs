//! Completions and the man page, made from the same definitions as `--help`.

use std::{io::Write, process::ExitCode};

use clap_complete::Shell;
use clap_mangen::{
    Man,
    roff::{Roff, bold, roman},
};
use handoff_settings::Home;
use handoff_terminal as terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the script that completes Handoff's commands in a shell
    Completions {
        /// The shell to write it for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page; read it with `handoff man > handoff.1 && man ./handoff.1`
    Man,
}

const FILES: [(&str, &str); 3] = [
    (
        "~/.chatgpt-mcp/config.toml",
        "The settings; `handoff config` lists them all. CHATGPT_MCP_HOME or --home names another folder.",
    ),
    ("~/.chatgpt-mcp/data/", "Tasks and their answers."),
    ("~/.chatgpt-mcp/logs/", "The daemon's log."),
];

const EXIT_CODES: [(&str, &str); 3] = [
    ("0", "Success."),
    ("1", "A failure; stderr gives the cause and the next step."),
    ("2", "A wrong call."),
];

pub fn run(_: Home, command: Command, mut program: clap::Command) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut program, "handoff", &mut text);
        }
        Command::Man => manual(program, &mut text)?,
    }
    terminal::print_exact(&String::from_utf8(text)?)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for all commands, where clap_mangen alone would refer to a page for each.
fn manual(program: clap::Command, page: &mut Vec<u8>) -> anyhow::Result<()> {
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let man = Man::new(program.clone())
        .title("HANDOFF")
        // An empty field would be left out, and the next would take its place.
        .date(env!("CARGO_PKG_VERSION"))
        .source("Handoff")
        .manual("User Commands");
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for command in program.get_subcommands() {
        describe(&mut roff, command);
    }
    for (heading, entries) in [("FILES", FILES), ("EXIT STATUS", EXIT_CODES)] {
        roff.control("SH", [heading]);
        for (term, meaning) in entries {
            entry(&mut roff, term, meaning);
        }
    }
    Ok(page.write_all(roff.render().as_bytes())?)
}

fn describe(roff: &mut Roff, command: &clap::Command) {
    if command.is_hide_set() {
        return;
    }
    let usage = command.clone().render_usage().to_string();
    let usage = usage.lines().next().unwrap_or_default();
    let about = command
        .get_about()
        .map(ToString::to_string)
        .unwrap_or_default();
    entry(roff, usage.trim_start_matches("Usage: "), &about);
    roff.control("RS", []);
    let own = command.get_arguments().filter(|argument| {
        !argument.is_hide_set() && !argument.is_global_set() && argument.get_id() != "help"
    });
    for argument in own {
        let short = argument.get_short().map(|short| format!("-{short}, "));
        let term = format!("{}{argument}", short.unwrap_or_default());
        entry(roff, &term, &meaning(argument));
    }
    roff.control("RE", []);
    for inner in command.get_subcommands() {
        describe(roff, inner);
    }
}

fn meaning(argument: &clap::Arg) -> String {
    let mut text = argument
        .get_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    if !argument.get_action().takes_values() {
        return text;
    }
    let choices = argument.get_possible_values();
    let choices = choices.iter().filter(|choice| !choice.is_hide_set());
    let choices: Vec<_> = choices.map(|choice| choice.get_name()).collect();
    if !choices.is_empty() {
        text += &format!(" [one of: {}]", choices.join(", "));
    }
    if let Some(default) = argument.get_default_values().first() {
        text += &format!(" [default: {}]", default.display());
    }
    text.trim().into()
}

fn entry(roff: &mut Roff, term: &str, meaning: &str) {
    roff.control("TP", [])
        .text([bold(term)])
        .text([roman(meaning)]);
}
