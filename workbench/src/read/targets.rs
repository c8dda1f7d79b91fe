//! Expands a call's paths, with their globs and line ranges, into the targets to read.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::DirEntry;
use globset::GlobBuilder;
use handoff_protocol::{Error, ErrorCode, paging};

use crate::{
    Result,
    files::Place,
    find::is_output_folder,
    policy::{ResolvedPath, View},
};

const MAX_TARGETS: usize = 40;
const MAX_MATCHES: usize = 20;
const MAX_SCANNED: usize = 5000;
/// The most entries read from one folder, which limits memory use.
const MAX_LISTED: usize = 50_000;

/// An inclusive range of lines, counted from 1.
#[derive(Debug, Clone, Copy)]
pub struct Lines {
    pub first: u64,
    pub last: u64,
}

impl Lines {
    pub fn new(first: Option<u64>, last: Option<u64>) -> Result<Self> {
        let (first, last) = (first.unwrap_or(1), last.unwrap_or(u64::MAX));
        match 1 <= first && first <= last {
            true => Ok(Self { first, last }),
            false => Err(Error::invalid(
                "Lines are counted from 1, and the last cannot come before the first.",
            )),
        }
    }
}

pub struct Target {
    pub asked: String,
    pub resolved: Result<ResolvedPath>,
    pub lines: Lines,
}

impl Target {
    pub fn size(&self) -> u64 {
        let found = self
            .resolved
            .as_ref()
            .ok()
            .and_then(|resolved| resolved.found.as_ref());
        let of_lines = (self.lines.last - self.lines.first + 1).saturating_mul(80);
        found.map_or(0, |found| found.len().min(of_lines))
    }
}

/// Returns the targets, and a note for each limit that was reached.
pub fn expand(view: &View, paths: &[String], usual: Lines) -> (Vec<Target>, String) {
    let (mut targets, mut notes) = (Vec::new(), String::new());
    for asked in paths {
        let exists = |path: &str| {
            view.find(path)
                .is_ok_and(|resolved| resolved.found.is_some())
        };
        let (path, lines) = match without_range(asked) {
            Some((path, first, last)) if !exists(asked) => (path, Lines::new(Some(first), last)),
            _ => (asked.as_str(), Ok(usual)),
        };
        let matched = lines.and_then(|lines| match path.contains(['*', '?']) && !exists(path) {
            true => Ok((glob(view, path, &mut notes)?, lines)),
            false => Ok((vec![path.into()], lines)),
        });
        match matched {
            Ok((paths, lines)) => targets.extend(paths.into_iter().map(|asked| Target {
                resolved: view.find(&asked),
                asked,
                lines,
            })),
            Err(error) => targets.push(Target {
                asked: asked.clone(),
                resolved: Err(error),
                lines: usual,
            }),
        }
    }
    if targets.len() > MAX_TARGETS {
        notes += &format!(
            "\n[only the first {MAX_TARGETS} of {} files are shown]",
            targets.len()
        );
        targets.truncate(MAX_TARGETS);
    }
    (targets, notes)
}

fn without_range(path: &str) -> Option<(&str, u64, Option<u64>)> {
    let (path, range) = path.rsplit_once(':')?;
    Some(match range.split_once('-') {
        Some((first, last)) => (path, first.parse().ok()?, Some(last.parse().ok()?)),
        None => (path, range.parse().ok()?, None),
    })
}

/// A folder's entries, sorted by name, without the hidden ones.
pub fn entries(view: &View, place: &Place) -> io::Result<Vec<(String, DirEntry)>> {
    let path = place.path();
    let mut entries = Vec::new();
    for entry in place.open_folder()?.entries()?.take(MAX_LISTED) {
        let entry = entry?;
        let name = entry.file_name();
        if !view
            .guard
            .hides(&path.join(&name), entry.file_type()?.is_dir())
        {
            entries.push((name.to_string_lossy().into_owned(), entry));
        }
    }
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn glob(view: &View, path: &str, notes: &mut String) -> Result<Vec<String>> {
    let (area, relative) = view.split(path)?;
    let names: Vec<_> = relative.iter().map(|name| name.to_string_lossy()).collect();
    let fixed = names
        .iter()
        .take_while(|name| !name.contains(['*', '?']))
        .count();
    let start = view.find(&area.show(&relative.iter().take(fixed).collect::<PathBuf>()))?;
    // Only `*` and `?` are wildcards, because brackets are common in real names such as `[id].tsx`.
    let pattern: String = names[fixed..]
        .join("/")
        .chars()
        .map(|letter| match letter {
            '*' | '?' => letter.to_string(),
            _ => globset::escape(&letter.to_string()),
        })
        .collect();
    let built = GlobBuilder::new(&pattern)
        .literal_separator(true)
        .backslash_escape(false)
        .build();
    let matcher = built.and_then(|glob| globset::GlobSet::new([glob]));
    let matcher =
        matcher.map_err(|error| Error::invalid(format!("This is no glob: {}.", error.kind())))?;
    let deepest = if pattern.contains("**") {
        usize::MAX
    } else {
        names.len() - fixed
    };

    let (mut matches, mut scanned) = (Vec::new(), 0);
    let mut folders = VecDeque::from([PathBuf::new()]);
    let cap = 'scan: loop {
        let Some(folder) = folders.pop_front() else {
            break None;
        };
        for (name, entry) in entries(view, &start.place.join(&folder)).unwrap_or_default() {
            scanned += 1;
            if scanned > MAX_SCANNED {
                break 'scan Some(format!("only {MAX_SCANNED} entries were scanned"));
            }
            let below = folder.join(&name);
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if below.iter().count() < deepest
                    && (pattern.contains(&name)
                        || !is_output_folder(&start.place.join(&below).path(), &view.roots))
                {
                    folders.push_back(below);
                }
            } else if matcher.is_match(&below) {
                if matches.len() == MAX_MATCHES {
                    break 'scan Some(format!("only the first {MAX_MATCHES} matches are shown"));
                }
                matches.push(
                    Path::new(&start.shown)
                        .join(below)
                        .to_string_lossy()
                        .into_owned(),
                );
            }
        }
    };
    if let Some(cap) = cap {
        *notes += &format!(
            "\n[{}: {cap}; narrow it, or use find]",
            paging::shortened(path, 80)
        );
    }
    match matches.is_empty() {
        true => Err(Error::new(ErrorCode::NotFound, "No file matches.")),
        false => Ok(matches),
    }
}
