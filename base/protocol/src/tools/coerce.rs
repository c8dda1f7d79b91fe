//! Gives a tool's arguments the types that its schema asks for.
//!
//! Hosts and models send lists, objects and numbers as JSON inside a string, and fill optional
//! fields with empty values. Text is never changed, and what cannot be converted is left for the
//! deserializer to refuse by name.

use serde_json::{Map, Value};

use crate::json;

pub fn fields(fields: &mut Map<String, Value>, schema: &Value) {
    fields.retain(|name, value| {
        let Some(property) = schema["properties"].get(name) else {
            return true;
        };
        let required = schema["required"].as_array();
        if is_unset(value, property)
            && !required.is_some_and(|names| names.contains(&(**name).into()))
        {
            return false;
        }
        coerce(value, property);
        true
    });
}

fn is_unset(value: &Value, schema: &Value) -> bool {
    let takes_any_text = schema["type"] == "string" && schema.get("enum").is_none();
    match value {
        Value::String(text) => !takes_any_text && matches!(text.trim(), "" | "null"),
        value => value.is_null(),
    }
}

fn coerce(value: &mut Value, schema: &Value) {
    let kind = schema["type"].as_str().unwrap_or_default();
    if let Some(decoded) = value.as_str().and_then(|text| decode(text, kind)) {
        *value = decoded;
    }
    match value {
        Value::Object(object) => fields(object, schema),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| coerce(item, &schema["items"])),
        // Hosts that keep every number as a float send 2 as 2.0.
        Value::Number(number) if kind == "integer" && number.is_f64() => {
            let whole = number.to_string();
            if let Some(Ok(whole)) = whole.strip_suffix(".0").map(str::parse) {
                *number = whole;
            }
        }
        _ => {}
    }
}

/// The value of that `kind` which `text` spells.
pub fn decode(text: &str, kind: &str) -> Option<Value> {
    if !matches!(kind, "array" | "object" | "integer" | "number" | "boolean") {
        return None;
    }
    let trimmed = text.trim();
    match (kind, json::parse(text).ok()) {
        (_, Some(Value::String(inner))) => decode(&inner, kind),
        ("array", Some(list @ Value::Array(_))) => Some(list),
        ("object", Some(object @ Value::Object(_))) => Some(object),
        ("integer" | "number", Some(number @ Value::Number(_))) => Some(number),
        ("boolean", _) => trimmed.to_lowercase().parse().ok().map(Value::Bool),
        // One item in place of a list. `[id]/page.tsx` is a path, and `['a.py']` a broken list.
        ("array", _) if !(trimmed.starts_with('[') && trimmed.ends_with(']')) => {
            Some(Value::Array(vec![text.into()]))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;
    use crate::{Effort, tools::ToolCall};

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields)]
    struct Input {
        text: String,
        files: Vec<String>,
        steps: Vec<Step>,
        step: Option<Step>,
        wait: Option<f64>,
        deep: bool,
        effort: Option<Effort>,
    }

    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Step {
        page: u32,
    }

    fn read(name: &str, value: &Value) -> Result<Value, String> {
        let call = ToolCall {
            arguments: Map::from_iter([(name.into(), value.clone())]),
            ..ToolCall::default()
        };
        let input: Input = call.input().map_err(|error| error.message)?;
        Ok(json!(input)[name].take())
    }

    #[test]
    fn a_value_in_a_string_is_read_as_the_schema_says() {
        let twice = json!(json!(["a.py"]).to_string()).to_string();
        for (name, sent, expected) in [
            (
                "files",
                json!(r#"["a.py", "b.py"]"#),
                json!(["a.py", "b.py"]),
            ),
            ("files", json!(twice), json!(["a.py"])),
            ("files", json!(r#"["\ud83d"]"#), json!(["\u{fffd}"])),
            ("files", json!("[id]/page.tsx"), json!(["[id]/page.tsx"])),
            ("files", json!("2024"), json!(["2024"])),
            ("files", json!(["[1]"]), json!(["[1]"])),
            ("files", json!(null), json!([])),
            ("files", json!(""), json!([])),
            ("step", json!(r#"{"page": "2"}"#), json!({ "page": 2 })),
            ("step", json!({ "page": 2.0 }), json!({ "page": 2 })),
            ("step", json!("null"), json!(null)),
            ("steps", json!([r#"{"page":1}"#]), json!([{ "page": 1 }])),
            ("wait", json!(" 0.5 "), json!(0.5)),
            ("deep", json!("True"), json!(true)),
            ("effort", json!(""), json!(null)),
            ("text", json!(r#"["a.py"]"#), json!(r#"["a.py"]"#)),
            ("text", json!("null"), json!("null")),
        ] {
            assert_eq!(read(name, &sent), Ok(expected), "{name}: {sent}");
        }
    }

    #[test]
    fn what_has_no_one_meaning_is_refused_by_name() {
        for (name, sent) in [
            ("files", json!("['a.py']")),
            ("step", json!("[1, 2]")),
            ("step", json!({ "page": 2.5 })),
            ("step", json!({ "page": "" })),
            ("wait", json!("soon")),
            ("deep", json!("yes")),
            ("unknown", json!(null)),
        ] {
            let refusal = read(name, &sent).unwrap_err();
            assert!(refusal.contains(name), "{sent}: {refusal}");
        }
    }
}
