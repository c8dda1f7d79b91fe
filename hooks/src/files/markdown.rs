//! The rule and the skill: files of our own, or a marked block in one of the user's.

use std::ops::Range;

use handoff_protocol::brief::{BLOCK_BEGIN as BEGIN, BLOCK_END as END};

use super::{Defect, part::HIDDEN};
use crate::created_task;

pub const RULE: &str = include_str!("../../text/rule.md");
/// The plugin's skill is the source of the one that setup writes.
const SKILL: &str = include_str!("../../plugin/skills/chatgpt-mcp/SKILL.md");
pub const NAME_IS_TAKEN: &str = "this file is not Handoff's, but has the name that Handoff needs";

const MARK: &str = "<!-- Written by `handoff setup`, which overwrites any edits. -->";

pub fn rule_file(applies_always: &str) -> String {
    format!(
        "---\ndescription: When to hand a question to ChatGPT\n{applies_always}\n---\n{MARK}\n\n{RULE}"
    )
}

pub fn skill_file() -> String {
    SKILL.replacen("\n---\n", &format!("\n---\n{MARK}\n"), 1)
}

/// Replaces our own file, or chatgpt-mcp's file of the same name.
pub fn put_document(text: &str, ours: &str) -> Result<String, Defect> {
    if text.trim().is_empty() || text.contains(MARK) || text.contains(created_task::CREATE) {
        Ok(ours.into())
    } else {
        Err(Defect::new(NAME_IS_TAKEN))
    }
}

pub fn strip_document(text: &str) -> String {
    if text.contains(MARK) {
        String::new()
    } else {
        text.into()
    }
}

pub fn excerpt_document(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| {
        if text.contains(MARK) {
            text.into()
        } else {
            format!("{HIDDEN}\n")
        }
    })
}

/// The range of our block. A missing or doubled marker is an error, because the block's end would
/// be a guess.
fn block(text: &str) -> Result<Option<Range<usize>>, Defect> {
    let mut markers = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if [BEGIN, END].contains(&line.trim()) {
            markers.push((line.trim(), start..start + line.len()));
        }
        start += line.len();
    }
    match &markers[..] {
        [] => Ok(None),
        [(BEGIN, first), (END, last)] => Ok(Some(first.start..last.end)),
        [.., (_, stray)] => Err(Defect::after(
            &text.as_bytes()[..stray.start],
            format!("there must be one {BEGIN} and then one {END}"),
        )),
    }
}

pub fn put_block(text: &str) -> Result<String, Defect> {
    let ours = format!("{BEGIN}\n{MARK}\n\n{RULE}{END}\n");
    Ok(match block(text)? {
        Some(block) => [&text[..block.start], &ours, &text[block.end..]].concat(),
        None if text.is_empty() => ours,
        None if text.ends_with('\n') => format!("{text}\n{ours}"),
        None => format!("{text}\n\n{ours}"),
    })
}

pub fn strip_block(text: &str) -> Result<String, Defect> {
    let Some(block) = block(text)? else {
        return Ok(text.into());
    };
    let before = &text[..block.start];
    let gap = usize::from(before.ends_with("\n\n"));
    Ok([&before[..before.len() - gap], &text[block.end..]].concat())
}

pub fn excerpt_block(text: &str) -> Option<String> {
    Some(text[block(text).ok()??].into())
}
