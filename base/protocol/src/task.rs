//! A task: a question from one workspace, and its one answer.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::{
    Attachment, FileInfo, MaskedValues, Problem, TaskId, Timestamp, brief::Brief,
    coverage::Coverage, findings::Finding, returned_files::ReturnedFile, sessions::JobPlan,
    settings::BackendKind,
};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum TaskType {
    Research,
    CodeReview,
    ArchitectureReview,
    #[default]
    SecondOpinion,
    DebugAnalysis,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
pub enum Status {
    Queued,
    Dispatching,
    Dispatched,
    Processing,
    WaitingApproval,
    Completed,
    Failed,
    TimedOut,
    Cancelled,
}

impl Status {
    /// Whether Handoff is still waiting for an answer. Every other status is an outcome.
    pub fn is_open(self) -> bool {
        !matches!(
            self,
            Self::Completed | Self::Failed | Self::TimedOut | Self::Cancelled
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskContext {
    /// What the answer is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::OBJECTIVE))]
    pub objective: Option<String>,
    /// What has been tried or decided so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::CURRENT_APPROACH))]
    pub current_approach: Option<String>,
    /// Rules that the answer must respect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::CONSTRAINTS), inner(length(max = crate::limits::CONSTRAINT)))]
    pub constraints: Option<Vec<String>>,
    /// File names for orientation only; use `files` to attach contents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::RELEVANT_FILES), inner(length(max = crate::limits::PATH)))]
    pub relevant_files: Option<Vec<String>>,
    /// The change under discussion, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::GIT_DIFF))]
    pub git_diff: Option<String>,
    /// Handoff's own note for the model: each file whose encoding it had to guess, and the guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub guessed_encodings: Option<Vec<String>>,
    /// Set when Handoff made the diff. It is not shown to the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub diff_source: Option<DiffSource>,
}

/// How a task's diff was taken, so that a follow-up can take it again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffSource {
    /// A range, or the id of what the working tree was compared with.
    pub revisions: String,
    /// Each `!` pattern that applied to it, after the folder that the pattern starts in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclusions: Vec<(String, String)>,
    /// The digest of the diff before masking.
    pub sha256: String,
    /// The files in it, for the deny list.
    #[serde(default)]
    pub paths: Vec<String>,
}

impl TaskContext {
    pub fn diff_paths(&self) -> impl Iterator<Item = &str> {
        (self.diff_source.iter()).flat_map(|source| source.paths.iter().map(String::as_str))
    }
}

/// Where a task was asked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace {
    /// The folder that attachment paths are relative to.
    pub root: String,
    /// The main checkout, shared by its linked worktrees; `root` where there is no repository.
    pub repository: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl Workspace {
    /// The top of the working tree.
    pub fn checkout(&self) -> &str {
        self.worktree.as_ref().unwrap_or(&self.repository)
    }

    /// Whether work in one of the two workspaces could change a file in the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|workspace| {
            let checkout = workspace.checkout();
            (Path::new(checkout), checkout != workspace.repository)
        });
        checkouts_overlap(one, other)
    }
}

/// Each comes with whether it is a linked worktree, which stands apart even inside its repository.
pub fn checkouts_overlap(one: (&Path, bool), other: (&Path, bool)) -> bool {
    let holds = |(outer, _): (&Path, bool), (inner, is_linked): (&Path, bool)| {
        inner == outer || inner.starts_with(outer) && !is_linked
    };
    holds(one, other) || holds(other, one)
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Effort {
    Instant,
    Medium,
    High,
    ExtraHigh,
    Pro,
}

/// Which model answers. What is unset is as the user has it in ChatGPT.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelChoice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deep_research: bool,
}

