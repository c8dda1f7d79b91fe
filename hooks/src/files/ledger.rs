//! Applies and reverts the edits to hosts' files, and records in the home how to revert them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::PathBuf,
};

use handoff_settings::{Home, write_private};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Defect, FileError, HostFile, Install, disk};
use crate::claims;

pub struct Ledger {
    home: Home,
    record: Record,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    installs: Vec<Install>,
    /// The earlier contents of each file that removing our entries would not restore exactly, by
    /// real path.
    originals: BTreeMap<PathBuf, Original>,
    created_folders: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Original {
    /// `None` if the file did not exist.
    text: Option<String>,
    /// The digest of the file without our entries. While it matches, nobody else has changed the
    /// file.
    rest: String,
}

/// A planned change to one file. `None` means that the file does not exist.
pub struct Change<'a> {
    pub file: &'a HostFile,
    before: Option<String>,
    after: Option<String>,
}

impl Change<'_> {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "edit",
        }
    }

    /// The entries that we edit, before and after, with nothing that could be a secret.
    pub fn excerpts(&self) -> [String; 2] {
        [&self.before, &self.after]
            .map(|text| self.file.excerpt(text.as_deref().unwrap_or_default()))
    }

    fn write(&self) -> Result<(), FileError> {
        let target = disk::target(&self.file.path);
        match &self.after {
            _ if !self.is_needed() => Ok(()),
            Some(text) => disk::write(&target, text),
            None => fs::remove_file(target),
        }
        .map_err(|error| unwritable(error).in_file(&self.file.path))
    }
}

