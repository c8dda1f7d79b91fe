//! The coding agents' own files.

mod commands;
mod editing;
mod places;
mod scripts;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::support::{Finished, Rig};

const ALL: &str = "cursor,claude,codex,gemini,copilot,vscode,opencode,pi";

/// With no coding agent on its `PATH`, whatever this machine has.
fn rig() -> Rig {
    let mut rig = Rig::new();
    rig.env.insert("PATH", rig.folder("bin").into());
    rig
}

async fn setup(rig: &Rig, more: &[&str]) -> Finished {
    rig.run(&[&["setup", "--hosts-only", "--yes"], more].concat())
        .await
}

async fn uninstall(rig: &Rig, more: &[&str]) -> Finished {
    rig.run(&[&["uninstall", "--yes"], more].concat()).await
}

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

fn json_file(path: impl AsRef<Path>) -> Value {
    serde_json::from_str(&text(path)).unwrap()
}

/// Every folder and file below `folder`.
fn tree(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut all = BTreeMap::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            all.extend(tree(&path));
        }
        let content = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into();
        all.insert(path, content);
    }
    all
}
