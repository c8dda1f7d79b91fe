//! Completions, the man page and upgrades.