impl ModelChoice {
    /// Whether a message sent with this choice counts against ChatGPT's Pro allowance.
    pub fn is_pro(&self) -> bool {
        let mut words = (self.model.iter())
            .flat_map(|name| name.split(|letter: char| !letter.is_alphanumeric()));
        self.effort == Some(Effort::Pro) || words.any(|word| word.eq_ignore_ascii_case("pro"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewTask {
    #[serde(rename = "type")]
    pub kind: TaskType,
    pub prompt: String,
    pub workspace: Workspace,
    /// Unset: the start of the prompt.
    pub title: Option<String>,
    #[serde(default)]
    pub context: TaskContext,
    #[serde(default)]
    pub files: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Brief::is_empty")]
    pub brief: Brief,
    /// The agent's conversation to resume, when the caller knows it.
    pub conversation: Option<String>,
    pub follow_up_to: Option<TaskId>,
    #[serde(default)]
    pub choice: ModelChoice,
    /// Unset: the backend of the task that this follows up, or else `chat.backend`.
    pub backend: Option<BackendKind>,
    /// The address of an existing chat on that backend, to ask in.
    pub chat: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobPlan>,
    /// Its chat may change files, as far as the settings allow. A job need not say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
    /// Its chat may change nothing and run no command. Its turns, workers, retries and follow-ups inherit this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// What the client masked, so that the daemon also masks it in what the tools return.
    #[serde(default, skip_serializing_if = "MaskedValues::is_empty")]
    pub masked_values: MaskedValues,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResultMetadata {
    /// The answer in a sentence or two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = crate::limits::SUMMARY))]
    pub summary: Option<String>,
    /// How sure you are of the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
    /// What came with the answer and fits neither field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub other: Option<serde_json::Value>,
}

/// How an answer came back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Via {
    Mcp,
    Page,
    Pasted,
    /// The reply of a model that Handoff asked itself, through an API or Codex.
    Api,
}

/// Tokens, as the API counted them over all of a task's requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// Who answered, as read back from the backend.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AnsweredBy {
    pub backend: String,
    /// What was selected when the message was sent.
    #[serde(flatten)]
    pub selected: ModelChoice,
    /// The model that the reply itself names, where the page shows one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_model: Option<String>,
    /// ChatGPT said that a usage limit made it use another model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub downgraded: bool,
    /// The task was meant for ChatGPT, which was limited or logged out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fallback: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What the model had to do without, in whole sentences.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl AnsweredBy {
    /// Shown with every answer that is `downgraded`.
    pub const DOWNGRADE_WARNING: &str = "A usage limit made ChatGPT answer with another model than the one selected, so this answer may be weaker.";

    /// All that must be shown with the answer.
    pub fn warning(&self) -> Option<String> {
        let downgrade = self.downgraded.then_some(Self::DOWNGRADE_WARNING);
        let others = self.warnings.iter().map(String::as_str);
        let all: Vec<_> = downgrade.into_iter().chain(others).collect();
        (!all.is_empty()).then(|| all.join(" "))
    }
}

/// A task without its question and its answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskView {
    pub task_id: TaskId,
    #[serde(rename = "type")]
    pub kind: TaskType,
    pub title: String,
    pub status: Status,
    #[serde(flatten)]
    pub problem: Option<Problem>,
    /// 1 for the task that is sent next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_position: Option<u32>,
    /// It is queued only because every chat that could take it is busy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub waits_for_chat: bool,
    /// In the results of a search, one line of plain text around the words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    pub workspace: Workspace,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_url: Option<String>,
    pub requested: ModelChoice,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<AnsweredBy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Via>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow_up_to: Option<TaskId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_job: bool,
    /// It is a job, or a question that may change files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub write: bool,
    /// Whether the asker has fetched the present outcome.
    pub fetched: bool,
    pub created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatched_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processing_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addenda: Vec<Addendum>,
    /// What the model fetched of a task that has ended. Lists leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

impl TaskView {
    /// Its addenda under headings, to follow the answer. Empty if it has none.
    pub fn addenda_text(&self) -> String {
        let after = match self.status {
            Status::Completed => "the answer above, which it may correct",
            _ => "the task had ended",
        };
        let section = |(number, addendum): (u32, &Addendum)| {
            let text = addendum.answer.text();
            format!("\n\n---\n\nAddendum {number}, sent after {after}:\n\n{text}")
        };
        (1..).zip(&self.addenda).map(section).collect()
    }

    /// The files that came with `answer`, which is its own, and with its addenda.
    pub fn returned_files<'a>(&'a self, answer: Option<&'a Answer>) -> Vec<&'a ReturnedFile> {
        let addenda = self.addenda.iter().map(|addendum| &addendum.answer);
        let answers = answer.into_iter().chain(addenda);
        let all: Vec<_> = answers.flat_map(|answer| &answer.returned_files).collect();
        let came_later = |file: &ReturnedFile| {
            file.problem.is_some()
                && all
                    .iter()
                    .any(|it| it.name == file.name && it.problem.is_none())
        };
        let mut files = Vec::new();
        for file in all.iter().copied().filter(|file| !came_later(file)) {
            if !files.contains(&file) {
                files.push(file);
            }
        }
        files
    }

    /// Who gave its answer, in a few words for a list.
    pub fn answerer(&self) -> Option<String> {
        if self.status != Status::Completed {
            return None;
        }
        let by = self.answered_by.as_ref();
        let Some(by) = by.filter(|_| self.via != Some(Via::Pasted)) else {
            return Some(BackendKind::Manual.to_string());
        };
        let model = by.reply_model.as_ref().or(by.selected.model.as_ref());
        let effort = by.selected.effort.map(|effort| effort.to_string());
        let choice = Vec::from_iter(model.cloned().into_iter().chain(effort)).join(" ");
        Some(match choice.is_empty() {
            true => by.backend.clone(),
            false => format!("{choice} ({})", by.backend),
        })
    }

    /// Its problem, unless it only waits for the send gap.
    pub fn trouble(&self) -> Option<&Problem> {
        self.problem.as_ref().filter(|problem| problem.is_trouble())
    }

    /// Differs whenever a status line about this task would.
    pub fn progress(&self) -> String {
        let reason = self
            .problem
            .as_ref()
            .map(|problem| problem.reason.to_string());
        format!(
            "{}.{}.{}{}",
            self.status,
            reason.unwrap_or_default(),
            self.queue_position.unwrap_or(0),
            if self.waits_for_chat { ".busy" } else { "" }
        )
    }
}

/// What was asked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub prompt: String,
    pub context: TaskContext,
    pub files: Vec<FileInfo>,
    #[serde(default, skip_serializing_if = "Brief::is_empty")]
    pub brief: Brief,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<ResultMetadata>,
    /// Unset for a plain answer, and empty for a review that found nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub findings: Option<Vec<Finding>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returned_files: Vec<ReturnedFile>,
}

impl From<String> for Answer {
    fn from(result: String) -> Self {
        Self {
            result,
            ..Self::default()
        }
    }
}

/// An answer that came when the task had one already, or had been cancelled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Addendum {
    #[serde(flatten)]
    pub answer: Answer,
    pub added_at: Timestamp,
}
