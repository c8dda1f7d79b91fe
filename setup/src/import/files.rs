//! The old tool kept only a file's path and hash. Where the file still has that hash, it is read as
//! any attachment is.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use handoff_client::request::{Request, gather_without_brief};
use handoff_protocol::{
    Attachment, NewTask, Workspace,
    import::{OldFile, OldTask},
};
use handoff_settings::deny;

pub struct Recovery {
    denied: Vec<String>,
    /// Many tasks attach the same files.
    read: HashMap<PathBuf, Result<Attachment, String>>,
}

impl Recovery {
    pub fn new(denied: Vec<String>) -> Self {
        Self {
            denied,
            read: HashMap::new(),
        }
    }

    pub fn fill(&mut self, task: &mut OldTask) {
        for file in &mut task.files {
            file.content = self.content(&task.asked.workspace, file);
        }
    }

    fn content(&mut self, workspace: &Workspace, file: &OldFile) -> Result<String, String> {
        let root = Path::new(&workspace.root);
        let path = root.join(&file.relative_path);
        if !root.is_absolute() || !path.is_file() {
            return Err(format!("it is no longer in {}", root.display()));
        }
        if deny::check(&self.denied, workspace, [file.relative_path.as_str()]).is_err() {
            return Err("chat.deny covers it".into());
        }
        let changed = || "it has changed since".to_owned();
        if path.metadata().is_ok_and(|now| now.len() != file.size) {
            return Err(changed());
        }
        let read = self
            .read
            .entry(path)
            .or_insert_with_key(|path| attach(root, path));
        match read {
            Ok(now) if now.sha256.eq_ignore_ascii_case(&file.sha256) => Ok(now.content.clone()),
            Ok(_) => Err(changed()),
            Err(refusal) => Err(refusal.clone()),
        }
    }
}

fn attach(root: &Path, path: &Path) -> Result<Attachment, String> {
    let gathered = gather_without_brief(Request {
        task: NewTask {
            prompt: "Import".into(),
            ..NewTask::default()
        },
        root: root.into(),
        patterns: vec![path.to_string_lossy().into()],
        ..Request::default()
    });
    let file = gathered
        .map_err(|refusal| refusal.message)?
        .task
        .files
        .pop();
    file.ok_or_else(|| "it cannot be attached".into())
}
