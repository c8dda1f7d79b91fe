//! Every line that Handoff types into a chat.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use crate::TaskId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum MessageKind {
    /// Asks ChatGPT to fetch the task and submit the answer through the connector.
    Dispatch,
    /// Asks again for what the connector did not receive.
    Reminder,
    /// Comes with the whole task; the answer is read off the page.
    Whole,
}

impl MessageKind {
    /// One line, as a typed line break can send a message half written.
    pub fn line(self, task: &TaskId) -> String {
        match self {
            Self::Dispatch => format!(
                "TASK_ID={task} Read it with handoff_get_task and return your answer with handoff_submit_result."
            ),
            Self::Reminder => format!(
                "TASK_ID={task} No answer has arrived. Call handoff_get_task if you still need to, then handoff_submit_result with the complete answer."
            ),
            Self::Whole => format!(
                "Handoff question {task} is below or attached. Write your complete answer in this chat."
            ),
        }
    }
}

/// Whether a leftover draft is one of our messages, which may be cleared, and not a person's words.
pub fn is_ours(draft: &str) -> bool {
    let draft = draft.replace('\\', "");
    let draft = draft.trim();
    let id = draft
        .find("ho_")
        .and_then(|start| draft.get(start..start + TaskId::GENERATED_LENGTH));
    let Some(Ok(id)) = id.map(str::parse::<TaskId>) else {
        return false;
    };
    MessageKind::iter().any(|kind| {
        draft
            .strip_prefix(&kind.line(&id))
            .is_some_and(|rest| rest.is_empty() || kind == MessageKind::Whole)
    })
}

/// The fence is longer than any run of backticks inside, so the text cannot end it.
pub fn fenced(text: &str) -> String {
    let longest = text
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let line_end = if text.ends_with('\n') { "" } else { "\n" };
    format!("{fence}\n{text}{line_end}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_lines_are_ours() {
        let id = TaskId::generate();
        for kind in MessageKind::iter() {
            assert!(is_ours(&kind.line(&id)));
            assert!(is_ours(&format!(
                " {} ",
                kind.line(&id).replace('_', "\\_")
            )));
        }
        let line = MessageKind::Dispatch.line(&id);
        for draft in [
            "",
            "hồ_",
            &format!("what became of {id}?"),
            &format!("{line} And be brief."),
        ] {
            assert!(!is_ours(draft), "{draft}");
        }
    }
}
