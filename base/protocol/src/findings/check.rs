//! Checks findings against the files and the diff that a task sent. It never looks at the disk.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Check, Finding,
    diff::{self, FileDiff},
    source::{Match, Source, tokens},
};
use crate::Attachment;

/// A line that was rewritten or moved by no more than this still counts as being in the file.
const NEARBY: u32 = 10;

/// What the model was given.
pub struct Snapshot<'a> {
    /// The workspace's folder.
    pub root: &'a str,
    pub files: &'a [Attachment],
    pub diff: Option<&'a str>,
}

/// All that a snapshot shows of one file.
#[derive(Default)]
struct Code {
    current: Vec<Source>,
    /// The hunks as they were, and as the diff shows them.
    with_deleted: Vec<Source>,
    /// Text from a PDF or a notebook, whose lines are not the file's.
    extracted: Vec<Source>,
}

/// Sets each finding's `check`, corrects its place, and puts the most severe first.
pub fn check(findings: &mut [Finding], snapshot: &Snapshot<'_>) {
    // A long diff is attached as a file, and one may be piped in.
    let (attached_diffs, files): (Vec<&Attachment>, Vec<&Attachment>) = (snapshot.files.iter())
        .partition(|file| file.details.generated && file.content.starts_with("diff --git"));
    let texts = attached_diffs.iter().map(|file| file.content.as_str());
    let diffs: Vec<_> = texts.chain(snapshot.diff).flat_map(diff::parse).collect();
    let known: BTreeSet<&str> = (files.iter().map(|file| file.relative_path.as_str()))
        .chain(diffs.iter().filter_map(FileDiff::path))
        .collect();

    let mut by_path: BTreeMap<String, Vec<&mut Finding>> = BTreeMap::new();
    for finding in findings.iter_mut() {
        (finding.check, finding.claimed) = (Check::Unchecked, None);
        if finding.file.trim().is_empty() {
            continue;
        }
        let Some(path) = within(&finding.file, snapshot.root, &known) else {
            finding.check = Check::Outside;
            continue;
        };
        match meant(&path, &known, &diffs) {
            Some(meant) => {
                finding.file = path;
                by_path.entry(meant.into()).or_default().push(finding);
            }
            None => (finding.file, finding.check) = (path, Check::NotSent),
        }
    }
    for (path, findings) in by_path {
        let code = Code::of(&path, &files, &diffs);
        for finding in findings {
            locate(finding, &path, &code);
        }
    }
    findings.sort_by_key(|finding| (finding.severity.is_none(), finding.severity));
}

/// The path as the task would spell it. `None`: it leads outside the workspace.
fn within(given: &str, root: &str, known: &BTreeSet<&str>) -> Option<String> {
    let given = given.trim().trim_matches('`');
    if known.contains(given) {
        return Some(given.into());
    }
    let (path, root) = (given.replace('\\', "/"), root.replace('\\', "/"));
    let root = root.trim_end_matches('/');
    // The local tools show the workspace as `/NAME`.
    let name = &root[root.rfind('/').unwrap_or(0)..];
    let below = |folder: &str| path.strip_prefix(folder)?.strip_prefix('/');
    let path = below(root).or_else(|| below(name)).unwrap_or(&path);
    let has_drive_or_scheme = path.split('/').next().is_some_and(|it| it.ends_with(':'));
    if path.starts_with('/') || path.starts_with("~/") || has_drive_or_scheme {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The file that `path` names: exactly, with a diff's prefix, by its old name, or by the end of its path.
fn meant<'a>(path: &str, known: &BTreeSet<&'a str>, diffs: &'a [FileDiff<'_>]) -> Option<&'a str> {
    let bare = (path.strip_prefix("a/").or(path.strip_prefix("b/"))).unwrap_or(path);
    if let Some(exact) = known.get(path).or(known.get(bare)) {
        return Some(*exact);
    }
    if let Some(renamed) = (diffs.iter()).find(|file| file.old_path.as_deref() == Some(bare)) {
        return renamed.path();
    }
    let ending = format!("/{path}");
    let mut longer = known.iter().copied().filter(|it| it.ends_with(&ending));
    longer.next().filter(|_| longer.next().is_none())
}

