//! Tests the profile against a model of Seatbelt built from public reports. No Mac has checked the
//! model.

#![allow(clippy::unwrap_used)]

use std::iter::Peekable;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use super::*;
use crate::files::Place;

/// A name that would open the sandbox if it were read as a rule.
const PROJECT: &str = "/nowhere/\")(allow default)";
const SCRATCH: &str = "/nowhere/home/scratch";

enum Form {
    Word(String),
    List(Vec<Form>),
}

impl Form {
    fn word(&self) -> &str {
        match self {
            Self::Word(word) => word,
            Self::List(_) => "",
        }
    }

    fn matches(&self, profile: &Profile, subject: &str) -> bool {
        let Self::List(parts) = self else {
            return false;
        };
        let value = || match &parts[1] {
            Self::Word(word) => word.clone(),
            Self::List(parameter) => {
                let number: usize = parameter[1].word()[1..].parse().unwrap();
                profile.paths[number - 1].to_str().unwrap().into()
            }
        };
        match parts[0].word() {
            "literal" | "global-name" => subject == value(),
            "subpath" => Path::new(subject).starts_with(value()),
            "sysctl-name-prefix" => subject.starts_with(&value()),
            "regex" => (RegexMatcher::new(&value()).unwrap())
                .is_match(subject.as_bytes())
                .unwrap(),
            "require-all" => parts[1..].iter().all(|part| part.matches(profile, subject)),
            "require-not" => !parts[1].matches(profile, subject),
            "local" | "remote" if parts[1].word() == "ip" => {
                subject.starts_with("*:") && [subject, "*:*"].contains(&parts[2].word())
            }
            "local" | "remote" => parts[2].matches(profile, subject),
            "extension" => subject == "/dev/ttys009",
            other => panic!("the model has no filter {other}"),
        }
    }
}

fn parse(text: &mut Peekable<std::str::Chars>) -> Vec<Form> {
    let mut forms = Vec::new();
    while let Some(letter) = text.next() {
        match letter {
            '(' => forms.push(Form::List(parse(text))),
            ')' => break,
            '"' => forms.push(Form::Word(text.take_while(|next| *next != '"').collect())),
            ' ' | '\n' | '#' => {}
            _ => {
                let rest = std::iter::from_fn(|| text.next_if(|next| !" )".contains(*next)));
                forms.push(Form::Word([letter].into_iter().chain(rest).collect()));
            }
        }
    }
    forms
}

/// The last rule that names the operation decides; failing that, the last that names its family.
fn allows(profile: &Profile, operation: &str, subject: &str) -> bool {
    let rules = parse(&mut profile.text.chars().peekable());
    let verdict = |names: &dyn Fn(&str) -> bool| {
        rules.iter().rev().find_map(|rule| {
            let Form::List(parts) = rule else {
                panic!("unbalanced profile");
            };
            let filters: Vec<_> = parts.iter().filter(|part| part.word().is_empty()).collect();
            let applies = parts.iter().any(|part| names(part.word()))
                && (filters.is_empty() || filters.iter().any(|f| f.matches(profile, subject)));
            applies.then(|| parts[0].word() == "allow")
        })
    };
    let is_family =
        |name: &str| (name.strip_suffix('*')).is_some_and(|family| operation.starts_with(family));
    (verdict(&|name| name == operation).or_else(|| verdict(&is_family))).unwrap_or(false)
}

fn plan(network: bool) -> Plan {
    let project = |path: String, write| {
        let place = Place::at(&path);
        (path.into(), Access::Project { place, write })
    };
    let hidden = |path: &str, is_folder| (path.into(), Access::Hidden { is_folder });
    Plan {
        rules: [
            hidden("/nowhere", true),
            project(PROJECT.into(), true),
            project(format!("{PROJECT}/.git"), false),
            hidden(&format!("{PROJECT}/.env"), false),
        ]
        .into(),
        protected_names: [".git", ".mcp.json", ".github/hooks"]
            .map(Into::into)
            .into(),
        scratch: SCRATCH.into(),
        network: network.then(|| [9222].into()),
        ..Plan::default()
    }
}

#[test]
fn a_project_and_scratch_below_a_hidden_folder_are_usable_but_for_what_is_guarded() {
    let profile = Profile::of(&plan(false));
    for (operation, name, expected) in [
        ("file-read-data", "src/a.rs", true),
        ("file-write-create", "src/a.rs", true),
        ("file-read-data", ".env", false),
        ("file-link", ".env", false),
        ("file-read-metadata", ".env", true),
        ("file-read-data", ".git/config", true),
        ("file-write-data", ".git/config", false),
        ("file-link", ".git/config", false),
        ("file-write-create", "a/b/.MCP.json", false),
        ("file-write-create", "a/.github/hooks", false),
        ("file-write-create", "a/.gitignore", true),
        ("file-write-create", "node_modules/a/.mcp.json", true),
    ] {
        let verdict = allows(&profile, operation, &format!("{PROJECT}/{name}"));
        assert_eq!(verdict, expected, "{operation} {name}");
    }
    assert!(!allows(&profile, "file-write-unlink", PROJECT));
    assert!(!allows(&profile, "file-read-data", "/nowhere/home/token"));
    for operation in ["file-read-data", "file-write-create"] {
        assert!(allows(&profile, operation, &format!("{SCRATCH}/a/.git")));
    }
}

#[test]
fn sockets_terminals_and_services_are_open_as_far_as_tools_need() {
    let socket = format!("{SCRATCH}/tsx-501/7.pipe");
    let profiles = [false, true].map(|network| Profile::of(&plan(network)));
    for (operation, subject, expected) in [
        ("network-bind", socket.as_str(), [true, true]),
        ("network-outbound", &socket, [true, true]),
        ("network-outbound", "/nowhere/other.sock", [false, false]),
        ("network-outbound", "*:443", [false, true]),
        ("network-outbound", "*:9222", [false, false]),
        ("mach-lookup", "com.apple.SecurityServer", [false, true]),
        ("sysctl-read", "kern.proc.pid.7", [true, true]),
        ("sysctl-read", "kern.proc.pgrp.7", [true, true]),
        ("sysctl-read", "kern.procargs2", [false, false]),
        // In this model, the command opened the first terminal and the user opened the second.
        ("file-write-data", "/dev/ttys009", [true, true]),
        ("file-read-data", "/dev/ttys001", [false, false]),
        ("file-write-create", "/private/var/tmp/sh-thd-1", [true; 2]),
        (
            "file-write-create",
            "/private/var/folders/a/b/T/tmp.Xy7/f",
            [true; 2],
        ),
        ("file-read-data", "/private/var/folders/a/b/T", [false; 2]),
        ("file-write-create", "/private/var/tmp/other", [false; 2]),
    ] {
        let verdicts = (profiles.each_ref()).map(|profile| allows(profile, operation, subject));
        assert_eq!(verdicts, expected, "{operation} {subject}");
    }
}

#[test]
fn no_path_is_part_of_the_profile() {
    let command = command(&plan(false), &["true".into()]).unwrap();
    let words: Vec<_> = (command.get_args())
        .map(|word| word.to_str().unwrap())
        .collect();
    assert_eq!(words[1], format!("-DP2={PROJECT}"));
    let [.., "-p", profile, "--", "true"] = words[..] else {
        panic!("{words:?}");
    };
    assert!(!profile.contains("nowhere"));
}
