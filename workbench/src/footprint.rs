//! Works out which files a call may change, so that a snapshot can be taken first.

use std::path::{Path, PathBuf};

use handoff_protocol::{settings::Right, tools::ToolCall};
use handoff_secrets::secret_files::{folded, may_be_public};

use crate::{
    Caller, Grant, Result, Workbench, download, patch,
    policy::{Guard, PACKAGE_FOLDERS, View},
    specs,
};

pub struct Footprint {
    pub folders: Vec<PathBuf>,
    pub writes: Writes,
}

pub enum Writes {
    /// A patch, with the files that it names.
    Patch(Vec<PathBuf>),
    /// A command or a download, during which others may change files too.
    Lasting(Scope),
}

/// What a command or a download is able to change.
#[derive(Clone)]
pub enum Scope {
    Anything,
    Sandbox(std::sync::Arc<Guard>),
    File(PathBuf),
}

impl Scope {
    /// Whether the call could have changed `path`. If not, a change there is certainly someone
    /// else's. `was_file` says that the path was a regular file when the call began.
    pub fn may_change(&self, path: &Path, was_file: bool) -> bool {
        let name = folded(path);
        match self {
            Self::Anything => true,
            Self::File(file) => Path::new(&folded(file)).starts_with(name),
            Self::Sandbox(_) if name.split('/').any(|part| PACKAGE_FOLDERS.contains(&part)) => true,
            Self::Sandbox(guard) => {
                // Only a file that was already hidden is out of reach. A command can create a key
                // file, or add a key to a certificate.
                let was_hidden = || was_file && !may_be_public(&name) && guard.hides(path, false);
                !(guard.protects(path) || was_hidden())
            }
        }
    }
}

fn folders(view: &View) -> Vec<PathBuf> {
    view.areas.iter().map(|area| area.place.path()).collect()
}

impl Workbench {
    /// Returns what a call may change, or `None` if it can change no file. Fails as the call would
    /// if it is not permitted.
    pub fn footprint(&self, caller: &Caller, call: &ToolCall) -> Result<Option<Footprint>> {
        let of_patch = |view: View, patch: String| Footprint {
            folders: folders(&view),
            writes: Writes::Patch(patch::paths(&view, &patch)),
        };
        let lasting = |(folders, scope)| Footprint {
            folders,
            writes: Writes::Lasting(scope),
        };
        Ok(match call.name.as_str() {
            specs::DOWNLOAD => {
                let view = self.permit(caller, Right::Download)?;
                let file = call.input::<download::Input>()?.destination(&view)?;
                Some(lasting((folders(&view), Scope::File(file.place.path()))))
            }
            specs::APPLY_PATCH => {
                let (view, patch::Input { patch }) =
                    (self.permit(caller, Right::Write)?, call.input()?);
                Some(of_patch(view, patch))
            }
            specs::EXEC => {
                let view = self.permit(caller, Right::Command)?;
                match self.patch_in_command(&view, caller, &call.input()?)? {
                    Some((view, patch)) => Some(of_patch(view, patch)),
                    None => self.command_footprint(caller)?.map(lasting),
                }
            }
            _ => None,
        })
    }

    /// The folders and scope that the caller's commands may change, or `None` if they can write
    /// only to scratch space.
    pub fn command_footprint(&self, caller: &Caller) -> Result<Option<(Vec<PathBuf>, Scope)>> {
        let view = self.permit(caller, Right::Command)?;
        let scope = match view.settings.workbench.sandbox {
            true => Scope::Sandbox(view.guard.clone().into()),
            false => Scope::Anything,
        };
        Ok(view.commands_can_write().then(|| (folders(&view), scope)))
    }

    /// The folders that a chat with this grant could change.
    pub fn writable_folders(&self, grant: &Grant) -> Result<Vec<PathBuf>> {
        let view = View::of(grant, self.settings(), &self.deps)?;
        Ok(folders(&view.in_own_checkout(grant)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_download_changes_only_its_file() {
        let scope = Scope::File("/project/Docs/a.pdf".into());
        let may_change = |path: &str| scope.may_change(Path::new(path), false);
        let paths = ["/project/docs/a.pdf", "/project/docs", "/project/docs/a"];
        assert_eq!(paths.map(may_change), [true, true, false]);
    }
}
