//! The arguments of the commands about tasks.

use std::{str::FromStr, time::Duration};

use handoff_protocol::{Effort, Status, TaskId, TaskType, settings::BackendKind};
use handoff_terminal::args::{Format, duration, listed};

#[derive(clap::Args)]
pub struct OneTask {
    /// A task's id, a unique part of it, or `last` for this repository's newest
    #[arg(value_name = "ID")]
    pub id: TaskRef,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Default, clap::Args)]
pub struct Ask {
    /// The question; `-` or none reads it from stdin
    pub prompt: Option<String>,
    /// The kind of help wanted; the model is told what a good answer of that kind holds
    #[arg(long = "type", value_name = "TYPE", ignore_case = true, value_parser = listed::<TaskType>())]
    pub kind: Option<TaskType>,
    /// Include this branch's work since it left REF, with new files [default: HEAD]
    #[arg(long, value_name = "REF", num_args = 0..=1, default_missing_value = "HEAD")]
    pub diff: Option<String>,
    #[command(flatten)]
    pub flags: AskFlags,
}

#[derive(clap::Args)]
pub struct Review {
    /// The branch or commit that the work left, or a range; HEAD for the uncommitted work [default: the default branch]
    pub base: Option<String>,
    /// What the review should concentrate on
    #[arg(long, value_name = "TEXT")]
    pub focus: Option<String>,
    #[command(flatten)]
    pub flags: AskFlags,
}

// The flags of `ask`, `review` and `work`. Clap would show a doc comment as the command's help.
#[derive(Default, clap::Args)]
pub struct TaskFlags {
    /// Attach a file, FILE:10-40, a folder, a glob, or `-` for stdin; a leading `!` excludes. Repeatable
    #[arg(short, long = "file", value_name = "GLOB")]
    pub files: Vec<String>,
    /// Where to send it [default: chat.backend]
    #[arg(long, ignore_case = true, value_parser = listed::<BackendKind>())]
    pub backend: Option<BackendKind>,
    /// A name in ChatGPT's model picker, or one of the API's models
    #[arg(long)]
    pub model: Option<String>,
    /// How hard ChatGPT thinks
    #[arg(long, ignore_case = true, value_parser = listed::<Effort>())]
    pub effort: Option<Effort>,
    /// Print the task's id and do not wait
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub format: Format,
}

// The flags of `ask` and `review`.
#[derive(Default, clap::Args)]
pub struct AskFlags {
    #[command(flatten)]
    pub task: TaskFlags,
    /// A short name for lists [default: the start of the prompt]
    #[arg(long)]
    pub title: Option<String>,
    /// Show what would be sent, with tokens per file, and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Continue in the chat of an earlier task, or of the `last`
    #[arg(long, value_name = "ID")]
    pub follow_up: Option<TaskRef>,
    /// Ask in an existing chat: its title, a part of that, or its address
    #[arg(long, value_name = "TITLE", conflicts_with = "follow_up")]
    pub chat: Option<String>,
    /// Let ChatGPT change files, as far as `handoff allow` does; without this it only reads
    #[arg(long)]
    pub write: bool,
    /// Use deep research
    #[arg(long)]
    pub deep_research: bool,
}

#[derive(clap::Args)]
pub struct Retry {
    #[command(flatten)]
    pub task: OneTask,
    /// Print the line to paste into ChatGPT, and send nothing
    #[arg(long, conflicts_with = "backend")]
    pub manual: bool,
    /// Like --manual, but print the prompt and files themselves
    #[arg(long, conflicts_with = "backend")]
    pub whole: bool,
    /// Ask another backend, for a second opinion
    #[arg(long, ignore_case = true, value_parser = listed::<BackendKind>())]
    pub backend: Option<BackendKind>,
    /// Ask another model
    #[arg(long)]
    pub model: Option<String>,
    /// Have it think harder, or less hard
    #[arg(long, ignore_case = true, value_parser = listed::<Effort>())]
    pub effort: Option<Effort>,
}

#[derive(clap::Args)]
pub struct List {
    /// Only tasks with all of these words in their title, question or answer
    pub words: Vec<String>,
    /// List the tasks of every repository
    #[arg(long)]
    pub all: bool,
    /// Only tasks with this status
    #[arg(long, ignore_case = true, value_parser = listed::<Status>())]
    pub status: Option<Status>,
    /// How many at most
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub limit: u32,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Canary {
    /// How many messages to send
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub runs: u32,
    /// A name in ChatGPT's model picker
    #[arg(long)]
    pub model: Option<String>,
    /// How hard ChatGPT thinks
    #[arg(long, ignore_case = true, value_parser = listed::<Effort>())]
    pub effort: Option<Effort>,
    /// Stop when a run has been blocked for this long, as by a login or an approval
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    pub patience: Duration,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Clone)]
pub enum TaskRef {
    Last,
    Id(TaskId),
    Part(String),
}

impl FromStr for TaskRef {
    type Err = handoff_protocol::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let part = text.trim().to_ascii_uppercase();
        let prefixes = ["HO_", "O_", "_"].iter();
        let rest = prefixes.fold(part.as_str(), |rest, prefix| {
            rest.strip_prefix(prefix).unwrap_or(rest)
        });
        let is_part =
            (1..=64).contains(&part.len()) && rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_whole =
            text.len() == TaskId::GENERATED_LENGTH && text.strip_prefix("ho_") == Some(rest);
        match text {
            "last" => Ok(Self::Last),
            _ if is_part && !is_whole => Ok(Self::Part(text.trim().into())),
            id => id.parse().map(Self::Id),
        }
    }
}