fn unwritable(error: io::Error) -> Defect {
    Defect::new(format!("cannot write it ({error})"))
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn path(home: &Home) -> PathBuf {
    home.root().join("hosts.json")
}

impl Ledger {
    pub fn load(home: &Home) -> Result<Self, FileError> {
        let text = disk::read(&path(home)).map_err(|defect| defect.in_file(&path(home)))?;
        let record = serde_json::from_str(text.as_deref().unwrap_or("{}")).map_err(|error| {
            let cause =
                "the record of the coding agents' files is damaged; delete it and run `handoff setup` again";
            Defect::at(error.line(), cause).in_file(&path(home))
        })?;
        Ok(Self {
            home: home.clone(),
            record,
        })
    }

    pub fn installs(&self) -> &[Install] {
        &self.record.installs
    }

    /// Records an install that is in the host's files but missing from the record.
    pub fn adopt(&mut self, install: Install) {
        if !self
            .installs()
            .iter()
            .any(|known| known.is_in_same_place(&install))
            && install.is_present(&self.home)
        {
            self.record.installs.push(install);
        }
    }

    pub fn remember(&mut self, install: &Install) -> Result<(), FileError> {
        let installs = &mut self.record.installs;
        match installs
            .iter_mut()
            .find(|known| known.is_in_same_place(install))
        {
            Some(known) => *known = install.clone(),
            None => installs.push(install.clone()),
        }
        self.save()
    }

    pub fn forget(&mut self, install: &Install) -> Result<(), FileError> {
        self.forget_without_saving(install);
        // Removes the deepest folders first. A folder that is not empty stays, and is tried again
        // at the next removal.
        for folder in self.record.created_folders.iter().rev() {
            let _ = fs::remove_dir(folder);
        }
        self.record.created_folders.retain(|folder| folder.exists());
        self.save()
    }

    /// Forgets an install without saving. A dry run needs this to show the last user of a shared
    /// file removing it.
    pub fn forget_without_saving(&mut self, install: &Install) {
        self.record
            .installs
            .retain(|known| !known.is_in_same_place(install));
    }

    /// The install's files that no other install needs.
    pub fn unshared_files(&self, install: &Install) -> Vec<HostFile> {
        let others = self
            .installs()
            .iter()
            .filter(|other| !other.is_in_same_place(install));
        let shared: BTreeSet<_> = others
            .flat_map(|other| other.files(&self.home))
            .map(|file| disk::target(&file.path))
            .collect();
        let mut files = install.files(&self.home);
        files.retain(|file| !shared.contains(&disk::target(&file.path)));
        files
    }

    pub fn plan_to_add<'a>(&self, file: &'a HostFile) -> Result<Change<'a>, FileError> {
        let before = file.read()?;
        let after = Some(file.with_our_entries(before.as_deref().unwrap_or_default())?);
        Ok(Change {
            file,
            before,
            after,
        })
    }

    pub fn plan_to_remove<'a>(&self, file: &'a HostFile) -> Result<Change<'a>, FileError> {
        let before = file.read()?;
        let after = self.reverted(file, before.as_deref())?;
        Ok(Change {
            file,
            before,
            after,
        })
    }

    /// The file's text without any of our edits.
    fn reverted(&self, file: &HostFile, text: Option<&str>) -> Result<Option<String>, FileError> {
        let Some(text) = text else {
            return Ok(None);
        };
        let rest = file.without_our_entries(text)?;
        Ok(match self.record.originals.get(&disk::target(&file.path)) {
            Some(original) if original.rest == digest(&rest) => original.text.clone(),
            _ if rest.is_empty() && !text.is_empty() => None,
            _ => Some(rest),
        })
    }

    /// Reads the file afresh: its host may have rewritten it while the user was deciding.
    pub fn add(&mut self, file: &HostFile) -> Result<(), FileError> {
        let change = self.plan_to_add(file)?;
        let Some(after) = change.after.as_ref().filter(|_| change.is_needed()) else {
            return Ok(());
        };
        let target = disk::target(&file.path);
        let text = self.reverted(file, change.before.as_deref())?;
        self.back_up_replaced_entries(file, text.as_ref())?;
        let rest = file.without_our_entries(after)?;
        let missing = target
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists());
        self.record
            .created_folders
            .extend(missing.map(PathBuf::from));
        if text.as_ref() == Some(&rest) && !rest.is_empty() {
            self.record.originals.remove(&target);
        } else {
            self.record.originals.insert(
                target,
                Original {
                    text,
                    rest: digest(&rest),
                },
            );
        }
        self.save()?;
        change.write()
    }

    /// Returns the path of the backup, if one was made.
    pub fn remove(&mut self, file: &HostFile) -> Result<Option<PathBuf>, FileError> {
        let change = self.plan_to_remove(file)?;
        let copy = self.back_up_replaced_entries(file, change.after.as_ref())?;
        change.write()?;
        self.record.originals.remove(&disk::target(&file.path));
        Ok(copy)
    }

    /// Writes the entries that ours replaced to a backup beside the file, if the file has changed
    /// too much to restore them. The record is about to drop them.
    fn back_up_replaced_entries(
        &self,
        file: &HostFile,
        restored: Option<&String>,
    ) -> Result<Option<PathBuf>, FileError> {
        let original = self.record.originals.get(&disk::target(&file.path));
        let Some(text) = (original.and_then(|original| original.text.as_ref()))
            .filter(|text| Some(*text) != restored && !file.excerpt(text).is_empty())
        else {
            return Ok(None);
        };
        let copy = file.path.with_added_extension("before-handoff");
        write_private(&copy, text.as_bytes()).map_err(|error| unwritable(error).in_file(&copy))?;
        Ok(Some(copy))
    }

    fn save(&self) -> Result<(), FileError> {
        let path = path(&self.home);
        let save = || {
            if !self.installs().is_empty() {
                self.home.create()?;
                write_private(&path, &serde_json::to_vec_pretty(&self.record)?)?;
            } else if path.exists() {
                fs::remove_file(&path)?;
            }
            claims::reset(&self.home)
        };
        save().map_err(|error| unwritable(error).in_file(&path))
    }
}
