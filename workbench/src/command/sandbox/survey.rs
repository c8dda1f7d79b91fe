//! Scans one of a chat's folders before a command, to find what to hide and what to protect.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use cap_fs_ext::MetadataExt;
use handoff_protocol::Error;

use super::quarantine::{Baseline, Quarantine, SearchPhase};
use crate::{
    Result,
    command::walk::{self, Entry, Visitor},
    policy::{Area, Guard, PACKAGE_FOLDERS, link_chain, named_git_folder},
};

const MAX_PASSES: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Hidden { is_folder: bool },
    Protected { is_link: bool },
}

pub struct Survey {
    /// The hidden and protected entries. Entries inside one of them are not listed.
    pub special: BTreeMap<PathBuf, Special>,
    pub checkouts: Vec<PathBuf>,
    pub baseline: Baseline,
}

struct Surveyor<'a> {
    survey: Survey,
    guard: &'a Guard,
    write: bool,
    quarantine: &'a Quarantine,
    /// Hidden and protected files that have another hard link, by inode.
    hard_linked: BTreeMap<u64, Special>,
    /// This pass found something that affects entries it had already visited, so another pass is
    /// needed.
    is_outdated: bool,
    /// A running command may have made one of the protected entries.
    is_tainted: bool,
}

/// Scans an area. Protected entries are looked for only if the command may `write`.
pub fn survey(
    area: &Area,
    guard: &Guard,
    write: bool,
    links_are_fixed: bool,
    quarantine: &Quarantine,
) -> Result<Survey> {
    let unlisted = |_: io::Error| {
        Error::conflict(format!(
            "{} cannot be listed, so it cannot be guarded. The user can mend its permissions.",
            area.shown
        ))
    };
    let top = area.place.open_folder().map_err(unlisted)?;
    let (mut protected, mut hard_linked) = (guard.protected.clone(), BTreeMap::new());
    for _ in 0..MAX_PASSES {
        let mut surveyor = Surveyor {
            survey: Survey {
                special: BTreeMap::new(),
                checkouts: Vec::new(),
                baseline: Baseline::new(area.place.clone(), protected, links_are_fixed),
            },
            guard,
            write,
            quarantine,
            hard_linked,
            is_outdated: false,
            is_tainted: false,
        };
        walk::walk(&top, &area.place.path(), &mut surveyor).map_err(unlisted)?;
        if surveyor.is_tainted {
            (quarantine.running().iter()).for_each(|watch| watch.search(&SearchPhase::Running));
        } else if !surveyor.is_outdated {
            return Ok(surveyor.survey);
        }
        (protected, hard_linked) = (surveyor.survey.baseline.protected, surveyor.hard_linked);
    }
    Err(Error::conflict(
        "Protected files in this folder keep changing, so it cannot be guarded. End the commands that are running, and run this again.",
    ))
}

impl Surveyor<'_> {
    fn mark(&mut self, entry: &Entry, special: Special) {
        self.survey.special.insert(entry.path.into(), special);
        if special == (Special::Hidden { is_folder: true }) {
            self.survey.baseline.closed.insert(entry.path.into());
        }
    }

    fn look_for_other_names(&mut self, entry: &Entry, special: Special) {
        if let Some(found) = (entry.metadata().ok()).filter(|it| it.is_file() && it.nlink() > 1)
            && !self.hard_linked.contains_key(&found.ino())
        {
            self.hard_linked.insert(found.ino(), special);
            self.is_outdated = true;
        }
    }

    fn as_second_name(&self, entry: &Entry) -> Option<Special> {
        let may_be = entry.kind.is_file() && !self.hard_linked.is_empty();
        let found = may_be.then(|| entry.metadata().ok())??;
        let special = self.hard_linked.get(&found.ino());
        special.copied().filter(|_| found.nlink() > 1)
    }

    /// Protects an entry, and also its target if it is a link or a `.git` file.
    fn protect(&mut self, entry: &Entry) {
        let (is_link, baseline) = (entry.kind.is_symlink(), &mut self.survey.baseline);
        baseline.record(entry);
        let folder = entry.path.parent().unwrap_or(Path::new("/"));
        let targets = match baseline.protected.rest_after(entry.folded_name()) {
            Some(rest) if is_link => link_chain(&entry.path.join(rest)),
            _ if is_link => link_chain(entry.path),
            _ if entry.folded_name() == ".git" => Vec::from_iter(named_git_folder(folder)),
            _ => Vec::new(),
        };
        for target in targets {
            let is_inside = target.starts_with(baseline.top.path());
            if is_inside && !entry.path.starts_with(&target) {
                self.is_outdated |= baseline.protected.add(&target);
            }
        }
        self.mark(entry, Special::Protected { is_link });
    }
}

impl Visitor for Surveyor<'_> {
    fn visit(&mut self, entry: &Entry) -> bool {
        let (is_folder, name) = (entry.kind.is_dir(), entry.folded_name());
        let begins_protection = self.survey.baseline.begins_protection(entry);
        // Package managers must be able to replace what they have installed, so nothing in a
        // package is made read-only. A search after the command finds what has changed there.
        if entry.in_package {
            if begins_protection {
                self.survey.baseline.record(entry);
            }
            return name != ".git";
        }
        if begins_protection
            && (self.quarantine.running().iter()).any(|watch| watch.would_quarantine(entry))
        {
            self.is_tainted = true;
            return false;
        }
        if begins_protection && self.write {
            self.protect(entry);
        }
        if name == ".git" {
            (self.survey.checkouts).extend(entry.path.parent().map(Path::to_path_buf));
            return false;
        }
        if entry.kind.is_symlink() {
            return false;
        }
        let second_name = self.as_second_name(entry);
        let hidden = Special::Hidden { is_folder };
        // Sockets and other special files are hidden too, because a socket reaches a program
        // outside the sandbox.
        if self.guard.hides(entry.path, is_folder)
            || !is_folder && !entry.kind.is_file()
            || second_name == Some(hidden)
        {
            self.mark(entry, hidden);
            self.look_for_other_names(entry, hidden);
            return false;
        }
        let protected = &self.survey.baseline.protected;
        if !self.write {
            return !PACKAGE_FOLDERS.contains(&name);
        } else if protected.covers(entry.folded) {
            self.look_for_other_names(entry, Special::Protected { is_link: false });
        } else if let Some(special) = second_name {
            self.mark(entry, special);
        } else if is_folder && protected.covers(entry.folded_parent()) {
            self.survey.baseline.checkouts.insert(entry.path.into());
        }
        true
    }

    /// Hides a folder that cannot be listed. Otherwise a command could make it readable and find
    /// its contents unguarded.
    fn unlisted(&mut self, folder: &Entry, _: &io::Error) {
        self.mark(folder, Special::Hidden { is_folder: true });
    }
}
