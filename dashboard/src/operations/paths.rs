//! Reads the paths that the user types, and suggests how to complete them.

use std::{
    fs,
    path::{Path, PathBuf, is_separator},
};

use anyhow::{Context, ensure};
use axum::Json;
use serde::Deserialize;

use super::{Reply, blocking};

const MAX_SUGGESTIONS: usize = 12;
const MAX_ENTRIES_READ: usize = 20_000;

/// Requires an absolute path, because the user does not know the daemon's working folder. Spaces
/// and quotes around it are dropped, unless the folder's name really has them.
pub fn folder(typed: &str) -> anyhow::Result<PathBuf> {
    let absolute =
        |text: &str| handoff_settings::expand_tilde(Path::new(text)).filter(|it| it.is_absolute());
    let trimmed = typed.trim().trim_matches(['"', '\'']);
    let path = (absolute(typed).filter(|path| path.is_dir()))
        .or_else(|| absolute(trimmed))
        .context("Give the folder's whole path, such as ~/project")?;
    ensure!(
        path.is_dir(),
        "There is no folder {trimmed}; check its path"
    );
    Ok(path)
}

#[derive(Deserialize)]
pub struct Typing {
    typed: String,
    /// The folder that `typed` is relative to. If unset, `typed` is a folder's whole path.
    within: Option<String>,
}

pub async fn suggest(Json(typing): Json<Typing>) -> Reply<Vec<String>> {
    let found = blocking(move || Ok(completions(&typing).unwrap_or_default()));
    Ok(Json(found.await?))
}

/// A folder's completion ends in a slash. Hidden names are offered once their dot is typed.
fn completions(Typing { typed, within }: &Typing) -> Option<Vec<String>> {
    let (parent, start) = typed.split_at(typed.rfind(is_separator).map_or(0, |at| at + 1));
    let listed = match within {
        Some(within) => folder(within).ok()?.join(parent),
        None => folder(parent).ok()?,
    };
    let start = start.to_lowercase();
    let entries = fs::read_dir(listed).ok()?.take(MAX_ENTRIES_READ).flatten();
    let mut found: Vec<String> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_hidden = name.starts_with('.') && start.is_empty();
            if is_hidden || !name.to_lowercase().starts_with(&start) {
                return None;
            }
            match entry.path().is_dir() {
                true => Some(format!("{parent}{name}/")),
                false => within.is_some().then(|| format!("{parent}{name}")),
            }
        })
        .collect();
    found.sort();
    found.truncate(MAX_SUGGESTIONS);
    Some(found)
}
