//! The dashboard, in real Chromium.

mod entry;
mod hostile;
mod now;
mod page;
mod sessions;
mod settings;
mod tasks;
