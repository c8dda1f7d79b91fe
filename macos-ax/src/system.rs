//! The interface to macOS. Everything above it is portable Rust.

use std::{hash::Hash, time::Instant};

/// The most bytes of text copied from the app, both for one value and for one tree.
pub const MAX_TEXT: usize = 8 * 1024 * 1024;
pub const MAX_NODES: usize = 50_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AppKind {
    Current,
    Classic,
}

impl AppKind {
    /// The app's bundle id. Both apps are named "ChatGPT", so only this tells them apart.
    pub(crate) fn bundle_id(self) -> &'static str {
        match self {
            Self::Current => "com.openai.codex",
            Self::Classic => "com.openai.chat",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Current, Self::Classic]
            .into_iter()
            .find(|kind| kind.to_string() == name)
    }
}

/// An error code of the accessibility API.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AxError(pub i32);

impl AxError {
    pub const FAILURE: Self = Self(-25200);
    pub const BAD_ARGUMENT: Self = Self(-25201);
    pub const DEAD_ELEMENT: Self = Self(-25202);
    pub const NO_ANSWER: Self = Self(-25204);
    pub const NO_ATTRIBUTE: Self = Self(-25205);
    pub const NO_ACTION: Self = Self(-25206);
    pub const UNTRUSTED: Self = Self(-25211);
    pub const NO_VALUE: Self = Self(-25212);

    pub fn means_absent(self) -> bool {
        matches!(self, Self::NO_ATTRIBUTE | Self::NO_VALUE)
    }

    /// Whether the error proves that the action did not happen. After any other error, it may have.
    pub fn proves_undone(self) -> bool {
        matches!(
            self,
            Self::BAD_ARGUMENT | Self::DEAD_ELEMENT | Self::NO_ACTION | Self::UNTRUSTED
        )
    }
}

#[derive(Debug, Clone)]
pub enum Value<Element> {
    Absent,
    Failed(AxError),
    /// The value exceeds [`MAX_TEXT`] or [`MAX_NODES`], so it was not copied.
    TooLarge,
    Text(String),
    /// A number. Booleans are given as 0 or 1, and points as their x coordinate.
    Number(i64),
    Element(Element),
    List(Vec<Self>),
}

impl<Element> Value<Element> {
    pub fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            _ => String::new(),
        }
    }

    pub fn number(&self) -> Option<i64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    pub fn flag(&self) -> Option<bool> {
        self.number().map(|number| number != 0)
    }

    pub fn is_on(&self) -> bool {
        self.flag() == Some(true)
    }

    pub fn items(self) -> Vec<Self> {
        match self {
            Self::List(items) => items,
            one => vec![one],
        }
    }

    pub fn elements(self) -> Vec<Element> {
        let element = |item| match item {
            Self::Element(element) => Some(element),
            _ => None,
        };
        self.items().into_iter().filter_map(element).collect()
    }
}

#[derive(Debug, Clone)]
pub enum Setting {
    On,
    Text(String),
}

/// The main process of an application bundle.
#[derive(Debug, Clone)]
pub struct Running {
    pub pid: i32,
    pub bundle_id: String,
}

/// The programs to which macOS may attribute Handoff's accessibility calls.
#[derive(Debug, Clone)]
pub struct Callers {
    pub program: String,
    pub parent: Option<String>,
}

/// The calls made to macOS. An implementation stays on one thread, and every call blocks with a
/// timeout.
pub trait System {
    type Element: Clone + Eq + Hash;

    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Whether Handoff has the Accessibility permission. With `prompt`, macOS offers the user its
    /// settings pane.
    fn is_trusted(&self, prompt: bool) -> bool;

    fn screen_is_locked(&self) -> bool;

    fn callers(&self) -> Callers;

    /// The applications that are running now.
    fn running(&mut self) -> Vec<Running>;

    fn frontmost(&self) -> Option<i32>;

    /// Launches an application if it is not running. Returns `false` if it is not installed.
    fn open(&self, bundle_id: &str, raise: bool) -> bool;

    fn application(&self, pid: i32) -> Option<Self::Element>;

    /// Reads several attributes in one call, and returns a value for each name.
    fn read(
        &self,
        element: &Self::Element,
        names: &[&'static str],
    ) -> Result<Vec<Value<Self::Element>>, AxError>;

    fn set(&self, element: &Self::Element, name: &'static str, to: &Setting)
    -> Result<(), AxError>;

    fn actions(&self, element: &Self::Element) -> Result<Vec<String>, AxError>;

    fn press(&self, element: &Self::Element) -> Result<(), AxError>;
}
