//! The `apply_patch` tool: parses the patch, plans it in memory, then writes it under a journal.

mod content;
pub mod edit;
pub mod grammar;
mod journal;
mod masked;
mod plan;

use std::time::Instant;

use handoff_protocol::{Error, paging};
use handoff_secrets::masking::Mask;
use schemars::JsonSchema;
use serde::Deserialize;

use self::grammar::{Operation, parse};
pub use self::journal::Patches;
use crate::{Done, Result, policy::View};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The whole patch, from `*** Begin Patch` to `*** End Patch`.
    pub patch: String,
}

pub fn apply(view: &View, mask: &Mask, patches: &Patches, id: String, patch: &str) -> Result<Done> {
    let started = Instant::now();
    let refused = |why: &str| {
        let why = paging::shortened(why, paging::PAGE_WEIGHT / 2);
        Error::invalid(format!("apply_patch verification failed: {why}"))
    };
    let operations = parse(patch).map_err(|why| refused(&why))?;
    let view = &view.clone().starting_at(&view.start()?);
    let writer = patches.writer();
    let plan = plan::make(view, mask, &operations).map_err(|error| refused(&error.message))?;
    writer.commit(&id, &plan.changes)?;
    let text = format!(
        "Exit code: 0\nWall time: {:.1} seconds\nOutput:\nSuccess. Updated the following files:\n{}",
        started.elapsed().as_secs_f64(),
        paging::shortened(&plan.summary, paging::PAGE_WEIGHT),
    );
    Ok(Done {
        output: text.into(),
        patch: Some(id),
        exited_badly: false,
    })
}

/// The files that `patch` may write. For a link, both the link and its target are listed.
pub fn paths(view: &View, patch: &str) -> Vec<std::path::PathBuf> {
    let (Ok(operations), Ok(start)) = (parse(patch), view.start()) else {
        return Vec::new();
    };
    let view = view.clone().starting_at(&start);
    let named = operations.iter().flat_map(|operation| match *operation {
        Operation::Add { path, .. } | Operation::Delete { path } => [Some(path), None],
        Operation::Update { path, move_to, .. } => [Some(path), move_to],
    });
    let resolved = (named.flatten())
        .flat_map(|path| [false, true].map(|follow| view.find_to_change(path, follow)));
    let mut paths: Vec<_> = resolved
        .flatten()
        .map(|resolved| resolved.place.path())
        .collect();
    paths.dedup();
    paths
}
