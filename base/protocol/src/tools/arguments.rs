//! Matches a call's arguments to its tool's schema, so that none is dropped silently.

use serde_json::{Map, Value};

use super::coerce;
use crate::paging;

/// Each argument's name, followed by the names that models use for it by mistake.
const SYNONYMS: [(&str, &[&str]); 14] = [
    ("prompt", &["question", "message", "query"]),
    ("files", &["attachment", "path", "filepath", "image"]),
    ("workspace", &["cwd", "workspacepath", "workspaceroot"]),
    ("followUpTo", &["followup"]),
    ("effort", &["reasoningeffort"]),
    ("diff", &["base", "diffbase"]),
    ("base", &["diff", "diffbase", "ref"]),
    ("focus", &["prompt", "question"]),
    ("type", &["kind", "tasktype"]),
    ("taskId", &["id", "task"]),
    ("page", &["nextpage"]),
    ("offset", &["nextoffset"]),
    ("path", &["relativepath", "file"]),
    ("waitSeconds", &["wait", "timeoutsecond"]),
];
const MAX_NAMED: usize = 20;
const LONGEST_NAME: usize = 60;

/// Renames each argument that can mean only one of the schema's, and moves one that belongs in a
/// nested object there. Removes the rest, and returns a sentence that names them.
pub fn align(arguments: &mut Map<String, Value>, schema: &Map<String, Value>) -> Option<String> {
    let properties = schema.get("properties").and_then(Value::as_object)?;
    let mut unused = Vec::new();
    align_object(arguments, properties, "", &mut unused);
    let names: Vec<_> = (unused.iter().take(MAX_NAMED))
        .map(|name| paging::shortened(name, LONGEST_NAME))
        .collect();
    let known: Vec<_> = properties.keys().map(String::as_str).collect();
    (!names.is_empty()).then(|| {
        format!(
            "These arguments were not used: {}. This tool takes: {}.",
            names.join(", "),
            known.join(", ")
        )
    })
}

fn align_object(
    given: &mut Map<String, Value>,
    properties: &Map<String, Value>,
    prefix: &str,
    unused: &mut Vec<String>,
) {
    for (name, property) in properties {
        let text = given.get(name).and_then(Value::as_str);
        let object = text.filter(|_| property["type"] == "object");
        if let Some(decoded) = object.and_then(|text| coerce::decode(text, "object")) {
            given.insert(name.clone(), decoded);
        }
    }
    let (known, strays): (Map<_, _>, Map<_, _>) =
        (std::mem::take(given).into_iter()).partition(|(name, _)| properties.contains_key(name));
    *given = known;
    for (name, value) in strays {
        if !is_blank(&value) && !place(given, properties, &name, value) {
            unused.push(format!("{prefix}{name}"));
        }
    }
    for (name, value) in given {
        let inner = properties[name]["properties"].as_object();
        if let (Some(object), Some(inner)) = (value.as_object_mut(), inner) {
            align_object(object, inner, &format!("{prefix}{name}."), unused);
        }
    }
}

/// Returns whether the value was stored in an argument.
fn place(
    given: &mut Map<String, Value>,
    properties: &Map<String, Value>,
    name: &str,
    value: Value,
) -> bool {
    if let Some(meant) = meaning(name, properties) {
        let slot = given.entry(meant.clone()).or_insert(Value::Null);
        return merge(slot, value, &properties[meant]);
    }
    // Move misplaced arguments only into `context`. Moving one into `job` would turn a question
    // into a job.
    let inner = properties
        .get("context")
        .and_then(|context| context["properties"].as_object());
    let Some(inner) = inner.filter(|inner| meaning(name, inner).is_some()) else {
        return false;
    };
    let context = given.entry("context").or_insert(Value::Null);
    if is_blank(context) {
        *context = Map::new().into();
    }
    (context.as_object_mut()).is_some_and(|context| place(context, inner, name, value))
}

fn meaning<'a>(name: &str, properties: &'a Map<String, Value>) -> Option<&'a String> {
    let name = folded(name);
    let is_synonym = |known: &&String| {
        (SYNONYMS.iter()).any(|(of, synonyms)| of == known && synonyms.contains(&&*name))
    };
    let spelled_otherwise = properties.keys().find(|known| folded(known) == name);
    spelled_otherwise.or_else(|| properties.keys().find(is_synonym))
}

/// Normalises a name by dropping letter case, separators and a plural ending.
fn folded(name: &str) -> String {
    let name = name.replace(['_', '-', ' '], "").to_lowercase();
    name.strip_suffix('s').unwrap_or(&name).into()
}

fn merge(slot: &mut Value, value: Value, schema: &Value) -> bool {
    if is_blank(slot) || *slot == value {
        *slot = value;
        return true;
    }
    let as_list = |value: &Value| match value {
        Value::String(text) => coerce::decode(text, "array")?.as_array().cloned(),
        value => value.as_array().cloned(),
    };
    match (as_list(slot), as_list(&value)) {
        (Some(first), Some(second)) if schema["type"] == "array" => {
            *slot = [first, second].concat().into();
            true
        }
        _ => false,
    }
}

/// Models fill fields that they do not need with empty values.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn q8_an_argument_is_used_or_named() {
        let object = |name: &str| json!({ "type": "object", "properties": { name: {} } });
        let schema = json!({ "properties": {
            "prompt": {}, "files": { "type": "array" }, "followUpTo": {},
            "context": object("gitDiff"), "job": object("check"),
        } });
        for (sent, expected, unused) in [
            (json!({ "file": "a" }), json!({ "files": "a" }), ""),
            (
                json!({ "files": ["a"], "paths": "b" }),
                json!({ "files": ["a", "b"] }),
                "",
            ),
            (
                json!({ "follow_up_to": "x" }),
                json!({ "followUpTo": "x" }),
                "",
            ),
            (
                json!({ "Question": "x", "other": null }),
                json!({ "prompt": "x" }),
                "",
            ),
            (
                json!({ "git_diff": "x" }),
                json!({ "context": { "gitDiff": "x" } }),
                "",
            ),
            (
                json!({ "prompt": "x", "query": "y" }),
                json!({ "prompt": "x" }),
                "query",
            ),
            (json!({ "check": "x", "mood": 1 }), json!({}), "check, mood"),
            (
                json!({ "context": r#"{"git_diff": "x", "log": "y"}"# }),
                json!({ "context": { "gitDiff": "x" } }),
                "context.log",
            ),
        ] {
            let mut arguments = sent.as_object().unwrap().clone();
            let told = align(&mut arguments, schema.as_object().unwrap());
            assert_eq!(json!(arguments), expected, "{sent}");
            let sentence = format!(
                "These arguments were not used: {unused}. This tool takes: prompt, files, followUpTo, context, job."
            );
            assert_eq!(told, (!unused.is_empty()).then_some(sentence));
        }
    }
}
