//! Why a task is not moving, and what the user can do about it.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($name:ident: $sentence:literal, $action:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::EnumIter)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        #[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
        pub enum Reason {
            $(#[doc = $sentence] $name,)*
            /// A reason that only a newer daemon knows.
            #[serde(other)]
            Other,
        }

        impl Reason {
            pub fn sentence(self) -> &'static str {
                match self {
                    $(Self::$name => $sentence,)*
                    Self::Other => "The daemon gave a reason that this version does not know.",
                }
            }

            /// The user's next step. `ID` stands for the task's id.
            pub fn action(self) -> &'static str {
                match self {
                    $(Self::$name => $action,)*
                    Self::Other => "Upgrade Handoff, then run `handoff show ID`.",
                }
            }
        }
    };
}

reasons! {
    BrowserUnreachable: "Handoff cannot reach a browser.",
        "Install Chrome, or set `browser.path`; if `browser.endpoint` (CHATGPT_CDP_ENDPOINT) is an address, start that browser or unset it.";
    BrowserConsentNeeded: "Chrome is asking whether to allow remote debugging.",
        "Go to Chrome's window, and press Allow in the dialog \"Allow remote debugging?\".";
    PortBusy: "The connector's port is taken by another program.",
        "Close that program; or change `connector.port` (HANDOFF_REMOTE_MCP_PORT) and your tunnel, and run `handoff stop`.";
    SecretUnavailable: "Handoff cannot read the connector's secret.",
        "Unlock your keyring or press Allow in its dialog, or start the daemon from your desktop session.";
    TunnelDown: "ChatGPT cannot reach the connector through your tunnel.",
        "Start the tunnel, or correct `connector.public_url`.";
    TunnelNotReady: "The tunnel is starting, or being checked.",
        "Wait; OpenAI's tunnel can take half a minute to start.";
    PageLoading: "ChatGPT's page is not ready yet.",
        "Wait; if it lasts, check your network and `chat.url`.";
    SessionNotReady: "ChatGPT is logged out.",
        "Log in to ChatGPT in the tab that Handoff opened.";
    Challenge: "ChatGPT is asking to verify that you are human.",
        "Complete the check in the tab that Handoff opened.";
    RateLimited: "ChatGPT is limiting requests, so all chats are paused.",
        "Wait; sending resumes by itself.";
    AccountWarning: "ChatGPT showed a warning about your account, so all sending has stopped.",
        "Read the warning in ChatGPT, then run `handoff resume`.";
    DraftInComposer: "The chat's composer holds text that Handoff did not write.",
        "Send or clear that draft in the tab that Handoff opened.";
    DialogInTheWay: "A dialog covers ChatGPT's composer.",
        "Close it in the tab that Handoff opened.";
    ChatBusy: "The chat is still writing an earlier reply.",
        "Wait, or stop that reply in ChatGPT.";
    ChoiceNeeded: "ChatGPT shows two answers, and asks which you prefer.",
        "Choose one in the tab that Handoff opened.";
    SendGap: "The message is waiting its turn, as messages are sent a set time apart.",
        "Wait, or lower `chat.min_send_gap`.";
    WorkMode: "The chat is in Work mode, which spends the Codex allowance.",
        "Use a conversation in Chat mode.";
    UnknownLayout: "Handoff does not recognise ChatGPT's page, and will not guess.",
        "Run `handoff doctor --page` and override the selectors that fail, or send this task by hand with `handoff paste ID`.";
    SelectorsInvalid: "Your selector overrides cannot be used.",
        "Correct or remove selectors.toml in Handoff's home.";
    StorageFailed: "Handoff cannot write to its database.",
        "Free some disk space; the task then carries on.";
    AwaitingPaste: "This task is sent by hand.",
        "Run `handoff paste ID` and paste its output into ChatGPT.";
    NoReceipt: "Send may have been clicked, but the message does not show in the chat yet.",
        "Wait, and do not send it yourself; Handoff is finding out.";
    ApprovalNeeded: "ChatGPT is waiting for your approval to use the Handoff app.",
        "Answer the approval card in ChatGPT. If it asks in every new chat, `handoff config set chat.reuse workspace` keeps one chat for each repository.";
    ConnectionInterrupted: "ChatGPT's page lost its connection; the answer may still be on its way.",
        "Wait, and do not press Retry.";
    TurnSilent: "ChatGPT's page shows neither progress nor a finished reply.",
        "Look at the chat; if its turn has failed, run `handoff cancel ID`, then `handoff retry ID`.";
    ChatLost: "The chat's tab was lost before it had an address, so only the connector can tell how it goes.",
        "Wait; if ChatGPT's history shows no such chat, run `handoff cancel ID`, then `handoff retry ID`.";
    DesktopAppUnreachable: "Handoff cannot reach ChatGPT's desktop app.",
        "Install and open the ChatGPT app on this Mac, or change `chat.backend`.";
    AccessibilityDenied: "macOS does not let Handoff control ChatGPT's desktop app.",
        "Allow it in System Settings > Privacy & Security > Accessibility.";
    WindowNotVisible: "The window of ChatGPT's desktop app is not on screen, so what it shows may be out of date.",
        "Bring the window to the current Space, and uncover it.";
    ApiNotConfigured: "The API backend lacks a model or a key that works.",
        "Set `api.model`, and give the key with `handoff key set api`.";
    ApiUnreachable: "Handoff cannot connect to the API.",
        "Start that server, or correct `api.base_url`.";
    ApiBusy: "The API is busy or limiting requests.",
        "Wait; Handoff asks again by itself.";
    CodexMissing: "Handoff cannot find OpenAI's Codex CLI.",
        "Install it with `npm install -g @openai/codex`; if it is installed, run `handoff setup` to record where.";
    CodexTooOld: "The installed Codex is too old.",
        "Run `codex update`, or `npm install -g @openai/codex`.";
    CodexLoggedOut: "Codex is logged out.",
        "Run `codex login`.";
    AppNotOffered: "ChatGPT does not offer the app to mention, so nothing was sent.",
        "In ChatGPT, add the app under the name in `chat.app` and install it, then run `handoff retry ID`.";
    ModelUnavailable: "The model, effort or deep research that was asked for cannot be selected, so nothing was sent.",
        "Ask again with a choice that your plan offers.";
    AttachmentRefused: "This backend cannot give the model one of the attachments, so it was not sent.",
        "Ask on another backend, or without that file.";
    ProLimitReached: "Handoff has sent as many Pro messages in 7 days as `chat.pro_per_week` allows, so nothing was sent.",
        "Ask with another model or effort; or wait, or raise `chat.pro_per_week`, then run `handoff retry ID`.";
    ChatUnavailable: "ChatGPT cannot open this conversation.",
        "Check that it still exists, or ask again in a new chat.";
    ChatBlocked: "You have blocked the chat that this task goes to.",
        "Ask in a new chat, or lift the block with `handoff chats admit`.";
    ChatFull: "The conversation has reached ChatGPT's maximum length.",
        "Ask again in a new chat, with the context that it needs.";
    SendFailed: "The page would not take the message, so nothing was sent.",
        "Check ChatGPT in the browser, then run `handoff retry ID`.";
    ApprovalNotGiven: "ChatGPT's turn ended without the tool call that it asked you to approve.",
        "If you did not mean to deny it, run `handoff retry ID`.";
    ToolsRefused: "ChatGPT's reply said that this conversation cannot use the connector.",
        "Check that custom MCP apps are switched on in ChatGPT, then run `handoff retry ID`.";
    SafetyBlock: "ChatGPT's reply said that OpenAI's safety checks blocked a tool call.",
        "Read the chat; Handoff does not reword or resend a blocked request.";
    CallRefused: "No answer arrived, and ChatGPT's short reply suggests that a tool call was refused.",
        "Read the chat; if the reply is the answer, run `handoff recover ID`.";
    TurnFailed: "ChatGPT's turn ended in an error, or was stopped.",
        "Run `handoff retry ID`.";
    ResearchNotStarted: "ChatGPT replied without starting deep research; it may have asked a question.",
        "Read the reply with `handoff recover ID`, and answer it in a follow-up.";
    ReplyUnreadable: "ChatGPT finished, but its reply could not be read from the page.",
        "Copy the reply from the chat and pass it to `handoff answer ID`.";
    ApiRefused: "The API refused the request.",
        "Mend what its message names, then run `handoff retry ID`.";
    ApiFailed: "The API gave no complete reply.",
        "Run `handoff retry ID`.";
    CodexLimitReached: "Codex has reached a usage limit.",
        "Wait until the limit ends, then run `handoff retry ID`.";
    CodexNotIsolated: "This Codex would give the model more than Handoff's tools, so it was stopped.",
        "Upgrade Handoff, or go back with `npm install -g @openai/codex@0.177`, then run `handoff retry ID`.";
    CodexFailed: "Codex gave no complete reply.",
        "Check with `handoff doctor`, then run `handoff retry ID`.";
    RepositoryDenied: "This repository is on your deny list, so nothing was sent.",
        "If you meant to send it, take it out of `chat.deny`, then run `handoff retry ID`.";
    Imported: "This task was imported from chatgpt-mcp without an answer, and Handoff has not sent it.",
        "To ask it again, run `handoff retry ID`.";
    TaskDamaged: "Part of this task is damaged or missing in the database.",
        "Run `handoff rm ID`, and ask again; `handoff doctor` checks the rest of the database.";
    JobPaused: "This job is paused.",
        "Run `handoff sessions resume` with its session.";
    CheckoutBusy: "Another task may change files in this checkout, so this one waits its turn.",
        "Wait for that task, or cancel it. To work side by side, ask from a worktree (`git worktree add`).";
    SessionBusy: "The session is gone, blocked or has another job.",
        "Look at it with `handoff sessions show`, or start the job in a new session.";
    BudgetSpent: "The goal was not met within its turns or its time.",
        "Read how far it got with `handoff sessions show`; `handoff sessions goal` carries on.";
    NoProgress: "The job was stopped, as three turns in a row changed nothing.",
        "Read why with `handoff sessions show`; `handoff sessions goal` carries on.";
    JudgeFailed: "The goal's judge or check gave no usable verdict.",
        "Mend what is named, or change `work.judge`; `handoff sessions goal` carries on.";
    NotStarted: "The worker's chat did not begin in time, so its task was withdrawn.",
        "Check ChatGPT with `handoff status`, then message the worker again.";
    DeliveryUnknown: "The message may or may not have reached ChatGPT, so it was not sent again.",
        "Look for it in ChatGPT; if it is not there, run `handoff retry ID`.";
    NotFetched: "The message was sent, but ChatGPT never fetched the task.",
        "Check the tunnel, `chat.app` and that this model can use apps, then run `handoff retry ID`.";
    NotSubmitted: "ChatGPT did not hand in an answer; a late one is still accepted.",
        "If the answer is in the chat, run `handoff recover ID`; otherwise `handoff retry ID`.";
}

