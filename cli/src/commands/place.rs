//! Where a command was run, and which task it means.

use std::{
    env,
    path::{Path, PathBuf},
};

use handoff_client::{Client, workspace};
use handoff_protocol::TaskId;
use handoff_terminal::args::current_folder;

use crate::args::TaskRef;

pub fn configured_root() -> Option<PathBuf> {
    let root = env::var_os("HANDOFF_WORKSPACE_ROOT").filter(|root| !root.is_empty())?;
    Some(root.into())
}

/// The workspace of a terminal command that was run in `folder`.
pub fn root(folder: &Path) -> PathBuf {
    configured_root().map_or_else(|| workspace::enclosing(folder), |root| folder.join(root))
}

/// The workspace, and the current folder if relative patterns can start there.
pub fn root_and_base() -> anyhow::Result<(PathBuf, Option<PathBuf>)> {
    let folder = current_folder()?;
    let root = root(&folder);
    let inside = (root.canonicalize()).is_ok_and(|root| folder.starts_with(root));
    Ok((root, inside.then_some(folder)))
}

pub fn repository() -> anyhow::Result<String> {
    Ok(workspace::describe(&root(&current_folder()?))?.repository)
}

pub async fn task_id(client: &Client, task: TaskRef) -> anyhow::Result<TaskId> {
    match task {
        TaskRef::Id(id) => Ok(id),
        TaskRef::Part(part) => Ok(client.complete_id(&part).await?),
        TaskRef::Last => Ok(client.last(&repository()?).await?),
    }
}

/// The whole id if `name` names a task. A session's, patch's or undo's id is returned as it is.
pub async fn completed(client: &Client, name: String) -> anyhow::Result<String> {
    Ok(match name.parse::<TaskRef>() {
        Ok(task) => task_id(client, task).await?.to_string(),
        _ => name,
    })
}
