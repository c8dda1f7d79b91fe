//! Reads the ignore rules and status of the user's own repository. It never writes to that
//! repository.

use std::{path::Path, sync::Arc};

use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use super::layout::{Name, to_path};
use crate::user_git;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// The ignore files that apply in one folder, innermost last.
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    /// The rules from the folders above `folder`. Outside a repository there are none, though the
    /// folder's own ignore files still apply.
    pub fn above(folder: &Path) -> Self {
        let Some(top) = folder.ancestors().find(|top| top.join(".git").exists()) else {
            return Self::default();
        };
        let (global, _) = GitignoreBuilder::new(top).build_global();
        let rules = Self(vec![global.into()]).with(top, &top.join(".git/info/exclude"));
        let parents = folder.ancestors().skip(1);
        let parents: Vec<_> = parents.take_while(|up| up.starts_with(top)).collect();
        (parents.iter().rev()).fold(rules, |rules, parent| rules.entering(parent))
    }

    pub fn entering(&self, folder: &Path) -> Self {
        self.with(folder, &folder.join(".gitignore"))
    }

    fn with(&self, folder: &Path, file: &Path) -> Self {
        let mut rules = self.clone();
        // Read only a regular file, because reading a pipe would never end.
        if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
            let mut builder = GitignoreBuilder::new(folder);
            builder.add(file);
            rules.0.extend(builder.build().map(Arc::new));
        }
        rules
    }

    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = (self.0.iter().rev()).map(|rules| rules.matched(path, is_folder));
        matches!(
            verdicts.find(|verdict| !verdict.is_none()),
            Some(Match::Ignore(_))
        )
    }
}

/// Says whether paths in one folder are ignored. It is fastest when they are asked in sorted order.
pub struct Ignored<'a> {
    folder: &'a Path,
    /// The rules in the folder, then in each folder on the way to the latest path.
    trail: Vec<(std::path::PathBuf, Rules)>,
}

impl<'a> Ignored<'a> {
    pub fn in_folder(folder: &'a Path) -> Self {
        let rules = Rules::above(folder).entering(folder);
        Self {
            folder,
            trail: vec![(folder.into(), rules)],
        }
    }

    pub fn has(&mut self, name: &[u8], is_folder: bool) -> bool {
        let (relative, mut path) = (to_path(name), self.folder.to_path_buf());
        let last = relative.iter().count().saturating_sub(1);
        for (depth, part) in relative.iter().enumerate() {
            path.push(part);
            if (self.trail[depth].1).ignore(&path, is_folder || depth < last) {
                return true;
            }
            if depth < last && (self.trail.get(depth + 1)).is_none_or(|(known, _)| *known != path) {
                self.trail.truncate(depth + 1);
                let rules = self.trail[depth].1.entering(&path);
                self.trail.push((path.clone(), rules));
            }
        }
        false
    }
}

/// Runs git on `paths` in the user's repository. Returns `None` if git fails, as it does outside a
/// repository.
fn ask_git(git: &Path, folder: &Path, arguments: &[&str], paths: &[&Name]) -> Option<Vec<u8>> {
    let output = user_git::in_folder(git, folder)
        .arg("--literal-pathspecs")
        // Ignore attributes, so that no filter runs. One could be a script that a chat has changed.
        .env("GIT_ATTR_SOURCE", EMPTY_TREE)
        .args(arguments)
        .arg("--")
        .args(paths.iter().map(|name| to_path(name)))
        .output()
        .ok()?;
    output.status.success().then_some(output.stdout)
}

/// The files that git tracks inside these ignored folders.
pub fn tracked_in(git: &Path, folder: &Path, folders: &[&Name]) -> Vec<Name> {
    let list = |some| ask_git(git, folder, &["ls-files", "-z"], some).unwrap_or_default();
    let listed: Vec<u8> = folders.chunks(100).flat_map(list).collect();
    let names = listed.split(|byte| *byte == 0);
    (names.filter(|name| !name.is_empty()).map(Into::into)).collect()
}

pub fn has_uncommitted_work(git: &Path, folder: &Path) -> bool {
    let here = b".".to_vec();
    let arguments = [
        "status",
        "--porcelain",
        // Detecting renames reads objects, which a partial clone may lack.
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=dirty",
    ];
    folder.ancestors().any(|top| top.join(".git").exists())
        && ask_git(git, folder, &arguments, &[&here]).is_some_and(|lines| !lines.is_empty())
}
