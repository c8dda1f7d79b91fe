//! The repositories that are never sent.

use std::path::{Path, PathBuf};

use handoff_protocol::{Error, NewTask, Workspace};

/// Refuses a workspace that lies in a denied repository, or is a worktree of one, and any of its
/// files that lies in one. `paths` start at the workspace's root.
pub fn check<'a>(
    deny: &[String],
    workspace: &Workspace,
    paths: impl IntoIterator<Item = &'a str>,
) -> Result<(), Error> {
    if deny.is_empty() {
        return Ok(());
    }
    let root = Path::new(&workspace.root);
    // A file may be a link into a denied repository.
    let files = (paths.into_iter().map(|path| root.join(path)))
        .flat_map(|path| [path.canonicalize().ok(), Some(path)]);
    let places: Vec<_> = [root.into(), PathBuf::from(&workspace.repository)]
        .into_iter()
        .chain(files.flatten())
        .collect();
    for entry in deny {
        // Workspaces are recorded with their links resolved.
        let spellings = [Some(PathBuf::from(entry)), real_path(entry)];
        let is_denied =
            |place: &&PathBuf| spellings.iter().flatten().any(|entry| covers(entry, place));
        if let Some(place) = places.iter().find(is_denied) {
            return Err(Error::conflict(format!(
                "{} is never sent, as your deny list (`chat.deny`) holds {entry:?}. Only the user should change that.",
                place.display()
            )));
        }
    }
    Ok(())
}

/// Checks a new task's workspace and files against the deny list.
pub fn check_task(deny: &[String], task: &NewTask) -> Result<(), Error> {
    let paths = task.files.iter().map(|file| file.relative_path.as_str());
    check(
        deny,
        &task.workspace,
        paths.chain(task.context.diff_paths()),
    )
}

/// Nobody asked for the project's instructions, so denied ones are left out and the task still goes.
pub fn drop_denied_instructions(deny: &[String], task: &mut NewTask) {
    if check(deny, &task.workspace, task.brief.paths()).is_err() {
        task.brief.project_instructions = None;
    }
}

/// Splits a list at its commas, unless the whole text is the path of a folder.
pub fn entries(text: &str) -> Vec<&str> {
    if Path::new(text).is_absolute() && Path::new(text).is_dir() {
        return vec![text];
    }
    let entries = text.split(',').map(str::trim);
    entries.filter(|entry| !entry.is_empty()).collect()
}

fn real_path(entry: &str) -> Option<PathBuf> {
    Path::new(entry)
        .is_absolute()
        .then(|| Path::new(entry).canonicalize().ok())?
}

/// Whether `entry` covers `place`. Letter case is ignored, because many disks ignore it and
/// refusing too much is the safer mistake.
fn covers(entry: &Path, place: &Path) -> bool {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let (entry, place) = (lower(entry), lower(place));
    match entry.is_absolute() {
        true => place.starts_with(entry),
        false => place.iter().any(|name| name == entry),
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn denied(entry: &str, root: &str, repository: &str, file: &str) -> bool {
        let workspace = Workspace {
            root: root.into(),
            repository: repository.into(),
            ..Workspace::default()
        };
        check(&[entry.into()], &workspace, [file]).is_err()
    }

    #[test]
    fn a_repository_is_denied_from_inside_from_above_and_from_its_worktrees() {
        for entry in ["/src/payroll", "payroll", "/SRC/Payroll"] {
            assert!(denied(entry, "/src/payroll", "/src/payroll", "a.rs"));
            assert!(denied(entry, "/src/payroll/web", "/src/payroll", "a.rs"));
            assert!(denied(entry, "/trees/fix", "/src/payroll", "a.rs"));
            assert!(denied(entry, "/src", "/src", "payroll/a.rs"));
            assert!(!denied(entry, "/src", "/src", "blog/payroll.rs"));
            assert!(!denied(
                entry,
                "/src/payroll-docs",
                "/src/payroll-docs",
                "a.rs"
            ));
        }
    }

    #[test]
    fn a_link_to_a_denied_file_is_denied() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("payroll")).unwrap();
        std::fs::write(root.join("payroll/a.csv"), "").unwrap();
        std::os::unix::fs::symlink("payroll/a.csv", root.join("notes.csv")).unwrap();
        let root = root.to_str().unwrap();
        assert!(denied("payroll", root, root, "notes.csv"));
        assert!(!denied("blog", root, root, "notes.csv"));
    }

    #[test]
    fn an_entry_may_be_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path().canonicalize().unwrap().join("real");
        let link = folder.path().join("link");
        std::fs::create_dir(&real).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let real = real.to_str().unwrap();
        assert!(denied(link.to_str().unwrap(), real, real, "a.rs"));
    }
}
