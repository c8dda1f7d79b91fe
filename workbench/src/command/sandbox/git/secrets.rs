//! Finds what a repository stores of hidden files, in its index and in its history.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use handoff_secrets::secret_files;

use super::program::Git;
use crate::policy::Guard;

pub struct Repository {
    pub checkout: PathBuf,
    /// The checkout's own git folder, which holds the index.
    pub own: PathBuf,
    /// The common git folder, which holds the objects and refs.
    pub common: PathBuf,
}

#[derive(Default)]
pub struct Secrets {
    /// The paths of the hidden files that git tracks, each followed by a NUL.
    pub tracked: Vec<u8>,
    /// The ids of every version of a hidden file.
    pub blobs: BTreeSet<String>,
}

/// A cache of each repository's history, so that only new commits are read.
#[derive(Default)]
pub struct Histories(Mutex<BTreeMap<PathBuf, History>>);

#[derive(Default, Clone)]
struct History {
    tips: BTreeSet<String>,
    /// The id and path of each object that is named like a secret file.
    objects: BTreeSet<(String, String)>,
}

fn object_and_path(line: &[u8]) -> Option<(String, String)> {
    let line = String::from_utf8_lossy(line);
    let (object, path) = line.split_once(' ')?;
    secret_files::judge(Path::new(path)).map(|_| (object.into(), path.into()))
}

impl Histories {
    fn of(&self, git: &Git, folder: &Path) -> History {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut history = lock().get(folder).cloned().unwrap_or_default();
        let tips = [
            "rev-list",
            "--no-walk",
            "--ignore-missing",
            "--all",
            "--reflog",
        ];
        let tips = git.run(git.at(folder, &tips), b"").unwrap_or_default();
        let tips: BTreeSet<String> = tips.lines().map(Into::into).collect();
        if tips.is_subset(&history.tips) {
            return history;
        }
        let range: String = (tips.difference(&history.tips).map(|tip| format!("{tip}\n")))
            .chain(history.tips.iter().map(|tip| format!("^{tip}\n")))
            .collect();
        let list = "rev-list --objects --missing=allow-any --ignore-missing --stdin";
        let list = git.at(folder, &list.split(' ').collect::<Vec<_>>());
        let is_secret = |line: &[u8]| object_and_path(line).is_some();
        // Git lists the newest first, so running out of time loses only the oldest.
        if let Ok(printed) = git.read(list, range.as_bytes(), b'\n', is_secret) {
            let objects = printed.records.iter();
            (history.objects).extend(objects.filter_map(|line| object_and_path(line)));
            history.tips = tips;
            lock().insert(folder.into(), history.clone());
        }
        history
    }
}

pub fn find(git: &Git, repository: &Repository, guard: &Guard, histories: &Histories) -> Secrets {
    let path_of = |name: &str| repository.checkout.join(name);
    let mut secrets = Secrets::default();
    let mut candidates: BTreeSet<String> = (histories.of(git, &repository.own).objects)
        .into_iter()
        .filter(|(_, path)| guard.hides(&path_of(path), false))
        .map(|(object, _)| object)
        .collect();

    let index = git.at(&repository.own, &["ls-files", "--stage", "-z"]);
    let index = git.read(index, b"", 0, |_| true).map(|it| it.records);
    let mut visible = BTreeSet::new();
    for record in index.iter().flatten() {
        let mut fields = record.splitn(2, |byte| *byte == b'\t');
        let (Some(Ok(facts)), Some(name)) = (fields.next().map(str::from_utf8), fields.next())
        else {
            continue;
        };
        let [mode, object, stage] = facts.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let path = path_of(&String::from_utf8_lossy(name));
        if !mode.starts_with("100") || !guard.hides(&path, false) {
            visible.insert(object);
            continue;
        }
        candidates.insert(object.into());
        if stage == "0" && path.exists() {
            secrets.tracked.extend([name, b"\0"].concat());
        }
    }

    // Skip a blob that a visible file shares, or that is empty. A `.env` that copies `.env.example`
    // is no secret.
    let asked: String = (candidates.iter())
        .filter(|object| !visible.contains(object.as_str()))
        .map(|object| format!("{object}\n"))
        .collect();
    if !asked.is_empty() {
        let describe = git.at(&repository.own, &["cat-file", "--batch-check"]);
        let described = git.read(describe, asked.as_bytes(), b'\n', |_| true);
        for line in described.iter().flat_map(|printed| &printed.records) {
            let line = String::from_utf8_lossy(line);
            if let Some((object, size)) = line.split_once(" blob ")
                && size != "0"
            {
                secrets.blobs.insert(object.into());
            }
        }
    }
    secrets
}
