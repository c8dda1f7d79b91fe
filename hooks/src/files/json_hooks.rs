//! Our hooks among those of a JSON file. An event lists handlers, or groups of them.

use jsonc_parser::cst::{CstNode, CstObject};
use serde_json::{Map, Value, json};

use super::{Defect, command, json, part::hide_foreign};
use crate::Host;

pub struct Hooks {
    pub host: Host,
    pub home: String,
    /// The host ignores a file without `"version": 1`.
    pub versioned: bool,
    /// The host's name for an event, and our entry in its list.
    pub entries: Vec<(&'static str, Value)>,
}

impl Hooks {
    /// Whether our hook replaces `command`. It replaces our hooks for any home, and chatgpt-mcp's,
    /// because either would resume the agent a second time.
    fn supersedes(&self, command: &str) -> bool {
        command::is_hook(command, self.host, None) || command::is_old_hook(command)
    }

    pub fn put(&self, text: &str) -> Result<String, Defect> {
        json::edit(text, |top| {
            if self.versioned && json::property(top, "version").is_none() {
                top.insert(0, "version", 1.into());
            }
            let events = json::object(top, "hooks")?;
            let mut kept = Vec::new();
            for (event, wanted) in &self.entries {
                let list = json::array(&events, event)?;
                // An entry keeps its index, because Codex remembers trusted hooks by their
                // position.
                let ours = list.elements().into_iter().find_map(|entry| {
                    let value = entry.to_serde_value()?;
                    let commands: Vec<_> = handlers(&value).iter().map(command_of).collect();
                    let all_ours = !commands.is_empty()
                        && commands.iter().all(|command| self.supersedes(command));
                    Some((
                        entry.element_index()?,
                        entry.as_object()?,
                        covers(&value, wanted),
                    ))
                    .filter(|_| all_ours)
                });
                let index = ours
                    .as_ref()
                    .map_or(list.elements().len(), |(index, ..)| *index);
                match ours {
                    Some((_, _, true)) => {}
                    Some((_, entry, false)) => drop(entry.replace_with(json::input(wanted))),
                    None => drop(list.append(json::input(wanted))),
                }
                kept.push((*event, index));
            }
            remove(&events, &kept, &|command| self.supersedes(command));
            Ok(())
        })
    }

    pub fn strip(&self, text: &str) -> Result<String, Defect> {
        let is_ours = |command: &str| command::is_hook(command, self.host, Some(&self.home));
        json::prune(text, "hooks", |events| remove(events, &[], &is_ours))
    }

    pub fn excerpt(&self, text: &str) -> Option<String> {
        let mut events = Map::new();
        for (event, list) in json::value_of(text)?["hooks"].as_object()? {
            let entries = list.as_array().into_iter().flatten();
            let ours: Vec<_> = entries
                .filter(|entry| {
                    handlers(entry)
                        .iter()
                        .any(|handler| self.supersedes(command_of(handler)))
                })
                .collect();
            if !ours.is_empty() {
                events.insert(event.clone(), json!(ours));
            }
        }
        let mut events = Value::Object(Some(events).filter(|events| !events.is_empty())?);
        hide_foreign(&mut events, &json!(self.entries));
        Some(format!("\"hooks\": {events:#}\n"))
    }

    pub fn disabled_by(text: &str) -> Option<&'static str> {
        let settings = json::value_of(text)?;
        if settings["disableAllHooks"] == true {
            return Some("\"disableAllHooks\": true");
        }
        (settings["hooksConfig"]["enabled"] == false)
            .then_some("\"hooksConfig\": { \"enabled\": false }")
    }
}

fn handlers(entry: &Value) -> &[Value] {
    entry["hooks"]
        .as_array()
        .map_or(std::slice::from_ref(entry), Vec::as_slice)
}

fn command_of(handler: &Value) -> &str {
    handler["command"].as_str().unwrap_or_default()
}

/// Whether `value` has all that `wanted` has; fields that the user added do no harm.
fn covers(value: &Value, wanted: &Value) -> bool {
    match (value, wanted) {
        (Value::Object(fields), Value::Object(wanted)) => wanted
            .iter()
            .all(|(name, wanted)| fields.get(name).is_some_and(|field| covers(field, wanted))),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len()
                && items
                    .iter()
                    .zip(wanted)
                    .all(|(item, wanted)| covers(item, wanted))
        }
        _ => value == wanted,
    }
}

/// Removes the handlers that match, except the `kept` entries, and whatever that leaves empty.
fn remove(events: &CstObject, kept: &[(&str, usize)], matches: &dyn Fn(&str) -> bool) {
    let is_match = |handler: &CstNode| {
        handler
            .to_serde_value()
            .is_some_and(|handler| matches(command_of(&handler)))
    };
    for event in events.properties() {
        let Some(list) = event
            .array_value()
            .filter(|list| !list.elements().is_empty())
        else {
            continue;
        };
        let name = event.decoded_name().unwrap_or_default();
        for (index, entry) in list.elements().into_iter().enumerate() {
            if kept.contains(&(&name, index)) {
                continue;
            }
            let group = entry
                .as_object()
                .and_then(|group| group.array_value("hooks"));
            let handlers = group.map_or(vec![entry.clone()], |group| group.elements());
            if !handlers.is_empty() && handlers.iter().all(is_match) {
                entry.remove();
            } else {
                handlers
                    .into_iter()
                    .filter(is_match)
                    .for_each(CstNode::remove);
            }
        }
        if list.elements().is_empty() && !json::has_comment(&list.children()) {
            event.remove();
        }
    }
}
