//! The page's files, embedded at build time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::Html;
use axum::routing::get;

macro_rules! page_files {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("../../page/", $name))),*] };
}

/// Each module comes after those whose values it uses while it loads.
const MODULES: &[&str] = &page_files![
    "labels/english.js",
    "labels/vietnamese.js",
    "labels/german.js",
    "labels/arabic.js",
    "state.js",
    "labels.js",
    "markup.js",
    "styles.js",
    "watchdog.js",
    "parts.js",
    "plain-editor.js",
    "mentions.js",
    "uploads.js",
    "picker.js",
    "plus-menu.js",
    "mode-toggle.js",
    "primary-button.js",
    "outbox.js",
    "composer.js",
    "cards.js",
    "code-block.js",
    "reply.js",
    "research.js",
    "turn-parts.js",
    "classic-turn.js",
    "shell-turn.js",
    "scroll-window.js",
    "thread.js",
    "sidebar.js",
    "decoys.js",
    "blockers.js",
    "app.js",
    "main.js",
];

const DOCUMENT: &str = include_str!("../../page/index.html");
const RESEARCH_FRAME_SCRIPT: &str = include_str!("../../page/research-frame.js");

pub struct Assets {
    page_script: String,
    prosemirror: Option<String>,
}

impl Assets {
    pub fn load(prosemirror_bundle: Option<&Path>, page_script: Option<String>) -> Result<Self> {
        let prosemirror = prosemirror_bundle.map(|path| {
            std::fs::read_to_string(path).with_context(|| {
                format!("cannot read {}; `npm run bundle` writes it", path.display())
            })
        });
        Ok(Self {
            page_script: page_script.unwrap_or_else(join_modules),
            prosemirror: prosemirror.transpose()?,
        })
    }

    pub fn router(self) -> Router {
        let scripts = self.prosemirror.into_iter().chain([self.page_script]);
        let mut router = Router::new();
        let mut tags = String::new();
        for script in scripts {
            let path = fingerprinted_path(&script);
            tags += &format!(r#"<script type="module" src="{path}"></script>"#);
            let headers = [
                (CONTENT_TYPE, "text/javascript; charset=utf-8"),
                (CACHE_CONTROL, "max-age=31536000, immutable"),
            ];
            router = router.route(&path, get((headers, Bytes::from(script))));
        }
        let document = |scripts: &str| {
            let html = Bytes::from(DOCUMENT.replace("<!-- scripts -->", scripts));
            get(([(CACHE_CONTROL, "no-store")], Html(html)))
        };
        let frame_script = format!(r#"<script type="module">{RESEARCH_FRAME_SCRIPT}</script>"#);
        router
            .route("/research-frame", document(&frame_script))
            .fallback_service(document(&tags))
    }
}

/// One script loads much faster than thirty. Joining needs no bundler as long as no import is
/// renamed and no two modules use the same top-level name.
fn join_modules() -> String {
    MODULES
        .iter()
        .map(|module| without_imports(module))
        .collect()
}

fn without_imports(module: &str) -> String {
    let mut pieces = module.split("\nimport ");
    let head = pieces.next().unwrap_or_default();
    let after_imports = pieces.filter_map(|piece| Some(piece.split_once(';')?.1));
    [head].into_iter().chain(after_imports).collect()
}

fn fingerprinted_path(script: &str) -> String {
    let mut hasher = DefaultHasher::new();
    script.hash(&mut hasher);
    format!("/assets/{:x}.js", hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_of_any_length_are_dropped() {
        let module =
            "// Job.\nimport { a } from './a.js';\nimport {\n  b,\n} from './b.js';\nrun(a, b);\n";
        assert_eq!(without_imports(module), "// Job.\nrun(a, b);\n");
    }
}
