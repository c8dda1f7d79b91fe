//! Holds the code to `docs/dev/architecture.md`: which crate may use which, and the house rules.

mod cycles;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use toml::{Table, Value};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn manifest(folder: &str) -> Table {
    read(&format!("{folder}/Cargo.toml")).parse().unwrap()
}

fn rooms() -> Vec<String> {
    let members = manifest(".")["workspace"]["members"].clone();
    let mut members: Vec<String> = members.try_into().unwrap();
    members.retain(|folder| !folder.starts_with("tests/"));
    members
}

/// On any system. What only its tests use is left out.
fn dependencies(room: &str) -> BTreeSet<String> {
    let manifest = Value::Table(manifest(room));
    let systems = manifest.get("target").and_then(Value::as_table);
    let tables = systems.into_iter().flat_map(Table::values);
    (tables.chain([&manifest]))
        .filter_map(|table| table.get("dependencies")?.as_table())
        .flat_map(|crates| crates.keys().cloned())
        .collect()
}

/// The layer of each crate's folder, from the table in the manual.
fn layers() -> BTreeMap<String, u8> {
    let page = read("docs/dev/architecture.md");
    let (_, table) = page.split_once("| Layer | Folder |").unwrap();
    let rows = table.lines().skip(2).take_while(|row| !row.is_empty());
    rows.map(|row| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        (
            cells[2].trim_matches(['`', '/']).to_owned(),
            cells[1].parse().unwrap(),
        )
    })
    .collect()
}

#[test]
fn a_crate_uses_only_crates_of_lower_layers() {
    let layers = layers();
    assert_eq!(
        BTreeSet::from_iter(layers.keys().cloned()),
        BTreeSet::from_iter(rooms()),
        "the table of crates"
    );
    let workspace = manifest(".");
    let folder_of = |name: &str| {
        workspace["workspace"]["dependencies"]
            .get(name)?
            .get("path")?
            .as_str()
    };
    for (room, layer) in &layers {
        for used in dependencies(room).iter().filter_map(|name| folder_of(name)) {
            assert!(layers[used] < *layer, "{room} uses {used}");
            assert_ne!(
                room, "stand-in",
                "the stand-in shares no code with the product"
            );
        }
    }
}

#[test]
fn the_protocol_has_no_io() {
    let marks = [
        "fs::",
        "env::",
        "net::",
        "process::",
        "io::",
        "File::",
        "println!",
        ".exists()",
        ".canonicalize()",
        ".is_dir()",
        ".is_file()",
    ];
    for (path, code) in sources()
        .iter()
        .filter(|(path, _)| path.starts_with("base/protocol/"))
    {
        let code = code.replace("tokio::", "");
        let used = marks.iter().find(|mark| code.contains(**mark));
        assert_eq!(used, None, "{path}");
    }
}

#[test]
fn no_static_is_mutable() {
    let marks = [
        "static mut ",
        "Mutex",
        "RwLock",
        "Atomic",
        "Cell",
        "watch::",
    ];
    for (path, code) in sources() {
        for line in code.lines().map(str::trim) {
            let words: Vec<_> = line.split(' ').take(2).collect();
            let is_static = words.contains(&"static") && !line.starts_with("//");
            assert!(
                !is_static || !marks.iter().any(|mark| line.contains(mark)),
                "{path}: {line}"
            );
        }
    }
}

#[test]
fn a_library_for_one_job_stays_in_the_rooms_that_have_that_job() {
    for (library, expected) in [
        ("sqlx", &["broker/queue", "broker/sessions"][..]),
        ("chromiumoxide", &["cdp-worker"]),
        // `handoff demo` plays a coding agent.
        ("rmcp", &["base/mcp", "cli", "stand-in"]),
        ("keyring", &["base/secrets"]),
        ("clap", &["base/terminal", "cli", "setup"]),
    ] {
        let mut users = rooms();
        users.retain(|room| dependencies(room).contains(library));
        assert_eq!(users, expected, "{library}");
    }
}

