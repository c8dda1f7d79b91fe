//! Our entry among the MCP servers of a JSON file.

use jsonc_parser::cst::CstObject;
use serde_json::{Value, json};

use super::{
    Flaw, NAME, command, json,
    part::{Server, hide_foreign},
};

fn is_old(entry: &Value) -> bool {
    let args = entry["args"].as_array().into_iter().flatten();
    let words = [&entry["command"]].into_iter().chain(args);
    command::is_old_server(&words.filter_map(Value::as_str).collect::<Vec<_>>())
}

pub fn put(text: &str, server: &Server) -> Result<String, Flaw> {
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
        let args = json!(server.args());
        if json::get(&entry, "args").as_ref() != Some(&args) {
            let stale = Server::STALE
                .iter()
                .filter_map(|name| json::property(&entry, name));
            stale.for_each(|property| property.remove());
        }
        json::set(&entry, "command", &json!(server.program));
        json::set(&entry, "args", &args);
        fill(&entry, &server.defaults)
    })
}

fn fill(object: &CstObject, defaults: &Value) -> Result<(), Flaw> {
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if default.is_object() {
            fill(&json::object(object, name)?, default)?;
        } else if json::property(object, name).is_none() {
            json::set(object, name, default);
        }
    }
    Ok(())
}

pub fn strip(text: &str, server: &Server) -> Result<String, Flaw> {
    json::prune(text, server.table, |servers| {
        if json::get(servers, NAME).is_some_and(|entry| entry["args"] == json!(server.args()))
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

/// Gemini CLI has lists of the servers that it may start.
pub fn left_out_by(text: &str) -> Option<&'static str> {
    let settings = json::value_of(text)?;
    let names_us = |list: &str| Some(settings["mcp"][list].as_array()?.contains(&NAME.into()));
    match (names_us("allowed"), names_us("excluded")) {
        (_, Some(true)) => Some("\"mcp\": { \"excluded\" }"),
        (Some(false), _) => Some("\"mcp\": { \"allowed\" }"),
        _ => None,
    }
}
