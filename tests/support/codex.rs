//! Installs the synthetic Codex of codex.mjs.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use super::{Api, Rig};

pub struct Codex {
    /// The mock API that plays Codex's model. A request has `model`, `effort`, `messages`, and the
    /// names of its `tools`.
    pub api: Api,
    pub program: PathBuf,
    /// The user's `CODEX_HOME`.
    pub home: PathBuf,
    folder: PathBuf,
}

impl Codex {
    /// Installs a Codex that is logged in. Sets `codex.path`, so that no test can reach a real
    /// Codex on this machine.
    pub async fn install(rig: &Rig) -> Self {
        let folder = rig.folder("codex");
        let codex = Self {
            api: Api::listen(0).await,
            program: folder.join("codex"),
            home: rig.user_home().join(".codex"),
            folder,
        };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/support/codex.mjs");
        let folder = codex.folder.display();
        let script = format!("#!/bin/sh\nSTAND_IN='{folder}' exec node '{source}' \"$@\"\n");
        fs::write(&codex.program, script).unwrap();
        fs::set_permissions(&codex.program, fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir_all(&codex.home).unwrap();
        rig.set("codex.path", codex.program.to_str().unwrap());
        codex.behave(json!({}));
        codex.log_in();
        codex
    }

    /// `changes` may have `version` and `newTool`.
    pub fn behave(&self, mut changes: Value) {
        changes["api"] = self.api.base_url.as_str().into();
        if changes["version"].is_null() {
            changes["version"] = "0.177.3".into();
        }
        fs::write(self.folder.join("codex.json"), changes.to_string()).unwrap();
    }

    pub fn log_in(&self) {
        fs::write(self.home.join("auth.json"), "{}").unwrap();
    }

    pub fn log_out(&self) {
        fs::remove_file(self.home.join("auth.json")).unwrap();
    }

    /// Whether any of the servers that were started is still running.
    pub fn is_running(&self) -> bool {
        let pids = fs::read_to_string(self.folder.join("pids")).unwrap();
        let mut ps = std::process::Command::new("ps");
        ps.args(["-o", "stat=", "-p", &Vec::from_iter(pids.lines()).join(",")]);
        let states = String::from_utf8(ps.output().unwrap().stdout).unwrap();
        states.lines().any(|state| !state.trim().starts_with('Z'))
    }
}
