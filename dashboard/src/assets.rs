//! The page's files, which are part of the binary and hold no data.

use axum::{Router, http::header, routing::get};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/", $name), include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &files![
    "address.js",
    "api.js",
    "ask.js",
    "attach.js",
    "code.js",
    "commands.js",
    "controls.js",
    "dialogs.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "main.js",
    "markdown.js",
    "notices.js",
    "base.css",
    "content.css",
    "views/changes.js",
    "views/entry.js",
    "views/findings.js",
    "views/health.js",
    "views/history.js",
    "views/now.js",
    "views/plot.js",
    "views/remedies.js",
    "views/rows.js",
    "views/session.js",
    "views/sessions.js",
    "views/settings.js",
    "views/task.js",
    "views/tasks.js",
    "views/transcript.js",
];

pub fn routes() -> Router {
    let index = ("/", include_str!("../page/index.html"));
    FILES
        .iter()
        .chain([&index])
        .fold(Router::new(), |router, &(path, text)| {
            let media_type = match path.rsplit('.').next() {
                Some("js") => "text/javascript; charset=utf-8",
                Some("css") => "text/css; charset=utf-8",
                Some("svg") => "image/svg+xml",
                _ => "text/html; charset=utf-8",
            };
            router.route(
                path,
                get(async move || ([(header::CONTENT_TYPE, media_type)], text)),
            )
        })
}
