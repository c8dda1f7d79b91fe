//! Size limits. Text is counted in UTF-16 units, as JavaScript clients count it. `docs/limits.md`
//! lists these, and the limits that belong to a single crate.

use crate::{
    Answer, Attachment, Error, ErrorCode, MediaType, NewTask, TaskContext, Via, Workspace,
    sessions::JobPlan,
};

pub const PROMPT: usize = 100_000;
pub const TITLE: usize = 200;
pub const OBJECTIVE: usize = 10_000;
pub const CURRENT_APPROACH: usize = 20_000;
pub const CONSTRAINTS: usize = 50;
pub const CONSTRAINT: usize = 2_000;
pub const RELEVANT_FILES: usize = 100;
pub const PATH: usize = 1_000;
/// A workspace's folders and branch, or one pattern of files.
pub const LONG_PATH: usize = 4_096;
pub const PATTERNS: usize = 1_000;
pub const GIT_DIFF: usize = 100_000;
pub const CONVERSATION_ID: usize = 200;
pub const MODEL_NAME: usize = 100;
/// An answer that is read off the page or pasted. One that is submitted need only fit its request.
pub const COPIED_RESULT: usize = 2_000_000;
pub const ADDENDA: usize = 20;
/// In one answer. Any more are kept as they came.
pub const FINDINGS: usize = 200;
pub const RETURNED_FILES: usize = 10;
/// What the model is asked to keep to. A longer summary is stored whole.
pub const SUMMARY: usize = 2_000;
pub const CHECK_COMMAND: usize = 4_000;
pub const JOB_TURNS: u32 = 1_000;
pub const JOB_SECONDS: u32 = 7 * 24 * 60 * 60;
/// A message from a person, a prime or a worker chat to a chat that is at work.
pub const MESSAGE: usize = 4_000;
/// An ignored folder past either of these is left out of snapshots.
pub const IGNORED_FOLDER_FILES: usize = 5_000;
pub const IGNORED_FOLDER_BYTES: u64 = 100 << 20;
pub const SNAPSHOT_FILES: usize = 500_000;
pub const SNAPSHOT_FILE_BYTES: u64 = 1 << 30;
/// What one snapshot may have to save anew.
pub const SNAPSHOT_BYTES: u64 = 4 << 30;
pub const CHANGE_PATCH_BYTES: u64 = 64 << 20;
/// What a task's brief may take of its first page.
pub const BRIEF_WEIGHT: usize = 16_000;
/// About the most that one chat holds. OpenAI gives no figure; this is also where a chat is moved by default.
pub const CHAT_TOKENS: usize = 400_000;
pub const FILES: usize = 500;
pub const FILE_BYTES: u64 = 20 * 1024 * 1024;
/// Images and PDFs in one task.
pub const MEDIA_FILES: usize = 20;
/// A file that shrinks before it is attached: an image, a PDF, a notebook, or one with a range.
pub const SOURCE_FILE_BYTES: u64 = 64 << 20;
/// Allows for decoding, which can triple a file's size, and for JSON, which writes a control
/// character in six bytes.
pub const REQUEST_BYTES: usize = 128 * 1024 * 1024;
pub const CONNECTOR_REQUEST_BYTES: usize = 4 * 1024 * 1024;
pub const HOOK_PAYLOAD_BYTES: u64 = 16 * 1024 * 1024;
pub const SETTINGS_BYTES: u64 = 1024 * 1024;

fn too_large(message: String) -> Error {
    Error::new(ErrorCode::TooLarge, message)
}

pub fn check_length(field: &str, text: &str, limit: usize) -> Result<(), Error> {
    match text.encode_utf16().count() {
        length if length > limit => Err(too_large(format!(
            "{field} has {length} characters; shorten it to {limit} or fewer"
        ))),
        _ => Ok(()),
    }
}

fn check_optional(field: &str, text: &Option<String>, limit: usize) -> Result<(), Error> {
    check_length(field, text.as_deref().unwrap_or_default(), limit)
}

fn check_list(
    field: &str,
    list: &Option<Vec<String>>,
    count: usize,
    each: usize,
) -> Result<(), Error> {
    let list = list.as_deref().unwrap_or_default();
    if list.len() > count {
        return Err(too_large(format!(
            "{field} has {} entries; keep at most {count}",
            list.len()
        )));
    }
    list.iter()
        .enumerate()
        .try_for_each(|(index, text)| check_length(&format!("{field}[{index}]"), text, each))
}

impl TaskContext {
    fn check(&self) -> Result<(), Error> {
        check_optional("context.objective", &self.objective, OBJECTIVE)?;
        check_optional(
            "context.currentApproach",
            &self.current_approach,
            CURRENT_APPROACH,
        )?;
        check_list(
            "context.constraints",
            &self.constraints,
            CONSTRAINTS,
            CONSTRAINT,
        )?;
        check_list(
            "context.relevantFiles",
            &self.relevant_files,
            RELEVANT_FILES,
            PATH,
        )?;
        check_list(
            "context.guessedEncodings",
            &self.guessed_encodings,
            usize::MAX,
            LONG_PATH,
        )?;
        check_optional("context.gitDiff", &self.git_diff, GIT_DIFF)
    }
}

