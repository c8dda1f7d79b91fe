//! The result of one of doctor's checks.

use handoff_protocol::Problem;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Tasks can still get through.
    Warn,
    #[strum(serialize = "FAIL")]
    Fail,
    /// The step is not in use, or an earlier step failed.
    Skip,
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub verdict: Verdict,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Check {
    pub(super) fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            verdict: Verdict::Ok,
            detail: detail.into(),
            fix: None,
        }
    }

    pub(super) fn skip(name: &str, why: &str) -> Self {
        Self {
            verdict: Verdict::Skip,
            ..Self::ok(name, why)
        }
    }

    pub(super) fn warn(name: &str, detail: &str) -> Self {
        Self {
            verdict: Verdict::Warn,
            ..Self::ok(name, detail)
        }
    }

    pub(super) fn fail(name: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Fail,
            fix: Some(fix.into()),
            ..Self::ok(name, detail)
        }
    }

    pub(super) fn problem(name: &str, problem: &Problem) -> Self {
        let detail = format!("{}: {}", problem.reason, problem.detail);
        Self::fail(name, detail, problem.fix())
    }

    /// Turns a failure into a warning, for cases in which tasks can still get through.
    pub(super) fn mild(mut self) -> Self {
        if self.verdict == Verdict::Fail {
            self.verdict = Verdict::Warn;
        }
        self
    }
}
