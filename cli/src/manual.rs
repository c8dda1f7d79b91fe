//! Checks the manual against the product: its commands, settings, paths and links.

#![allow(clippy::unwrap_used)]

mod pages;

use std::{fs, path::Path};

use clap::{CommandFactory, Parser, error::ErrorKind};
use handoff_settings::{self as settings, Home};
use tempfile::TempDir;

use self::pages::{Page, root};
use crate::parser::Args;

/// Values for the placeholders that the parser checks. Any other passes as the word that it is.
const PLACEHOLDERS: [(&str, &str); 9] = [
    ("ID", "last"),
    ("N", "1"),
    ("S", "queued"),
    ("TIME", "1s"),
    ("HOST", "cursor"),
    ("EVENT", "stop"),
    ("SHELL", "bash"),
    ("NAME", "api"),
    ("PATCH", "p_1"),
];

/// Fails with all that `check` finds, on every page.
fn check_each(check: impl Fn(&Page) -> Vec<String>) {
    let faults: Vec<_> = (Page::all().iter())
        .flat_map(|page| {
            let faults = check(page).into_iter();
            faults.map(|fault| format!("{}: {fault}", page.name))
        })
        .collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// The words of each call of `handoff` in a line of shell.
fn calls(line: &str) -> Vec<Vec<String>> {
    let line = line.replace("\"$(", "; ").replace(")\"", " ;");
    let line = line.replace("<(", "; ").replace(['[', ']', '…'], "");
    let words = shlex::split(line.trim_end_matches(')')).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", ";", ">"].contains(&word.as_str()));
    let is_variable = |word: &&String| word.contains('=');
    commands
        .map(|words| words.iter().skip_while(is_variable).cloned().collect())
        .filter(|words: &Vec<_>| words.first().is_some_and(|first| first == "handoff"))
        .collect()
}

/// A mention in a sentence may leave out what a call needs.
fn parse(words: &[String], is_mention: bool) -> Result<(), String> {
    let filled = words.iter().map(|word| {
        let value = PLACEHOLDERS.iter().find(|(name, _)| name == word);
        value.map_or(word.as_str(), |(_, value)| value)
    });
    let Err(error) = Args::try_parse_from(filled) else {
        return set(words);
    };
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => Ok(()),
        ErrorKind::MissingRequiredArgument
        | ErrorKind::MissingSubcommand
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            if is_mention =>
        {
            Ok(())
        }
        _ if is_mention && error.to_string().contains("a value is required") => Ok(()),
        _ => Err(error.to_string().lines().next().unwrap().into()),
    }
}

/// Has the settings judge the key and value of a `config set`.
fn set(words: &[String]) -> Result<(), String> {
    match words {
        [_, config, set, key, values @ ..]
            if config == "config" && set == "set" && key != "KEY" =>
        {
            let folder = TempDir::new().unwrap();
            let change = (key.as_str(), Some(settings::edit::typed(values)));
            let change = settings::edit::change(&Home::new(folder.path()), &[change]);
            change.map(drop).map_err(|error| format!("{error:#}"))
        }
        _ => Ok(()),
    }
}

#[test]
fn every_command_parses() {
    check_each(|page| {
        let lines = page.blocks("sh").flat_map(str::lines);
        let mentions = page.spans.iter().cloned().chain(listed_commands(page));
        let all = lines.map(|line| (line.to_owned(), false));
        all.chain(mentions.map(|span| (span, true)))
            .flat_map(|(line, is_mention)| {
                calls(&line).into_iter().filter_map(move |words| {
                    let fault = parse(&words, is_mention).err()?;
                    Some(format!("{line}: {fault}"))
                })
            })
            .collect()
    });
}

/// Tables of commands leave out the program's name.
fn listed_commands(page: &Page) -> impl Iterator<Item = String> {
    let is_ours = |span: &&str| !span.starts_with("handoff") && !span.contains(['/', '=']);
    let spans = page.first_column("Command").filter(is_ours);
    spans.map(|span| format!("handoff {span}"))
}

#[test]
fn the_reader_finds_calls_wherever_a_shell_would() {
    for line in [
        "handoff paste last --whole | pbcopy   # it's copied",
        "pbpaste | handoff answer last",
        "HANDOFF_HTTP_PORT=8791 handoff serve",
        "eval \"$(handoff completions bash)\"",
        "source <(handoff completions zsh)",
    ] {
        let [words] = &calls(line)[..] else {
            panic!("{line}")
        };
        assert_eq!(parse(words, false), Ok(()), "{line}");
    }
    for line in [
        "handoff ask --colour",
        "handoff cancel",
        "handoff config set chat.workers 99",
    ] {
        assert!(parse(&calls(line)[0], false).is_err(), "{line}");
    }
}

