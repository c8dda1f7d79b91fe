//! Reads `config.toml` as people save it, into values that know their line.

use std::{
    collections::HashMap,
    fs,
    io::{self, Read},
    path::Path,
};

use anyhow::{anyhow, ensure};
use handoff_protocol::{limits::SETTINGS_BYTES, text};
use toml::de::{DeTable, DeValue};

use super::{
    parse::{Given, plain},
    row,
    table::ROWS,
};

#[derive(Default)]
pub(super) struct File {
    /// The entries, by their setting's key.
    pub entries: HashMap<&'static str, Entry>,
}

pub(super) struct Entry {
    pub line: usize,
    pub given: Given,
}

/// A mistake that concerns one setting.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Mistake {
    /// As written, so perhaps misspelt or without its table.
    pub key: String,
    pub message: String,
}

impl Mistake {
    /// Whether the mistake may be in `chat.deny`. A doubtful case counts, because no task may be
    /// sent while a deny entry is unreadable.
    pub fn is_in_deny_list(&self) -> bool {
        let mut names = self.key.split('.');
        names.any(|name| plain(name).starts_with("deny"))
            || row::nearest(&self.key).is_some_and(|row| row.key == "chat.deny")
    }
}

pub(super) fn place(path: &Path, line: usize) -> String {
    format!("{}, line {line}", path.display())
}

/// A missing file is an empty one.
pub(super) fn bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(Vec::new());
        }
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a file")),
        _ => crate::read_settings(path),
    };
    bytes.map_err(|error| {
        anyhow!(
            "cannot read {}: {error}; repair or remove it",
            path.display()
        )
    })
}

pub(super) fn parse(path: &Path, bytes: &[u8]) -> anyhow::Result<File> {
    ensure!(
        !text::is_binary(bytes),
        "{} is not text, or is UTF-16 without a byte order mark; save it as UTF-8",
        path.display()
    );
    let text = text_of(bytes);
    let mut reader = Reader {
        path,
        text: &text,
        is_guessed: text::decode(bytes).guess().is_some(),
        file: File::default(),
    };
    let document = DeTable::parse(&text).map_err(|error| reader.syntax_error(&error))?;
    reader.read_table("", document.get_ref())?;
    Ok(reader.file)
}

pub(super) fn text_of(bytes: &[u8]) -> String {
    let text = text::decode(bytes).text.replace("\r\n", "\n");
    // Text copied from a web page brings no-break spaces along.
    text.replace('\r', "\n").replace('\u{a0}', " ")
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    /// Whether the file's encoding is a guess.
    is_guessed: bool,
    file: File,
}

