//! What a chat may do, and where.

mod guard;
mod protected;
mod roots;
mod view;
mod withheld;
mod worktree;

use handoff_protocol::{Error, Workspace, settings::Right};
use handoff_settings::WorkbenchSettings;

pub use self::{
    guard::{Guard, PACKAGE_FOLDERS, SCRATCH_PREFIX},
    protected::{Protected, link_chain},
    roots::{Root, named_roots},
    view::{Area, ResolvedPath, View, show},
    withheld::Withheld,
    worktree::{
        git_folders, is_linked_worktree, named_git_folder, outside_git_folders, shared_git_folder,
    },
};
use crate::Result;

/// The most that a chat may reach. The settings may allow less.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grant {
    /// The repository that its task was asked from.
    Workspace(Workspace),
    AllRoots,
}

fn disabled(why: impl std::fmt::Display) -> Error {
    Error::conflict(format!("TOOL_DISABLED: {why}"))
}

/// Fails while the settings cannot be read, or if the call `changes` something in read-only mode.
pub fn switched_on(settings: &WorkbenchSettings, changes: bool) -> Result<()> {
    if settings.unreadable {
        return Err(disabled(
            "Handoff's settings cannot be read, so every local tool is off. The user can run `handoff config` to see the mistake.",
        ));
    }
    if changes && settings.read_only {
        return Err(disabled(
            "Handoff is in read-only mode. The user can run `handoff read-only off`.",
        ));
    }
    Ok(())
}

pub fn allows(settings: &WorkbenchSettings, right: Right) -> Result<()> {
    switched_on(settings, right.changes_things())?;
    match settings.allow.contains(&right) {
        true => Ok(()),
        false => Err(disabled(format!(
            "The user has not allowed `{right}`. They can run `handoff allow {right}`."
        ))),
    }
}
