//! What a test can script for one turn.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How one turn goes. See [`StandIn::script`](crate::StandIn::script).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Behaviour {
    /// Fetch, think, submit and reply; or answer on the page when there is no task.
    #[default]
    Normal,
    /// Keep generating at this stage until released.
    Hold(Stage),
    /// End the turn without calling a tool.
    NeverFetch,
    /// Fetch the task, then write the answer on the page instead of submitting it.
    NeverSubmit,
    /// Submit the same answer twice.
    SubmitTwice,
    /// Submit the answer, then a different one.
    SubmitConflicting,
    /// Halt on an approval card at this stage, unless the conversation is always allowed.
    AskApproval(Stage),
    /// Relay "does not support developer MCPs", in this and every later turn of the conversation.
    ToolsRefused,
    /// Relay a safety block at this stage and end normally.
    SafetyBlock(Stage, SafetyWording),
    /// End with this Markdown at this stage: a paraphrased refusal, say.
    Say(Stage, String),
    /// Fail at this stage.
    Fail(Stage, Failure),
    /// Show a lost-stream notice before the submit, while the work goes on.
    Interrupted {
        notice: Interruption,
        wait: Wait,
        /// When false, open pages show the turn as running until they are reloaded.
        page_recovers: bool,
    },
    /// Look finished at this stage for a while, then carry on.
    FalseFinish(Stage, FalseFinish, Wait),
    /// Say that the conversation is too long, in this and every later turn.
    ConversationFull,
    /// Show the usage-limit notice and answer with the model that has this slug.
    UsageLimit { fallback: String },
    /// Take the message, save nothing and turn [`Settings::throttled`](crate::Settings) on.
    Throttled,
    /// Take the message and never save or answer it.
    Lost,
}

/// A point in a turn. A turn answered on the page passes the first two before it writes its
/// answer, and the last one afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    BeforeFetch,
    BeforeSubmit,
    AfterSubmit,
}

/// How long something lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    For(Duration),
    /// Until [`StandIn::release`](crate::StandIn::release).
    UntilReleased,
}

/// The notice of a failed turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Failure {
    SomethingWentWrong,
    ThinkingFailed,
    ErrorInMessageStream,
}

impl Failure {
    pub const ALL: [Self; 3] = [
        Self::SomethingWentWrong,
        Self::ThinkingFailed,
        Self::ErrorInMessageStream,
    ];
}

/// The notice of a lost stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Interruption {
    ConnectionInterrupted,
    ResumeUnavailable,
    CacheExpired,
    DeliveryTimedOut,
    NetworkError,
}

impl Interruption {
    pub const ALL: [Self; 5] = [
        Self::ConnectionInterrupted,
        Self::ResumeUnavailable,
        Self::CacheExpired,
        Self::DeliveryTimedOut,
        Self::NetworkError,
    ];
}

/// How finished a running turn looks. Each form adds to the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FalseFinish {
    /// A preamble sits still and Stop is gone.
    NoStop,
    /// The action row shows too.
    ActionRow,
    /// The shell layout's turn state says `complete` too.
    Complete,
}

/// The two reported wordings of a safety block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SafetyWording {
    Blocked,
    Undetermined,
}

/// A person's answer to an approval card.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Approval {
    Deny,
    AllowOnce,
    /// Covers the rest of that conversation.
    AlwaysAllow,
}

/// Harmless Markdown that quotes the blocking notices, for seeded turns and replies.
pub const QUOTED_NOTICES: &str = "\
These are messages that the site can show; none of them applies now.

- Too many requests. You're making requests too quickly.
- Allow ChatGPT to use Handoff?
- Suspicious activity detected. Please secure your account.
- Log in. Sign up for free. Your session has expired.
- Just a moment... Verify you are human.
- Connection interrupted. Waiting for the complete answer.
- Something went wrong while generating the response. Thinking failed.
- Unable to load conversation.
- You've reached the maximum length for this conversation.";
