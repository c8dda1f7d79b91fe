//! Finds the files that patterns select, without reading any of them.

use std::{
    collections::{HashMap, HashSet},
    env,
    io::IsTerminal,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use handoff_protocol::{Error, ErrorCode, LineRange};
use ignore::{Walk, WalkBuilder};
use mise_agent_env::Agent;

use super::{
    Skipped, lines,
    pattern::{Exclusion, Pattern},
    policy::{self, Refusal},
    size::over_limits,
};
use crate::workspace::{self, git};

/// Well past the limit on files, as many of a folder's may turn out to be binary.
const MAX_MATCHES: usize = 5_000;
const MAX_VISITED: usize = 300_000;
const MEDIA_EXTENSIONS: [&str; 6] = ["gif", "jpeg", "jpg", "pdf", "png", "webp"];

/// Where a caller's patterns may lead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Workspace,
    /// For a person at their own terminal. A link still may not lead out of the workspace.
    Anywhere,
}

impl Reach {
    /// Only a person may attach a file outside the workspace. A coding agent can run the same
    /// command, so detect one.
    pub fn of_this_command() -> Self {
        match mise_agent_env::detect().map(|found| found.agent) {
            None => Self::Anywhere,
            // Its editor extensions mark the user's own terminals too, but its commands have no terminal.
            Some(Agent::ClaudeCode) if std::io::stderr().is_terminal() => Self::Anywhere,
            Some(_) => Self::Workspace,
        }
    }
}

pub(super) struct Candidate {
    /// Relative to the workspace, or absolute outside it.
    pub name: String,
    pub real_path: PathBuf,
    pub size: u64,
    pub lines: Option<LineRange>,
    /// Asked for by name, so that it is an error if it cannot be attached.
    pub named: bool,
    /// An image or a PDF cannot be masked, so one goes only if the pattern was meant for it.
    pub takes_media: bool,
}

pub(super) struct Selection {
    /// In order of name.
    pub candidates: Vec<Candidate>,
    pub skipped: Vec<Skipped>,
}

/// A caller's patterns, and where they may lead.
pub(super) struct Scope<'a> {
    root: &'a Path,
    base: &'a Path,
    reach: Reach,
    wanted: Vec<String>,
    exclusions: Arc<[Exclusion]>,
}

impl<'a> Scope<'a> {
    pub fn new(
        root: &'a Path,
        base: &'a Path,
        reach: Reach,
        patterns: &[String],
    ) -> Result<Self, Error> {
        let (mut wanted, mut exclusions) = (Vec::new(), Vec::new());
        for text in patterns {
            match text.strip_prefix('!') {
                Some(excluded) if !base.join(text).exists() => {
                    exclusions.extend(Exclusion::parse(&with_home(excluded, base), root, base)?);
                }
                _ => wanted.push(with_home(text, base)),
            }
        }
        Ok(Self {
            root,
            base,
            reach,
            wanted,
            exclusions: exclusions.into(),
        })
    }

    pub fn wants_nothing(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn select(&self) -> Result<Selection, Error> {
        let mut search = Search {
            scope: self,
            found: HashMap::new(),
            skipped: Vec::new(),
        };
        for text in &self.wanted {
            search.add(text)?;
        }
        let mut candidates: Vec<_> = search.found.into_values().collect();
        candidates.sort_by(|a, b| (&a.name, a.lines).cmp(&(&b.name, b.lines)));
        // A whole file holds all its ranges.
        candidates.dedup_by(|next, kept| next.name == kept.name && kept.lines.is_none());
        Ok(Selection {
            candidates,
            skipped: search.skipped,
        })
    }

    pub fn excludes(&self, path: &Path) -> bool {
        self.exclusions.iter().any(|rule| rule.covers(path))
    }

    /// `None`: the path is not UTF-8.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let name = path.strip_prefix(self.root).unwrap_or(path).to_str()?;
        Some(name.replace(std::path::MAIN_SEPARATOR, "/"))
    }

    /// For a file that is given by its whole path.
    pub fn judge_named(&self, path: &Path) -> Result<Candidate, Refusal> {
        match (path.starts_with(self.root), self.reach) {
            (true, _) => self.judge(path, Some(self.root)),
            (false, Reach::Anywhere) => self.judge(path, None),
            (false, Reach::Workspace) => Err(Refusal::Outside),
        }
    }

