//! The dashboard, in real Chromium.

mod daily;
mod entry;
mod hostile;
mod now;
mod page;
mod sessions;
mod settings;
mod tasks;
