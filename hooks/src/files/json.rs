//! Edits JSON as its user wrote it, comments and layout included.

use handoff_protocol::json::replace_unpaired_surrogates;
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::Value;

use super::Defect;

/// No host accepts more than comments and trailing commas.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Replaces the `\u` of an unpaired surrogate while a file is parsed. Hosts write such escapes and
/// the parser refuses them, but they must be written back unchanged. Unicode reserves these two
/// characters for a program's internal use.
const HIDDEN_ESCAPE: &str = "\u{fdd0}\u{fdd1}";

fn print(root: &CstRootNode) -> String {
    root.to_string().replace(HIDDEN_ESCAPE, r"\u")
}

fn parse(text: &str) -> Result<CstRootNode, Defect> {
    let text = replace_unpaired_surrogates(text, |escape| escape.replace(r"\u", HIDDEN_ESCAPE));
    CstRootNode::parse(&text, &SYNTAX).map_err(|error| {
        Defect::at(
            error.line_display(),
            format!("not valid JSON ({})", error.kind()),
        )
    })
}

pub fn value_of(text: &str) -> Option<Value> {
    parse(text).ok()?.to_serde_value()
}

/// Edits the top-level object, and creates it if the file is empty.
pub fn edit(
    text: &str,
    change: impl FnOnce(&CstObject) -> Result<(), Defect>,
) -> Result<String, Defect> {
    let root = parse(text)?;
    let top = root.object_value_or_create();
    change(&top.ok_or_else(|| Defect::at(1, "not a JSON object"))?)?;
    Ok(print(&root))
}

/// Changes the object under `name`, if there is one, and drops it if that leaves it empty.
pub fn prune(text: &str, name: &str, change: impl FnOnce(&CstObject)) -> Result<String, Defect> {
    let root = parse(text)?;
    if let Some(holder) = root.object_value().and_then(|top| property(&top, name))
        && let Some(object) = holder.object_value()
        && !object.properties().is_empty()
    {
        change(&object);
        if object.properties().is_empty() && !has_comment(&object.children()) {
            holder.remove();
        }
    }
    Ok(print(&root))
}

pub fn has_comment(children: &[CstNode]) -> bool {
    children.iter().any(CstNode::is_comment)
}

/// If a name appears twice, this returns the last property, as hosts do.
pub fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    let mut properties = object.properties().into_iter();
    properties.rfind(|property| property.decoded_name().as_deref() == Some(name))
}

pub fn get(object: &CstObject, name: &str) -> Option<Value> {
    property(object, name)?.value()?.to_serde_value()
}

pub fn set(object: &CstObject, name: &str, value: &Value) {
    match property(object, name) {
        Some(_) if get(object, name).as_ref() == Some(value) => {}
        Some(property) => property.set_value(input(value)),
        None => drop(object.append(name, input(value))),
    }
}

pub fn object(parent: &CstObject, name: &str) -> Result<CstObject, Defect> {
    let holder = property(parent, name)
        .unwrap_or_else(|| parent.append(name, CstInputValue::Object(Vec::new())));
    holder
        .object_value()
        .ok_or_else(|| wrong_type(holder, name, "an object"))
}

pub fn array(parent: &CstObject, name: &str) -> Result<CstArray, Defect> {
    let holder = property(parent, name)
        .unwrap_or_else(|| parent.append(name, CstInputValue::Array(Vec::new())));
    holder
        .array_value()
        .ok_or_else(|| wrong_type(holder, name, "a list"))
}

fn wrong_type(holder: CstObjectProp, name: &str, expected: &str) -> Defect {
    let outwards = holder
        .ancestors()
        .map(CstNode::from)
        .chain([holder.clone().into()]);
    let before = outwards.flat_map(|node| node.previous_siblings().collect::<Vec<_>>());
    let before: String = before.map(|node| node.to_string()).collect();
    Defect::after(before.as_bytes(), format!("\"{name}\" is not {expected}"))
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(name, field)| (name.clone(), input(field)))
                .collect(),
        ),
    }
}