impl Reader<'_> {
    fn line_at(&self, offset: usize) -> usize {
        let before = self.text.bytes().take(offset);
        before.filter(|byte| *byte == b'\n').count() + 1
    }

    /// Leaves the value out, as it may hold a password.
    fn syntax_error(&self, error: &toml::de::Error) -> Mistake {
        let line = self.line_at(error.span().map_or(0, |span| span.start));
        let written = self.text.lines().nth(line - 1).unwrap_or_default();
        let key = written.split(['=', ':']).next().unwrap_or_default().trim();
        let subject = match key.contains(['/', '@']) || key.is_empty() || key.len() > 40 {
            true => String::new(),
            false => format!(" at {key}"),
        };
        let fix = if error.message().contains("duplicate") {
            "keep one of the two"
        } else if written.contains('\\') {
            "put text that has backslashes in 'single quotes'"
        } else {
            "write each setting as key = \"value\", in straight quotes, under its [table], and \
             start comments with #"
        };
        let place = place(self.path, line);
        let message = format!(
            "{place}: not valid TOML{subject} ({}); {fix}",
            error.message()
        );
        Mistake {
            key: self.open_list_above(line).unwrap_or(key).into(),
            message,
        }
    }

    /// The key of a list that began on an earlier line, and has not ended.
    fn open_list_above(&self, line: usize) -> Option<&str> {
        let above: Vec<_> = self.text.lines().take(line - 1).collect();
        let bare = (above.into_iter().rev()).map(|line| line.split('#').next().unwrap_or_default());
        bare.take_while(|line| !line.trim_end().ends_with(']'))
            .filter_map(|line| line.split_once('='))
            .find_map(|(key, value)| value.trim_start().starts_with('[').then(|| key.trim()))
    }

    fn read_table(&mut self, prefix: &str, table: &DeTable) -> Result<(), Mistake> {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(name, _)| name.span().start);
        for (name, value) in pairs {
            let key = format!("{prefix}{}", name.get_ref());
            let line = self.line_at(name.span().start);
            let place = place(self.path, line);
            let mistake = |what: &str| Mistake {
                key: key.clone(),
                message: format!("{place}: {key} {what}"),
            };
            match (row::find(&key), value.get_ref()) {
                (Some(row), value) => {
                    let given =
                        given(value).ok_or_else(|| mistake("must be a value, not a table"))?;
                    if is_garbled(&given, self.is_guessed) {
                        return Err(mistake("is not UTF-8; save the file as UTF-8"));
                    }
                    if let Some(other) = self.file.entries.insert(row.key, Entry { line, given }) {
                        let line = other.line;
                        return Err(mistake(&format!("is also set on line {line}; keep one")));
                    }
                }
                (None, DeValue::Table(inner)) => self.read_table(&format!("{key}."), inner)?,
                (None, _) => {
                    return Err(mistake(&format!("is not a setting; {}", suggestion(&key))));
                }
            }
        }
        Ok(())
    }
}

fn given(value: &DeValue) -> Option<Given> {
    match value {
        DeValue::Array(items) => {
            let items = items.iter().map(|item| scalar(item.get_ref()));
            items.collect::<Option<_>>().map(Given::Many)
        }
        _ => scalar(value).map(Given::One),
    }
}

fn scalar(value: &DeValue) -> Option<String> {
    Some(match value {
        DeValue::String(text) => text.trim().into(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string(), |number| number.to_string()),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(switch) => switch.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(_) | DeValue::Table(_) => return None,
    })
}

/// Whether a value may have been decoded wrongly. A guessed encoding is harmless in a comment, but
/// would change a name or a path.
fn is_garbled(given: &Given, is_guessed: bool) -> bool {
    let garbled = |text: &String| {
        is_guessed && !text.is_ascii() || text.contains(char::REPLACEMENT_CHARACTER)
    };
    match given {
        Given::One(text) => garbled(text),
        Given::Many(list) => list.iter().any(garbled),
    }
}

pub(super) fn suggestion(key: &str) -> String {
    if ["key", "token"]
        .iter()
        .any(|word| key.to_lowercase().ends_with(word))
    {
        return "remove it; keys are stored with `handoff key set`".into();
    }
    if let Some(row) = row::nearest(key) {
        return format!("did you mean {}? ({})", row.key, row.summary());
    }
    let table = plain(key.split('.').next().unwrap_or_default());
    let names: Vec<_> = (ROWS.iter())
        .filter_map(|row| row.key.strip_prefix(&format!("{table}.")))
        .collect();
    match names.is_empty() {
        true => {
            let tables = ROWS.iter().filter_map(|row| row.key.split('.').next());
            let mut tables: Vec<_> = tables.map(|table| format!("[{table}]")).collect();
            tables.dedup();
            let last = tables.pop().unwrap_or_default();
            format!(
                "remove it, or move it under {} or {last}",
                tables.join(", ")
            )
        }
        false => format!("remove it. [{table}] takes {}", names.join(", ")),
    }
}

/// Reads a file of settings, selectors or labels.
pub fn read_settings(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (fs::File::open(path)?.take(SETTINGS_BYTES + 1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > SETTINGS_BYTES {
        let cause = format!("it is over {} MiB", SETTINGS_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}
