//! What work changes on disk: who may, the list in each outcome, `diff` and `undo`.

mod faults;
mod generated;
mod outcomes;
mod questions;
mod undoing;
mod writers;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use handoff_protocol::TaskId;
use serde_json::json;

use crate::support::{Chat, Rig, Running};

type Tree = BTreeMap<PathBuf, (u32, String)>;

fn rig() -> Rig {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command", "agents"]);
    rig
}

/// As the user.
async fn sh(rig: &Rig, script: &str) {
    let mut shell = rig.program(Path::new("/bin/sh"));
    Running::start(shell.args(["-ec", script]))
        .finish()
        .await
        .ok();
}

async fn commit_all(rig: &Rig) {
    rig.git(&["init", "-q"]).await;
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-qm", "First"]).await;
}

/// Every path's mode and contents, `.git` included.
fn tree(top: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let found = path.symlink_metadata().unwrap();
            let bytes = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            let entry = (found.mode(), bytes.escape_ascii().to_string());
            tree.insert(path.strip_prefix(top).unwrap().into(), entry);
            folders.extend(found.is_dir().then_some(path));
        }
    }
    tree
}

fn text(rig: &Rig, path: &str) -> String {
    fs::read_to_string(rig.workspace.join(path)).unwrap()
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("line {line}\n")).collect()
}

async fn replace(chat: &Chat, path: &str, old: &str, new: &str) -> Result<String, String> {
    let patch =
        format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch");
    chat.call("apply_patch", json!({ "patch": patch })).await
}

async fn start_job(rig: &Rig, objective: &str, flags: &[&str]) -> String {
    let started = rig
        .run(&[&["work", objective, "--detach"], flags].concat())
        .await;
    started.ok().stdout.trim().into()
}

/// Has `chat` fetch the next task of this title. Gives its id and prompt.
async fn take(rig: &Rig, chat: &Chat, title: &str) -> (TaskId, String) {
    let id = rig.queued(title).await.task_id;
    let prompt = chat.fetch(&id).await["prompt"].as_str().unwrap().to_owned();
    (id, prompt)
}
