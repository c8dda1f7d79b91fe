//! Tracks the files hidden from one command: which it has opened, and whether each is still hidden.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use handoff_protocol::changes::list_at_most;

use super::{Access, MAX_LISTED, Plan, printable};

pub struct HiddenFiles {
    files: Vec<HiddenFile>,
    /// An inotify watch that reports each substitute that is opened, or `None` if one is not
    /// available.
    #[cfg(target_os = "linux")]
    openings: Option<std::os::fd::OwnedFd>,
    /// The indexes of the files that the model has been told about.
    named: BTreeSet<usize>,
}

struct HiddenFile {
    path: PathBuf,
    shown: String,
    identity: Option<(u64, Option<SystemTime>)>,
}

/// A file's inode and birth time. `None` on systems that hide by path, where a replaced file stays
/// hidden.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn identity(path: &Path) -> Option<(u64, Option<SystemTime>)> {
    #[cfg(target_os = "linux")]
    if let Ok(found) = path.symlink_metadata()
        && (found.is_file() || found.is_dir())
    {
        use std::os::unix::fs::MetadataExt;
        return Some((found.ino(), found.created().ok()));
    }
    None
}

impl HiddenFiles {
    /// On Linux, gives each hidden file an empty substitute of its own, named by its index.
    pub fn cover(plan: &mut Plan) -> io::Result<Self> {
        let (mut files, substitutes) = (Vec::new(), plan.substitutes());
        for (path, access) in &mut plan.inner {
            let Access::Hidden { is_folder } = *access else {
                continue;
            };
            if cfg!(target_os = "linux") {
                let source = substitutes.join(files.len().to_string());
                match is_folder {
                    true => fs::create_dir(&source)?,
                    false => fs::write(&source, "")?,
                }
                *access = Access::Substitute { source };
            }
            files.push(HiddenFile {
                shown: printable(path.strip_prefix(&plan.workdir).unwrap_or(path)),
                identity: identity(path),
                path: path.clone(),
            });
        }
        Ok(Self {
            #[cfg(target_os = "linux")]
            openings: (!files.is_empty())
                .then(|| watch_openings(&substitutes).ok())
                .flatten(),
            files,
            named: BTreeSet::new(),
        })
    }

    /// A hidden file that has been replaced, if any. Editors save by renaming a new file over the
    /// old one, which removes the mount that hid it.
    pub fn uncovered(&self) -> Option<&str> {
        let is_replaced = |file: &&HiddenFile| {
            file.identity.is_some()
                && identity(&file.path).is_some_and(|it| Some(it) != file.identity)
        };
        Some(&self.files.iter().find(is_replaced)?.shown)
    }

    /// The indexes of the files that were opened since the last call.
    fn opened(&self) -> Option<Vec<usize>> {
        #[cfg(target_os = "linux")]
        if let Some(openings) = &self.openings {
            let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
            let mut events = rustix::fs::inotify::Reader::new(openings, &mut buffer);
            let mut opened = Vec::new();
            while let Ok(event) = events.next() {
                let name = event.file_name().and_then(|name| name.to_str().ok());
                opened.extend(name.and_then(|name| name.parse::<usize>().ok()));
            }
            return Some(opened);
        }
        None
    }

    /// A note that names the hidden files that the command has opened since the last note. If the
    /// system cannot report that, a command that `has_failed` is told about all of them.
    pub fn note(&mut self, has_failed: bool) -> Option<String> {
        let (lead, indexes) = match self.opened() {
            Some(opened) => ("it opened", opened),
            None if has_failed => ("it may have needed", (0..self.files.len()).collect()),
            None => return None,
        };
        self.describe(lead, indexes)
    }

    /// A note that names the hidden files mentioned in a failed command's output. This covers files
    /// that it tried to write, remove or stat, which `note` misses because they were never opened.
    pub fn note_from_output(&mut self, output: &str) -> Option<String> {
        let names: BTreeSet<_> = (self.files.iter())
            .filter_map(|file| file.path.file_name())
            .collect();
        let paths: BTreeSet<_> = output
            .split(|letter: char| letter.is_whitespace() || "\"'`‘’:,()".contains(letter))
            .map(|word| Path::new(word.trim_start_matches("./").trim_end_matches('.')))
            .filter(|path| path.file_name().is_some_and(|name| names.contains(name)))
            .collect();
        let is_meant = |index: &usize| paths.iter().any(|it| self.files[*index].path.ends_with(it));
        let indexes = (0..self.files.len()).filter(is_meant).collect();
        self.describe("it may have needed", indexes)
    }

    fn describe(&mut self, lead: &str, indexes: Vec<usize>) -> Option<String> {
        let names: Vec<_> = (indexes.into_iter())
            .filter(|index| self.named.insert(*index))
            .filter_map(|index| Some(self.files.get(index)?.shown.clone()))
            .collect();
        (!names.is_empty()).then(|| {
            format!(
                "files that may hold secrets are hidden from this command, and {lead} {}. They seem empty or unreadable here, and cannot be changed or removed, but are intact. If one is harmless, the user can list it in `workbench.reveal`.",
                list_at_most(MAX_LISTED, &names, ", ")
            )
        })
    }

    /// Stops watching once the command has ended. Closing an inotify watch takes milliseconds, so
    /// another thread does it.
    pub fn close(&mut self) {
        self.files.iter_mut().for_each(|file| file.identity = None);
        #[cfg(target_os = "linux")]
        if let Some(openings) = self.openings.take() {
            let _ = std::thread::Builder::new().spawn(move || drop(openings));
        }
    }
}

#[cfg(target_os = "linux")]
fn watch_openings(folder: &Path) -> io::Result<std::os::fd::OwnedFd> {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
    let watch = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    inotify::add_watch(&watch, folder, WatchFlags::OPEN)?;
    Ok(watch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_openings_cannot_be_seen_a_failed_command_is_told_what_is_hidden() {
        let file = |number| HiddenFile {
            path: PathBuf::new(),
            shown: format!("{number}/.env"),
            identity: None,
        };
        let mut hidden = HiddenFiles {
            files: (1..=7).map(file).collect(),
            #[cfg(target_os = "linux")]
            openings: None,
            named: BTreeSet::new(),
        };
        assert_eq!(hidden.note(false), None);
        let note = hidden.note(true).unwrap();
        assert!(
            note.contains("may have needed 1/.env, 2/.env, 3/.env, 4/.env, 5/.env, and 2 more")
        );
    }
}
