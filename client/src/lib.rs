//! Finds or starts the daemon and calls it; gathers attachments; the IDE's tools.
