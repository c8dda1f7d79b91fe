//! Finds the files of chatgpt-mcp.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use handoff_settings::Home;
use serde::Serialize;
use serde_json::Value;

use super::env_file::{self, EnvFile};
use crate::hosts;

const DATABASE: &str = "data/handoff.sqlite";

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub(super) database: Option<PathBuf>,
    pub(super) env_file: Option<PathBuf>,
    pub(super) workers_file: Option<PathBuf>,
}

impl Found {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.database, &self.env_file, &self.workers_file]
            .into_iter()
            .flatten()
    }

    /// The command that imports these files, which still works after Cursor's old entry is
    /// replaced.
    pub fn command(&self) -> String {
        let folder = self.env_file.as_deref().and_then(Path::parent);
        let folder = folder.map(|folder| format!(" {}", hosts::quoted(folder)));
        format!("handoff import{}", folder.unwrap_or_default())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.paths().next().is_none()
    }
}

impl fmt::Display for Found {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self
            .paths()
            .map(|path| path.display().to_string())
            .collect();
        formatter.write_str(&paths.join(", "))
    }
}

fn existing(paths: impl IntoIterator<Item = Option<PathBuf>>) -> Option<PathBuf> {
    paths.into_iter().flatten().find(|path| path.is_file())
}

/// Never the current folder's `.env`: no file in a workspace changes a setting unless it is named.
pub fn usual(home: &Home) -> Found {
    let entry = cursor_entry().unwrap_or_default();
    // The entry runs `node <checkout>/dist/index.js mcp`.
    let arguments = entry["args"].as_array().into_iter().flatten();
    let checkout = (arguments.filter_map(Value::as_str).map(Path::new))
        .find(|path| path.is_absolute() && path.ends_with("dist/index.js"))
        .and_then(|program| program.ancestors().nth(2));
    let env_file = existing([checkout, Some(home.root())].map(|folder| Some(folder?.join(".env"))));
    let found = around(env_file, home.root());
    let named = |variable: &str| {
        let path = env::var(variable)
            .ok()
            .or(entry["env"][variable].as_str().map(Into::into))?;
        std::path::absolute(env_file::resolve(Path::new(""), &path)).ok()
    };
    Found {
        database: existing([named("HANDOFF_DB_PATH"), found.database]),
        workers_file: existing([named("HANDOFF_WORKERS_FILE"), found.workers_file]),
        env_file: found.env_file,
    }
}

fn cursor_entry() -> Option<Value> {
    let text = env_file::read_text(&env::home_dir()?.join(".cursor/mcp.json")).ok()?;
    let config = handoff_hooks::files::parse_json(&text)?;
    Some(config["mcpServers"]["chatgpt-mcp"].clone())
}

/// Finds the files that a `.env` names. If it cannot be read, the import reports why.
fn around(env_file: Option<PathBuf>, usual_home: &Path) -> Found {
    let file = env_file
        .as_deref()
        .and_then(|path| EnvFile::read(path).ok());
    let file = file.unwrap_or_default();
    let home = file
        .path("CHATGPT_MCP_HOME")
        .unwrap_or_else(|| usual_home.into());
    Found {
        database: existing([file.path("HANDOFF_DB_PATH").or(Some(home.join(DATABASE)))]),
        workers_file: existing([file.path("HANDOFF_WORKERS_FILE")]),
        env_file,
    }
}

/// Finds the files at `path`: everything that a folder's `.env` leads to, or else the one file.
pub fn at(home: &Home, path: &Path) -> anyhow::Result<Found> {
    let cannot_import = || format!("Cannot import {}", path.display());
    let is_folder = path.metadata().with_context(cannot_import)?.is_dir();
    let path = std::path::absolute(path).with_context(cannot_import)?;
    let mut found = Found::default();
    if is_folder {
        let env_file = existing([Some(path.join(".env"))]);
        if env_file.is_some() {
            found = around(env_file, home.root());
        }
        let [nested, direct] = [DATABASE, "handoff.sqlite"].map(|name| Some(path.join(name)));
        found.database = existing([found.database, nested, direct]);
        ensure!(
            !found.is_empty(),
            "{} has no .env and no {DATABASE}. Pass the folder that chatgpt-mcp ran in, or its database.",
            path.display()
        );
        return Ok(found);
    }
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let slot = match name {
        name if name.starts_with(".env") || name.ends_with(".env") => &mut found.env_file,
        name if name.ends_with(".json") => &mut found.workers_file,
        _ => &mut found.database,
    };
    *slot = Some(path);
    Ok(found)
}
