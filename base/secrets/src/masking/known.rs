//! Handoff's own secrets and the user's keys. Most have no pattern by which a rule could find them.

use std::{
    collections::BTreeSet,
    env,
    sync::{Arc, PoisonError, RwLock},
};

use handoff_protocol::keys::secret_variables;

use super::{Finding, Mask, words};

/// Longer than the placeholder keys that people give a local server, such as `sk-no-key-required`.
const SURELY_SECRET: usize = 20;

/// Clones share one set, so a secret that is added later is masked by every mask made from it.
#[derive(Clone)]
pub struct KnownSecrets(Arc<RwLock<BTreeSet<String>>>);

/// Starts with the keys in this process's environment.
impl Default for KnownSecrets {
    fn default() -> Self {
        let known = Self(Arc::default());
        for key in secret_variables().flat_map(env::var) {
            known.add(key.trim());
        }
        known
    }
}

impl KnownSecrets {
    /// Ignores a secret that could be an ordinary word.
    pub fn add(&self, secret: &str) {
        if secret.len() >= SURELY_SECRET || words::looks_generated(secret) {
            let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
            known.insert(secret.into());
        }
    }

    /// A new mask that also replaces these secrets.
    pub fn mask(&self) -> Mask {
        Mask {
            learned: Arc::default(),
            known: self.clone(),
        }
    }

    pub(super) fn find(&self, text: &str) -> Vec<Finding> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        (known.iter())
            .flat_map(|secret| text.match_indices(secret.as_str()))
            .map(|(start, secret)| Finding {
                kind: "key",
                span: start..start + secret.len(),
            })
            .collect()
    }
}
