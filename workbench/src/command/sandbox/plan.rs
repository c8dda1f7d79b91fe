//! The rules of one command's sandbox, in terms that fit every system.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{git, home::CommandHome};
use crate::files::Place;

/// What a command may do at a path and below it, up to the next rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// The system's own, or a toolchain's.
    Read,
    /// Writes are thrown away, or fail where the system cannot do that.
    Cache,
    /// Starts empty, and is thrown away.
    Blank,
    /// In a root. It cannot be renamed either.
    Project {
        place: Place,
        write: bool,
    },
    Hidden {
        is_folder: bool,
    },
    /// Hidden behind a read-only file or folder of Handoff's. Only on Linux.
    StandIn {
        source: PathBuf,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// In this order a folder comes before what it holds. Where no rule applies, there is nothing.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The rules within the chat's folders, of which there may be thousands.
    pub inner: BTreeMap<PathBuf, Access>,
    /// Names that nothing new may take, where the system can forbid that.
    pub protected_names: Vec<String>,
    pub scratch: PathBuf,
    /// For what Handoff makes for this one command, which cannot write there.
    pub own_folder: PathBuf,
    pub workdir: PathBuf,
    /// The ports that stay closed. `None`: there is no network.
    pub network: Option<BTreeSet<u16>>,
    /// The saved watch on the folders that the command may write to.
    pub ledger: Option<PathBuf>,
    pub tool: Tool,
}

/// The system's sandbox program, and what it can do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tool {
    pub path: PathBuf,
    pub has_overlays: bool,
    pub can_stop_nesting: bool,
    /// Handoff can make the inner mounts itself.
    pub can_mount: bool,
}

impl Plan {
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let scratch = match cfg!(target_os = "linux") {
            true => Path::new("/tmp"),
            false => &self.scratch,
        };
        let home = CommandHome::of(self).variables(scratch);
        [home, git::variables(scratch)].concat()
    }

    /// Holds what takes the place of hidden files.
    pub fn stand_ins(&self) -> PathBuf {
        self.own_folder.join("stand-ins")
    }

    pub fn empty_file(&self) -> PathBuf {
        self.own_folder.join("empty")
    }

    pub fn create_folders(&self) -> io::Result<()> {
        fs::create_dir_all(&self.scratch)?;
        fs::create_dir_all(self.stand_ins())?;
        fs::write(self.empty_file(), "")
    }

    fn rule_at(&self, path: &Path) -> Option<&Access> {
        path.ancestors().find_map(|above| self.rules.get(above))
    }

    pub fn shows(&self, path: &Path) -> bool {
        !matches!(self.rule_at(path), None | Some(Access::Hidden { .. }))
    }

    pub fn shows_project(&self, path: &Path) -> bool {
        matches!(self.rule_at(path), Some(Access::Project { .. }))
    }

    /// Returns the file for the keeper.
    pub fn save(mut self) -> io::Result<PathBuf> {
        if !self.tool.can_mount {
            for (path, access) in std::mem::take(&mut self.inner) {
                self.rules.entry(path).or_insert(access);
            }
        }
        let file = self.own_folder.join("plan.json");
        fs::write(&file, serde_json::to_vec(&self)?)?;
        Ok(file)
    }
}
