//! Writes a patch atomically, in a way that can be undone.
//!
//! Before the first write, the old contents are saved in a journal file, whose extension records
//! how far the patch got. Rolling back is idempotent, so the next daemon can finish after a crash.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use handoff_protocol::{Error, ErrorCode};
use handoff_settings::write_private;
use serde::{Deserialize, Serialize};

use super::content::{Content, digest, draft_name, put};
use crate::{
    Result,
    files::{self, Place},
};

/// The journal's extension while its patch is being written or rolled back.
const UNSETTLED: &str = "unsettled";
const APPLIED: &str = "applied";

#[derive(Debug, Clone)]
pub struct Change {
    pub shown: String,
    pub place: Place,
    pub before: Option<Content>,
    pub after: Option<Content>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    place: Place,
    before: Option<Content>,
    /// The digest of what the patch put there.
    after: Option<String>,
}

impl Entry {
    /// Whether the file still holds what the patch wrote. Fails if that cannot be determined.
    fn is_as_patched(&self) -> io::Result<bool> {
        use io::ErrorKind::{InvalidInput, NotADirectory};
        self.place.open_root()?;
        match Content::at(&self.place) {
            Err(error) if matches!(error.kind(), InvalidInput | NotADirectory) => Ok(false),
            now => Ok(digest(now?.as_ref()) == self.after),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Journal {
    entries: Vec<Entry>,
    /// The folders that the patch creates, outermost first.
    new_folders: Vec<Place>,
}

pub struct Patches {
    folder: PathBuf,
    writing: Mutex<()>,
}

/// The lock that lets one patch at a time change files.
pub struct Writer<'a> {
    patches: &'a Patches,
    _alone: MutexGuard<'a, ()>,
}

impl Patches {
    pub(crate) fn open(folder: PathBuf) -> Self {
        let patches = Self {
            folder,
            writing: Mutex::default(),
        };
        for id in patches.ids(UNSETTLED) {
            match patches
                .load(&id, UNSETTLED)
                .and_then(|journal| patches.take_back(&id, &journal))
            {
                Ok(()) => tracing::warn!(patch = id, "took back a patch that was cut short"),
                Err(error) => {
                    tracing::error!(patch = id, %error, "cannot take back a patch that was cut short")
                }
            }
        }
        patches
    }

    pub(crate) fn writer(&self) -> Writer<'_> {
        Writer {
            patches: self,
            _alone: self.writing.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    fn path(&self, id: &str, state: &str) -> PathBuf {
        self.folder.join(format!("{id}.{state}"))
    }

    fn ids(&self, state: &str) -> Vec<String> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let id = |file: fs::DirEntry| {
            Some(
                file.file_name()
                    .to_str()?
                    .strip_suffix(state)?
                    .strip_suffix('.')?
                    .into(),
            )
        };
        files.filter_map(id).collect()
    }

    fn load(&self, id: &str, state: &str) -> io::Result<Journal> {
        Ok(serde_json::from_slice(&fs::read(self.path(id, state))?)?)
    }

    fn mark(&self, id: &str, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(id, from), self.path(id, to))?;
        self.flush()
    }

    fn flush(&self) -> io::Result<()> {
        Place::at(&self.folder)
            .open_folder()
            .map(|folder| files::flush(&folder))
    }

    /// Rolls a patch back, skipping any file that someone else has changed since.
    fn take_back(&self, id: &str, journal: &Journal) -> io::Result<()> {
        for entry in journal.entries.iter().rev() {
            if let Ok(folder) = entry.place.open_parent() {
                let _ = folder.remove_file(draft_name(id));
            }
            if entry.is_as_patched()? {
                put(id, &entry.place, entry.before.as_ref())?;
            }
        }
        for folder in journal.new_folders.iter().rev() {
            // This fails, as intended, if the folder is not empty.
            let _ = folder
                .open_parent()
                .and_then(|parent| parent.remove_dir(folder.name()));
        }
        fs::remove_file(self.path(id, UNSETTLED))?;
        self.flush()
    }

    /// The size in bytes of a patch's journal, or `None` if it has been undone or pruned.
    pub fn size(&self, id: &str) -> Option<u64> {
        Some(fs::metadata(self.path(id, APPLIED)).ok()?.len())
    }

    pub fn touches(&self, id: &str, folder: &Path) -> bool {
        let journal = self.load(id, APPLIED);
        journal.is_ok_and(|journal| {
            journal
                .entries
                .iter()
                .any(|entry| entry.place.path().starts_with(folder))
        })
    }

    /// Deletes the journals of all patches that are not `wanted`.
    pub fn retain(&self, wanted: impl Fn(&str) -> bool) {
        for id in self.ids(APPLIED).into_iter().filter(|id| !wanted(id)) {
            let _ = fs::remove_file(self.path(&id, APPLIED));
        }
    }

    /// Undoes a patch, and returns the restored paths.
    pub fn undo(&self, id: &str) -> Result<Vec<PathBuf>> {
        let _writer = self.writer();
        let journal = self.load(id, APPLIED).map_err(|_| {
            Error::new(
                ErrorCode::NotFound,
                format!("Patch {id} has been undone already, or is no longer kept."),
            )
        })?;
        let changed = journal
            .entries
            .iter()
            .filter(|entry| !entry.is_as_patched().unwrap_or(false));
        let changed: Vec<_> = changed
            .map(|entry| entry.place.path().display().to_string())
            .collect();
        if !changed.is_empty() {
            return Err(Error::conflict(format!(
                "Nothing was undone, as these have changed since the patch: {}. Undo later patches first, or restore them by hand.",
                changed.join(", ")
            )));
        }
        (self.mark(id, APPLIED, UNSETTLED).and_then(|()| self.take_back(id, &journal))).map_err(|error| {
            Error::unavailable(format!("The undo stopped halfway ({error}). Mend that and run `handoff stop`; the next daemon finishes it."))
        })?;
        Ok(journal
            .entries
            .iter()
            .map(|entry| entry.place.path())
            .collect())
    }
}

impl Writer<'_> {
    pub fn commit(&self, id: &str, changes: &[Change]) -> Result<()> {
        let patches = self.patches;
        let journal = Journal::of(changes);
        let saved = (serde_json::to_vec(&journal).map_err(io::Error::from))
            .and_then(|json| write_private(&patches.path(id, UNSETTLED), &json))
            .and_then(|()| patches.flush());
        saved.map_err(|error| {
            Error::unavailable(format!("Nothing was changed, as Handoff cannot save what the patch replaces ({}). Tell the user to check its disk.", error.kind()))
        })?;
        let write = |change: &Change| {
            let failed =
                |error: io::Error| format!("{} cannot be written ({})", change.shown, error.kind());
            if Content::at(&change.place).map_err(failed)? != change.before {
                return Err(format!(
                    "{} changed while the patch was being applied",
                    change.shown
                ));
            }
            put(id, &change.place, change.after.as_ref()).map_err(failed)
        };
        let written = (changes.iter().try_for_each(write)).and_then(|()| {
            patches
                .mark(id, UNSETTLED, APPLIED)
                .map_err(|error| error.kind().to_string())
        });
        let Err(why) = written else { return Ok(()) };
        Err(Error::conflict(match patches.take_back(id, &journal) {
            Ok(()) => format!("apply_patch failed, and nothing was changed: {why}."),
            Err(error) => format!(
                "apply_patch failed: {why}. Some files are still changed ({}); Handoff restores them when it next starts. Tell the user.",
                error.kind()
            ),
        }))
    }
}

