//! Snapshots what a task carries: the files that its patterns select, piped input and a diff.

mod changed;
pub(crate) mod diff;
mod follow_up;
pub(crate) mod instructions;
mod lines;
mod pattern;
mod policy;
mod select;
mod size;
mod snapshot;

use std::{fmt, path::Path};

use handoff_protocol::{Attachment, Error, ErrorCode, limits, text};
use handoff_secrets::masking::Mask;
use serde::Serialize;

pub use self::{follow_up::Earlier, select::Reach};
use self::{
    policy::Refusal,
    select::{Candidate, Scope, Selection},
};
use crate::{convert::Format, disk::read_start};

/// A file that a folder, a glob or a diff would have brought along, and why it was left out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: String,
    pub why: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.path, self.why)
    }
}

/// A file that is not UTF-8 and has no byte order mark, so its letters outside ASCII may be wrong.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Guessed {
    pub path: String,
    pub encoding: &'static str,
}

impl fmt::Display for Guessed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, encoding } = self;
        write!(formatter, "{path}: not UTF-8, so read as {encoding}")
    }
}

/// Credentials of one kind that were taken out of one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Masked {
    /// A field such as `context.objective`, or a file's path.
    pub place: String,
    pub kind: String,
    pub count: usize,
}

impl fmt::Display for Masked {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, kind, count } = self;
        let plural = if *count == 1 { "" } else { "s" };
        write!(formatter, "{place}: {count} {kind}{plural}")
    }
}

/// What came through a pipe.
#[derive(Debug, Clone)]
pub struct Piped {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// The attachments of one task so far, and all that the asker must be told of them.
#[derive(Default)]
pub(crate) struct Collector {
    pub files: Vec<Attachment>,
    pub mask: Mask,
    pub masked: Vec<Masked>,
    pub skipped: Vec<Skipped>,
    pub guessed: Vec<Guessed>,
}

impl Collector {
    /// Adds what `patterns` select, and those files of an `earlier` task that have changed.
    /// `root` is canonical.
    pub fn add_files(
        &mut self,
        (root, base, reach): (&Path, &Path, Reach),
        patterns: &[String],
        earlier: Option<&Earlier>,
        has_diff: bool,
    ) -> Result<(), Error> {
        check_patterns(patterns)?;
        let scope = Scope::new(root, base, reach, patterns)?;
        // Exclusions alone are meant for the diff, or for the files that a follow-up would carry.
        let is_for_others = scope.wants_nothing() && (has_diff || earlier.is_some());
        if !patterns.is_empty() && !is_for_others {
            self.add_selected(scope.select()?)?;
        }
        if let Some(earlier) = earlier {
            self.add_changed(&scope, earlier)?;
        }
        Ok(())
    }

    fn add_selected(&mut self, selection: Selection) -> Result<(), Error> {
        let mut candidates = selection.candidates;
        self.skipped.extend(selection.skipped);
        if size::check_on_disk(&candidates).is_err() {
            self.look_closer(&mut candidates)?;
        }
        for candidate in &candidates {
            match self.read(candidate) {
                Ok(file) => self.push(file)?,
                Err(refusal) if candidate.named => return Err(refusal.error(&candidate.name)),
                Err(refusal) => self.skipped.push(refusal.skip(&candidate.name)),
            }
        }
        self.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        self.skipped.dedup();
        match (self.files.is_empty(), self.skipped.first()) {
            (false, _) => Ok(()),
            (true, Some(first)) => Err(Error::invalid(format!(
                "every file that matches was skipped ({first}); attach other files, or none"
            ))),
            (true, None) => Err(Error::invalid(
                "every file is excluded; add a path, folder or glob that the `!` patterns leave",
            )),
        }
    }

    /// Checks the limits again, counting neither what will be skipped nor what will shrink.
    fn look_closer(&mut self, candidates: &mut Vec<Candidate>) -> Result<(), Error> {
        candidates.retain_mut(|file| {
            let start = read_start(&file.real_path, text::SNIFFED_BYTES as u64).unwrap_or_default();
            let format = Format::of(&file.name, &start);
            if format.is_some() || file.lines.is_some() {
                file.size = 0;
            }
            let refusal = snapshot::check_kind(format, &start, file.takes_media).err();
            let refusal = refusal.filter(|_| !file.named);
            self.skipped
                .extend(refusal.iter().map(|why| why.skip(&file.name)));
            refusal.is_none()
        });
        size::check_on_disk(candidates)
    }

    pub fn add_piped(&mut self, Piped { name, bytes }: &Piped) -> Result<(), Error> {
        let file = self.snapshot(name, bytes, None, true);
        let mut file = file.map_err(|refusal| refusal.error(name))?;
        file.details.generated = true;
        self.push(file)
    }

    fn read(&mut self, file: &Candidate) -> Result<Attachment, Refusal> {
        let start = read_start(&file.real_path, text::SNIFFED_BYTES as u64)?;
        snapshot::check_kind(Format::of(&file.name, &start), &start, file.takes_media)?;
        let bytes = read_start(&file.real_path, limits::SOURCE_FILE_BYTES + 1)?;
        self.snapshot(&file.name, &bytes, file.lines, file.takes_media)
    }

    fn push(&mut self, file: Attachment) -> Result<(), Error> {
        self.files.push(file);
        size::check_collected(&self.files)
    }
}

fn decode<'a>(bytes: &'a [u8], path: &str, guessed: &mut Vec<Guessed>) -> text::Decoded<'a> {
    let decoded = text::decode(bytes);
    guessed.extend(decoded.guess().map(|encoding| Guessed {
        path: path.into(),
        encoding,
    }));
    decoded
}

fn check_patterns(patterns: &[String]) -> Result<(), Error> {
    if patterns.len() > limits::PATTERNS {
        let message = format!(
            "{} paths and patterns are given, and the limit is {}; name their folders, or quote a glob",
            patterns.len(),
            limits::PATTERNS
        );
        return Err(Error::new(ErrorCode::TooLarge, message));
    }
    (patterns.iter())
        .try_for_each(|text| limits::check_length("a path or pattern", text, limits::LONG_PATH))
}

#[cfg(test)]
mod tests;
