//! Changes settings in `config.toml`, and leaves the rest of the file as its owner wrote it.

use std::{
    fs,
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use handoff_protocol::{api::SettingSource, text::decode};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{
    Environment, Resolved, file,
    parse::{Given, Input, plain},
    resolve_bytes,
    row::{self, Row},
};
use crate::{Home, Settings, reserve, write_private};

/// Stands in for a value that is unset. Its line is dropped afterwards, since taking the key out
/// of the document would take the comments above it too.
const DROPPED: &str = "handoff-drops-this-line";

/// An edit of `config.toml` that is validated but not yet written.
pub struct Change {
    home: Home,
    before: Vec<u8>,
    after: Vec<u8>,
    resolved: Resolved,
}

/// `None` unsets a key. Nothing is written until [`Change::apply`].
pub fn change(home: &Home, changes: &[(&str, Option<Value>)]) -> anyhow::Result<Change> {
    let path = home.config();
    let before = file::bytes(&path)?;
    // The file keeps its encoding and line endings.
    let saved = decode(&before);
    let line_end = if saved.text.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let mut text = file::text_of(&before);
    let mut after = before.clone();
    for (key, value) in changes {
        let mut document: DocumentMut = text.parse().or_else(|error| {
            // Prefer our own parser's error, which names the line and the fix.
            file::parse(&path, &before)?;
            Err(error).with_context(|| format!("cannot edit {}", path.display()))
        })?;
        if edit(home, &mut document, key, value.as_ref())? {
            let edited = document.to_string();
            let lines = edited.split_inclusive('\n');
            text = lines.filter(|line| !line.contains(DROPPED)).collect();
            after = saved
                .encode(&text.replace('\n', line_end))
                .with_context(|| {
                    let path = path.display();
                    format!("{path} is not UTF-8, so it cannot hold this {key}; save it as UTF-8")
                })?;
        }
    }
    Ok(Change {
        resolved: resolve_bytes(home, &after, &Environment::of_this_process())?,
        home: home.clone(),
        before,
        after,
    })
}

/// Converts words from the command line to the TOML value that a person would write.
pub fn typed(words: &[String]) -> Value {
    let one = |word: &String| match (word.parse::<i64>(), word.parse::<bool>()) {
        (Ok(number), _) if number.to_string() == *word => number.into(),
        (_, Ok(switch)) => switch.into(),
        _ => Value::from(word.as_str()),
    };
    match words {
        [word] => match word.parse() {
            Ok(list @ Value::Array(_)) => list,
            _ => one(word),
        },
        words => words.iter().map(one).collect(),
    }
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// A diff without context lines, because those may hold a password.
    pub fn diff(&self) -> String {
        let (before, after) = (file::text_of(&self.before), file::text_of(&self.after));
        let path = self.home.config().display().to_string();
        let diff = similar::TextDiff::from_lines(&before, &after);
        let mut diff = diff.unified_diff();
        let diff = diff.context_radius(0).missing_newline_hint(false);
        diff.header(&path, &path).to_string()
    }

    /// The settings once this is applied.
    pub fn resolved(&self) -> &Resolved {
        &self.resolved
    }

    /// One of [`Self::resolved`], by its key in any spelling.
    pub fn setting(&self, key: &str) -> Option<&SettingSource> {
        let mut settings = self.resolved.report.settings.iter();
        settings.find(|setting| plain(&setting.key) == plain(key))
    }

    /// Whether it changes something that a daemon reads only at its start.
    pub fn needs_restart(&self) -> bool {
        let warnings = self.resolved.report.warnings.len();
        resolve_bytes(&self.home, &self.before, &Environment::of_this_process()).is_ok_and(|old| {
            let held = super::reload::hold_until_restart(self.resolved.clone(), &old);
            held.report.warnings.len() > warnings
        })
    }

    /// Replaces the file, or the one that it links to, in one step.
    pub fn apply(&self) -> anyhow::Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let path = self.home.config();
        ensure!(
            file::bytes(&path)? == self.before,
            "{} has changed meanwhile, and is left as it is; try again",
            path.display()
        );
        self.write(path.clone()).map_err(|error| {
            let path = path.display();
            anyhow!("cannot write {path}: {error}; check its permissions and its disk")
        })
    }

    fn write(&self, path: PathBuf) -> io::Result<()> {
        self.home.create()?;
        let target = fs::canonicalize(&path).unwrap_or(path);
        let permissions = fs::metadata(&target).map(|old| old.permissions()).ok();
        if permissions.as_ref().is_some_and(|old| old.readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        // The kill switch is a setting, and must work on a full disk.
        while let Err(error) = write_private(&target, &self.after) {
            if !reserve::is_out_of_room(&error) {
                return Err(error);
            }
            if !reserve::release(&self.home) {
                return overwrite(&target, &self.after);
            }
        }
        permissions.map_or(Ok(()), |old| fs::set_permissions(&target, old))
    }
}

/// Overwrites the file in place, which needs no free space unless it grows. The new end is written
/// first, so a full disk leaves the file as it was.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = fs::File::options().write(true).open(path)?;
    let length = file.seek(SeekFrom::End(0))?;
    if let Err(error) = file.write_all(bytes.get(length as usize..).unwrap_or_default()) {
        file.set_len(length)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Says whether the document changed.
fn edit(
    home: &Home,
    document: &mut DocumentMut,
    key: &str,
    value: Option<&Value>,
) -> anyhow::Result<bool> {
    let row = row::find(key);
    let unknown = || anyhow!("{key} is not a setting; {}", file::suggestion(key));
    let path = locate(document.as_table(), &plain(key));
    let Some(value) = value else {
        // A mistyped key can be taken out too.
        return match path {
            Some(path) => Ok(remove(document, &path).is_some()),
            None => row.map(|_| false).ok_or_else(unknown),
        };
    };
    let row = row.ok_or_else(unknown)?;
    let wanted = meaning(home, row, value)?;
    let Some(path) = path else {
        insert(document, row, value.clone())?;
        return Ok(true);
    };
    let old = item(document, &path).and_then(Item::as_value_mut);
    let old = old.with_context(|| format!("{key} must be a value, not a table; take it out"))?;
    if meaning(home, row, old).is_ok_and(|old| old == wanted) {
        return Ok(false);
    }
    let decor = old.decor().clone();
    *old = value.clone();
    *old.decor_mut() = decor;
    Ok(true)
}

/// The default settings with only this value applied, or `None` for a blank value.
fn meaning(home: &Home, row: &Row, value: &Value) -> anyhow::Result<Option<Settings>> {
    let text = |value: &Value| match value.as_str() {
        Some(text) => text.trim().to_owned(),
        None => value.clone().decorated("", "").to_string(),
    };
    let given = match value.as_array() {
        Some(list) => Given::Many(list.iter().map(text).collect()),
        None => Given::One(text(value)),
    };
    if given.is_blank() {
        return Ok(None);
    }
    let input = Input {
        given: &given,
        unit: None,
        home: home.root(),
    };
    let mut settings = Settings::default();
    match (row.apply)(&mut settings, &input) {
        Ok(()) => Ok(Some(settings)),
        Err(problem) => bail!("{} {problem}{}", row.key, given.quoted_for_error()),
    }
}

/// The names, as the file spells them, that lead to a key in its [`plain`] form.
fn locate(table: &dyn TableLike, key: &str) -> Option<Vec<String>> {
    table.iter().find_map(|(name, item)| {
        let mut path = vec![name.to_owned()];
        match key.strip_prefix(&plain(name))? {
            "" if !item.is_table() => {}
            rest => path.extend(locate(item.as_table_like()?, rest.strip_prefix('.')?)?),
        }
        Some(path)
    })
}

fn item<'a>(document: &'a mut DocumentMut, path: &[String]) -> Option<&'a mut Item> {
    let mut path = path.iter();
    path.try_fold(document.as_item_mut(), |item, name| item.get_mut(name))
}

