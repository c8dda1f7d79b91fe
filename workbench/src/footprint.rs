//! Where a call may change files, so that a snapshot can be taken first.

use std::path::PathBuf;

use handoff_protocol::{settings::Right, tools::ToolCall};

use crate::{Caller, Grant, Result, Workbench, patch, policy::View, specs};

pub struct Footprint {
    pub folders: Vec<PathBuf>,
    /// For a patch, the files that it names. Any other call may change anything in `folders`.
    pub patch: Option<Vec<PathBuf>>,
}

fn folders(view: &View) -> Vec<PathBuf> {
    view.areas.iter().map(|area| area.place.path()).collect()
}

impl Workbench {
    /// `None`: the call can change no file. It fails as the call would, if that is not permitted.
    pub fn footprint(&self, caller: &Caller, call: &ToolCall) -> Result<Option<Footprint>> {
        let (view, patch) = match call.name.as_str() {
            specs::DOWNLOAD => (self.permit(caller, Right::Download)?, None),
            specs::APPLY_PATCH => {
                let (view, patch::Input { patch }) =
                    (self.permit(caller, Right::Write)?, call.input()?);
                (view, Some(patch))
            }
            specs::EXEC => {
                let view = self.permit(caller, Right::Command)?;
                match self.patch_in_command(&view, caller, &call.input()?)? {
                    Some((view, patch)) => (view, Some(patch)),
                    None => return self.command_footprint(caller),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Footprint {
            patch: patch.map(|patch| patch::paths(&view, &patch)),
            folders: folders(&view),
        }))
    }

    /// `None`: its commands can write only to scratch.
    pub fn command_footprint(&self, caller: &Caller) -> Result<Option<Footprint>> {
        let view = self.permit(caller, Right::Command)?;
        Ok(view.commands_can_write().then(|| Footprint {
            folders: folders(&view),
            patch: None,
        }))
    }

    /// The folders that a chat with this grant could change.
    pub fn writable_folders(&self, grant: &Grant) -> Result<Vec<PathBuf>> {
        let view = View::of(grant, self.settings(), &self.parts)?;
        Ok(folders(&view.in_own_checkout(grant)))
    }
}
