//! Splits a unified diff into files and hunks, with each line's number.

use super::source::{Line, Source};

#[derive(Default)]
pub struct FileDiff<'a> {
    /// `None`: the file is new.
    pub old_path: Option<String>,
    /// `None`: the file was deleted.
    pub new_path: Option<String>,
    hunks: Vec<Hunk<'a>>,
}

struct Hunk<'a> {
    old_start: u32,
    new_start: u32,
    /// The hunk's lines, each with its leading sign.
    lines: Vec<(char, &'a str)>,
}

impl FileDiff<'_> {
    pub fn path(&self) -> Option<&str> {
        self.new_path.as_deref().or(self.old_path.as_deref())
    }

    /// Each hunk, without its lines that have the sign `without`.
    pub fn sources(&self, without: Option<char>) -> Vec<Source> {
        let source_of = |hunk: &Hunk<'_>| {
            let (mut source, mut old, mut new) =
                (Source::default(), hunk.old_start, hunk.new_start);
            for &(sign, text) in &hunk.lines {
                let number = if self.new_path.is_some() {
                    new.max(1)
                } else {
                    old
                };
                let deleted = (sign == '-').then_some(old);
                if Some(sign) != without {
                    source.push(text, Line { number, deleted });
                }
                old = old.saturating_add(u32::from(sign != '+'));
                new = new.saturating_add(u32::from(sign != '-'));
            }
            source
        };
        self.hunks.iter().map(source_of).collect()
    }
}

pub fn parse(diff: &str) -> Vec<FileDiff<'_>> {
    let mut files: Vec<FileDiff<'_>> = Vec::new();
    // Only the counts tell a deleted line that starts with `-- ` from a file's header.
    let (mut old_left, mut new_left) = (0u32, 0u32);
    for line in diff.lines().filter(|line| !line.starts_with('\\')) {
        let sign = line.chars().next().unwrap_or(' ');
        if (old_left > 0 || new_left > 0) && " +-".contains(sign) {
            old_left = old_left.saturating_sub(u32::from(sign != '+'));
            new_left = new_left.saturating_sub(u32::from(sign != '-'));
            if let Some(hunk) = files.last_mut().and_then(|file| file.hunks.last_mut()) {
                hunk.lines.push((sign, line.get(1..).unwrap_or_default()));
            }
            continue;
        }
        (old_left, new_left) = (0, 0);
        if let Some(name) = line.strip_prefix("--- ") {
            files.push(FileDiff {
                old_path: path_in(name, "a/"),
                ..FileDiff::default()
            });
        } else if let (Some(name), Some(file)) = (line.strip_prefix("+++ "), files.last_mut()) {
            file.new_path = path_in(name, "b/");
        } else if let (Some([old, new]), Some(file)) = (ranges(line), files.last_mut()) {
            (old_left, new_left) = (old.1, new.1);
            file.hunks.push(Hunk {
                old_start: old.0,
                new_start: new.0,
                lines: Vec::new(),
            });
        }
    }
    files
}

fn path_in(header: &str, prefix: &str) -> Option<String> {
    let name = header.split('\t').next()?;
    // Git's usual escapes in a quoted name are JSON's too.
    let name = serde_json::from_str::<String>(name).unwrap_or_else(|_| name.into());
    (name != "/dev/null").then(|| name.strip_prefix(prefix).unwrap_or(&name).into())
}

/// The start and length of each side, from `@@ -1,2 +3,4 @@`.
fn ranges(line: &str) -> Option<[(u32, u32); 2]> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let range = |text: &str| -> Option<(u32, u32)> {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        Some((start.parse().ok()?, length.parse().ok()?))
    };
    Some([range(old)?, range(rest.split(' ').next()?)?])
}
