//! The `find` tool.

mod fingerprint;
mod tracked;
mod visitor;
mod walker;

use std::{
    path::Path,
    sync::{Mutex, OnceLock, PoisonError, atomic::AtomicUsize},
    time::{Duration, Instant},
};

use globset::{GlobBuilder, GlobSet};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder};
use handoff_protocol::{Error, limits::check_length, paging, tools::Output};
use handoff_secrets::masking::Mask;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::{fingerprint::fingerprint, walker::is_output_folder};
use self::{visitor::Visitor, walker::Walk};
use crate::{
    Result, check_count,
    policy::{ResolvedPath, View},
};

const LONGEST_SEARCH: Duration = Duration::from_secs(10);
const MAX_FILES: usize = 400_000;
const MAX_FILE_BYTES: u64 = 2 * 1024 * 1024;
const MAX_RESULTS: usize = 500;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    #[default]
    Name,
    Content,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// A part of a name or a glob, or the text to find in a line.
    #[schemars(length(min = 1, max = 1000))]
    query: String,
    /// The folder or file to search. Leave it out for all that this chat has.
    path: Option<String>,
    /// What to search; `name` unless given.
    mode: Option<Mode>,
    /// Only files that match this glob, such as `*.rs`.
    #[schemars(length(max = 200))]
    include: Option<String>,
    /// Names of folders to skip, perhaps ending in `*`. They replace the usual ones: .git, and outside a repository node_modules and the like.
    #[schemars(length(max = 50))]
    exclude: Option<Vec<String>>,
    /// Tell capitals from small letters.
    case_sensitive: Option<bool>,
    /// The query is a regular expression. For `content` only.
    regex: Option<bool>,
    /// 50 unless given.
    #[schemars(range(min = 1, max = MAX_RESULTS))]
    max_results: Option<usize>,
    /// Also search what git ignores.
    include_ignored: Option<bool>,
}

struct Search<'a> {
    view: &'a View,
    mask: &'a Mask,
    /// The query may match the mask's marker, so a file can match after masking although it does
    /// not before.
    seeks_marker: bool,
    mode: Mode,
    matcher: RegexMatcher,
    /// The query as a glob, if it is a name with wildcards.
    name_glob: Option<GlobSet>,
    by_path: bool,
    include: Option<GlobSet>,
    /// The folder names to skip, or `None` for the defaults.
    exclude: Option<Vec<String>>,
    include_ignored: bool,
    most: usize,
    deadline: Instant,
    scanned: AtomicUsize,
    too_large: AtomicUsize,
    /// Each hit's path, line number and text.
    hits: Mutex<Vec<(String, u64, String)>>,
    truncated: OnceLock<&'static str>,
}

fn glob(field: &str, pattern: &str, case_sensitive: bool) -> Result<GlobSet> {
    let anywhere = format!(
        "**/{}",
        pattern.trim_start_matches("**/").trim_start_matches('/')
    );
    let glob = GlobBuilder::new(&anywhere)
        .literal_separator(true)
        .case_insensitive(!case_sensitive)
        .build();
    (glob.and_then(|glob| GlobSet::new([glob])))
        .map_err(|error| Error::invalid(format!("{field} is no glob: {}.", error.kind())))
}

pub fn find(view: &View, mask: &Mask, input: Input) -> Result<Output> {
    let started = Instant::now();
    let starts = match input.path.as_deref() {
        None | Some("/" | "") => {
            let is_outermost = |path: &Path| {
                !view.areas.iter().any(|other| {
                    path.parent()
                        .is_some_and(|parent| parent.starts_with(other.place.path()))
                })
            };
            // If the first area is a worktree inside its repository, search only the worktree.
            let inner = view
                .areas
                .first()
                .filter(|first| !is_outermost(&first.place.path()));
            let areas = inner.map_or(&view.areas[..], std::slice::from_ref);
            areas
                .iter()
                .map(|area| view.find(&area.shown))
                .collect::<Result<_>>()?
        }
        Some(path) => vec![view.find(path)?],
    };
    let search = Search::new(view, mask, input, started)?;
    starts.iter().try_for_each(|start| search.walk(start))?;
    Ok(search.report(started).into())
}

