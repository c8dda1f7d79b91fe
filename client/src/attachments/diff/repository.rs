//! Runs git for a diff: whatever the user's settings are, and never on their own index.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File},
    io,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use handoff_protocol::{Error, ErrorCode, Workspace};
use tempfile::TempDir;

use super::Revisions;
use crate::{
    attachments::{
        pattern::Exclusion,
        policy::{self, Refusal},
    },
    workspace::git::{self, Failure},
};

const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    // Or writing the copy of the index could add a file to `.git`.
    "core.splitIndex=false",
    "diff.autoRefreshIndex=true",
    "diff.suppressBlankEmpty=false",
];

/// Overrides whatever the user's git settings would run, add, hide or rename.
const PLAIN_DIFF: [&str; 10] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--find-renames",
    "--submodule=short",
    "--ignore-submodules=none",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "-O/dev/null",
];

pub(super) struct Repository {
    /// The top of the working tree, where git runs and its paths start.
    pub top: PathBuf,
    /// The workspace's path from there, ending in `/` unless it is empty.
    prefix: String,
    /// What the user asked for, to name in errors.
    reference: String,
    exclusions: Vec<Exclusion>,
    /// The filters that the repository's own configuration defines, which are never run.
    own_filters: BTreeSet<String>,
    /// Holds the copy of the index.
    scratch: Option<TempDir>,
}

impl Repository {
    pub fn open(workspace: &Workspace, reference: &str) -> Result<Self, Error> {
        let Some(top) = &workspace.worktree else {
            return Err(Error::invalid(format!(
                "{} is not in a git repository, so it has no diff; attach the files instead",
                workspace.root
            )));
        };
        let below = Path::new(&workspace.root).strip_prefix(top);
        let mut prefix =
            (below.unwrap_or(Path::new("")).to_string_lossy()).replace(MAIN_SEPARATOR, "/");
        if !prefix.is_empty() {
            prefix.push('/');
        }
        Ok(Self {
            top: top.into(),
            prefix,
            reference: reference.into(),
            exclusions: Vec::new(),
            own_filters: BTreeSet::new(),
            scratch: None,
        })
    }

    /// `pattern` is without its `!`, and starts in `folder`.
    pub fn exclude(&mut self, folder: &Path, pattern: &str) -> Result<(), Error> {
        let root = self.top.join(&self.prefix);
        self.exclusions
            .extend(Exclusion::parse(pattern, &root, folder)?);
        Ok(())
    }

    /// Whether the diff may show the file that has this name in the workspace.
    pub fn check_name(&self, name: &str) -> Result<(), Refusal> {
        policy::check_name(Path::new(name))?;
        let path = self.top.join(&self.prefix).join(name);
        policy::check_not_secret(&path)?;
        match self.is_excluded(&path) {
            true => Err(Refusal::Excluded),
            false => Ok(()),
        }
    }

    fn is_excluded(&self, path: &Path) -> bool {
        self.exclusions.iter().any(|rule| rule.covers(path))
    }

