//! A model reads past a terminal's colours, line numbers, file names and a diff's signs. So the
//! rules also run on views of a text without them, and what they find is mapped back.

use std::{collections::HashSet, ops::Range};

use super::{
    Finding,
    search::{Search, ahead, span_of},
};

/// The slices of a text that make up a view. It is empty if the text has nothing to strip.
type View = fn(&str) -> Vec<&str>;
type Rules<'a> = &'a dyn Fn(&str) -> Vec<Finding>;

/// The views in order from the outermost layer to the innermost, as in `git diff | grep -n
/// --color=always`.
const VIEWS: [View; 4] = [
    without_colours,
    without_gutter,
    |text| side_of_diff(text, ['-', '<']),
    |text| side_of_diff(text, ['+', '>']),
];
const LONGEST_PATH: usize = 300;

pub(super) fn find(text: &str, rules: Rules) -> Vec<Finding> {
    find_through(&VIEWS, text, rules)
}

fn find_through(views: &[View], text: &str, rules: Rules) -> Vec<Finding> {
    let mut findings = rules(text);
    for (number, view) in views.iter().enumerate() {
        let (mut joined, mut starts) = (String::new(), Vec::new());
        for slice in view(text).into_iter().filter(|slice| !slice.is_empty()) {
            starts.push((joined.len(), span_of(text, slice).start));
            joined += slice;
        }
        if joined.is_empty() {
            continue;
        }
        let place = |at: usize| {
            let (in_view, in_text) = starts[starts.partition_point(|(start, _)| *start <= at) - 1];
            in_text + at - in_view
        };
        let widen = |span: Range<usize>| place(span.start)..place(span.end - 1) + 1;
        let found = find_through(&views[number + 1..], &joined, rules).into_iter();
        findings.extend(found.filter(|it| !it.span.is_empty()).map(|it| Finding {
            kind: it.kind,
            span: widen(it.span),
        }));
    }
    findings
}

/// This also strips the NULs between the letters of UTF-16 text.
fn without_colours(text: &str) -> Vec<&str> {
    static GAPS: Search = Search::new(&[], r"\x00+|\x1b\[[0-9;]*[mK]");
    if !text.contains('\0') && !text.contains('\x1b') {
        return Vec::new();
    }
    let (mut slices, mut done) = (Vec::new(), 0);
    for gap in GAPS.regex().find_iter(text.as_bytes()) {
        slices.push(&text[done..gap.start()]);
        done = gap.end();
    }
    slices.push(&text[done..]);
    slices
}

/// What `strip` leaves of each line. The other lines are left empty, so no rule reads them twice.
fn stripped_lines<'a>(
    text: &'a str,
    mut strip: impl FnMut(&'a str) -> Option<&'a str>,
) -> Vec<&'a str> {
    let mut is_changed = false;
    let lines = text.split_inclusive('\n').map(|line| {
        let rest = strip(line);
        is_changed |= rest.is_some();
        rest.unwrap_or(&line[line.trim_end_matches('\n').len()..])
    });
    let lines = lines.collect();
    if is_changed { lines } else { Vec::new() }
}

/// The rest of the line after a line number and one of `separators`.
fn after_number<'a>(line: &'a str, separators: &[&str]) -> Option<&'a str> {
    let rest = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let after = separators.iter().find_map(|it| rest.strip_prefix(it));
    after.filter(|_| rest.len() < line.len())
}

/// The file that `grep` names before a matching line, with the revision that `git grep` adds.
fn path_of_match(line: &str) -> Option<&str> {
    let start = ahead(line, 0, LONGEST_PATH);
    if start.starts_with([' ', '\t']) {
        return None;
    }
    let (first, rest) = start.split_once(':')?;
    let is_path = |it: &str| it.contains(['.', '/']) && !it.contains([' ', '"', '(', '=']);
    let has_number = after_number(rest, &[":"]).is_some();
    // `01-db.yaml:2:` names a file, and `3-tls.key: …` is a line's number and text.
    if after_number(start, &[":", "-"]).is_some() {
        return (is_path(first) && has_number).then_some(first);
    }
    if is_path(first) || has_number {
        return Some(first);
    }
    let (second, rest) = rest.split_once(':')?;
    (is_path(second) && after_number(rest, &[":"]).is_some())
        .then(|| &start[..first.len() + 1 + second.len()])
}

/// A word such as `config` counts as a file name only if a neighbouring line starts with it too.
fn shared_path<'a>(line: &'a str, neighbour: &str) -> Option<&'a str> {
    let start = (!line.starts_with([' ', '\t'])).then(|| ahead(line, 0, LONGEST_PATH))?;
    let (path, _) = start.split_once(':')?;
    let is_shared = neighbour.strip_prefix(path)?.starts_with([':', '-']);
    (is_shared && path.contains(char::is_alphabetic)).then_some(path)
}

/// The rest of the line after `path:12:`, `path-13-`, `path:` or `path-`. A path may itself contain
/// dashes and numbers, so only the paths seen on matching lines count.
fn after_path<'a>(line: &'a str, paths: &HashSet<&str>) -> Option<&'a str> {
    if paths.is_empty() {
        return None;
    }
    let ends = ahead(line, 0, LONGEST_PATH).match_indices([':', '-']);
    let mut rests = (ends.filter(|(end, _)| paths.contains(&line[..*end])))
        .map(|(end, separator)| (&line[end + 1..], separator));
    let numbered = (rests.clone()).find_map(|(rest, separator)| after_number(rest, &[separator]));
    numbered.or_else(|| Some(rests.next()?.0))
}

/// Without what `cat -n`, `nl`, `bat`, `grep` and `git blame` put before each line.
fn without_gutter(text: &str) -> Vec<&str> {
    let pairs = text.lines().zip(text.lines().skip(1));
    let shared = pairs.filter_map(|(one, next)| shared_path(one, next).or(shared_path(next, one)));
    let paths: HashSet<_> = text
        .lines()
        .filter_map(path_of_match)
        .chain(shared)
        .collect();
    stripped_lines(text, |line| {
        let padded = line.trim_start_matches(' ');
        after_number(padded, &["\t", " │ ", " | ", "→"])
            .or_else(|| after_blame(line))
            .or_else(|| after_path(line, &paths))
            .or_else(|| after_number(line, &[":", "-"]))
    })
}

/// The rest of the line after a `git blame` prefix such as `1a2b3c4d (Author 2031-03-04 10:00:01
/// +0000 12) `.
fn after_blame(line: &str) -> Option<&str> {
    let (commit, _) = ahead(line, 0, 42).split_once(' ')?;
    let is_commit = commit.len() >= 7
        && commit
            .bytes()
            .all(|it| it.is_ascii_hexdigit() || it == b'^');
    let (label, rest) = is_commit.then(|| line.split_once(") "))??;
    label.ends_with(char::is_numeric).then_some(rest)
}

/// The old or the new text of a diff: without signs, and without the lines that have `other_side`'s.
fn side_of_diff(text: &str, other_side: [char; 2]) -> Vec<&str> {
    // Lists in YAML and Markdown also start with dashes, so dashes alone do not make a diff.
    let marks = ["+", "@@ ", "> ", "< "];
    if !(text.lines()).any(|line| marks.iter().any(|mark| line.starts_with(mark))) {
        return Vec::new();
    }
    stripped_lines(text, |line| {
        let signs = ["+", "-", " ", "> ", "< "];
        let rest = signs.iter().find_map(|sign| line.strip_prefix(sign))?;
        Some(if line.starts_with(other_side) {
            &rest[..0]
        } else {
            rest
        })
    })
}
