//! `handoff doctor`.
