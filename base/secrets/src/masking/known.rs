//! The secrets that this process holds. Most have no shape that would give them away.

use std::{
    collections::BTreeSet,
    env,
    sync::{LazyLock, PoisonError, RwLock},
};

use handoff_protocol::keys::secret_variables;

use super::{Finding, words};

/// Above the stand-ins that people give a local server for a key, such as `sk-no-key-required`.
const SURELY_SECRET: usize = 20;

static KNOWN: LazyLock<RwLock<BTreeSet<String>>> = LazyLock::new(|| {
    let given = secret_variables().filter_map(|name| Some(env::var(name).ok()?.trim().to_owned()));
    RwLock::new(given.filter(|secret| is_distinctive(secret)).collect())
});

fn is_distinctive(secret: &str) -> bool {
    secret.len() >= SURELY_SECRET || words::looks_generated(secret)
}

/// From now on it is masked wherever it stands.
pub fn remember(secret: &str) {
    if is_distinctive(secret) {
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        known.insert(secret.into());
    }
}

pub(super) fn find(text: &str) -> Vec<Finding> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    (known.iter())
        .flat_map(|secret| text.match_indices(secret.as_str()))
        .map(|(start, secret)| Finding {
            kind: "key",
            span: start..start + secret.len(),
        })
        .collect()
}