    /// The start of one of git's paths that a `!` pattern covers as a folder, with its `/`.
    pub fn excluded_folder<'a>(&self, path: &'a [u8]) -> Option<&'a [u8]> {
        let mut ends = (self.prefix.len()..path.len()).filter(|end| path[*end] == b'/');
        let end =
            ends.find(|end| self.is_excluded(&self.top.join(git::os_string(&path[..*end]))))?;
        Some(&path[..=end])
    }

    /// Call before git reads the working tree. Whoever wrote the repository's configuration could
    /// otherwise have a program run here, outside any sandbox. The user's global filters still run.
    pub fn disable_own_filters(&mut self) -> Result<(), Error> {
        let list = ["config", "-z", "--show-scope", "--name-only", "--list"];
        let listed = self.run(&list, &[])?;
        let fields: Vec<_> = git::fields(&listed).collect();
        for entry in fields.chunks_exact(2) {
            let [scope, key] = [entry[0], entry[1]].map(String::from_utf8_lossy);
            let name = key
                .strip_prefix("filter.")
                .and_then(|key| key.rsplit_once('.'));
            if let ("local" | "worktree", Some((name, "clean" | "process"))) = (&*scope, name) {
                // `git -c` cannot name such a filter.
                if name.contains(['=', char::REPLACEMENT_CHARACTER]) {
                    let cause = format!("git's filter {name:?} cannot be turned off; rename it");
                    return Err(self.refusal(ErrorCode::Invalid, cause));
                }
                self.own_filters.insert(name.into());
            }
        }
        Ok(())
    }

    /// Those of `paths` that a disabled filter applies to. It may be what encrypts them.
    pub fn filtered(&self, paths: &BTreeSet<Vec<u8>>) -> Result<BTreeSet<Vec<u8>>, Error> {
        if self.own_filters.is_empty() {
            return Ok(BTreeSet::new());
        }
        let input = paths
            .iter()
            .flat_map(|path| path.iter().copied().chain([0]));
        let check = ["check-attr", "-z", "--stdin", "filter"];
        let listed = self.run(&check, &Vec::from_iter(input))?;
        let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
        let entries = (fields.chunks_exact(3))
            .filter(|entry| (self.own_filters).contains(&*String::from_utf8_lossy(entry[2])));
        Ok(entries.map(|entry| entry[0].to_vec()).collect())
    }

    pub fn refusal(&self, code: ErrorCode, cause: impl std::fmt::Display) -> Error {
        let message = format!("cannot take the diff against {}: {cause}", self.reference);
        Error::new(code, message)
    }

    fn error(&self, failure: Failure) -> Error {
        let code = match failure {
            Failure::TooLong => ErrorCode::TooLarge,
            Failure::Refused(_) => ErrorCode::Invalid,
            Failure::NotRun(_) | Failure::TooSlow => ErrorCode::Unavailable,
        };
        self.refusal(code, failure)
    }

    fn try_run(
        &self,
        arguments: &[&str],
        pathspecs: &[OsString],
        input: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let mut command = git::command(&self.top)?;
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        for name in &self.own_filters {
            for setting in ["clean=", "process=", "required=false"] {
                command.arg("-c").arg(format!("filter.{name}.{setting}"));
            }
        }
        if let Some(scratch) = &self.scratch {
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
        }
        git::output(command.args(arguments).args(pathspecs), input)
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        (self.try_run(arguments, &[], input)).map_err(|failure| self.error(failure))
    }

    /// The one line that git prints.
    pub fn line(&self, arguments: &[&str]) -> Result<String, Error> {
        let output = self.run(arguments, &[])?;
        Ok(String::from_utf8_lossy(&output).trim_end().into())
    }

    /// `None`: git says no without complaint, as it does for a name that it does not know.
    pub fn optional_line(&self, arguments: &[&str]) -> Result<Option<String>, Error> {
        match self.try_run(arguments, &[], &[]) {
            Ok(output) => Ok(Some(String::from_utf8_lossy(&output).trim_end().into())),
            Err(Failure::Refused(complaint)) if complaint.is_empty() => Ok(None),
            Err(failure) => Err(self.error(failure)),
        }
    }

    /// The id of the commit that `name` stands for.
    pub fn commit(&self, name: &str) -> Result<Option<String>, Error> {
        let commit = format!("{name}^{{commit}}");
        self.optional_line(&["rev-parse", "--quiet", "--verify", &commit])
    }

    /// The id of an empty `blob` or `tree`, which depends on the repository's hash function.
    pub fn empty(&self, kind: &str) -> Result<String, Error> {
        self.line(&["hash-object", "-t", kind, "--stdin"])
    }

    /// Where git keeps `name` for this working tree.
    pub fn git_path(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(self
            .top
            .join(self.line(&["rev-parse", "--git-path", name])?))
    }

    /// From here on git uses a copy. Even `git diff` writes to the index, to refresh it.
    pub fn copy_index(&mut self) -> Result<(), Error> {
        let index = self.git_path("index")?;
        let copy = || -> io::Result<TempDir> {
            let scratch = TempDir::new()?;
            if index.exists() {
                // Git rereads the files that are as new as the index, so the copy keeps its time.
                let written = fs::metadata(&index)?.modified()?;
                let mut copy = File::create(scratch.path().join("index"))?;
                io::copy(&mut File::open(&index)?, &mut copy)?;
                copy.set_modified(written)?;
            }
            Ok(scratch)
        };
        let scratch = copy().map_err(|error| {
            let cause = format!(
                "git's index cannot be copied to the temporary folder ({error}); check TMPDIR"
            );
            self.refusal(ErrorCode::Unavailable, cause)
        })?;
        self.scratch = Some(scratch);
        Ok(())
    }

    fn run_diff(
        &self,
        options: &[&str],
        revisions: &Revisions,
        pathspecs: &[OsString],
    ) -> Result<Vec<u8>, Error> {
        let mut arguments = [&PLAIN_DIFF[..], options, &[&revisions.base]].concat();
        arguments.extend(revisions.head.as_deref());
        arguments.push("--");
        (self.try_run(&arguments, pathspecs, &[])).map_err(|failure| self.error(failure))
    }

    /// Of the workspace alone, with paths that start there.
    pub fn diff(
        &self,
        options: &[&str],
        revisions: &Revisions,
        pathspecs: &[OsString],
    ) -> Result<Vec<u8>, Error> {
        let relative = format!("--relative={}", self.prefix);
        self.run_diff(&[options, &[&relative]].concat(), revisions, pathspecs)
    }

    /// In the whole working tree, with both names of a renamed file.
    pub fn changed_paths(
        &self,
        options: &[&str],
        revisions: &Revisions,
    ) -> Result<BTreeSet<Vec<u8>>, Error> {
        let options = [options, &["--name-only", "--no-renames", "-z"]].concat();
        let listed = self.run_diff(&options, revisions, &[])?;
        Ok(git::fields(&listed).map(Into::into).collect())
    }

    /// A path of git's as the workspace has it. `None`: it is outside the workspace.
    pub fn name_of(&self, path: &[u8]) -> Option<String> {
        let name = path.strip_prefix(self.prefix.as_bytes())?;
        Some(String::from_utf8_lossy(name).into())
    }
}