impl Code {
    fn of(path: &str, files: &[&Attachment], diffs: &[FileDiff<'_>]) -> Self {
        let mut code = Self::default();
        for file in files.iter().filter(|file| file.relative_path == path) {
            let source = Source::of_text(&file.content, file.details.first_line());
            match file.details.extracted {
                true => code.extracted.push(source),
                false => code.current.push(source),
            }
        }
        for diff in diffs.iter().filter(|diff| diff.path() == Some(path)) {
            code.current.extend(diff.sources(Some('-')));
            code.with_deleted.extend(diff.sources(Some('+')));
            code.with_deleted.extend(diff.sources(None));
        }
        code
    }

    /// Matches in the present file come first.
    fn find(&self, parts: &[String], near: u32) -> Vec<Match> {
        let search = |sources: &[Source]| -> Vec<Match> {
            (sources.iter().flat_map(|source| source.find(parts, near))).collect()
        };
        let mut current = search(&self.current);
        // A file and its hunks show the same lines.
        current.sort_by_key(|found| found.first);
        current.dedup_by_key(|found| found.first);
        let mut deleted = search(&self.with_deleted);
        deleted.retain(|old| {
            let is_near = |new: &Match| new.first.abs_diff(old.first) <= NEARBY;
            old.deleted.is_some() && !current.iter().any(is_near)
        });
        [current, deleted].concat()
    }
}

fn locate(finding: &mut Finding, path: &str, code: &Code) {
    let given = finding.location();
    let is_same_file =
        [path.to_owned(), format!("a/{path}"), format!("b/{path}")].contains(&finding.file);
    let claim = (finding.line).map(|first| (first, finding.end_line.unwrap_or(first).max(first)));
    let readings = readings(&finding.quote);
    if readings.is_empty() {
        return;
    }
    let near = claim.map_or(1, |(first, _)| first);
    let mut found = readings.iter().map(|parts| code.find(parts, near));
    let matches = found
        .find(|matches| !matches.is_empty())
        .unwrap_or_default();
    let distance = |found: &&Match| {
        let by_old_number = found.deleted.map_or(u32::MAX, |old| old.abs_diff(near));
        (near
            .clamp(found.first, found.last.max(found.first))
            .abs_diff(near))
        .min(by_old_number)
    };
    let is_at_claim = |found: &&Match| {
        found.deleted.is_none()
            && claim.is_some_and(|(first, last)| {
                (first <= found.first && found.last <= last)
                    || (found.first <= first && last <= found.last)
            })
    };
    let is_masked = || {
        let quote = tokens(&finding.quote);
        claim.is_some_and(|(first, last)| {
            (code.current.iter()).any(|source| source.is_masked_form_of(&quote, first, last))
        })
    };
    let is_extracted = || {
        let has = |source: &Source| readings.iter().any(|it| !source.find(it, 1).is_empty());
        code.extracted.iter().any(has)
    };
    let span = |found: &Match| Some((found.first, found.last));
    let current = matches.iter().filter(|it| it.deleted.is_none()).count();
    let (check, lines) = match (
        matches.iter().find(is_at_claim),
        matches.iter().min_by_key(distance),
    ) {
        (Some(found), _) if found.first < near => (Check::Matched, claim),
        (Some(found), _) => (Check::Matched, span(found)),
        (_, Some(found)) if found.deleted.is_some() => (Check::Deleted, span(found)),
        (_, Some(found)) if current > 1 => (Check::Ambiguous, span(found)),
        (_, Some(found)) if claim.is_none() => (Check::Matched, span(found)),
        (_, Some(found)) => (Check::Corrected, span(found)),
        _ if is_masked() => (Check::Matched, claim),
        _ if is_extracted() => (Check::Matched, None),
        // Only a guess led to this file, so the model may have meant one that was not sent.
        _ if !is_same_file => {
            finding.check = Check::NotSent;
            return;
        }
        _ => (Check::NotFound, claim),
    };
    finding.check = match check {
        Check::Matched if !is_same_file => Check::Corrected,
        check => check,
    };
    finding.file = path.into();
    (finding.line, finding.end_line) = lines.unzip();
    let was_moved = matches!(
        finding.check,
        Check::Corrected | Check::Ambiguous | Check::Deleted
    );
    finding.claimed = Some(given).filter(|given| was_moved && *given != finding.location());
}

/// The possible readings of a quote, the most literal first. Each is a list of the tokens of the
/// quote's parts.
fn readings(quote: &str) -> Vec<Vec<String>> {
    let is_code = |line: &&str| !line.trim_start().starts_with("```") && !line.starts_with("@@");
    let plain: Vec<&str> = quote.lines().filter(is_code).collect();
    let unnumbered = strip_all(&plain, without_gutter);
    let unsigned = strip_all(unnumbered.as_deref().unwrap_or(&plain), |line| {
        line.strip_prefix(['+', '-', ' '])
    });
    let inline = quote
        .trim()
        .strip_prefix('`')
        .and_then(|it| it.strip_suffix('`'));
    let forms = [
        Some(quote.lines().collect()),
        Some(plain),
        unnumbered,
        unsigned,
        inline.map(|it| vec![it]),
    ];
    let forms: Vec<Vec<&str>> = forms.into_iter().flatten().collect();

    let whole = forms.iter().map(|lines| vec![tokens(&lines.join("\n"))]);
    let in_parts = forms.iter().map(|lines| {
        let lines = lines
            .iter()
            .map(|line| if is_elision(line) { "..." } else { *line });
        let text = Vec::from_iter(lines).join("\n").replace('…', "...");
        text.split("...").map(tokens).collect::<Vec<_>>()
    });
    let mut readings: Vec<Vec<String>> = Vec::new();
    for mut parts in whole.chain(in_parts) {
        parts.retain(|part| !part.is_empty());
        if !parts.is_empty() && !readings.contains(&parts) {
            readings.push(parts);
        }
    }
    readings
}

/// `None` unless every line of code has what `strip` takes off.
fn strip_all<'a>(lines: &[&'a str], strip: fn(&str) -> Option<&str>) -> Option<Vec<&'a str>> {
    let stripped = |line: &&'a str| match line.trim().is_empty() || is_elision(line) {
        true => Some(*line),
        false => strip(line),
    };
    lines.iter().map(stripped).collect()
}

/// Takes off a line number such as `12\t`, `12:`, `L12 |` or `12→`.
fn without_gutter(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let line = line.strip_prefix('L').unwrap_or(line);
    let rest = line.trim_start_matches(|it: char| it.is_ascii_digit());
    let after_bar = rest
        .trim_start_matches(' ')
        .strip_prefix([':', '|', '│', '→']);
    let after_space = (rest.is_empty() || rest.starts_with([' ', '\t'])).then_some(rest);
    after_bar
        .or(after_space)
        .filter(|_| rest.len() < line.len())
}

/// A line such as `...` or `// ...`, which stands for lines that were left out.
fn is_elision(line: &str) -> bool {
    let bare = line.trim_matches(|it: char| it.is_whitespace() || "/#*-;<>![]()".contains(it));
    ["...", "…"].contains(&bare)
}