    /// A link must stay in `boundary`.
    fn judge(&self, path: &Path, boundary: Option<&Path>) -> Result<Candidate, Refusal> {
        let real_path = path.canonicalize()?;
        if boundary.is_some_and(|folder| !real_path.starts_with(folder)) {
            return Err(Refusal::Outside);
        }
        for spelling in [real_path.as_path(), path] {
            let name = spelling.strip_prefix(self.root).unwrap_or(spelling);
            policy::check_file(name, &real_path)?;
        }
        let metadata = real_path.metadata()?;
        if metadata.is_dir() {
            return Err(Refusal::FolderLink);
        }
        if !metadata.is_file() {
            return Err(Refusal::Special);
        }
        // The deny list goes by this name, so outside the workspace it is never a link's.
        let shown = if path.starts_with(self.root) {
            path
        } else {
            &real_path
        };
        Ok(Candidate {
            name: self.name_of(shown).ok_or(Refusal::NameNotText)?,
            size: metadata.len(),
            real_path,
            lines: None,
            named: false,
            takes_media: false,
        })
    }

    /// Whether the caller may, and plainly did, point outside the workspace.
    fn points_outside(&self, text: &str) -> bool {
        let mut path = self.base.canonicalize().unwrap_or(self.base.into());
        for part in Path::new(text).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                part => path.push(part),
            }
        }
        self.reach == Reach::Anywhere && !path.starts_with(self.root)
    }
}

/// A shell leaves `~` alone in quotes, and an agent has no shell.
fn with_home(text: &str, base: &Path) -> String {
    match (text.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) if !base.join("~").exists() => {
            home.join(rest).to_string_lossy().into()
        }
        _ => text.into(),
    }
}

fn media_extension(path: &Path) -> Option<String> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    MEDIA_EXTENSIONS.contains(&&*extension).then_some(extension)
}

struct Search<'a> {
    scope: &'a Scope<'a>,
    /// By real path, so that a file and a link to it are one attachment.
    found: HashMap<(PathBuf, Option<LineRange>), Candidate>,
    skipped: Vec<Skipped>,
}

