//! What each reason means for sending. The matches are exhaustive, so a new reason must be placed.

use handoff_protocol::Reason::{self, *};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Every task would meet it, so one waits for it to clear and the others stay queued.
    HoldsAll,
    /// The task waits for it to clear.
    HoldsTask,
    /// All sending stops for a time, or until the user says.
    PausesAccount,
    /// Worth a few more tries.
    Refusal,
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
        | ApiUnreachable => Effect::HoldsAll,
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
        | ApiBusy => Effect::HoldsTask,
        RateLimited | AccountWarning => Effect::PausesAccount,
        SendFailed | ChatUnavailable => Effect::Refusal,
        TaskDamaged | ProLimitReached => Effect::Final,
        AppNotOffered | ModelUnavailable | WorkMode | ChatFull | ApprovalNotGiven
        | ToolsRefused | SafetyBlock | CallRefused | TurnFailed | ResearchNotStarted
        | ReplyUnreadable | DeliveryUnknown | NotFetched | NotSubmitted | ApiRefused
        | ApiFailed | RepositoryDenied | Imported | SessionBusy | BudgetSpent | NoProgress
        | JudgeFailed | NotStarted | ChatBlocked | Other => Effect::Final,
    }
}

/// Whether a wait for this reason is worth a notification. A pause sends its own.
pub fn needs_person(reason: Reason) -> bool {
    match effect(reason) {
        Effect::HoldsAll => true,
        Effect::HoldsTask => !matches!(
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
        Effect::PausesAccount | Effect::Refusal | Effect::Final => false,
    }
}
