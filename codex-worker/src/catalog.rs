//! Codex's catalog of models, without the fields that give a model tools. Pure.
//!
//! `apply_patch`, code mode and sub-agents are switched on by a model's entry, whatever the
//! features say. Only known fields are kept, so a new one adds nothing.

use serde_json::{Map, Value, json};

const KEPT: [&str; 19] = [
    "slug",
    "display_name",
    "description",
    "visibility",
    "supported_in_api",
    "priority",
    "service_tiers",
    "default_reasoning_level",
    "supported_reasoning_levels",
    "default_reasoning_summary",
    "support_verbosity",
    "default_verbosity",
    "input_modalities",
    "supports_image_detail_original",
    "context_window",
    "max_context_window",
    "effective_context_window_percent",
    "comp_hash",
    "use_responses_lite",
];

/// In tokens. Handoff's tools page their own results, so Codex is to cut none short.
pub const TOOL_OUTPUT_LIMIT: u32 = 10_000_000;

pub struct Catalog(Vec<Value>);

fn without_tools(model: &Value) -> Value {
    let kept = KEPT
        .iter()
        .filter_map(|&name| Some((name.into(), model.get(name)?.clone())));
    let mut model = Value::Object(Map::from_iter(kept));
    // Codex requires these four.
    model["shell_type"] = "disabled".into();
    model["experimental_supported_tools"] = json!([]);
    model["base_instructions"] = crate::thread::INSTRUCTIONS.into();
    model["truncation_policy"] = json!({ "mode": "tokens", "limit": TOOL_OUTPUT_LIMIT });
    model
}

impl Catalog {
    /// From the output of `codex debug models`.
    pub fn parse(output: &str) -> Result<Self, String> {
        let start = output.find('{').unwrap_or_default();
        let catalog: Value = serde_json::from_str(&output[start..]).unwrap_or_default();
        let models = catalog["models"].as_array();
        let models = models.ok_or("`codex debug models` gave no list of models")?;
        Ok(Self(models.iter().map(without_tools).collect()))
    }

    /// `None` if it is empty, as for a provider that lists no models. Codex refuses such a file.
    pub fn to_json(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| json!({ "models": self.0 }).to_string())
    }

    /// People write `GPT-5.5` for `gpt-5.5`.
    fn entry(&self, name: &str) -> Option<&Value> {
        let name = name.trim().replace(' ', "-");
        let is_it = |slug: &str| slug.eq_ignore_ascii_case(&name);
        (self.0.iter()).find(|model| model["slug"].as_str().is_some_and(is_it))
    }

    pub fn slug_of(&self, name: &str) -> Option<&str> {
        self.entry(name)?["slug"].as_str()
    }

    /// The names that Codex's own picker shows.
    pub fn listed(&self) -> Vec<&str> {
        let listed = self.0.iter().filter(|model| model["visibility"] == "list");
        listed.filter_map(|model| model["slug"].as_str()).collect()
    }

    /// Codex then leaves images out without a word.
    pub fn is_text_only(&self, name: &str) -> bool {
        let modalities = (self.entry(name)).and_then(|model| model["input_modalities"].as_array());
        modalities.is_some_and(|kinds| !kinds.contains(&"image".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_fields_are_kept() {
        let model = json!({
            "slug": "gpt-5.5", "visibility": "list", "input_modalities": ["text"],
            "shell_type": "unified_exec", "apply_patch_tool_type": "freeform",
            "tool_mode": "code_mode_only", "experimental_supported_tools": ["clock"],
            "a_later_tool": true,
        });
        let catalog = Catalog::parse(&json!({ "models": [model] }).to_string()).unwrap();
        let written = catalog.to_json().unwrap();
        for word in ["unified_exec", "apply_patch", "code_mode", "clock", "later"] {
            assert!(!written.contains(word), "{word}");
        }
        assert_eq!(catalog.slug_of("GPT 5.5"), Some("gpt-5.5"));
        assert!(catalog.is_text_only("gpt-5.5") && !catalog.is_text_only("other"));
        assert!(Catalog::parse("[]").is_err());
    }
}
