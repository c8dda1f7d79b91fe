//! Reads one pattern: the part that is a path on disk, and the glob below it.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use handoff_protocol::Error;

pub(super) struct Pattern<'a> {
    pub text: &'a str,
    /// The longest start of the pattern that exists, so that `app/[id]` is a folder and no glob.
    /// Its folders are canonical; its last part may be a link.
    pub start: PathBuf,
    /// `None`: the whole pattern exists.
    pub below: Option<Glob>,
}

impl<'a> Pattern<'a> {
    pub fn parse(text: &'a str, base: &Path) -> Result<Self, Error> {
        if text.trim().is_empty() {
            return Err(Error::invalid(
                "a file pattern is empty; give a path, a folder or a glob",
            ));
        }
        let whole = base.join(text);
        let start = (whole.ancestors())
            .find(|path| path.symlink_metadata().is_ok())
            .unwrap_or(base);
        let rest = whole.strip_prefix(start).unwrap_or(&whole);
        let parts: Vec<_> = (rest.components())
            .filter(|part| *part != Component::CurDir)
            .map(|part| part.as_os_str().to_string_lossy())
            .collect();
        let below = (!parts.is_empty()).then(|| Glob::new(&parts.join("/"), text));
        let canonical = match (start.parent(), start.file_name()) {
            (Some(folder), Some(name)) if !start.is_dir() => {
                folder.canonicalize().map(|folder| folder.join(name))
            }
            _ => start.canonicalize(),
        };
        Ok(Self {
            text,
            start: canonical.unwrap_or_else(|_| start.into()),
            below: below.transpose()?,
        })
    }
}

pub(super) struct Glob {
    /// As a glob, and with its brackets as plain characters, for `app/**/[id]/*.tsx`.
    readings: Vec<GlobSet>,
    /// How many levels down a match can be.
    pub depth: Option<usize>,
}

impl Glob {
    fn new(glob: &str, pattern: &str) -> Result<Self, Error> {
        let compile = |glob: &str| {
            let built = GlobBuilder::new(glob).literal_separator(true).build();
            // A lone matcher panics on a glob that is nested too deeply.
            built.and_then(|glob| GlobSet::new([glob]))
        };
        let plain_brackets = (glob.contains('['))
            .then(|| compile(&glob.replace('[', "\\[").replace(']', "\\]")).ok())
            .flatten();
        let readings = match compile(glob) {
            Err(error) if plain_brackets.is_none() => {
                return Err(Error::invalid(format!(
                    "{pattern} is neither a file nor a valid glob: {}",
                    error.kind()
                )));
            }
            as_glob => as_glob.into_iter().chain(plain_brackets).collect(),
        };
        Ok(Self {
            readings,
            depth: (!glob.contains("**")).then(|| glob.split('/').count()),
        })
    }

    pub fn matches(&self, relative: &Path) -> bool {
        self.readings.iter().any(|glob| glob.is_match(relative))
    }
}

/// A pattern that began with `!`. It drops what it matches, and everything below that.
pub(super) struct Exclusion {
    start: PathBuf,
    below: Option<Glob>,
}

impl Exclusion {
    /// As in `.gitignore`, a bare name or glob applies at any depth.
    pub fn parse(text: &str, root: &Path, base: &Path) -> Result<Vec<Self>, Error> {
        let Pattern { start, below, .. } = Pattern::parse(text, base)?;
        let mut exclusions = vec![Self { start, below }];
        let name = text.trim_end_matches('/');
        if !name.contains('/') {
            exclusions.push(Self {
                start: root.into(),
                below: Some(Glob::new(&format!("**/{name}"), text)?),
            });
        }
        Ok(exclusions)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let Ok(relative) = path.strip_prefix(&self.start) else {
            return false;
        };
        self.below.as_ref().is_none_or(|glob| {
            (relative.ancestors()).any(|part| !part.as_os_str().is_empty() && glob.matches(part))
        })
    }
}
