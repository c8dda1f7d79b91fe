//! Reads the instructions that a project keeps for coding agents.

use std::path::Path;

use handoff_protocol::{
    brief::{BLOCK_BEGIN, BLOCK_END, Instructions},
    text,
};

use super::{pattern::Exclusion, policy, read_start};

/// In order of preference.
const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Far more than is sent, so that a credential at the cut is still seen whole by the mask.
const MAX_BYTES: u64 = 64 * 1024;

/// The first that has any text of the user's, not yet masked or cut. `root` is canonical.
/// Nobody asked for it, so it is passed over if it may not be attached or a `!` pattern covers it.
pub(crate) fn find(root: &Path, base: &Path, patterns: &[String]) -> Option<Instructions> {
    let exclusions: Vec<_> = (patterns.iter())
        .filter_map(|text| Exclusion::parse(text.strip_prefix('!')?, root, base).ok())
        .flatten()
        .collect();
    NAMES.into_iter().find_map(|name| {
        let path = root.join(name);
        let real_path = path.canonicalize().ok()?;
        let target = real_path.strip_prefix(root).ok()?;
        policy::check_name(target).ok()?;
        if (exclusions.iter()).any(|rule| rule.covers(&path) || rule.covers(&real_path)) {
            return None;
        }
        let bytes = read_start(&real_path, MAX_BYTES).ok()?;
        if text::is_binary(&bytes) {
            return None;
        }
        let text = without_our_block(&text::decode(&bytes).text);
        let target = (target.to_str()?).replace(std::path::MAIN_SEPARATOR, "/");
        (!text.is_empty()).then(|| Instructions {
            path: name.into(),
            link_target: (target != name).then_some(target),
            truncated: bytes.len() as u64 == MAX_BYTES,
            text,
        })
    })
}

/// The block tells an agent to hand questions off, which the model that answers must not do.
/// One with no end is kept, as the user's own text may follow it.
fn without_our_block(text: &str) -> String {
    let (mut kept, mut block_start) = (String::new(), None);
    for line in text.split_inclusive('\n') {
        match (line.trim(), block_start) {
            (BLOCK_BEGIN, _) => block_start = Some(kept.len()),
            (BLOCK_END, Some(start)) => {
                kept.truncate(start);
                block_start = None;
            }
            _ => kept += line,
        }
    }
    kept.trim().into()
}
