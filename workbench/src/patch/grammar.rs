//! Parses the patch format.

use std::{iter::Peekable, vec::IntoIter};

use handoff_protocol::paging::shortened;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";
const MAX_OPERATIONS: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation<'a> {
    Add {
        path: &'a str,
        lines: Vec<&'a str>,
    },
    Delete {
        path: &'a str,
    },
    Update {
        path: &'a str,
        move_to: Option<&'a str>,
        chunks: Vec<Chunk<'a>>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// The `@@` lines, outermost first, such as a class and then its method.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<(Sign, &'a str)>,
    pub at_end: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Keep,
    Remove,
    Add,
}

/// The patch's lines, each with its line number.
type Lines<'a> = Peekable<IntoIter<(usize, &'a str)>>;

fn fault((number, line): (usize, &str), what: &str) -> String {
    format!(
        "invalid patch at line {number}, {:?}: {what}",
        shortened(line, 200)
    )
}

pub fn parse(patch: &str) -> Result<Vec<Operation<'_>>, String> {
    let mut lines = body(patch)?;
    let mut operations = Vec::new();
    while let Some(header) = lines.next() {
        let text = header.1.trim();
        let path = |marker| {
            text.strip_prefix(marker)
                .map(str::trim)
                .filter(|path| !path.is_empty())
        };
        operations.push(if let Some(path) = path(ADD) {
            let added = std::iter::from_fn(|| lines.next_if(|(_, line)| line.starts_with('+')));
            Operation::Add { path, lines: added.map(|(_, line)| &line[1..]).collect() }
        } else if let Some(path) = path(DELETE) {
            Operation::Delete { path }
        } else if let Some(path) = path(UPDATE) {
            let moved = lines.next_if(|(_, line)| line.trim().starts_with(MOVE));
            let move_to = moved.map(|(_, line)| line.trim()[MOVE.len()..].trim());
            Operation::Update { path, move_to, chunks: chunks(header, &mut lines)? }
        } else if text.is_empty() && lines.peek().is_none_or(|(_, next)| !next.starts_with('+')) {
            continue;
        } else {
            return Err(fault(header, &format!(
                "this is not a valid hunk header. Use '{ADD} path', '{DELETE} path' or '{UPDATE} path', and start every line of a new file with +"
            )));
        });
        if operations.len() > MAX_OPERATIONS {
            return Err(format!(
                "the patch has over {MAX_OPERATIONS} operations; split it"
            ));
        }
    }
    match operations.is_empty() {
        true => Err("the patch has no operations, so no files were modified".into()),
        false => Ok(operations),
    }
}

/// The lines between `*** Begin Patch` and `*** End Patch`.
fn body(patch: &str) -> Result<Lines<'_>, String> {
    let patch = patch.trim_start_matches('\u{feff}').trim();
    let all: Vec<_> = (1..).zip(patch.lines()).collect();
    let lines = match &all[..] {
        [(_, open), inner @ .., (_, close)]
            if open
                .strip_prefix("<<")
                .is_some_and(|word| word.trim().trim_matches(['\'', '"']) == close.trim()) =>
        {
            inner
        }
        all => all,
    };
    match lines {
        [(_, first), inner @ .., (_, last)] if first.trim() == BEGIN && last.trim() == END => {
            Ok(Vec::from(inner).into_iter().peekable())
        }
        [(_, first), ..] if first.trim() == BEGIN => {
            Err(format!("the last line of the patch must be '{END}'"))
        }
        _ => Err(format!("the first line of the patch must be '{BEGIN}'")),
    }
}

fn chunks<'a>(header: (usize, &'a str), lines: &mut Lines<'a>) -> Result<Vec<Chunk<'a>>, String> {
    let mut chunks: Vec<Chunk> = Vec::new();
    let mut opened = header;
    let belongs =
        |(_, line): &(usize, &str)| !line.starts_with("***") || line.trim_end() == END_OF_FILE;
    while let Some(numbered @ (_, line)) = lines.next_if(belongs) {
        if let Some(anchor) = line.strip_prefix("@@") {
            if chunks.last().is_none_or(|chunk| !chunk.lines.is_empty()) {
                chunks.push(Chunk::default());
            }
            let anchor = anchor.strip_prefix(' ').unwrap_or(anchor);
            if let Some(chunk) = chunks.last_mut().filter(|_| !anchor.trim().is_empty()) {
                chunk.anchors.push(anchor);
            }
            opened = numbered;
            continue;
        }
        if line.is_empty() && chunks.last().is_none_or(|chunk| chunk.at_end) {
            continue;
        }
        if chunks.is_empty() {
            chunks.push(Chunk::default());
        }
        let Some(chunk) = chunks.last_mut().filter(|chunk| !chunk.at_end) else {
            return Err(fault(numbered, "the next chunk must start with @@"));
        };
        let mut letters = line.chars();
        let sign = match letters.next() {
            None | Some(' ') => Sign::Keep,
            Some('-') => Sign::Remove,
            Some('+') => Sign::Add,
            _ if line.trim_end() == END_OF_FILE => {
                chunk.at_end = true;
                continue;
            }
            _ => {
                return Err(fault(
                    numbered,
                    "every line of a chunk starts with a space (context), - or +",
                ));
            }
        };
        chunk.lines.push((sign, letters.as_str()));
    }
    match chunks.last().is_none_or(|chunk| chunk.lines.is_empty()) {
        true => Err(fault(
            opened,
            "the update is empty; even a move needs one line of context",
        )),
        false => Ok(chunks),
    }
}
