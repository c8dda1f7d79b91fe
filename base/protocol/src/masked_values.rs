//! The values that a client has masked, as they travel to the daemon.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Credentials on their way from a client's mask to the daemon's. They are never stored.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaskedValues(pub Vec<String>);

impl MaskedValues {
    /// What stands in a masked value's place.
    pub const MARKER: &str = "[REDACTED]";

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for MaskedValues {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} masked values", self.0.len())
    }
}
