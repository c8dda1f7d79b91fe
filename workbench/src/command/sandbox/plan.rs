//! The rules of one command's sandbox, independent of the operating system.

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
    /// Read-only, for the system's files and toolchains.
    Read,
    /// Readable. Writes are discarded, or fail if the system has no overlays.
    Cache,
    /// Starts empty, and is discarded afterwards.
    Blank,
    /// A path inside an approved root. The path itself cannot be renamed.
    Project {
        place: Place,
        write: bool,
    },
    Hidden {
        is_folder: bool,
    },
    /// Covered by a read-only file or folder that Handoff made. Linux only.
    Substitute {
        source: PathBuf,
    },
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The rules by path, so a folder comes before its contents. A path that no rule covers is
    /// invisible.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The rules within the chat's folders, of which there may be thousands.
    pub inner: BTreeMap<PathBuf, Access>,
    /// Names that a command may not create, on systems that can enforce that.
    pub protected_names: Vec<String>,
    pub scratch: PathBuf,
    /// Where Handoff keeps the files that it makes for this command. The command cannot write
    /// there.
    pub own_folder: PathBuf,
    pub workdir: PathBuf,
    /// The ports that the command cannot reach, or `None` if it has no network.
    pub network: Option<BTreeSet<u16>>,
    /// The quarantine's ledger file, if the command may write to any folder.
    pub ledger: Option<PathBuf>,
    pub tool: Tool,
}

/// The system's sandbox program, and what it can do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tool {
    pub path: PathBuf,
    pub has_overlays: bool,
    pub can_stop_nesting: bool,
    /// Whether Handoff can make the inner mounts itself.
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

    /// The folder of substitutes, the empty files and folders that cover hidden ones.
    pub fn substitutes(&self) -> PathBuf {
        self.own_folder.join("substitutes")
    }

    pub fn empty_file(&self) -> PathBuf {
        self.own_folder.join("empty")
    }

    pub fn create_folders(&self) -> io::Result<()> {
        fs::create_dir_all(&self.scratch)?;
        fs::create_dir_all(self.substitutes())?;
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

    /// Writes the plan to a file for the keeper, and returns its path.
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
