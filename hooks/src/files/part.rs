//! One of a host's files, and the parts of it that are ours.

use std::path::PathBuf;

use serde_json::Value;

use super::{Flaw, Refusal, command, disk, json_hooks::Hooks, json_server, markdown, toml_server};

/// Stands in a diff for a value that is not ours, and so may be a secret.
pub const HIDDEN: &str = "…";

pub struct Server {
    /// The key that holds all servers.
    pub table: &'static str,
    pub program: String,
    pub home: String,
    /// Fields that are added if missing, and are then the user's to change.
    pub defaults: Value,
}

impl Server {
    /// Fields of a replaced entry that would misdirect ours. Its variables and approvals stay.
    pub const STALE: [&str; 5] = ["type", "url", "httpUrl", "headers", "cwd"];

    pub fn args(&self) -> [&str; 3] {
        ["--home", &self.home, "mcp"]
    }
}

pub enum Part {
    JsonServer(Server),
    TomlServer(Server),
    Hooks(Hooks),
    /// The rule, between markers in a file that is the user's.
    RuleBlock,
    /// A whole file: what it is, and its text.
    Document(&'static str, String),
}

pub struct HostFile {
    pub path: PathBuf,
    pub(super) parts: Vec<Part>,
}

impl HostFile {
    /// Such as "MCP entry and hooks".
    pub fn contents(&self) -> String {
        let names = self.parts.iter().map(|part| match part {
            Part::JsonServer(_) | Part::TomlServer(_) => "MCP entry",
            Part::Hooks(_) => "hooks",
            Part::RuleBlock => "rule",
            Part::Document(name, _) => name,
        });
        names.collect::<Vec<_>>().join(" and ")
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Hooks(_)))
    }

    pub fn has_old_hooks(&self) -> bool {
        self.has_hooks()
            && self
                .read()
                .ok()
                .flatten()
                .is_some_and(|text| command::is_old_hook(&text))
    }

    pub(super) fn has_server(&self) -> bool {
        matches!(
            self.parts[..],
            [Part::JsonServer(_) | Part::TomlServer(_), ..]
        )
    }

    pub(super) fn read(&self) -> Result<Option<String>, Refusal> {
        disk::read(&self.path).map_err(|flaw| flaw.of(&self.path))
    }

    pub(super) fn is_present(&self) -> bool {
        let text = self.read().ok().flatten().unwrap_or_default();
        self.without_ours(&text).is_ok_and(|rest| rest != text)
    }

    /// The setting in this file that turns the hooks or the server off, if there is one.
    pub fn switched_off_by(&self) -> Option<&'static str> {
        let text = self.read().ok()??;
        let text = text.trim_start_matches(disk::BYTE_ORDER_MARK);
        self.parts.iter().find_map(|part| match part {
            Part::Hooks(_) => Hooks::switched_off_by(text),
            Part::JsonServer(_) => json_server::left_out_by(text),
            Part::TomlServer(server) => {
                toml_server::is_off(text, server).then_some("enabled = false")
            }
            _ => None,
        })
    }

    pub(super) fn with_ours(&self, text: &str) -> Result<String, Refusal> {
        self.edit(text, |text, part| match part {
            Part::JsonServer(server) => json_server::put(text, server),
            Part::TomlServer(server) => toml_server::put(text, server),
            Part::Hooks(hooks) => hooks.put(text),
            Part::RuleBlock => markdown::put_block(text),
            Part::Document(_, ours) => markdown::put_document(text, ours),
        })
    }

    pub(super) fn without_ours(&self, text: &str) -> Result<String, Refusal> {
        self.edit(text, |text, part| match part {
            Part::JsonServer(server) => json_server::strip(text, server),
            Part::TomlServer(server) => toml_server::strip(text, server),
            Part::Hooks(hooks) => hooks.strip(text),
            Part::RuleBlock => markdown::strip_block(text),
            Part::Document(..) => Ok(markdown::strip_document(text)),
        })
    }

    /// Editors see neither a byte order mark nor, where every line has one, a carriage return.
    fn edit(
        &self,
        text: &str,
        edit: impl Fn(&str, &Part) -> Result<String, Flaw>,
    ) -> Result<String, Refusal> {
        let body = text.trim_start_matches(disk::BYTE_ORDER_MARK);
        let mark = &text[..text.len() - body.len()];
        let crlf =
            body.contains('\n') && body.matches('\n').count() == body.matches("\r\n").count();
        let mut body = if crlf {
            body.replace("\r\n", "\n")
        } else {
            body.into()
        };
        for part in &self.parts {
            body = edit(&body, part).map_err(|flaw| flaw.of(&self.path))?;
        }
        Ok(mark.to_owned()
            + &if crlf {
                body.replace('\n', "\r\n")
            } else {
                body
            })
    }

    /// What `text` has in the places that we edit. It is built from those entries alone, so a
    /// neighbour on the same line, or a comment, cannot come along.
    pub(super) fn excerpt(&self, text: &str) -> String {
        let text = &text
            .trim_start_matches(disk::BYTE_ORDER_MARK)
            .replace("\r\n", "\n");
        let excerpts = self.parts.iter().filter_map(|part| match part {
            Part::JsonServer(server) => json_server::excerpt(text, server),
            Part::TomlServer(server) => toml_server::excerpt(text, server),
            Part::Hooks(hooks) => hooks.excerpt(text),
            Part::RuleBlock => markdown::excerpt_block(text),
            Part::Document(..) => markdown::excerpt_document(text),
        });
        excerpts.collect()
    }
}

/// Hides each string in `value` that is not also somewhere in `ours`.
pub fn hide_foreign(value: &mut Value, ours: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide_foreign(item, ours)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| hide_foreign(field, ours)),
        Value::String(_) if holds(ours, value) => {}
        Value::String(text) => {
            let script = command::OLD_SCRIPTS
                .iter()
                .find(|script| text.contains(**script));
            *text = format!("{HIDDEN}{}", script.unwrap_or(&""));
        }
        _ => {}
    }
}

fn holds(whole: &Value, leaf: &Value) -> bool {
    match whole {
        Value::Array(items) => items.iter().any(|item| holds(item, leaf)),
        Value::Object(fields) => fields.values().any(|field| holds(field, leaf)),
        _ => whole == leaf,
    }
}
