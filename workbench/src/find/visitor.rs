//! Matches one file of a search, by its name or its lines.

use std::{io::Read, path::Path, sync::atomic::Ordering::Relaxed};

use cap_std::fs::Dir;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, sinks};
use handoff_protocol::text;

use super::{MAX_FILE_BYTES, MAX_FILES, Mode, Search};
use crate::{files, policy::show};

const HIT_CHARACTERS: usize = 300;

/// Matches files for one thread of a walk.
pub(super) struct Visitor<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) folder: &'a Dir,
    pub(super) top: &'a Path,
    pub(super) shown: &'a str,
    pub(super) matcher: RegexMatcher,
    pub(super) searcher: Searcher,
    pub(super) bytes: Vec<u8>,
}

impl Visitor<'_> {
    /// Matches one file. Returns whether the search should continue.
    pub(super) fn visit(&mut self, file: &Path) -> bool {
        let search = self.search;
        if search.is_over() {
            return false;
        }
        let is_included = |relative: &&Path| {
            (search.include.as_ref()).is_none_or(|include| include.is_match(relative))
        };
        let Some(relative) = file.strip_prefix(self.top).ok().filter(is_included) else {
            return true;
        };
        if search.scanned.fetch_add(1, Relaxed) >= MAX_FILES {
            let _ = search.truncated.set("files");
        }
        // A file that cannot be read has no matches.
        let _ = match search.mode {
            Mode::Name => self.match_name(relative),
            Mode::Content => self.match_content(relative),
        };
        true
    }

    fn match_name(&self, relative: &Path) -> std::io::Result<()> {
        let name = match self.search.by_path {
            true => relative.as_os_str(),
            false => relative.file_name().unwrap_or_default(),
        };
        let matches = match &self.search.name_glob {
            Some(glob) => glob.is_match(relative),
            None => self.matcher.is_match(name.as_encoded_bytes()) == Ok(true),
        };
        if matches {
            files::open_beneath(self.folder, relative)?;
            self.search
                .add(show(self.shown, relative), 0, String::new());
        }
        Ok(())
    }

    fn match_content(&mut self, relative: &Path) -> std::io::Result<()> {
        let file = files::open_beneath(self.folder, relative)?;
        let found = file.metadata()?;
        if !found.is_file() {
            return Ok(());
        }
        if found.len() > MAX_FILE_BYTES {
            self.search.too_large.fetch_add(1, Relaxed);
            return Ok(());
        }
        self.bytes.clear();
        self.bytes.reserve(found.len() as usize + 1);
        file.take(found.len()).read_to_end(&mut self.bytes)?;
        if text::is_binary(&self.bytes) {
            return Ok(());
        }
        let decoded = text::decode(&self.bytes);
        let note = decoded
            .guess()
            .map(|name| format!(" [encoding guessed as {name}]"));
        if !self.search.seeks_marker && self.matcher.is_match(decoded.text.as_bytes()) != Ok(true) {
            return Ok(());
        }
        // Search the masked text, or a series of queries could reveal a credential letter by
        // letter.
        let mut masked = decoded.text.into_owned();
        self.search.mask.apply(&mut masked);
        let sink = sinks::UTF8(|number, line| {
            let at = self
                .matcher
                .find(line.as_bytes())
                .ok()
                .flatten()
                .map_or(0, |hit| hit.start());
            let note = note.as_deref().filter(|_| !line.is_ascii());
            let row = excerpt(line, at) + note.unwrap_or_default();
            Ok(self.search.add(show(self.shown, relative), number, row))
        });
        self.searcher
            .search_slice(&self.matcher, masked.as_bytes(), sink)
    }
}

/// Shortens a long line to the part around its match.
fn excerpt(line: &str, at: usize) -> String {
    let line = line.trim_end();
    if line.chars().nth(HIT_CHARACTERS).is_none() {
        return line.into();
    }
    let start = line.floor_char_boundary(at.saturating_sub(HIT_CHARACTERS / 3));
    let part: String = line[start..].chars().take(HIT_CHARACTERS - 2).collect();
    let dots = |cut| if cut { "…" } else { "" };
    format!(
        "{}{part}{}",
        dots(start > 0),
        dots(start + part.len() < line.len())
    )
}