impl Journal {
    fn of(changes: &[Change]) -> Self {
        let missing = |place: &Place| {
            place
                .open_folder()
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        };
        let above = |change: &Change| {
            std::iter::successors(change.place.parent(), Place::parent).take_while(missing)
        };
        let mut new_folders: Vec<_> = changes.iter().flat_map(above).collect();
        new_folders.sort();
        new_folders.dedup();
        let entry = |change: &Change| Entry {
            place: change.place.clone(),
            before: change.before.clone(),
            after: digest(change.after.as_ref()),
        };
        Self {
            entries: changes.iter().map(entry).collect(),
            new_folders,
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::tests::tree;

    #[test]
    fn a_patch_that_is_cut_short_at_any_step_is_taken_back_at_the_next_start() {
        let file = |text: &str| {
            Some(Content::File {
                bytes: text.into(),
                mode: Some(0o644),
            })
        };
        for steps in 0..=3 {
            let (root, kept) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let change = |path: &str, before, after| Change {
                shown: path.into(),
                place: Place::at(root.path()).join(path),
                before,
                after,
            };
            let changes = [
                change("gone", file("1"), None),
                change("edited", file("2"), file("3")),
                change("new/deep/file", None, file("4")),
            ];
            changes[..2]
                .iter()
                .for_each(|change| put("setup", &change.place, change.before.as_ref()).unwrap());
            let original = tree(root.path());

            fs::write(
                kept.path().join("p_1.unsettled"),
                serde_json::to_vec(&Journal::of(&changes)).unwrap(),
            )
            .unwrap();
            changes[..steps]
                .iter()
                .for_each(|change| put("p_1", &change.place, change.after.as_ref()).unwrap());
            fs::write(root.path().join(draft_name("p_1")), "half").unwrap();
            // While its root is missing, the journal is kept for a later start.
            let away = root.path().with_extension("away");
            fs::rename(root.path(), &away).unwrap();
            Patches::open(kept.path().into());
            fs::rename(&away, root.path()).unwrap();
            Patches::open(kept.path().into());
            assert_eq!(tree(root.path()), original, "after {steps} steps");
            assert_eq!(tree(kept.path()).len(), 0);
        }
    }

    #[test]
    fn a_failed_write_takes_back_the_others_and_spares_what_someone_else_changed() {
        let (root, kept) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let add = |path: &str| Change {
            shown: path.into(),
            place: Place::at(root.path()).join(path),
            before: None,
            after: Some(Content::File {
                bytes: "ours".into(),
                mode: None,
            }),
        };
        fs::write(root.path().join("b"), "theirs").unwrap();
        let error = Patches::open(kept.path().into())
            .writer()
            .commit("p_1", &[add("a"), add("b")])
            .unwrap_err();
        assert_eq!(
            error.message,
            "apply_patch failed, and nothing was changed: b changed while the patch was being applied."
        );
        assert_eq!(
            tree(root.path()),
            [("b".into(), Some("theirs".into()))].into()
        );
    }
}
