//! A review's findings: how they are read from a model, checked against the code, and printed.

mod check;
mod diff;
mod reading;
mod source;
#[cfg(test)]
mod tests;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

pub use self::{
    check::{Snapshot, check},
    reading::{Block, block_in, read_list},
};
use crate::{Answer, paging};

/// Tells the model how to return findings, with the connector or without it.
pub const FORMAT: &str = "Return each defect as a finding with these fields: severity (critical, high, medium or low), title, \
    file (its path as given here), line and endLine (in the file as it now is), \
    quote (the few lines at fault, copied exactly, without line numbers), detail (what goes wrong, and when) and fix. \
    Handoff checks each quote against the code. For code that the change deleted, quote the deleted lines. \
    If you have handoff_submit_result and it takes findings, pass them there. \
    Otherwise end your answer with one json code block that holds an object whose only key is findings, with their list. \
    Do not repeat the findings in your text: give your verdict there, and what you did not examine.";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
}

/// What Handoff found when it looked for a finding's code. It says nothing of whether the finding is right.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// The code is where the model said.
    Matched,
    /// The code is in one other place, which the finding now names.
    Corrected,
    /// The code is in several other places, and the finding now names the nearest.
    Ambiguous,
    /// The change deleted the code.
    Deleted,
    NotFound,
    /// The task has no copy of the file.
    NotSent,
    /// The path leads outside the workspace.
    Outside,
    /// The finding names no file, or quotes no code.
    #[default]
    Unchecked,
}

impl Check {
    pub fn is_found(self) -> bool {
        matches!(
            self,
            Self::Matched | Self::Corrected | Self::Ambiguous | Self::Deleted
        )
    }

    fn label(self) -> &'static str {
        match self {
            Self::Matched => "code matches",
            Self::Corrected => "location corrected",
            Self::Ambiguous => "nearest of several matches",
            Self::Deleted => "deleted code",
            Self::NotFound => "CODE NOT FOUND",
            Self::NotSent => "NOT CHECKED: file not sent",
            Self::Outside => "OUTSIDE THE WORKSPACE",
            Self::Unchecked => "NOT CHECKED: no file or code given",
        }
    }
}

/// The comments on its fields are what the model reads.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// How much harm it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// The defect in one line.
    pub title: String,
    /// The file's path, as the task gives it.
    pub file: String,
    /// The first line of the quote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Its last line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// The few lines at fault, copied exactly, without line numbers.
    pub quote: String,
    /// What goes wrong, and when.
    pub detail: String,
    /// How to mend it.
    pub fix: String,
    #[serde(default)]
    #[schemars(skip)]
    pub check: Check,
    /// The model's own `path:line`, if Handoff changed either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub claimed: Option<String>,
}

impl Finding {
    fn location(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.file),
            None => self.file.clone(),
        }
    }

    /// Whether two findings are equal, apart from the fields that a check may correct.
    fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.title, &self.quote, &self.detail, &self.fix)
            == (&other.title, &other.quote, &other.detail, &other.fix)
    }

    /// A copy with each text cut to `weight`.
    pub fn shortened(&self, weight: usize) -> Self {
        let cut = |text: &str| paging::shortened(text, weight);
        Self {
            title: cut(&self.title),
            file: cut(&self.file),
            quote: cut(&self.quote),
            detail: cut(&self.detail),
            fix: cut(&self.fix),
            claimed: self.claimed.as_deref().map(cut),
            ..*self
        }
    }
}

/// Only the first line starts at the margin, so no text of the model's can pass for a finding.
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = !self.file.contains(|it: char| it.is_control() || it == ':');
        match self.file.as_str() {
            "" => write!(formatter, "(no file)")?,
            _ if is_plain && self.check != Check::Outside => {
                write!(formatter, "{}", self.location())?
            }
            // Quote the location, so that an editor does not offer to open it.
            _ => write!(formatter, "{:?}", self.location())?,
        }
        let severity = self.severity.map(|it| it.to_string());
        let severity = severity.as_deref().unwrap_or("unrated");
        let title = self.title.replace(char::is_control, " ");
        write!(formatter, ": {severity} [{}]: {title}", self.check.label())?;
        let fix = (!self.fix.is_empty()).then(|| format!("Fix: {}", self.fix));
        let claimed = (self.claimed.as_ref()).map(|place| format!("The model gave {place}."));
        for (margin, text) in [
            ("    | ", self.quote.as_str()),
            ("    ", self.detail.as_str()),
            ("    ", fix.as_deref().unwrap_or_default()),
            ("    ", claimed.as_deref().unwrap_or_default()),
        ] {
            for line in text.lines().flat_map(|line| line.split('\r')) {
                write!(formatter, "\n{}", format!("{margin}{line}").trim_end())?;
            }
        }
        Ok(())
    }
}

/// Handoff's own count of what it could confirm.
pub fn summary(findings: &[Finding]) -> String {
    let (total, found) = (
        findings.len(),
        findings.iter().filter(|it| it.check.is_found()).count(),
    );
    match total {
        0 => "The model reported no findings.".into(),
        1 => format!("Handoff found the quoted code of {found} of 1 finding."),
        _ => format!("Handoff found the quoted code of {found} of {total} findings."),
    }
}

impl Answer {
    /// The result, without any JSON block that only repeats the findings.
    pub fn prose(&self) -> String {
        let block = self.findings.as_ref().and_then(|kept| {
            let is_kept = |it: &Finding| kept.iter().any(|other| other.says_the_same_as(it));
            block_in(&self.result).filter(|it| it.is_pure && it.findings.iter().all(is_kept))
        });
        let Some(Block { span, .. }) = block else {
            return self.result.clone();
        };
        let around = [&self.result[..span.start], &self.result[span.end..]];
        let parts = around.map(str::trim).into_iter();
        Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n")
    }

    /// The answer for a person to read. Without findings it is exactly the result.
    pub fn text(&self) -> String {
        let Some(findings) = &self.findings else {
            return self.result.clone();
        };
        let prose = Some(self.prose().trim_end().to_owned()).filter(|text| !text.is_empty());
        let parts = prose
            .into_iter()
            .chain(findings.iter().map(Finding::to_string));
        Vec::from_iter(parts).join("\n\n") + "\n"
    }
}