impl Workspace {
    fn check(&self) -> Result<(), Error> {
        check_length("workspace.root", &self.root, LONG_PATH)?;
        check_length("workspace.repository", &self.repository, LONG_PATH)?;
        check_optional("workspace.worktree", &self.worktree, LONG_PATH)?;
        check_optional("workspace.branch", &self.branch, LONG_PATH)?;
        check_optional("workspace.commit", &self.commit, LONG_PATH)
    }
}

impl JobPlan {
    fn check(&self) -> Result<(), Error> {
        check_optional("check", &self.check, CHECK_COMMAND)?;
        if self
            .check
            .as_ref()
            .is_some_and(|check| check.trim().is_empty())
        {
            return Err(Error::invalid(
                "check is empty; give a command, or leave it out",
            ));
        }
        let is_within =
            |given: Option<u32>, most| given.is_none_or(|given| (1..=most).contains(&given));
        if !is_within(self.max_turns, JOB_TURNS) || !is_within(self.max_seconds, JOB_SECONDS) {
            return Err(Error::invalid(format!(
                "a job may have 1 to {JOB_TURNS} turns, and 1 second to 7 days"
            )));
        }
        Ok(())
    }
}

impl NewTask {
    pub fn check(&self) -> Result<(), Error> {
        if self.prompt.trim().is_empty() {
            return Err(Error::invalid(
                "prompt is empty; write the question to hand off",
            ));
        }
        check_length("prompt", &self.prompt, PROMPT)?;
        check_optional("title", &self.title, TITLE)?;
        check_optional("clientSessionId", &self.conversation, CONVERSATION_ID)?;
        check_optional("model", &self.choice.model, MODEL_NAME)?;
        check_optional("chat", &self.chat, PATH)?;
        self.workspace.check()?;
        self.context.check()?;
        if self.brief.weight() > BRIEF_WEIGHT {
            return Err(too_large(format!(
                "brief is over {BRIEF_WEIGHT} bytes; shorten its projectInstructions"
            )));
        }
        self.job.as_ref().map_or(Ok(()), JobPlan::check)?;
        let sizes = self.files.iter().map(Attachment::counted_bytes);
        let bytes = sizes.fold(0, u64::saturating_add);
        if self.files.len() > FILES || bytes > FILE_BYTES {
            return Err(too_large(format!(
                "{} files of {bytes} bytes in all are attached; keep to {FILES} files and {FILE_BYTES} bytes",
                self.files.len()
            )));
        }
        check_media_count(&self.files)?;
        self.files.iter().try_for_each(Attachment::check)
    }
}

pub fn check_media_count(files: &[Attachment]) -> Result<(), Error> {
    match files.iter().filter(|file| file.media.is_some()).count() {
        ..=MEDIA_FILES => Ok(()),
        _ => Err(too_large(format!(
            "more than {MEDIA_FILES} images and PDFs are attached; keep those that the question needs"
        ))),
    }
}

impl Attachment {
    /// What counts against [`FILE_BYTES`]: a whole text file's size, and else what is sent.
    pub fn counted_bytes(&self) -> u64 {
        let text = self.content.len() as u64;
        match &self.media {
            Some(media) => text + media.data.len() as u64,
            None if self.details.lines.is_some() || self.details.extracted => text,
            // The size comes from the caller and may be wrong. Decoding at most triples a file's
            // size.
            None => self.size.max(text / 3),
        }
    }

    fn check(&self) -> Result<(), Error> {
        check_length("a file's path", &self.relative_path, PATH)?;
        check_length("a file's hash", &self.sha256, PATH)?;
        check_optional("a file's note", &self.details.note, PATH)?;
        let path = &self.relative_path;
        if (self.details.lines).is_some_and(|lines| lines.first == 0 || lines.last < lines.first) {
            return Err(Error::invalid(format!(
                "the lines of {path} must start at 1 or later, and end at or after their start"
            )));
        }
        if self.media.is_some() && self.media_type() == MediaType::Text {
            return Err(Error::invalid(format!(
                "{path} has text as its media; put text in `content`"
            )));
        }
        Ok(())
    }
}

impl Answer {
    pub fn check(&self, via: Via) -> Result<(), Error> {
        if self.result.is_empty() {
            return Err(Error::invalid("result is empty; pass the complete answer"));
        }
        match via {
            Via::Mcp => Ok(()),
            _ => check_length("result", &self.result, COPIED_RESULT),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_emoji_counts_as_two() {
        let task = |count| NewTask {
            prompt: "🙂".repeat(count),
            ..NewTask::default()
        };
        assert_eq!(task(PROMPT / 2).check(), Ok(()));
        let error = task(PROMPT / 2 + 1).check().unwrap_err();
        assert_eq!(
            error.message,
            "prompt has 100002 characters; shorten it to 100000 or fewer"
        );
    }
}
