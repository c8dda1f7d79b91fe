//! Reads a task as a chat does, and counts what that takes.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{Chat, Rig};

/// Every result of `handoff_get_task` for one task.
pub struct Pages(pub Vec<Value>);

impl Pages {
    pub async fn fetch(chat: &Chat, task: &str) -> Self {
        let (mut results, mut page) = (Vec::new(), json!(1));
        while !page.is_null() {
            let arguments = json!({ "taskId": task, "page": page });
            let result = chat.result("handoff_get_task", arguments).await;
            let fields = result["content"][0]["text"].as_str().unwrap();
            page = serde_json::from_str::<Value>(fields).unwrap()["nextPage"].take();
            results.push(result);
        }
        Self(results)
    }

    /// All the text that the model is shown, in any block or as structured content.
    pub fn text(&self) -> String {
        let mut shown = String::new();
        for result in &self.0 {
            let blocks = result["content"].as_array().unwrap().iter();
            shown.extend(blocks.filter_map(|block| block["text"].as_str()));
            shown.extend(result.get("structuredContent").map(Value::to_string));
        }
        shown
    }
}

/// As OpenAI's current models count them.
pub fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton()
        .encode_ordinary(text)
        .len()
}

fn sources_in(folder: &Path, found: &mut Vec<(String, String)>) {
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            sources_in(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.file_name().unwrap().to_string_lossy().into();
            found.push((name, fs::read_to_string(&path).unwrap()));
        }
    }
}

impl Rig {
    /// Copies 60 of Handoff's own source files, of just over 228 KB in all, to `src`. Gives paths and texts.
    pub fn write_sixty_sources(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for folder in ["broker", "workbench", "cdp-worker", "client", "hooks"] {
            sources_in(
                &Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("..")
                    .join(folder),
                &mut all,
            );
        }
        all.sort_by_key(|(name, text)| (text.len(), name.clone()));
        let bytes =
            |files: &[(String, String)]| files.iter().map(|file| file.1.len()).sum::<usize>();
        let chosen = all.windows(60).find(|files| bytes(files) >= 228_000);
        let files = (10..).zip(chosen.unwrap()).map(|(number, (name, text))| {
            let path = format!("src/part{number}/{name}");
            self.write(&path, text);
            (path, text.clone())
        });
        files.collect()
    }
}
