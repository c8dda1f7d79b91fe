//! One of a host's files, and the parts of it that are ours.

use std::path::PathBuf;

use serde_json::Value;

use super::{
    Defect, FileError, command, disk, json_hooks::Hooks, json_server, markdown, script::Script,
    toml_server,
};

/// Replaces, in a diff, a value that we did not write and that may be a secret.
pub const HIDDEN: &str = "…";

pub struct Server {
    /// The key that holds all servers.
    pub table: &'static str,
    pub program: String,
    pub home: String,
    /// `command` lists the program and its arguments, and there is no `args`.
    pub command_is_list: bool,
    /// Fields that are added if missing, and are then the user's to change.
    pub defaults: Value,
}

impl Server {
    /// The fields of a replaced entry that would conflict with our command. Its variables and
    /// approvals stay.
    pub const STALE: [&str; 5] = ["type", "url", "httpUrl", "headers", "cwd"];

    pub fn args(&self) -> [&str; 3] {
        ["--home", &self.home, "mcp"]
    }
}

pub enum Part {
    JsonServer(Server),
    TomlServer(Server),
    Hooks(Hooks),
    /// A whole JavaScript file, with the hooks and the rule.
    Script(Script),
    /// The rule, between markers in a file that is the user's.
    RuleBlock,
    /// A whole file: its label in reports, and its text.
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
            Part::Script(_) => "hooks and rule",
            Part::RuleBlock => "rule",
            Part::Document(name, _) => name,
        });
        names.collect::<Vec<_>>().join(" and ")
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Hooks(_) | Part::Script(_)))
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

    pub(super) fn read(&self) -> Result<Option<String>, FileError> {
        disk::read(&self.path).map_err(|defect| defect.in_file(&self.path))
    }

    pub(super) fn is_present(&self) -> bool {
        let text = self.read().ok().flatten().unwrap_or_default();
        self.without_our_entries(&text)
            .is_ok_and(|rest| rest != text)
    }

    /// The setting in this file that turns the hooks or the server off, if there is one.
    pub fn disabled_by(&self) -> Option<&'static str> {
        let text = self.read().ok()??;
        let text = text.trim_start_matches(disk::BYTE_ORDER_MARK);
        self.parts.iter().find_map(|part| match part {
            Part::Hooks(_) => Hooks::disabled_by(text),
            Part::JsonServer(server) => json_server::disabled_by(text, server),
            Part::TomlServer(server) => {
                toml_server::is_off(text, server).then_some("enabled = false")
            }
            _ => None,
        })
    }

    pub(super) fn with_our_entries(&self, text: &str) -> Result<String, FileError> {
        self.edit(text, |text, part| match part {
            Part::JsonServer(server) => json_server::put(text, server),
            Part::TomlServer(server) => toml_server::put(text, server),
            Part::Hooks(hooks) => hooks.put(text),
            Part::Script(script) => script.put(text),
            Part::RuleBlock => markdown::put_block(text),
            Part::Document(_, ours) => markdown::put_document(text, ours),
        })
    }

    pub(super) fn without_our_entries(&self, text: &str) -> Result<String, FileError> {
        self.edit(text, |text, part| match part {
            Part::JsonServer(server) => json_server::strip(text, server),
            Part::TomlServer(server) => toml_server::strip(text, server),
            Part::Hooks(hooks) => hooks.strip(text),
            Part::Script(script) => Ok(script.strip(text)),
            Part::RuleBlock => markdown::strip_block(text),
            Part::Document(..) => Ok(markdown::strip_document(text)),
        })
    }

    /// Applies `edit` to each part. A byte order mark and CRLF line ends are removed first, and
    /// restored afterwards.
    fn edit(
        &self,
        text: &str,
        edit: impl Fn(&str, &Part) -> Result<String, Defect>,
    ) -> Result<String, FileError> {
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
            body = edit(&body, part).map_err(|defect| defect.in_file(&self.path))?;
        }
        Ok(mark.to_owned()
            + &if crlf {
                body.replace('\n', "\r\n")
            } else {
                body
            })
    }

    /// The entries of `text` that we edit. The excerpt is built from those entries alone, so it
    /// cannot include a comment or another entry on the same line.
    pub(super) fn excerpt(&self, text: &str) -> String {
        let text = &text
            .trim_start_matches(disk::BYTE_ORDER_MARK)
            .replace("\r\n", "\n");
        let excerpts = self.parts.iter().filter_map(|part| match part {
            Part::JsonServer(server) => json_server::excerpt(text, server),
            Part::TomlServer(server) => toml_server::excerpt(text, server),
            Part::Hooks(hooks) => hooks.excerpt(text),
            Part::Script(_) => Script::excerpt(text),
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
        Value::String(_) if contains(ours, value) => {}
        Value::String(text) => {
            let script = command::OLD_SCRIPTS
                .iter()
                .find(|script| text.contains(**script));
            *text = format!("{HIDDEN}{}", script.unwrap_or(&""));
        }
        _ => {}
    }
}

fn contains(whole: &Value, leaf: &Value) -> bool {
    match whole {
        Value::Array(items) => items.iter().any(|item| contains(item, leaf)),
        Value::Object(fields) => fields.values().any(|field| contains(field, leaf)),
        _ => whole == leaf,
    }
}