/// The ending of an action that tells the user to retry the task.
const THEN_RETRY: &str = ", then run `handoff retry ";
/// The ending of an action that offers to paste the task.
const OR_BY_HAND: &str = ", or send this task by hand";
/// Ends each command that takes the task's id.
const ID: &str = " ID`";

/// A reason as people see it: the same three fields in MCP, hook and terminal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: Reason,
    pub detail: String,
    pub action: String,
}

impl Problem {
    /// `note` is Handoff's own account of what it saw, never text of a conversation.
    pub fn with_note(reason: Reason, note: impl fmt::Display) -> Self {
        Self {
            detail: format!("{} ({note})", reason.sentence()),
            ..reason.into()
        }
    }

    /// Whether something is wrong. A wait for the send gap is not: the user chose it, and it ends
    /// by itself.
    pub fn is_trouble(&self) -> bool {
        self.reason != Reason::SendGap
    }

    /// For a cause that has a better remedy than its reason's usual one.
    pub fn with_action(self, action: &str) -> Self {
        Self {
            action: action.into(),
            ..self
        }
    }

    /// The same, for a remedy after which the task is to be retried.
    pub fn with_fix_then_retry(self, fix: &str) -> Self {
        self.with_action(&format!("{fix}{THEN_RETRY}ID`."))
    }

