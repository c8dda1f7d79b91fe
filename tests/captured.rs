//! The real worker on markup that other projects captured from chatgpt.com. The captures are not
//! part of this project: they are read from `../shared`, and these tests skip without it.

mod first_use;
mod handoffs;
mod reading;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use handoff_stand_in::Settings;
use serde_json::json;

use crate::support::Scene;

fn folder() -> PathBuf {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    project.join("../shared/data/chatgpt-markup")
}

/// Each capture, by a name such as `parts/composer`.
fn captures() -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for kind in ["pages", "parts", "replies"] {
        for entry in folder().join(kind).read_dir().unwrap() {
            let file = entry.unwrap();
            if let Some(name) = file.file_name().to_str().unwrap().strip_suffix(".html") {
                let markup = fs::read_to_string(file.path()).unwrap();
                found.insert(format!("{kind}/{name}"), markup);
            }
        }
    }
    found
}

/// ChatGPT's page is made of the captures. `None`, and said aloud, if they are not there.
async fn scene(change: impl FnOnce(&mut Settings)) -> Option<Scene> {
    if !folder().exists() {
        crate::support::say_skipped(&format!("{} is not there", folder().display()));
        return None;
    }
    let page = include_str!("captured/page.js");
    let script = format!("const CAPTURES = {};\n{page}", json!(captures()));
    let mut scene = Scene::with_page(Some(script), |page| {
        page.model = "6".into();
        change(page);
    });
    scene.chrome.start().await;
    Some(scene)
}
