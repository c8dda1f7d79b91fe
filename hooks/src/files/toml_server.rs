//! Our entry among the MCP servers of Codex's `config.toml`.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::{
    Defect, NAME, command,
    part::{HIDDEN, Server},
};

fn parse(text: &str) -> Result<DocumentMut, Defect> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error
            .span()
            .and_then(|span| text.as_bytes().get(..span.start));
        Defect::after(
            before.unwrap_or_default(),
            format!("not valid TOML ({})", error.message().trim()),
        )
    })
}

fn strings(item: Option<&Item>) -> Vec<&str> {
    let values = item.and_then(Item::as_array).into_iter().flatten();
    values.filter_map(|value| value.as_str()).collect()
}

fn is_old(entry: &Item) -> bool {
    let program = entry.get("command").and_then(Item::as_str);
    command::is_old_server(&[Vec::from_iter(program), strings(entry.get("args"))].concat())
}

/// Our defaults are all lists of names.
fn defaults(server: &Server) -> impl Iterator<Item = (&str, Vec<&str>)> {
    server
        .defaults
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, list)| {
            let items = list.as_array().into_iter().flatten();
            (name.as_str(), items.filter_map(Value::as_str).collect())
        })
}

fn table<'a>(
    parent: &'a mut dyn TableLike,
    name: &str,
    text: &str,
) -> Result<&'a mut dyn TableLike, Defect> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    parent
        .get_mut(name)
        .and_then(Item::as_table_like_mut)
        .ok_or_else(|| {
            let before = text.split(name).next().unwrap_or_default();
            Defect::after(before.as_bytes(), format!("`{name}` is not a table"))
        })
}

/// Returns `text` itself if nothing changed, because the TOML writer normalises a few spellings.
fn edit(
    text: &str,
    change: impl FnOnce(&mut DocumentMut) -> Result<(), Defect>,
) -> Result<String, Defect> {
    let mut document = parse(text)?;
    let before = document.to_string();
    change(&mut document)?;
    let after = document.to_string();
    Ok(if after == before { text.into() } else { after })
}

pub fn put(text: &str, server: &Server) -> Result<String, Defect> {
    edit(text, |document| {
        let servers = table(document.as_table_mut(), server.table, text)?;
        let old = servers
            .iter()
            .filter(|(name, entry)| *name != NAME && is_old(entry));
        for name in old.map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
            servers.remove(&name);
        }
        let entry = table(servers, NAME, text)?;
        if entry.get("command").and_then(Item::as_str) != Some(&server.program) {
            entry.insert("command", toml_edit::value(&server.program));
        }
        if strings(entry.get("args")) != server.args() {
            for name in Server::STALE {
                entry.remove(name);
            }
            entry.insert("args", toml_edit::value(Array::from_iter(server.args())));
        }
        for (name, list) in defaults(server) {
            let item = entry.entry(name).or_insert(toml_edit::value(Array::new()));
            // Adds the names that an earlier setup did not write, and keeps those that the user
            // added.
            if let Some(present) = item.as_array_mut() {
                for wanted in list {
                    if !present.iter().any(|value| value.as_str() == Some(wanted)) {
                        present.push(wanted);
                    }
                }
            }
        }
        Ok(())
    })
}

pub fn strip(text: &str, server: &Server) -> Result<String, Defect> {
    edit(text, |document| {
        if let Some(servers) = document
            .get_mut(server.table)
            .and_then(Item::as_table_like_mut)
            && servers
                .get(NAME)
                .is_some_and(|entry| strings(entry.get("args")) == server.args())
            && let Some(Item::Table(removed)) = servers.remove(NAME)
            && let Some(above) = removed.decor().prefix().and_then(|above| above.as_str())
            && above.contains('#')
        {
            // The comments above the header are the user's.
            let trailing = format!(
                "{above}{}",
                document.trailing().as_str().unwrap_or_default()
            );
            document.set_trailing(trailing);
        }
        Ok(())
    })
}

pub fn is_off(text: &str, server: &Server) -> bool {
    let enabled = || {
        parse(text)
            .ok()?
            .get(server.table)?
            .get(NAME)?
            .get("enabled")?
            .as_bool()
    };
    enabled() == Some(false)
}

pub fn excerpt(text: &str, server: &Server) -> Option<String> {
    let document = parse(text).ok()?;
    let lists: Vec<_> = defaults(server)
        .map(|(_, list)| list)
        .chain([server.args().into()])
        .collect();
    let mut excerpt = String::new();
    let servers = document.get(server.table)?.as_table_like()?.iter();
    for (name, entry) in servers.filter(|(name, entry)| *name == NAME || is_old(entry)) {
        excerpt += &format!("[{}.{name}]\n", server.table);
        for (key, item) in entry.as_table_like()?.iter() {
            let list = strings(Some(item));
            let shown = if item.as_str() == Some(&server.program) {
                toml_edit::Value::from(&server.program).to_string()
            } else if lists.contains(&list) {
                Array::from_iter(list).to_string()
            } else {
                HIDDEN.into()
            };
            excerpt += &format!("{key} = {shown}\n");
        }
    }
    Some(excerpt)
}
