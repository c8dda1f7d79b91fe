//! `handoff setup`, `uninstall` and `service`.
