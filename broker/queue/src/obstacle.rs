//! What each reason means for sending. The matches are exhaustive, so a new reason must be placed.

use handoff_protocol::Reason::{self, *};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Every task on the backend would meet the problem, so one waits for it to clear and the
    /// others stay queued.
    BlocksBackend,
    /// Only this task waits for the problem to clear.
    BlocksTask,
    /// All sending stops for a time, or until the user resumes it.
    PausesAccount,
    /// The send is tried a few more times.
    Retry,
    /// Trying again in this chat would not help.
    Final,
}

pub fn effect(reason: Reason) -> Effect {
    match reason {
        BrowserUnreachable
        | BrowserConsentNeeded
        | PortBusy
        | SecretUnavailable
        | TunnelDown
        | SessionNotReady
        | Challenge
        | SelectorsInvalid
        | UnknownLayout
        | StorageFailed
        | DesktopAppUnreachable
        | AccessibilityDenied
        | ApiNotConfigured
        | ApiUnreachable
        | CodexMissing
        | CodexTooOld
        | CodexLoggedOut => Effect::BlocksBackend,
        PageLoading
        | TunnelNotReady
        | DraftInComposer
        | ChoiceNeeded
        | DialogInTheWay
        | ChatBusy
        | SendGap
        | ApprovalNeeded
        | AwaitingPaste
        | ConnectionInterrupted
        | TurnSilent
        | ChatLost
        | NoReceipt
        | WindowNotVisible
        | JobPaused
        | CheckoutBusy
        | ApiBusy => Effect::BlocksTask,
        RateLimited | AccountWarning => Effect::PausesAccount,
        SendFailed | ChatUnavailable => Effect::Retry,
        TaskDamaged | ProLimitReached | CodexLimitReached | CodexNotIsolated | CodexFailed => {
            Effect::Final
        }
        AppNotOffered | ModelUnavailable | WorkMode | ChatFull | ApprovalNotGiven
        | ToolsRefused | SafetyBlock | CallRefused | TurnFailed | ResearchNotStarted
        | ReplyUnreadable | DeliveryUnknown | NotFetched | NotSubmitted | ApiRefused
        | ApiFailed | RepositoryDenied | Imported | SessionBusy | BudgetSpent | NoProgress
        | AttachmentRefused | JudgeFailed | NotStarted | ChatBlocked | Other => Effect::Final,
    }
}

/// Whether a wait for this reason alerts the user. A pause raises an alert of its own.
pub fn needs_person(reason: Reason) -> bool {
    match effect(reason) {
        Effect::BlocksBackend => true,
        Effect::BlocksTask => !matches!(
            reason,
            PageLoading
                | TunnelNotReady
                | ChatBusy
                | SendGap
                | ConnectionInterrupted
                | ChatLost
                | NoReceipt
                | JobPaused
                | ApiBusy
        ),
        Effect::PausesAccount | Effect::Retry | Effect::Final => false,
    }
}
