//! The list of backends. It is here, and not in the daemon, because clients need the names and
//! capabilities for flags, tool schemas and setup.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::{MediaType, backend::APP_SCHEME};

/// Passes every backend's entry to the macro `$then`. This crate expands the entries into
/// [`BackendKind`]. Only the daemon expands `new`, which gets the `Shared` values of
/// `broker/daemon/src/backends.rs`.
#[macro_export]
macro_rules! with_backends {
    ($then:ident) => {
        $then! {
            Browser {
                new: |Shared { home, settings, ports, .. }| {
                    handoff_cdp_worker::BrowserBackend::new(home, settings, ports)
                },
                capabilities: Capabilities {
                    web_page: true,
                    images: true,
                    pdfs: true,
                    ..CHATGPT
                },
                wording: Wording {
                    name: "ChatGPT in Chrome",
                    check: "open Chrome for you to log in to ChatGPT",
                    ready: "Logged in, and the page is recognised",
                },
            }
            Macos {
                new: |Shared { home, settings, .. }| {
                    handoff_macos_ax::MacosBackend::new(home, settings)
                },
                capabilities: Capabilities {
                    most_chats: 1,
                    scheme: Some(APP_SCHEME),
                    ..CHATGPT
                },
                wording: Wording {
                    name: "ChatGPT's desktop app",
                    check: "check ChatGPT's desktop app and the Accessibility permission",
                    ready: "The app can be controlled",
                },
            }
            Api {
                new: |Shared { home, settings, keys, .. }| {
                    handoff_api_worker::backend(&home, settings, keys)
                },
                capabilities: Capabilities {
                    chatgpt: false,
                    web_page: false,
                    images: true,
                    pdfs: true,
                    own_pro_models: true,
                    // As many as `chat.workers` can ask for.
                    most_chats: 8,
                    scheme: Some("api:"),
                },
                wording: Wording {
                    name: "the API",
                    check: "check the API",
                    ready: "It is ready",
                },
            }
            Codex {
                new: |Shared { home, settings, keys, .. }| {
                    handoff_codex_worker::backend(&home, settings, keys.secrets.clone())
                },
                capabilities: Capabilities {
                    chatgpt: false,
                    web_page: false,
                    images: true,
                    pdfs: false,
                    own_pro_models: false,
                    most_chats: 8,
                    scheme: Some("codex:"),
                },
                wording: Wording {
                    name: "Codex",
                    check: "check that Codex is installed and logged in",
                    ready: "It is ready, and would give the model only Handoff's tools",
                },
            }
        }
    };
}

const CHATGPT: Capabilities = Capabilities {
    chatgpt: true,
    web_page: false,
    images: false,
    pdfs: false,
    own_pro_models: false,
    most_chats: usize::MAX,
    scheme: None,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capabilities {
    /// The backend works in the user's ChatGPT account: sends are paced, a throttle pauses it, and
    /// answers can come through the connector. Any other backend is given the whole task in the
    /// message, and its reply is the answer.
    pub chatgpt: bool,
    /// It works in ChatGPT's web page: `chat.url` and `chat.worker_url` apply, a turn may only seem
    /// finished, and reading chats takes the user's opt-in.
    pub web_page: bool,
    /// A message can carry images, as [`crate::backend::Draft::uploads`]. The connector can give
    /// them to ChatGPT without this.
    pub images: bool,
    /// A message can carry PDF files in the same way. Without this a PDF goes as its text.
    pub pdfs: bool,
    /// A model with "pro" in its name may be one of its own, and so need not mean ChatGPT Pro.
    pub own_pro_models: bool,
    /// How many of its chats can work at once.
    pub most_chats: usize,
    /// The prefix of its chats' addresses, unless they are ChatGPT's URLs. It must be unique, and a
    /// backend built on `base/local-chat` must have one.
    pub scheme: Option<&'static str>,
}

impl Capabilities {
    /// Whether a message can carry a file of this type as an upload.
    pub fn uploads(&self, media_type: MediaType) -> bool {
        match media_type {
            MediaType::Png | MediaType::Jpeg => self.images,
            MediaType::Pdf => self.pdfs,
            MediaType::Text => false,
        }
    }
}

/// What the terminal says of a backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wording {
    /// The backend's name, as written in the middle of a sentence.
    pub name: &'static str,
    /// How setup checks the backend, as a phrase that starts with a verb.
    pub check: &'static str,
    /// What setup says once the check has passed.
    pub ready: &'static str,
}

macro_rules! define_kinds {
    ($($Kind:ident { new: $new:expr, capabilities: $capabilities:expr, wording: $wording:expr, })+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, EnumIter)]
        #[serde(rename_all = "lowercase")]
        #[strum(serialize_all = "lowercase", ascii_case_insensitive)]
        pub enum BackendKind {
            $($Kind,)+
            Manual,
        }

        impl BackendKind {
            pub const fn capabilities(self) -> Capabilities {
                match self {
                    $(Self::$Kind => $capabilities,)+
                    Self::Manual => CHATGPT,
                }
            }

            /// `None` for `manual`, where a person does the sending.
            pub const fn wording(self) -> Option<Wording> {
                match self {
                    $(Self::$Kind => Some($wording),)+
                    Self::Manual => None,
                }
            }
        }
    };
}

with_backends!(define_kinds);
