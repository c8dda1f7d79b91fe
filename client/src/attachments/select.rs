//! Finds the files that patterns select, without reading any of them.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use handoff_protocol::{Error, ErrorCode};
use ignore::{Walk, WalkBuilder};

use super::{
    Skipped, over_limits,
    pattern::{Exclusion, Pattern},
    policy::{self, Refusal},
};
use crate::workspace;

/// Well past the limit on files, as many of a folder's may turn out to be binary.
const MOST_MATCHES: usize = 5_000;
const MOST_VISITED: usize = 300_000;

pub(super) struct Candidate {
    /// Relative to the workspace.
    pub name: String,
    pub real_path: PathBuf,
    pub size: u64,
    /// Asked for by name, so that it is an error if it cannot be attached.
    pub named: bool,
}

pub(super) struct Selection {
    /// In order of name.
    pub candidates: Vec<Candidate>,
    pub skipped: Vec<Skipped>,
}

pub(super) fn select(root: &Path, base: &Path, patterns: &[String]) -> Result<Selection, Error> {
    let mut wanted = Vec::new();
    let mut exclusions = Vec::new();
    for text in patterns {
        match text.strip_prefix('!') {
            Some(excluded) if !base.join(text).exists() => {
                exclusions.extend(Exclusion::parse(excluded, root, base)?);
            }
            _ => wanted.push(Pattern::parse(text, base)?),
        }
    }
    let mut search = Search {
        root,
        exclusions: exclusions.into(),
        found: HashMap::new(),
        skipped: Vec::new(),
    };
    for pattern in &wanted {
        search.add(pattern)?;
    }
    let mut candidates: Vec<_> = search.found.into_values().collect();
    candidates.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Selection {
        candidates,
        skipped: search.skipped,
    })
}

struct Search<'a> {
    root: &'a Path,
    exclusions: Arc<[Exclusion]>,
    /// By real path, so that a file and a link to it are one attachment.
    found: HashMap<PathBuf, Candidate>,
    skipped: Vec<Skipped>,
}

impl Search<'_> {
    fn add(&mut self, pattern: &Pattern) -> Result<(), Error> {
        let Pattern { text, start, below } = pattern;
        let Ok(relative) = start.strip_prefix(self.root) else {
            return Err(Refusal::Outside.error(text));
        };
        if (relative.iter()).any(|part| policy::is_version_control(&part.to_string_lossy())) {
            return Err(Refusal::VersionControl.error(text));
        }
        if below.is_none() && !start.is_dir() {
            if self.excludes(start) {
                return Ok(());
            }
            return self.take(start, true).map_err(|why| why.error(text));
        }
        if self.add_below(pattern)? {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{text} matches no file in {}; check the path. Folders and globs pass over what \
             .gitignore lists, and only ** reaches into subfolders",
            start.display()
        )))
    }

    /// Returns whether anything matched.
    fn add_below(&mut self, pattern: &Pattern) -> Result<bool, Error> {
        let mut matched = false;
        for (visited, entry) in self.walk(pattern).enumerate() {
            self.check_effort(visited, pattern)?;
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.skip_unreadable(error);
                    continue;
                }
            };
            let path = entry.path();
            let relative = path.strip_prefix(&pattern.start).unwrap_or(path);
            if entry.depth() == 0
                || entry.file_type().is_some_and(|kind| kind.is_dir())
                || (pattern.below.as_ref()).is_some_and(|glob| !glob.matches(relative))
            {
                continue;
            }
            matched = true;
            if !self.excludes(path)
                && let Err(refusal) = self.take(path, false)
            {
                self.skip(path, &refusal);
            }
        }
        Ok(matched)
    }

    fn walk(&self, pattern: &Pattern) -> Walk {
        let exclusions = Arc::clone(&self.exclusions);
        WalkBuilder::new(&pattern.start)
            .hidden(false)
            .ignore(false)
            // In a repository this keeps out the ignore files of folders above it.
            .require_git(workspace::in_repository(self.root))
            .current_dir(self.root)
            .max_depth(pattern.below.as_ref().and_then(|glob| glob.depth))
            .filter_entry(move |entry| {
                let excluded_folder = entry.file_type().is_some_and(|kind| kind.is_dir())
                    && exclusions.iter().any(|rule| rule.covers(entry.path()));
                !excluded_folder
                    && !policy::is_version_control(&entry.file_name().to_string_lossy())
            })
            .build()
    }

    fn check_effort(&self, visited: usize, pattern: &Pattern) -> Result<(), Error> {
        if self.found.len() > MOST_MATCHES {
            let found = format!("more than {MOST_MATCHES} files");
            return Err(over_limits(&found, self.found.values()));
        }
        if visited > MOST_VISITED {
            let message = format!(
                "{} means searching more than {MOST_VISITED} files; start it at a smaller \
                 folder, or exclude large ones with `!`",
                pattern.text
            );
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        Ok(())
    }

    fn excludes(&self, path: &Path) -> bool {
        self.exclusions.iter().any(|rule| rule.covers(path))
    }

    fn take(&mut self, path: &Path, named: bool) -> Result<(), Refusal> {
        let real_path = path.canonicalize()?;
        let inside = |path: &Path| match path.strip_prefix(self.root) {
            Ok(relative) => policy::check_file(relative, &real_path).map(|()| relative.to_owned()),
            Err(_) => Err(Refusal::Outside),
        };
        inside(&real_path)?;
        let name = inside(path)?.to_str().ok_or(Refusal::NameNotText)?.into();
        let metadata = real_path.metadata()?;
        if metadata.is_dir() {
            return Err(Refusal::FolderLink);
        }
        if !metadata.is_file() {
            return Err(Refusal::Special);
        }
        let mut candidate = Candidate {
            name,
            real_path: real_path.clone(),
            size: metadata.len(),
            named,
        };
        if let Some(earlier) = self.found.remove(&real_path) {
            candidate.named |= earlier.named;
            // Whatever the order of finding, a file's own name wins, then the first link's.
            let earlier_is_own = self.root.join(&earlier.name) == real_path;
            if earlier_is_own || (path != real_path && earlier.name < candidate.name) {
                candidate.name = earlier.name;
            }
        }
        self.found.insert(real_path, candidate);
        Ok(())
    }

    fn skip(&mut self, path: &Path, refusal: &Refusal) {
        let relative = path.strip_prefix(self.root).unwrap_or(path);
        self.skipped.push(refusal.skip(&relative.to_string_lossy()));
    }

    /// A folder that cannot be listed is reported; a bad line in an ignore file is not, as in git.
    fn skip_unreadable(&mut self, error: ignore::Error) {
        if let ignore::Error::WithPath { path, err } = error
            && let Some(cause) = err.into_io_error()
        {
            self.skip(&path, &cause.into());
        }
    }
}
