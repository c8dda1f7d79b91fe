//! What Handoff tells the model beside the question: what a good answer holds, and where it was asked.

use serde::{Deserialize, Serialize};

use crate::{NewTask, TaskType, paging};

/// The lines around the rule that `handoff setup` puts into an agent's instructions.
pub const BLOCK_BEGIN: &str = "<!-- handoff:begin -->";
pub const BLOCK_END: &str = "<!-- handoff:end -->";

/// The size limit for a project's instructions. It leaves half of the first page for the question.
pub const INSTRUCTIONS_WEIGHT: usize = 10_000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Brief {
    /// What a good answer of the task's type holds. Unset if the asker named no type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub good_answer: Option<String>,
    /// The remote's host and path, or else the name of the repository's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_instructions: Option<Instructions>,
}

/// The workspace's `AGENTS.md` or `CLAUDE.md`, masked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Instructions {
    pub path: String,
    /// Where `path` leads within the workspace, if it is a link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_target: Option<String>,
    /// `text` is only the start of the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    pub text: String,
}

impl Brief {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The share of a page's budget that the brief takes.
    pub fn weight(&self) -> usize {
        const FIELD_WEIGHT: usize = 50;
        let instructions = self.project_instructions.iter();
        let texts = [
            &self.good_answer,
            &self.repository,
            &self.branch,
            &self.commit,
        ];
        (texts.into_iter().flatten().map(String::as_str))
            .chain(self.paths())
            .chain(instructions.map(|instructions| instructions.text.as_str()))
            .map(|text| FIELD_WEIGHT + paging::weight(text))
            .sum()
    }

    /// The files that it quotes, for the deny list.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let instructions = self.project_instructions.iter();
        instructions
            .flat_map(|file| std::iter::once(&file.path).chain(&file.link_target))
            .map(String::as_str)
    }
}

impl TaskType {
    pub fn good_answer(self) -> &'static str {
        match self {
            Self::Research => {
                "Start with the conclusion. Give a source, with its date or version, for each claim that it rests on, \
                 and say where sources disagree and what you could not confirm."
            }
            Self::CodeReview => {
                "List real defects, the most serious first. For each, give the file and line, the code, \
                 the input or sequence that goes wrong, and a fix. Leave out matters of taste. \
                 If you find none, say so, and say what you did not examine."
            }
            Self::ArchitectureReview => {
                "Say whether the design meets its goals and constraints. Name its main risks, with what would trigger each \
                 and what it would cost to change later. Compare it with the best alternative, and recommend one."
            }
            Self::SecondOpinion => {
                "Reach your own conclusion, and state it first. Give the deciding reasons, say where you disagree with the asker, \
                 and name what would change your mind."
            }
            Self::DebugAnalysis => {
                "Rank the likely causes. For each, give the evidence for and against, with file and line, \
                 and a quick test that would confirm it. Then give the smallest fix for the likeliest. Keep facts apart from guesses."
            }
        }
    }
}

impl NewTask {
    /// An empty task of the type that the asker named. One with no type is not told how to answer.
    pub fn of_type(kind: Option<TaskType>) -> Self {
        Self {
            kind: kind.unwrap_or_default(),
            brief: Brief {
                good_answer: kind.map(|kind| kind.good_answer().into()),
                ..Brief::default()
            },
            ..Self::default()
        }
    }
}
