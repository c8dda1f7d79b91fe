//! One mask for each repository, so that a value that was masked once stays masked for all its chats.

use std::{
    collections::{BTreeSet, HashMap},
    io::Read,
    sync::{Mutex, PoisonError},
};

use handoff_protocol::{Error, limits, text};
use handoff_secrets::{
    KnownSecrets,
    masking::{MARKER, Mask},
};

use crate::{Done, Grant, Result, Workbench, blocking, policy::View};

/// The masks by repository. They hold credentials, so they are kept only in memory.
pub struct Masks {
    pub secrets: KnownSecrets,
    by_repository: Mutex<HashMap<Option<String>, Mask>>,
}

impl Masks {
    pub fn new(secrets: KnownSecrets) -> Self {
        Self {
            secrets,
            by_repository: Mutex::default(),
        }
    }

    pub fn of(&self, grant: &Grant) -> Mask {
        let repository = match grant {
            Grant::Workspace(workspace) => Some(workspace.repository.clone()),
            Grant::AllRoots => None,
        };
        let mut masks = self
            .by_repository
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        masks
            .entry(repository)
            .or_insert_with(|| self.secrets.mask())
            .clone()
    }
}

impl Workbench {
    /// Teaches the grant's mask the credentials in these files. `paths` are relative to the
    /// workspace, and any that the grant cannot read are skipped.
    pub async fn learn_from_files(&self, grant: &Grant, paths: BTreeSet<String>) {
        if paths.is_empty() {
            return;
        }
        let (view, mask) = (
            View::of(grant, self.settings(), &self.deps),
            self.masks.of(grant),
        );
        let learning = blocking(move || {
            let view = view?;
            for file in paths.iter().flat_map(|path| view.find(path)?.open_file()) {
                let mut bytes = Vec::new();
                if file
                    .take(limits::FILE_BYTES)
                    .read_to_end(&mut bytes)
                    .is_ok()
                {
                    mask.learn_from(&text::decode(&bytes).text);
                }
            }
            Ok(())
        });
        let _ = learning.await;
    }
}

/// Masks a finished result once more. Tools mask each file or output before cutting it; this
/// catches values learned later in the same call, and values in names and errors.
pub(crate) fn finish(mask: &Mask, outcome: Result<Done>) -> Result<Done> {
    match outcome {
        Ok(mut done) => {
            if let serde_json::Value::String(text) = &mut done.output.body {
                mask.apply_learned(text);
            }
            Ok(done)
        }
        Err(Error { code, mut message }) => {
            mask.apply(&mut message);
            Err(Error { code, message })
        }
    }
}

/// Refuses a command that contains the mask's marker. If it rewrote a file from masked text, it
/// would destroy the file's credentials.
pub(crate) fn refuse_marker<'a>(mut commands: impl Iterator<Item = &'a String>) -> Result<()> {
    match commands.any(|command| command.contains(MARKER)) {
        false => Ok(()),
        true => Err(Error::invalid(format!(
            "The command was not run, as it holds {MARKER}, which stands for a credential that you were not shown. \
             Change such a file with apply_patch. If you mean the text itself, spell it another way."
        ))),
    }
}
