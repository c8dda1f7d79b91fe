use std::{fs, process::Command};

use handoff_protocol::FileId;
use tempfile::TempDir;

use super::*;

/// A throw-away folder of files, which may be a repository.
pub(crate) struct Project {
    pub root: PathBuf,
    _parent: TempDir,
}

impl Project {
    /// Each file holds its own name.
    pub fn with(names: &[&str]) -> Self {
        let parent = TempDir::new().unwrap();
        let root = parent.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let project = Self {
            root,
            _parent: parent,
        };
        names.iter().for_each(|name| project.write(name, name));
        project
    }

    pub fn committed(names: &[&str]) -> Self {
        let project = Self::with(names);
        project.git("init -b main");
        project.git("add --force .");
        project.git("commit -m first");
        project
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut command = Command::new("git");
        for variable in git::AMBIENT {
            command.env_remove(variable);
        }
        let output = command
            .current_dir(&self.root)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }
}

#[test]
fn a_plain_folder_is_its_own_repository() {
    let project = Project::with(&["src/a.rs"]);
    let root = project.root.to_str().unwrap();
    let expected = Workspace {
        root: root.into(),
        repository: root.into(),
        ..Workspace::default()
    };
    assert_eq!(describe(&project.root.join("src/..")), Ok(expected));
    assert_eq!(enclosing(&project.root), project.root);
    for unusable in ["src/a.rs", "absent"] {
        let error = describe(&project.root.join(unusable)).unwrap_err();
        assert!(error.message.contains(unusable), "{error}");
    }
}

#[test]
fn branch_and_commit_are_those_that_git_reports() {
    let project = Project::with(&["src/a.rs"]);
    let head = || {
        let workspace = describe(&project.root.join("src")).unwrap();
        assert_eq!(workspace.worktree.as_deref(), project.root.to_str());
        (workspace.branch, workspace.commit)
    };
    let branch = Some("fix/login".to_owned());
    project.git("init -b fix/login");
    assert_eq!(head(), (branch.clone(), None));
    project.git("commit --allow-empty -m first");
    let commit = Some(project.git("rev-parse HEAD"));
    assert_eq!(head(), (branch.clone(), commit.clone()));
    project.git("pack-refs --all");
    assert_eq!(head(), (branch, commit.clone()));
    project.git("switch --detach");
    assert_eq!(head(), (None, commit));
    assert_eq!(enclosing(&project.root.join("src")), project.root);
}

#[test]
fn linked_worktrees_share_a_repository() {
    let project = Project::committed(&["a.rs"]);
    project.git("worktree add -b side ../side");
    let side = project.root.with_file_name("side");
    let expected = Workspace {
        root: side.to_str().unwrap().into(),
        repository: project.root.to_str().unwrap().into(),
        worktree: side.to_str().map(Into::into),
        branch: Some("side".into()),
        commit: Some(project.git("rev-parse HEAD")),
    };
    assert_eq!(describe(&side), Ok(expected));
}

#[test]
fn edits_and_deletions_since_asking_are_found() {
    let names = [
        "same",
        "edited",
        "longer",
        "deleted",
        "deleted",
        ".git/changes.diff",
    ];
    let project = Project::with(&names[..3]);
    project.write("edited", "EDITED");
    project.write("longer", "longer!");
    let files = names.map(|name| FileInfo {
        file_id: FileId::generate(),
        display_name: name.into(),
        relative_path: name.into(),
        size: name.len() as u64,
        sha256: disk::sha256(name.as_bytes()),
        media_type: Default::default(),
        details: Default::default(),
    });
    let changed = changed_files(&describe(&project.root).unwrap(), &files);
    let expected = serde_json::json!([
        { "path": "edited", "change": "modified" },
        { "path": "longer", "change": "modified" },
        { "path": "deleted", "change": "missing" },
    ]);
    assert_eq!(serde_json::json!(changed), expected);
}
