//! Reads a `.env` as the old tool's Node did, which is not as a shell or the dotenvy crate does: a
//! bare value may hold spaces, and `$` and `\` are plain characters.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use handoff_settings::read_settings;

#[derive(Debug, Default)]
pub struct EnvFile {
    /// Where its relative paths start.
    folder: PathBuf,
    /// In the file's order, with none empty or twice.
    pub variables: Vec<(String, String)>,
    pub unreadable_lines: Vec<usize>,
}

/// A small file of settings, with `\n` for every line ending.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let read = || {
        ensure!(path.metadata()?.is_file(), "it is not a file");
        let bytes = read_settings(path)?;
        let text = handoff_protocol::text::decode(&bytes).text;
        ensure!(!text.contains('\0'), "it is not text; save it as UTF-8");
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    };
    read().with_context(|| format!("Cannot read {}", path.display()))
}

/// Expands `~`, and starts a relative path at `folder`.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    let path = match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    };
    path.components().collect()
}

impl EnvFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            folder: path.parent().unwrap_or(path).into(),
            ..Self::parse(&read_text(path)?)
        })
    }

    fn parse(text: &str) -> Self {
        let mut file = Self::default();
        let (mut rest, mut number) = (text, 1);
        while !rest.is_empty() {
            let line = rest.lines().next().unwrap_or_default();
            let mut length = line.len();
            if let Some((name, start)) = assignment(line) {
                let (value, end) = value(&rest[start..]);
                length = start + end;
                file.variables.retain(|(earlier, _)| *earlier != name);
                file.variables
                    .extend((!value.is_empty()).then(|| (name, value.into())));
            } else if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
                file.unreadable_lines.push(number);
            }
            number += rest[..length].matches('\n').count() + 1;
            rest = rest[length..].split_once('\n').map_or("", |(_, next)| next);
        }
        file
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(known, _)| known == name)?;
        Some(value)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(resolve(&self.folder, self.get(name)?))
    }
}

/// The variable's name, and where its value starts.
fn assignment(line: &str) -> Option<(String, usize)> {
    let (name, value) = line.split_at(line.find(['=', ':'])?);
    let name = name.trim();
    let name = name.strip_prefix("export ").map_or(name, str::trim_start);
    let is_name = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter));
    (is_name && !name.is_empty()).then(|| {
        (
            name.to_uppercase(),
            line.len() - value[1..].trim_start().len(),
        )
    })
}

/// The value at the start of `text`, and where it ends. Only quotes carry it past its line.
fn value(text: &str) -> (&str, usize) {
    for quote in ['"', '\'', '`'] {
        if let Some((quoted, _)) = text
            .strip_prefix(quote)
            .and_then(|text| text.split_once(quote))
        {
            return (quoted.trim(), quoted.len() + 2);
        }
    }
    let end = text.find(['#', '\n']).unwrap_or(text.len());
    (text[..end].trim(), end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_they_did_in_node() {
        let file = EnvFile::parse(
            "# it's a comment\n\nA=first\nexport B = /Applications/Google Chrome.app # mine\n\
             C=\"a#b $HOME\" # why\nKEY='one\nD=inside'\nstray words\ne: C:\\new\nGONE=1\nGONE=\nA=pa$s",
        );
        let expected = [
            ("B", "/Applications/Google Chrome.app"),
            ("C", "a#b $HOME"),
            ("KEY", "one\nD=inside"),
            ("E", "C:\\new"),
            ("A", "pa$s"),
        ];
        assert_eq!(
            file.variables,
            expected.map(|(name, value)| (name.into(), value.into()))
        );
        assert_eq!(file.unreadable_lines, [8]);
    }
}
