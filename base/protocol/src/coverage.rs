//! How much of a task the model fetched, by Handoff's own record.

use serde::{Deserialize, Serialize};

use crate::paging;

/// Each file is in one of the three lists.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Coverage {
    /// Such as `fetched 3 of 60 files`.
    pub summary: String,
    pub fetched: Vec<String>,
    pub partly_fetched: Vec<PartlyFetched>,
    pub not_fetched: Vec<String>,
    /// Set if some pages of the prompt and its context were not fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question_pages: Option<PagesFetched>,
    /// How many files the model had fetched by its last addendum, if that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_by_last_addendum: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartlyFetched {
    pub path: String,
    /// The percentage of the file's text that was fetched, from 1 to 99.
    pub percent: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PagesFetched {
    pub fetched: u64,
    pub total: u64,
}

impl Coverage {
    /// The largest weight that a [`Coverage::report`] can have.
    pub const REPORT_WEIGHT: usize = 1_300;
    const LIST_WEIGHT: usize = 320;

    pub fn is_complete(&self) -> bool {
        self.partly_fetched.is_empty()
            && self.not_fetched.is_empty()
            && self.question_pages.is_none()
    }

    /// Fills in `summary` from the other fields.
    pub fn summarized(mut self) -> Self {
        let (whole, partly) = (self.fetched.len(), self.partly_fetched.len());
        let total = whole + partly + self.not_fetched.len();
        let plural = if total == 1 { "" } else { "s" };
        let counts = [
            (total > 0).then(|| format!("{whole} of {total} file{plural}")),
            (partly > 0).then(|| format!("part of {partly} more")),
            (self.question_pages).map(|PagesFetched { fetched, total }| {
                format!("{fetched} of the {total} pages that hold the prompt and its context")
            }),
        ];
        let counts: Vec<_> = counts.into_iter().flatten().collect();
        self.summary = format!("fetched {}", counts.join(", and "));
        if let Some(later) = self.fetched_by_last_addendum {
            self.summary += &format!(" before it answered ({later} by its last addendum)");
        }
        self
    }

    /// The lists that are not empty, each with its label.
    pub fn lists(&self) -> impl Iterator<Item = (&'static str, Vec<String>)> {
        let partly = (self.partly_fetched.iter())
            .map(|PartlyFetched { path, percent }| format!("{path} ({percent}%)"));
        [
            ("Fetched", self.fetched.clone()),
            ("Partly fetched", partly.collect()),
            ("Not fetched", self.not_fetched.clone()),
        ]
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
    }

    /// The summary as a sentence about `who`. If anything is missing, the start of each list follows.
    pub fn report(&self, who: &str) -> String {
        let mut report = format!("{who} {}.", self.summary);
        for (label, paths) in self.lists().filter(|_| !self.is_complete()) {
            let mut used = 0;
            let fits = |path: &&String| {
                used += paging::weight(path) + 2;
                used <= Self::LIST_WEIGHT
            };
            let count = paths.iter().take_while(fits).count().max(1);
            let named = paging::shortened(&paths[..count].join(", "), Self::LIST_WEIGHT);
            report += &format!("\n{label}: {}", named.replace(char::is_control, "?"));
            if count < paths.len() {
                report += &format!(" and {} more", paths.len() - count);
            }
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_report_is_within_its_weight() {
        for name in ["a".to_owned(), "\"".repeat(1_000), "名\n".repeat(9)] {
            let partly = PartlyFetched {
                path: name.clone(),
                percent: 50,
            };
            let coverage = Coverage {
                fetched: vec![name.clone(); 160],
                partly_fetched: vec![partly; 160],
                not_fetched: vec![name; 160],
                question_pages: Some(PagesFetched {
                    fetched: 10,
                    total: 20,
                }),
                fetched_by_last_addendum: Some(480),
                ..Coverage::default()
            };
            let report = coverage.summarized().report("The model");
            assert!(report.starts_with("The model fetched 160 of 480 files, and part of 160 more"));
            assert_eq!(report.lines().count(), 4);
            assert!(paging::weight(&report) <= Coverage::REPORT_WEIGHT);
        }
    }
}
