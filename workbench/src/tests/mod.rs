//! Tests of the file tools on real folders. Commands need the binary, so they are tested end to
//! end.

#![allow(clippy::unwrap_used)]

mod confinement;
mod downloads;
mod git_view;
mod masking;
mod patches;
mod reading;
#[path = "../../../tests/support/skip.rs"]
mod skip;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use handoff_protocol::{AgentFiles, settings::Right, tools::ToolCall};
use handoff_settings::{Home, Settings};
use serde_json::{Value, json};
use tokio::sync::watch;

pub use self::skip::say_skipped;
use crate::{Caller, Dependencies, Done, Grant, Workbench};

/// Maps each path below `top` to its file's bytes or link's target, or to `None` for a folder.
pub fn tree(top: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let entries = ignore::WalkBuilder::new(top)
        .standard_filters(false)
        .build()
        .skip(1);
    let item = |path: &Path| {
        let link = fs::read_link(path)
            .ok()
            .map(|target| target.into_os_string().into_encoded_bytes());
        (
            path.strip_prefix(top).unwrap().into(),
            link.or_else(|| path.is_file().then(|| fs::read(path).unwrap())),
        )
    };
    entries.map(|entry| item(entry.unwrap().path())).collect()
}

/// A workbench with one root, `/project`, beside a folder that is not approved.
pub struct Bench {
    pub workbench: Arc<Workbench>,
    settings: watch::Sender<Arc<Settings>>,
    grant: Grant,
    root: PathBuf,
    outside: PathBuf,
    _folder: tempfile::TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [root, outside] =
            ["project", "outside"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("private.txt"), "needle from outside\n").unwrap();
        let mut settings = Settings::default();
        settings.workbench.roots = vec![root.clone()];
        settings.workbench.allow = vec![Right::Read, Right::Write, Right::Download];
        let settings = watch::Sender::new(Arc::new(settings));
        let home = Home::new(folder.path().join("home"));
        home.create().unwrap();
        let workbench = Workbench::open(Dependencies {
            home,
            user_home: None,
            settings: settings.subscribe(),
            ports: Default::default(),
            secrets: Default::default(),
            agents: vec![AgentFiles {
                folders: &[".claude", ".cursor", ".github/hooks"],
                others: &[".mcp.json"],
                often_linked: &[".claude/settings.json"],
                logins: &[],
            }],
            download_hosts: |url| url.host_str() == Some("127.0.0.1"),
        });
        Self {
            workbench,
            settings,
            grant: Grant::AllRoots,
            root,
            outside,
            _folder: folder,
        }
    }

    fn set(&self, change: impl FnOnce(&mut Settings)) {
        self.settings
            .send_modify(|settings| change(Arc::make_mut(settings)));
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<Done, String> {
        let call = ToolCall {
            name: name.into(),
            arguments: arguments.as_object().unwrap().clone(),
            ..ToolCall::default()
        };
        let caller = Caller::new(self.grant.clone(), "test".into(), std::time::Instant::now());
        let done = self
            .workbench
            .call(&caller, &call, &Default::default())
            .await;
        done.map_err(|error| error.message)
    }

    async fn text(&self, name: &str, arguments: Value) -> Result<String, String> {
        self.call(name, arguments)
            .await
            .map(|done| done.output.text())
    }

    async fn read(&self, path: &str) -> Result<String, String> {
        self.text("read", json!({ "paths": [path] })).await
    }

    async fn patch(&self, body: &str) -> Result<Done, String> {
        self.call(
            "apply_patch",
            json!({ "patch": format!("*** Begin Patch\n{body}\n*** End Patch") }),
        )
        .await
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
