//! The JavaScript file that runs our hooks in OpenCode or Pi. Its sources are in `hooks/js`.

use serde_json::{Value, json};

use super::{Defect, markdown};

const MARK: &str = "// Written by `handoff setup`, which overwrites any edits.";
const SHARED: &str = include_str!("../../js/hook.js");
pub const OPENCODE: &str = include_str!("../../js/opencode.js");
pub const PI: &str = include_str!("../../js/pi.js");

pub struct Script {
    text: String,
    home: String,
}

impl Script {
    /// Joins the host's module and the shared one into one file with a single export, because
    /// OpenCode calls every export as a plugin.
    pub fn new(module: &str, home: String, commands: &Value, tools: &[&str]) -> Self {
        let setup = json!({ "commands": commands, "tools": tools, "rule": markdown::RULE.trim() });
        let shared = SHARED.replace("\nexport ", "\n");
        let module: String = (module.split_inclusive('\n'))
            .filter(|line| !line.contains("from './hook.js'"))
            .collect();
        Self {
            text: format!("{MARK}\n\nconst SETUP = {setup};\n\n{shared}\n{module}"),
            home,
        }
    }

    pub fn put(&self, text: &str) -> Result<String, Defect> {
        if text.trim().is_empty() || text.contains(MARK) {
            Ok(self.text.clone())
        } else {
            Err(Defect::new(markdown::NAME_IS_TAKEN))
        }
    }

    /// A script that was written for another home is left alone.
    pub fn strip(&self, text: &str) -> String {
        if text.contains(MARK) && text.contains(&json!(self.home).to_string()) {
            String::new()
        } else {
            text.into()
        }
    }

    pub fn excerpt(text: &str) -> Option<String> {
        text.contains(MARK).then(|| text.into())
    }
}