/// Each source file's path and text, without tests.
fn sources() -> Vec<(String, String)> {
    let mut paths: Vec<_> = rooms().iter().map(|room| format!("{room}/src")).collect();
    let mut found = Vec::new();
    while let Some(path) = paths.pop() {
        if path.ends_with("/tests") || path.ends_with("/tests.rs") {
            continue;
        }
        if let Ok(entries) = root().join(&path).read_dir() {
            paths.extend(
                entries.map(|entry| format!("{path}/{}", entry.unwrap().file_name().display())),
            );
        } else if path.ends_with(".rs") {
            let text = read(&path);
            let code = text.split("\nmod tests {").next().unwrap().to_owned();
            found.push((path, code));
        }
    }
    found
}

struct Rule {
    says: &'static str,
    /// What gives a breach away.
    marks: &'static [&'static str],
    /// How the paths begin in which those belong.
    places: &'static [&'static str],
}

const RULES: [Rule; 6] = [
    Rule {
        says: "only a store writes SQL",
        marks: &[
            "sqlx::",
            "\"SELECT ",
            "\"INSERT ",
            "\"UPDATE ",
            "\"DELETE FROM",
            "\"PRAGMA ",
        ],
        places: &["broker/queue/src/store/", "broker/sessions/src/store/"],
    },
    Rule {
        says: "only `transition` changes a task's state",
        marks: &["::save_state"],
        places: &["broker/queue/src/transition.rs"],
    },
    Rule {
        says: "only `mcp` serves MCP's types",
        marks: &["rmcp::"],
        places: &["base/mcp/", "stand-in/", "cli/src/demo/"],
    },
    Rule {
        says: "only the hooks tell hosts apart",
        marks: &[
            "Host::Cursor",
            "Host::Claude",
            "Host::Codex",
            "Host::Gemini",
            "Host::Copilot",
            "Host::Vscode",
            "Host::Opencode",
            "Host::Pi",
        ],
        places: &["hooks/"],
    },
    Rule {
        says: "ask for a capability, not for a backend; `doctor --page` and `--ax` name theirs",
        marks: &["BackendKind::Browser", "BackendKind::Macos"],
        places: &[
            "base/protocol/",
            "base/settings/src/table.rs",
            "cdp-worker/",
            "macos-ax/",
            "setup/src/doctor/mod.rs",
            "setup/src/doctor/outline.rs",
            "setup/src/wizard/routes.rs",
        ],
    },
    Rule {
        says: "the API is named only for the settings that name it: its own, the fallback and the judge",
        marks: &["BackendKind::Api"],
        places: &[
            "api-worker/",
            "broker/queue/src/dispatch/fallback.rs",
            "broker/sessions/src/changes/start.rs",
            "broker/sessions/src/run/judging.rs",
            "setup/src/doctor/facts.rs",
            "setup/src/wizard/choices.rs",
            "setup/src/wizard/keys.rs",
            "setup/src/wizard/routes.rs",
        ],
    },
];

#[test]
fn the_house_rules_hold() {
    let sources = sources();
    for Rule {
        says,
        marks,
        places,
    } in RULES
    {
        let (within, breaches): (Vec<_>, Vec<_>) = (sources.iter())
            .filter(|(_, code)| marks.iter().any(|mark| code.contains(mark)))
            .map(|(path, _)| path)
            .partition(|path| places.iter().any(|place| path.starts_with(place)));
        assert!(breaches.is_empty(), "{says}: {breaches:?}");
        assert!(!within.is_empty(), "{says}: its marks are out of date");
    }
}

/// chromiumoxide's `Browser` attaches to all of the user's tabs, and closes those that are slow.
#[test]
fn nothing_uses_chromiumoxides_browser() {
    let marks = [
        "Browser::connect",
        "Browser::launch",
        "chromiumoxide::Browser",
    ];
    for (path, code) in sources() {
        assert!(!marks.iter().any(|mark| code.contains(mark)), "{path}");
    }
}

#[test]
fn each_file_begins_by_saying_what_its_job_is() {
    for (path, code) in sources() {
        assert!(code.starts_with("//!"), "{path}");
    }
}