impl<'a> Search<'a> {
    fn new(view: &'a View, mask: &'a Mask, input: Input, started: Instant) -> Result<Self> {
        let query = &input.query;
        let (mode, regex) = (input.mode.unwrap_or_default(), input.regex == Some(true));
        let case_sensitive = input.case_sensitive == Some(true);
        check_length("query", query, 1000)?;
        check_length("include", input.include.as_deref().unwrap_or_default(), 200)?;
        if query.trim().is_empty() || query.contains('\n') {
            return Err(Error::invalid("query must be one line, and not blank."));
        }
        if regex && mode == Mode::Name {
            return Err(Error::invalid(
                "regex needs mode `content`; a name may hold * and ?.",
            ));
        }
        let most = input.max_results.unwrap_or(50);
        check_count("max_results", most, 1, MAX_RESULTS)?;
        let exclude = input.exclude;
        let excluded = exclude.as_ref().map_or(0, Vec::len);
        check_count("The number of folders to exclude", excluded, 0, 50)?;
        let matcher = RegexMatcherBuilder::new()
            .fixed_strings(!regex)
            .case_insensitive(!case_sensitive)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(query)
            .map_err(|error| Error::invalid(format!("query is no regular expression: {error}")))?;
        let has_wildcard = mode == Mode::Name && query.contains(['*', '?']);
        Ok(Self {
            view,
            mask,
            seeks_marker: query.contains("REDACTED"),
            mode,
            matcher,
            name_glob: has_wildcard
                .then(|| glob("query", query, case_sensitive))
                .transpose()?,
            by_path: query.contains('/'),
            include: (input.include.filter(|pattern| !pattern.is_empty()))
                .map(|pattern| glob("include", &pattern, case_sensitive))
                .transpose()?,
            exclude,
            include_ignored: input.include_ignored == Some(true),
            most,
            deadline: started + LONGEST_SEARCH,
            scanned: AtomicUsize::new(0),
            too_large: AtomicUsize::new(0),
            hits: Mutex::default(),
            truncated: OnceLock::new(),
        })
    }

    /// Searches below `start`. The walker uses plain paths, so each file that it finds is reopened
    /// from a handle.
    fn walk(&self, start: &ResolvedPath) -> Result<()> {
        start.found.as_ref().ok_or_else(|| start.missing())?;
        let (top, shown) = match start.is_folder() {
            true => (start.place.clone(), start.shown.as_str()),
            false => (
                start.place.parent().ok_or_else(|| start.missing())?,
                start.nearest.as_str(),
            ),
        };
        let folder = top.open_folder().map_err(|error| start.failure(&error))?;
        let top = top.path();
        let start = start.place.path();
        let excludes = |path: &Path, is_folder: bool| {
            let name = path.file_name().filter(|_| is_folder && path != start);
            // Check the deadline here too, because a tree with only folders never reaches the
            // visitor.
            is_folder && self.is_over()
                || self.view.guard.hides(path, is_folder)
                || name.is_some_and(|name| self.excludes(&name.to_string_lossy()))
        };
        let walk = Walk {
            roots: &self.view.roots,
            start: &start,
            include_ignored: self.include_ignored,
            skip_usual: self.exclude.is_none(),
            excludes: &excludes,
        };
        walk.run(|| {
            let searcher = SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .build();
            let mut visitor = Visitor {
                search: self,
                folder: &folder,
                top: &top,
                shown,
                matcher: self.matcher.clone(),
                searcher,
                bytes: Vec::new(),
            };
            move |file: &Path| visitor.visit(file)
        });
        Ok(())
    }

    fn is_over(&self) -> bool {
        if Instant::now() > self.deadline {
            let _ = self.truncated.set("time");
        }
        self.truncated.get().is_some()
    }

    fn excludes(&self, name: &str) -> bool {
        self.exclude
            .iter()
            .flatten()
            .any(|excluded| match excluded.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => name == excluded.trim_end_matches('/'),
            })
    }

    /// Adds a hit. Returns `false` if the limit had already been reached.
    fn add(&self, path: String, line: u64, text: String) -> bool {
        let mut hits = self.hits.lock().unwrap_or_else(PoisonError::into_inner);
        if hits.len() == self.most {
            let _ = self.truncated.set("limit");
            return false;
        }
        hits.push((path, line, text));
        true
    }

    fn report(self, started: Instant) -> String {
        let mut hits = self
            .hits
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        hits.sort();
        let (mut rows, mut count, mut used) = (String::new(), 0, 0);
        for (path, line, text) in hits {
            let row = match self.mode {
                Mode::Name => format!("\n{path}"),
                Mode::Content => format!("\n{path}:{line}: {text}"),
            };
            used += paging::weight(&row);
            if used > paging::PAGE_WEIGHT {
                let _ = self.truncated.set("limit");
                break;
            }
            rows += &row;
            count += 1;
        }
        let mut text = match count {
            0 => "No matches".into(),
            count => format!("{count} matches{rows}"),
        };
        let (scanned, elapsed) = (self.scanned.into_inner(), started.elapsed().as_millis());
        text += &format!(
            "\n\nfiles_scanned: {scanned}\nelapsed_ms: {elapsed}\nresults_returned: {count}"
        );
        if let large @ 1.. = self.too_large.into_inner() {
            text += &format!("\nskipped_over_2_mib: {large}");
        }
        if let Some(why) = self.truncated.get() {
            text += &format!("\ntruncated: {why}");
        }
        text
    }
}