#[test]
fn every_command_is_listed() {
    let page = Page::read("docs/commands.md");
    let listed: Vec<_> = (page.first_column("Command"))
        .filter_map(|span| span.split(' ').next())
        .collect();
    for command in Args::command().get_subcommands() {
        let name = command.get_name();
        assert!(command.is_hide_set() || listed.contains(&name), "{name}");
    }
}

#[test]
fn every_listed_flag_exists() {
    fn has(command: &clap::Command, flag: &str) -> bool {
        let mut flags = command.get_arguments().filter_map(clap::Arg::get_long);
        flags.any(|long| long == flag) || command.get_subcommands().any(|sub| has(sub, flag))
    }
    let handoff = Args::command();
    check_each(|page| {
        (page.first_column("Flag"))
            .filter_map(|span| span.strip_prefix("--")?.split(' ').next())
            .filter(|flag| !has(&handoff, flag))
            .map(|flag| format!("there is no --{flag}"))
            .collect()
    });
}

/// An example of another file than `config.toml` names that file in its first line.
fn accept(example: &str) -> anyhow::Result<()> {
    let built_in = match example.lines().next() {
        Some("# selectors.toml") => "cdp-worker/selectors.toml",
        Some("# macos-labels.toml") => "macos-ax/labels.toml",
        _ => {
            let folder = TempDir::new()?;
            let home = Home::new(folder.path());
            fs::write(home.config(), example)?;
            return settings::load(&home).map(drop);
        }
    };
    let built_in = fs::read_to_string(root().join(built_in))?;
    has_no_other_keys(&example.parse()?, &built_in.parse()?)
}

fn has_no_other_keys(example: &toml::Table, known: &toml::Table) -> anyhow::Result<()> {
    for (key, value) in example {
        match (value.as_table(), known.get(key).map(toml::Value::as_table)) {
            (Some(example), Some(Some(known))) => has_no_other_keys(example, known)?,
            (None, Some(None)) => {}
            _ => anyhow::bail!("{key} is not in the built-in file"),
        }
    }
    Ok(())
}

#[test]
fn every_toml_example_is_accepted() {
    check_each(|page| {
        let faults = page.blocks("toml").filter_map(|block| accept(block).err());
        faults.map(|error| format!("{error:#}")).collect()
    });
}

#[test]
fn every_setting_that_is_named_exists() {
    let folder = TempDir::new().unwrap();
    let known = settings::load(&Home::new(folder.path())).unwrap().report;
    let keys: Vec<_> = known.settings.iter().map(|setting| &setting.key).collect();
    let is_unknown = |word: &&str| {
        word.split_once('.').is_some_and(|(table, name)| {
            keys.iter().any(|key| key.starts_with(&format!("{table}.")))
                && !["rs", "js", "json", "toml", "log", "lock", "sqlite", "*"].contains(&name)
                && !keys.iter().any(|key| key == word)
        })
    };
    check_each(|page| {
        let words = page.spans.iter().filter_map(|span| span.split(' ').next());
        let unknown = words.filter(is_unknown);
        unknown.map(|key| format!("{key} is no setting")).collect()
    });
}

#[test]
fn every_script_and_source_file_that_is_named_exists() {
    let is_missing = |word: &&str| {
        word.split_once('/').is_some_and(|(top, _)| {
            // The rest are a user's folders, or the build's.
            let is_ours = top == ".ci" || !top.starts_with('.') && !["", "target"].contains(&top);
            is_ours
                && root().join(top).is_dir()
                && !word.contains('*')
                && !root().join(word).exists()
        })
    };
    check_each(|page| {
        let code = page
            .spans
            .iter()
            .map(String::as_str)
            .chain(page.blocks("sh"));
        let missing = code.flat_map(str::split_whitespace).filter(is_missing);
        missing.map(|path| format!("there is no {path}")).collect()
    });
}

#[test]
fn every_link_leads_somewhere() {
    check_each(|page| {
        let is_broken = |link: &&String| {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = match file {
                "" => page.name.clone().into(),
                file => Path::new(&page.name).with_file_name(file),
            };
            let has_anchor = || {
                let anchors = Page::read(path.to_str().unwrap()).anchors;
                anchors.iter().any(|known| known == anchor)
            };
            !root().join(&path).exists() || !anchor.is_empty() && !has_anchor()
        };
        let relative = page.links.iter().filter(|link| !link.contains(':'));
        let broken = relative.filter(is_broken);
        broken.map(|link| format!("{link} leads nowhere")).collect()
    });
}

#[test]
fn the_index_links_to_every_page() {
    let mut links = Page::read("docs/README.md").links;
    links.push("README.md".into());
    check_each(|page| {
        let name = page.name.strip_prefix("docs/");
        let is_lost = name.is_some_and(|name| !links.iter().any(|link| link == name));
        Vec::from_iter(is_lost.then(|| "docs/README.md has no link to it".into()))
    });
}
