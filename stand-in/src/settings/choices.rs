//! The values that settings choose between.

use serde::{Deserialize, Serialize};

/// The two generations of the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Layout {
    Shell,
    Classic,
}

impl Layout {
    pub const ALL: [Self; 2] = [Self::Shell, Self::Classic];
}

/// The language of labels and notices. Attributes are never translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Language {
    English,
    Vietnamese,
    German,
    /// Right to left.
    Arabic,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::English, Self::Vietnamese, Self::German, Self::Arabic];
}

/// A name in the markup that a script could rely on.
///
/// What the browser itself needs is never renamed: `contenteditable`, `style`, and `type`
/// on anything but a button.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "kind", content = "name", rename_all = "camelCase")]
pub enum Marker {
    Attribute(String),
    Id(String),
    Class(String),
}

/// Whether the account can use the site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    SignedIn,
    /// Login buttons, and the layout's usual composer, which works.
    Guest,
    /// Login buttons, and a working `textarea` for a composer.
    GuestTextarea,
    /// The "Your session has expired" dialog over the page.
    SessionExpired,
    /// A "Welcome back" page and no app.
    AccountChooser,
    /// "Just a moment..." with a form, and no app.
    ChallengeForm,
    /// "Just a moment..." with the provider's frame, and no app.
    ChallengeFrame,
    /// Only a short "Verify you are human" body.
    ChallengeText,
}

impl Access {
    pub const LOGGED_OUT: [Self; 4] = [
        Self::Guest,
        Self::GuestTextarea,
        Self::SessionExpired,
        Self::AccountChooser,
    ];
    pub const CHALLENGED: [Self; 3] = [
        Self::ChallengeForm,
        Self::ChallengeFrame,
        Self::ChallengeText,
    ];
}

/// What a conversation that will not load says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum LoadFailure {
    CouldNotLoad,
    UnableToLoad,
    NoAccess,
}

/// Which typed characters get a backslash. Pasted text never does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Escaping {
    /// Markdown's own characters, but not an underscore inside a word.
    Markup,
    /// Those and every underscore: `TASK\_ID=ho\_1`.
    Underscores,
    /// All ASCII punctuation: `TASK\_ID\=ho\_1\.`.
    AllPunctuation,
}

/// The form of a new chat's passing address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ProvisionalId {
    /// `/c/WEB:<id>`
    Web,
    /// `/c/local-chatgpt:<id>`
    Local,
    /// `/c/local-chatgpt%3A<id>`
    LocalEncoded,
}

/// The markup of the Chat or Work control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ModeToggle {
    /// `role=radio` buttons with `aria-checked`.
    Radio,
    /// A labelled group of buttons with `aria-pressed`.
    Pressed,
}

/// What a conversation is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Chat,
    Work,
}

/// How late apps reach the list that `@` opens. Which of these the real page does is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AppsArrival {
    /// The delay runs from a page's first `@`.
    Once,
    /// It starts anew with each `@`.
    AtEachOpening,
    /// As `Once`, but a list that is already open never gets them.
    AfterReopening,
}

/// When the connector's tools need its chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChipNeeded {
    Never,
    OncePerChat,
    EveryMessage,
}

/// A row of the model picker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Model {
    pub slug: String,
    pub label: String,
    /// Listed, but not included in the plan.
    pub locked: bool,
    /// Listed in the "Older models" submenu.
    pub older: bool,
    #[serde(skip)]
    pub tools: ToolAccess,
}

impl Model {
    /// An unlocked model that can call every tool.
    pub fn new(slug: &str, label: &str) -> Self {
        Self {
            slug: slug.into(),
            label: label.into(),
            locked: false,
            older: false,
            tools: ToolAccess::Full,
        }
    }
}

/// What a model can do with the connector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToolAccess {
    /// It answers the message itself, on the page.
    None,
    /// It fetches the task and writes the answer on the page.
    ReadOnly,
    Full,
}

/// The steps of the effort slider, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effort {
    Instant,
    /// A sixth step, for which Handoff has no name. Its name here is made up.
    Light,
    Medium,
    High,
    ExtraHigh,
    Pro,
}

/// Where an approval card sits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ApprovalPlacement {
    InTurn,
    AboveComposer,
    /// A `role=dialog` at the end of the body.
    Dialog,
}

/// How a turn's failure or interruption shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NoticeForm {
    /// A `role=alert` in the turn.
    Alert,
    /// A card with no role in the turn.
    Card,
    /// As the answer's whole text.
    AnswerText,
    /// A `role=alert` above the composer, for the latest turn.
    AboveComposer,
}

/// How the model opens an MCP session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// `server/discover`, protocol 2026-07-28.
    Discover,
    /// `initialize`, protocol 2025-11-25.
    Initialize,
}

/// How a reply's code blocks are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CodeBlocks {
    /// A `code` element under a header.
    Plain,
    /// A read-only CodeMirror.
    Editor,
    /// The same; in the shell layout only the 36 lines at the scroll position are in the DOM.
    WindowedEditor,
}
