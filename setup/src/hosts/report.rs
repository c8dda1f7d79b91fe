//! Shows the changes to the hosts' files, and the files that were refused.

use std::{collections::HashSet, path::PathBuf};

use handoff_hooks::files::{Change, FileError, HostFile};
use handoff_terminal as terminal;
use similar::{ChangeTag, TextDiff};

use super::shown;

/// What the user has been shown of one run.
pub struct Report {
    dry_run: bool,
    /// The diffs already shown, so that a dry run shows a file that several hosts share only once.
    diffed: HashSet<(PathBuf, [String; 2])>,
    pub refused: bool,
}

impl Report {
    pub fn new(dry_run: bool) -> Self {
        Self {
            dry_run,
            diffed: HashSet::new(),
            refused: false,
        }
    }

    /// Lists the changes, and returns their files.
    pub fn plan<'a>(
        &mut self,
        changes: impl Iterator<Item = Result<Change<'a>, FileError>>,
    ) -> anyhow::Result<Vec<&'a HostFile>> {
        let mut files = Vec::new();
        for change in changes {
            let Some(change) = self.allow(change).filter(Change::is_needed) else {
                continue;
            };
            let file = change.file;
            files.push(file);
            if self.dry_run && !self.diffed.insert((file.path.clone(), change.excerpts())) {
                continue;
            }
            terminal::print(format_args!(
                "  {:6} {} ({})",
                change.verb(),
                shown(&file.path),
                file.contents()
            ))?;
            if self.dry_run {
                terminal::print_exact(&diff(&change))?;
            }
        }
        Ok(files)
    }

    pub fn allow<Outcome>(&mut self, outcome: Result<Outcome, FileError>) -> Option<Outcome> {
        outcome
            .inspect_err(|error| {
                self.refused = true;
                terminal::note(format_args!(
                    "error: {error}. It is left as it was; mend it and run this again."
                ));
            })
            .ok()
    }
}

fn diff(change: &Change<'_>) -> String {
    let [before, after] = change.excerpts();
    let diff = TextDiff::from_lines(&before, &after);
    let lines = diff.iter_all_changes().map(|line| {
        let sign = match line.tag() {
            ChangeTag::Delete => '-',
            ChangeTag::Insert => '+',
            ChangeTag::Equal => ' ',
        };
        format!("{sign}   {}", line.value()).trim_end().to_owned() + "\n"
    });
    lines.collect()
}