impl Search<'_> {
    fn add(&mut self, text: &str) -> Result<(), Error> {
        let Scope { root, base, .. } = *self.scope;
        let is_file = |text: &str| base.join(text).is_file();
        let (path, lines) = match lines::split(text) {
            Some((path, lines)) if !is_file(text) && is_file(path) => (path, Some(lines)),
            _ => (text, None),
        };
        if lines.is_some_and(|lines| lines.first == 0 || lines.last < lines.first) {
            return Err(Error::invalid(format!(
                "{text} has no lines; count from 1 and put the lower number first, as in {path}:10-20"
            )));
        }
        let pattern = Pattern::parse(path, base)?;
        let start = &pattern.start;
        let inside = start.starts_with(root);
        if !inside && !self.scope.points_outside(path) {
            return Err(Refusal::Outside.error(text));
        }
        let relative = start.strip_prefix(root).unwrap_or(start);
        if (relative.iter()).any(|part| policy::is_version_control(&part.to_string_lossy())) {
            return Err(Refusal::VersionControl.error(text));
        }
        if pattern.below.is_some() || start.is_dir() {
            return self.add_below(&pattern, if inside { root } else { start });
        }
        if !self.scope.excludes(start) {
            let file = self.scope.judge_named(start);
            self.take(Candidate {
                lines,
                named: true,
                takes_media: true,
                ..file.map_err(|why| why.error(text))?
            });
        }
        Ok(())
    }

    fn add_below(&mut self, pattern: &Pattern, boundary: &Path) -> Result<(), Error> {
        let mut paths = self.matches(pattern)?;
        if paths.is_empty() {
            return Err(Error::invalid(format!(
                "{} matches no file in {}; check the path. Folders and globs pass over what \
                 .gitignore lists, and only ** reaches into subfolders",
                pattern.text,
                pattern.start.display()
            )));
        }
        paths.retain(|path| !self.scope.excludes(path));
        let is_hidden = |path: &Path| {
            (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let has_only_media =
            (paths.iter()).all(|path| media_extension(path).is_some() || is_hidden(path));
        let last_part = pattern
            .text
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let is_spelled_out =
            |extension: String| pattern.below.is_some() && last_part.contains(&extension);
        for path in paths {
            match self.scope.judge(&path, Some(boundary)) {
                Ok(file) => self.take(Candidate {
                    takes_media: has_only_media
                        || media_extension(&path).is_some_and(is_spelled_out),
                    ..file
                }),
                Err(refusal) => self.skip(&path, &refusal),
            }
            if self.found.len() > MAX_MATCHES {
                let files = self.found.values().map(|file| (&*file.name, file.size));
                let found = format!("more than {MAX_MATCHES} files");
                return Err(over_limits(&found, files.collect()));
            }
        }
        Ok(())
    }

    fn matches(&mut self, pattern: &Pattern) -> Result<Vec<PathBuf>, Error> {
        let mut paths = HashSet::new();
        for (visited, entry) in self.walk(pattern).enumerate() {
            if visited > MAX_VISITED {
                let message = format!(
                    "{} means searching more than {MAX_VISITED} files; start it at a smaller \
                     folder, or exclude large ones with `!`",
                    pattern.text
                );
                return Err(Error::new(ErrorCode::TooLarge, message));
            }
            match entry {
                Ok(entry) if entry.depth() == 0 => {}
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
                Ok(entry) => drop(paths.insert(entry.into_path())),
                Err(error) => self.skip_unreadable(error),
            }
        }
        let is_match = |path: &Path| {
            let relative = path.strip_prefix(&pattern.start).unwrap_or(path);
            (pattern.below.as_ref()).is_none_or(|glob| glob.matches(relative))
        };
        paths.retain(|path| is_match(path));
        for path in self.tracked(&pattern.start) {
            let exists = || path.symlink_metadata().is_ok_and(|found| !found.is_dir());
            if !paths.contains(&path) && is_match(&path) && exists() {
                paths.insert(path);
            }
        }
        let mut paths = Vec::from_iter(paths);
        paths.sort();
        Ok(paths)
    }

    /// Ignore rules do not apply to a file that git tracks, but the walk knows only the rules.
    fn tracked(&mut self, folder: &Path) -> Vec<PathBuf> {
        if !folder.is_dir() || !workspace::in_repository(folder) {
            return Vec::new();
        }
        match git::run(
            folder,
            &["ls-files", "-z", "--cached", "--recurse-submodules"],
        ) {
            Ok(listed) => (git::fields(&listed))
                .map(|path| folder.join(git::os_string(path)))
                .collect(),
            Err(failure) => {
                self.skipped.push(Skipped {
                    path: format!("{}/**", folder.display()),
                    why: format!("any committed file that .gitignore lists, as {failure}"),
                });
                Vec::new()
            }
        }
    }

    fn walk(&self, pattern: &Pattern) -> Walk {
        let exclusions = Arc::clone(&self.scope.exclusions);
        let root = self.scope.root;
        let place = if pattern.start.starts_with(root) {
            root
        } else {
            &pattern.start
        };
        WalkBuilder::new(&pattern.start)
            .hidden(false)
            .ignore(false)
            // In a repository this keeps out the ignore files of folders above it.
            .require_git(workspace::in_repository(place))
            .current_dir(place)
            .max_depth(pattern.below.as_ref().and_then(|glob| glob.depth))
            .filter_entry(move |entry| {
                let excluded_folder = entry.file_type().is_some_and(|kind| kind.is_dir())
                    && exclusions.iter().any(|rule| rule.covers(entry.path()));
                !excluded_folder
                    && !policy::is_version_control(&entry.file_name().to_string_lossy())
            })
            .build()
    }

    fn take(&mut self, mut file: Candidate) {
        let key = (file.real_path.clone(), file.lines);
        if let Some(earlier) = self.found.remove(&key) {
            file.named |= earlier.named;
            file.takes_media |= earlier.takes_media;
            // Whatever the order of finding, a file's own name wins, then the first link's.
            let is_own = |name: &str| self.scope.root.join(name) == key.0;
            if is_own(&earlier.name) || (!is_own(&file.name) && earlier.name < file.name) {
                file.name = earlier.name;
            }
        }
        self.found.insert(key, file);
    }

    fn skip(&mut self, path: &Path, refusal: &Refusal) {
        let relative = path.strip_prefix(self.scope.root).unwrap_or(path);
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
