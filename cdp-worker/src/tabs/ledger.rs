//! The ids of the tabs that Handoff opened. They are kept on disk, as tabs outlive a daemon, and no
//! other tab is ever touched.

use std::{collections::BTreeSet, fs, path::PathBuf};

pub struct Ledger {
    path: PathBuf,
    targets: BTreeSet<String>,
}

impl Ledger {
    pub fn load(path: PathBuf) -> Self {
        let targets = fs::read_to_string(&path)
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect();
        Self { path, targets }
    }

    pub fn targets(&self) -> &BTreeSet<String> {
        &self.targets
    }

    pub fn add(&mut self, target: &str) {
        self.targets.insert(target.into());
        self.save();
    }

    pub fn remove(&mut self, target: &str) {
        if self.targets.remove(target) {
            self.save();
        }
    }

    /// Not flushed to the drive: no tab survives a power cut either.
    fn save(&self) {
        let lines: String = self
            .targets
            .iter()
            .map(|target| format!("{target}\n"))
            .collect();
        let draft = self.path.with_extension("new");
        if let Err(error) = fs::write(&draft, lines).and_then(|()| fs::rename(&draft, &self.path)) {
            tracing::warn!(%error, "cannot record which tabs are ours");
        }
    }
}
