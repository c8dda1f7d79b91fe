//! Keeps the generated parts of `docs/tools.md` equal to what the two servers list.

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Era, Rig};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/tools.md");
const END: &str = "<!-- end -->";

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices = choices
            .iter()
            .map(|choice| format!("`{}`", choice.as_str().unwrap()));
        return choices.collect::<Vec<_>>().join(", ");
    }
    let bounds = [
        ("minimum", "maximum"),
        ("minLength", "maxLength"),
        ("minItems", "maxItems"),
    ]
    .map(
        |(least, most)| match (schema.get(least), schema.get(most)) {
            (Some(least), Some(most)) => format!(" ({least} to {most})"),
            (Some(least), None) => format!(" (from {least})"),
            (None, Some(most)) => format!(" (up to {most})"),
            (None, None) => String::new(),
        },
    );
    let items = schema
        .get("items")
        .map(|items| format!(" of {}", type_of(items)));
    format!(
        "{}{}{}",
        schema["type"].as_str().unwrap(),
        bounds.concat(),
        items.unwrap_or_default()
    )
}

fn rows(prefix: &str, object: &Value) -> String {
    let required = object["required"].as_array().cloned().unwrap_or_default();
    let row = |(name, schema): (&String, &Value)| {
        let required = if required.contains(&json!(name)) {
            "yes"
        } else {
            ""
        };
        let meaning = schema["description"]
            .as_str()
            .unwrap_or_else(|| panic!("{name} has no description"));
        let inner = rows(
            &format!("{prefix}{name}."),
            schema.get("items").unwrap_or(schema),
        );
        format!(
            "| `{prefix}{name}` | {} | {required} | {meaning} |\n{inner}",
            type_of(schema)
        )
    };
    object["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(row)
        .collect()
}

fn section(tool: &Value) -> String {
    let hints = [
        "readOnlyHint",
        "destructiveHint",
        "idempotentHint",
        "openWorldHint",
    ]
    .into_iter()
    .filter_map(|hint| Some(format!("`{hint}: {}`", tool["annotations"].get(hint)?)));
    format!(
        "\n{}\n\n| Input | Type | Required | Meaning |\n|---|---|---|---|\n{}\nAnnotations: {}.\n",
        tool["description"].as_str().unwrap(),
        rows("", &tool["inputSchema"]),
        hints.collect::<Vec<_>>().join(", "),
    )
}

#[tokio::test]
async fn the_reference_matches_both_servers() {
    let rig = Rig::new();
    rig.approve(&[]);
    let ide = rig
        .mcp(Era::Discover)
        .await
        .request("tools/list", json!({}))
        .await;
    let chatgpt = rig.connector().await.request("tools/list", json!({})).await;
    let written = fs::read_to_string(PAGE).unwrap();
    let (mut page, mut tools) = (written.clone(), 0);
    for (side, reply) in [("ide", ide), ("chatgpt", chatgpt)] {
        for tool in reply["result"]["tools"].as_array().unwrap() {
            let marker = format!(
                "<!-- generated: {side} {} -->",
                tool["name"].as_str().unwrap()
            );
            let start = page
                .find(&marker)
                .unwrap_or_else(|| panic!("docs/tools.md lacks {marker}"));
            let start = start + marker.len();
            let end = start + page[start..].find(END).unwrap();
            page.replace_range(start..end, &section(tool));
            tools += 1;
        }
    }
    assert_eq!(
        page.matches("<!-- generated: ").count(),
        tools,
        "docs/tools.md has a tool that is gone"
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, page).unwrap();
    } else {
        assert!(
            page == written,
            "docs/tools.md is out of date; run this test with UPDATE_DOCS=1"
        );
    }
}
