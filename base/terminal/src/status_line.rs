//! Progress on stderr: one live line on a terminal, and a plain line per change elsewhere.

use std::{cell::RefCell, fmt::Display, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::note;

/// The live line is erased when this is dropped.
pub struct StatusLine {
    spinner: ProgressBar,
    shown: RefCell<String>,
}

impl StatusLine {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(200));
        }
        Self {
            spinner,
            shown: RefCell::default(),
        }
    }

    pub fn set(&self, status: String) {
        if self.shown.replace(status.clone()) == status {
            return;
        }
        if self.spinner.is_hidden() {
            note(&status);
        } else {
            self.spinner.set_message(status);
        }
    }

    /// A line that stays, above the live one.
    pub fn note(&self, line: impl Display) {
        self.spinner.suspend(|| note(line));
    }
}
