//! The types of the settings that take one of a few words.

use strum::{Display, EnumIter, EnumString};

use crate::parse::Show;

/// Defines enums whose variants are written in lower case, for `parse::choice`.
macro_rules! choices {
    ($($(#[$doc:meta])* $Name:ident { $($variants:tt)+ })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
        #[strum(serialize_all = "lowercase", ascii_case_insensitive)]
        pub enum $Name { $($variants)+ }

        impl Show for $Name {
            fn show(&self) -> String {
                self.to_string()
            }
        }
    )+};
}

choices! {
    /// Where an unsent task goes while ChatGPT is limited or logged out.
    Fallback {
        None,
        Api,
    }

    ReplyMode {
        Mcp,
        Page,
        Auto,
    }

    Reuse {
        Never,
        Workspace,
    }

    DesktopApp {
        /// Whichever is running or installed, the current app first.
        Auto,
        Current,
        Classic,
    }

    /// The access of a chat that has fetched no task.
    Unbound {
        Ask,
        Allow,
        Deny,
    }

    /// Who decides whether a goal without a check is met.
    Judge {
        Chat,
        Api,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum BrowserEndpoint {
    /// Start the installed Chrome on a profile of its own.
    #[default]
    Launch,
    /// Attach to the user's everyday Chrome through its consent toggle.
    Everyday,
    /// Attach to this `http://` or `ws://` debugging address.
    Url(String),
}
