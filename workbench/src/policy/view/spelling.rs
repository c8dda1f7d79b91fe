//! Refuses malformed paths before the disk is consulted.

use std::path::{Component, Path};

use handoff_protocol::{Error, paging};

use crate::Result;

const LONGEST_PATH: usize = 4096;
const LONGEST_NAME: usize = 255;

pub fn check_spelling(path: &str) -> Result<()> {
    let separators: &[char] = if cfg!(windows) { &['/', '\\'] } else { &['/'] };
    let mut names = path.split(separators);
    let fault = if path.is_empty() {
        "is empty"
    } else if path.len() > LONGEST_PATH || names.clone().any(|name| name.len() > LONGEST_NAME) {
        "is too long"
    } else if path.contains(char::is_control) {
        "has a control character"
    } else if names.any(|name| matches!(name, "." | "..")) {
        "has `.` or `..` in it; write it without"
    } else if cfg!(windows) && Path::new(path).components().any(|step| matches!(step, Component::Normal(name) if is_odd_on_windows(&name.to_string_lossy()))) {
        "has a name that Windows reads as another"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "The path {:?} {fault}.",
        paging::shortened(path, 200)
    )))
}

fn is_odd_on_windows(name: &str) -> bool {
    let stem = name
        .split('.')
        .next()
        .unwrap_or_default()
        .trim_end()
        .to_ascii_lowercase();
    let unnumbered = stem.trim_end_matches(|letter: char| letter.is_numeric());
    let is_numbered = unnumbered.len() < stem.len();
    name.contains([':', '<', '>', '"', '|'])
        || name.ends_with(['.', ' '])
        || ["con", "prn", "aux", "nul", "conin$", "conout$"].contains(&stem.as_str())
        // `GIT~1` is a short name of `.git`.
        || is_numbered && (["com", "lpt"].contains(&unnumbered) || unnumbered.ends_with('~'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_aliases_are_known() {
        for name in ["nul", "CON.txt", "com1", "a:stream", "a.", "a ", "GIT~1"] {
            assert!(is_odd_on_windows(name), "{name}");
        }
        for name in ["console.rs", "com", "a~", "v1.2"] {
            assert!(!is_odd_on_windows(name), "{name}");
        }
    }
}
