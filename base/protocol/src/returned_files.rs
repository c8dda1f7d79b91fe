//! Files that the model made and returned with its answer.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    TaskId,
    attachment::{from_base64, to_base64},
};

const LONGEST_NAME: usize = 120;
const LONGEST_EXTENSION: usize = 16;
const WINDOWS_DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

// What ChatGPT passes for a parameter that is listed in `openai/fileParams`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct ChatFile {
    /// Where ChatGPT keeps the file.
    pub download_url: String,
    /// ChatGPT's id of the file.
    pub file_id: String,
    /// Its media type.
    pub mime_type: Option<String>,
    /// Its name in the chat.
    pub file_name: Option<String>,
    /// The same.
    pub name: Option<String>,
    /// Its size in bytes.
    pub size: Option<u64>,
}

/// The outcome of fetching one [`ChatFile`].
pub struct Download {
    /// As the model gave it.
    pub name: String,
    /// Its bytes, or why there are none.
    pub content: Result<Vec<u8>, String>,
}

/// An answer's record of a file. It has either `sha256` or `problem`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReturnedFile {
    /// From [`safe_name`].
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// Why it was not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A returned file's bytes, which JSON has in base64.
#[derive(Serialize, Deserialize)]
pub struct ReturnedBytes {
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub data: Arc<[u8]>,
}

/// A name that is one ordinary file on any system: no folder, device, hidden file or option.
pub fn safe_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_plain = |letter: char| letter.is_alphanumeric() || " .-_+,=@()".contains(letter);
    let name = last.replace(|letter: char| !is_plain(letter), "_");
    let mut name = name.trim().trim_end_matches(['.', ' ']).to_owned();
    if name.is_empty() {
        return "file".into();
    }
    let stem = name.split('.').next().unwrap_or_default().to_lowercase();
    let stem = stem.trim_end().trim_end_matches(char::is_numeric);
    if name.starts_with(['.', '-']) || WINDOWS_DEVICES.contains(&stem) {
        name.insert(0, '_');
    }
    if name.len() > LONGEST_NAME {
        let dot = name
            .rfind('.')
            .filter(|dot| name.len() - dot <= LONGEST_EXTENSION);
        let extension = dot.map_or("", |dot| &name[dot..]);
        let start = &name[..name.floor_char_boundary(LONGEST_NAME - extension.len())];
        name = format!("{}{extension}", start.trim_end_matches(['.', ' ']));
    }
    name
}

/// Names the files of an answer and its addenda, and says how to get them. `None`: there are none.
pub fn report(id: &TaskId, files: &[&ReturnedFile]) -> Option<String> {
    let mut lines = Vec::new();
    let stored = files
        .iter()
        .filter_map(|file| Some(format!("{} ({} bytes)", file.name, file.size?)));
    let stored = Vec::from_iter(stored).join(", ");
    if !stored.is_empty() {
        lines.push(format!(
            "`handoff show {id} --save DIR` writes out the files that came with the answer: {stored}"
        ));
    }
    lines.extend(files.iter().filter_map(|file| file.complaint()));
    (!lines.is_empty()).then(|| lines.join("\n"))
}

impl ReturnedFile {
    pub fn complaint(&self) -> Option<String> {
        Some(format!(
            "Not received: {}. {}",
            self.name,
            self.problem.as_ref()?
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_that_of_one_ordinary_file() {
        let long = format!("{}.csv", "é".repeat(200));
        let cut = format!("{}.csv", "é".repeat(58));
        for (given, expected) in [
            ("Báo cáo (2).tar.gz", "Báo cáo (2).tar.gz"),
            ("/mnt/data/plot.png", "plot.png"),
            ("../../.bashrc", "_.bashrc"),
            ("..\\..\\run.bat", "run.bat"),
            ("C:x", "C_x"),
            ("..", "file"),
            ("a/", "file"),
            ("-rf", "_-rf"),
            ("COM1.txt", "_COM1.txt"),
            ("a\u{1b}[2J\n$(id)\u{202e}. ", "a__2J__(id)_"),
            (long.as_str(), cut.as_str()),
        ] {
            assert_eq!(safe_name(given), expected);
            assert_eq!(safe_name(expected), expected);
        }
    }
}
