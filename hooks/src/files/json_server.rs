//! Our entry among the MCP servers of a JSON file.

use jsonc_parser::cst::CstObject;
use serde_json::{Value, json};

use super::{
    Defect, NAME, command, json,
    part::{Server, hide_foreign},
};

/// An entry's program and arguments, whether `command` is a string or a list.
fn command_words(entry: &Value) -> Vec<&str> {
    let fields = [&entry["command"], &entry["args"]].into_iter();
    let words = fields.flat_map(|field| match field {
        Value::Array(words) => words.as_slice(),
        word => std::slice::from_ref(word),
    });
    words.filter_map(Value::as_str).collect()
}

fn is_old(entry: &Value) -> bool {
    command::is_old_server(&command_words(entry))
}

/// Whether our entry among `servers` runs this home's server, with whichever binary.
fn serves_this_home(servers: &CstObject, server: &Server) -> bool {
    json::get(servers, NAME).is_some_and(|entry| command_words(&entry).ends_with(&server.args()))
}

pub fn put(text: &str, server: &Server) -> Result<String, Defect> {
    json::edit(text, |top| {
        let servers = json::object(top, server.table)?;
        for other in servers.properties() {
            let entry = other.value().and_then(|entry| entry.to_serde_value());
            if other.decoded_name().as_deref() != Some(NAME)
                && entry.is_some_and(|entry| is_old(&entry))
            {
                other.remove();
            }
        }
        let entry = json::object(&servers, NAME)?;
        if !serves_this_home(&servers, server) {
            let stale = Server::STALE
                .iter()
                .filter_map(|name| json::property(&entry, name));
            stale.for_each(|property| property.remove());
        }
        if server.command_is_list {
            let words = [&[&*server.program][..], &server.args()[..]].concat();
            json::set(&entry, "command", &json!(words));
        } else {
            json::set(&entry, "command", &json!(server.program));
            json::set(&entry, "args", &json!(server.args()));
        }
        fill(&entry, &server.defaults)
    })
}

fn fill(object: &CstObject, defaults: &Value) -> Result<(), Defect> {
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if default.is_object() {
            fill(&json::object(object, name)?, default)?;
        } else if json::property(object, name).is_none() {
            json::set(object, name, default);
        }
    }
    Ok(())
}

pub fn strip(text: &str, server: &Server) -> Result<String, Defect> {
    json::prune(text, server.table, |servers| {
        if serves_this_home(servers, server)
            && let Some(ours) = json::property(servers, NAME)
        {
            ours.remove();
        }
    })
}

pub fn excerpt(text: &str, server: &Server) -> Option<String> {
    let mut servers = json::value_of(text)?[server.table].as_object()?.clone();
    servers.retain(|name, entry| name == NAME || is_old(entry));
    let mut servers = Value::Object(Some(servers).filter(|servers| !servers.is_empty())?);
    hide_foreign(
        &mut servers,
        &json!([server.program, server.args(), server.defaults]),
    );
    Some(format!("\"{}\": {servers:#}\n", server.table))
}

/// The setting that keeps the host from starting our server, if there is one.
pub fn disabled_by(text: &str, server: &Server) -> Option<&'static str> {
    let settings = json::value_of(text)?;
    let entry = &settings[server.table][NAME];
    if entry["enabled"] == false {
        return Some("\"enabled\": false");
    }
    if entry["exposure"] == "hidden" {
        return Some("\"exposure\": \"hidden\"");
    }
    // Gemini CLI has lists of the servers that it may start.
    let names_us = |list: &str| Some(settings["mcp"][list].as_array()?.contains(&NAME.into()));
    match (names_us("allowed"), names_us("excluded")) {
        (_, Some(true)) => Some("\"mcp\": { \"excluded\" }"),
        (Some(false), _) => Some("\"mcp\": { \"allowed\" }"),
        _ => None,
    }
}
