//! The old tool's workers file.

use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;

use super::env_file::read_text;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    #[serde(alias = "worker_url")]
    pub worker_url: String,
    #[serde(alias = "cdp_endpoint")]
    pub cdp_endpoint: String,
    #[serde(alias = "http_port")]
    pub http_port: Option<serde_json::Value>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Worker>> {
    let text = read_text(path)?;
    let parse = || {
        let workers: Vec<Worker> = serde_json::from_str(&text)?;
        ensure!(!workers.is_empty(), "the list is empty");
        Ok(workers)
    };
    parse().with_context(|| {
        format!(
            "Cannot import {}, which must be a JSON list of workers, each with workerUrl and cdpEndpoint",
            path.display()
        )
    })
}