fn remove(document: &mut DocumentMut, path: &[String]) -> Option<()> {
    let (name, tables) = path.split_last()?;
    match item(document, tables)? {
        Item::Table(table) => *table.get_mut(name)? = toml_edit::value(DROPPED),
        inline => drop(inline.as_table_like_mut()?.remove(name)),
    }
    Some(())
}

fn insert(document: &mut DocumentMut, row: &Row, value: Value) -> anyhow::Result<()> {
    let (table, name) = row.key.split_once('.').unwrap_or_default();
    let spelt = document.iter().find(|(spelt, _)| plain(spelt) == table);
    let spelt = spelt.map(|(spelt, _)| spelt.to_owned());
    if spelt.is_none() {
        // Comments at the end of the file belong to what is above them.
        let ending = document.trailing().as_str().unwrap_or_default().trim_end();
        let prefix = match (ending, document.is_empty()) {
            ("", true) => String::new(),
            ("", false) => "\n".into(),
            (comments, _) => format!("{comments}\n\n"),
        };
        let mut new = Table::new();
        new.decor_mut().set_prefix(prefix);
        document.set_trailing("");
        document.insert(table, Item::Table(new));
    }
    let found = document.get_mut(spelt.as_deref().unwrap_or(table));
    let found = found.and_then(Item::as_table_like_mut);
    let found = found.with_context(|| format!("{table} must be a table; write it as [{table}]"))?;
    found.insert(name, Item::Value(value.decorated(" ", "")));
    Ok(())
}

#[cfg(test)]
mod tests;