    /// The part of the action before "retry" or "paste", or `None` if it has no such ending. It is
    /// found in the text, because a problem is stored and sent as text.
    pub fn fix_before_the_task(&self) -> Option<String> {
        let mut clauses = [THEN_RETRY, OR_BY_HAND].into_iter();
        let (fix, _) = clauses.find_map(|clause| self.action.split_once(clause))?;
        Some(format!("{fix}."))
    }

    /// The next step where there is no task to retry or paste.
    pub fn fix(&self) -> String {
        self.fix_before_the_task()
            .unwrap_or_else(|| self.action.clone())
    }

    /// Whether [`Self::for_task`] has anything to fill in.
    pub fn awaits_a_task_id(&self) -> bool {
        self.action.contains(ID)
    }

    /// Makes the suggested commands ready to paste.
    pub fn for_task(mut self, id: &crate::TaskId) -> Self {
        self.action = self.action.replace(ID, &format!(" {id}`"));
        self
    }
}

impl From<Reason> for Problem {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            detail: reason.sentence().into(),
            action: reason.action().into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{}: {} {}",
            self.reason, self.detail, self.action
        )
    }
}

impl std::error::Error for Problem {}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn a_fix_leaves_out_what_is_done_to_the_task() {
        let custom = Problem::from(Reason::ApiFailed).with_fix_then_retry("Add credit");
        assert_eq!(custom.action, "Add credit, then run `handoff retry ID`.");
        let filled_in = custom.for_task(&crate::TaskId::generate());
        assert!(!filled_in.awaits_a_task_id());
        assert_eq!(filled_in.fix(), "Add credit.");
        for reason in [
            Reason::UnknownLayout,
            Reason::ApiRefused,
            Reason::AppNotOffered,
        ] {
            let problem = Problem::from(reason);
            assert!(problem.awaits_a_task_id(), "{reason}");
            assert!(!problem.fix().contains(ID), "{reason}");
        }
        assert_eq!(
            Problem::from(Reason::AccountWarning).fix(),
            Reason::AccountWarning.action()
        );
    }

    #[test]
    fn the_manual_has_each_reason_with_its_remedy() {
        let manual = include_str!("../../../docs/troubleshooting.md");
        for reason in Reason::iter().filter(|reason| *reason != Reason::Other) {
            let row = format!(
                "| `{reason}` | {} | {} |",
                reason.sentence(),
                reason.action()
            );
            assert!(
                manual.contains(&row),
                "docs/troubleshooting.md lacks:\n{row}"
            );
        }
    }
}
