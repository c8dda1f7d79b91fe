//! Problems worded for the desktop app, because the usual wording mentions pages and tabs.

use std::fmt::Display;

use handoff_protocol::{Problem, Reason};

use crate::{
    system::{AppKind, Callers},
    tree::Flaw,
};

pub fn worded(reason: Reason, detail: impl Display, action: impl Display) -> Problem {
    Problem {
        reason,
        detail: detail.to_string(),
        action: action.to_string(),
    }
}

pub fn needs_a_mac() -> Problem {
    Problem::with_note(
        Reason::DesktopAppUnreachable,
        "the `macos` backend needs a Mac",
    )
    .with_action("Name another backend, or run `handoff config set chat.backend browser`.")
}

pub fn untrusted(Callers { program, parent }: &Callers) -> Problem {
    let parent = parent.as_deref().unwrap_or("the terminal or editor");
    Problem::from(Reason::AccessibilityDenied).with_action(&format!(
        "In System Settings > Privacy & Security > Accessibility, allow {program} and {parent}, which started it. If they are on already, remove and add them again. Then run `handoff stop`."
    ))
}

pub fn absent(kinds: &[AppKind], state: &str) -> Problem {
    let ids: Vec<_> = kinds.iter().map(|kind| kind.bundle_id()).collect();
    Problem::with_note(
        Reason::DesktopAppUnreachable,
        format!("{}: {state}", ids.join(", ")),
    )
}

pub fn unresponsive(cause: impl Display) -> Problem {
    Problem::with_note(
        Reason::DesktopAppUnreachable,
        format!("it does not answer: {cause}"),
    )
    .with_action("Wait; if it lasts, quit the app and open it again.")
}

pub fn windowless() -> Problem {
    Problem::with_note(Reason::DesktopAppUnreachable, "it has no window")
        .with_action("Open the app's main window.")
}

pub fn loading(what: &str) -> Problem {
    worded(
        Reason::PageLoading,
        format!("ChatGPT's app is not ready yet ({what})."),
        "Wait; if it lasts, look at the app.",
    )
}

pub fn unknown_layout(what: impl Display) -> Problem {
    worded(
        Reason::UnknownLayout,
        format!("Handoff does not recognise ChatGPT's app, and will not guess ({what})."),
        "Add the missing label to macos-labels.toml in Handoff's home, or report the output of `handoff doctor --ax`, or send this task by hand with `handoff paste ID`.",
    )
}

pub fn flawed(flaw: Flaw) -> Problem {
    worded(
        Reason::UnknownLayout,
        format!("The window of ChatGPT's app cannot be read whole ({flaw})."),
        "Open a shorter chat in the app, or quit the app and open it again.",
    )
}

pub fn work_mode() -> Problem {
    Problem::from(Reason::WorkMode)
        .with_action("Switch the app to Chat, then run `handoff retry ID`.")
}

pub fn draft() -> Problem {
    Problem::from(Reason::DraftInComposer).with_action("Send or clear that draft in ChatGPT's app.")
}

pub fn taken() -> Problem {
    worded(
        Reason::ChatBusy,
        "ChatGPT's app shows one chat at a time, and Handoff is still using it for another.",
        "Try again when that is done; `handoff list` shows the open tasks.",
    )
}

pub fn elsewhere() -> Problem {
    worded(
        Reason::WindowNotVisible,
        "ChatGPT's app shows another chat, so Handoff cannot see how this one goes.",
        "Open the task's chat again; or leave the app, and Handoff goes back to it.",
    )
}

pub fn locked() -> Problem {
    worded(
        Reason::WindowNotVisible,
        "The Mac's screen is locked, so macOS does not show ChatGPT's window to Handoff.",
        "Unlock the screen; Handoff then carries on.",
    )
}

pub fn hidden_list() -> Problem {
    worded(
        Reason::WindowNotVisible,
        "ChatGPT's app does not show its list of chats.",
        "Show the app's sidebar, and expand its sections.",
    )
}

pub fn unavailable(why: impl Display) -> Problem {
    Problem::with_note(Reason::ChatUnavailable, why)
}

pub fn unsent(why: impl Display) -> Problem {
    worded(
        Reason::SendFailed,
        format!("ChatGPT's app would not take the message, so nothing was sent ({why})."),
        "Look at the app, then run `handoff retry ID`.",
    )
}

pub fn unreadable(why: impl Display) -> Problem {
    worded(
        Reason::ReplyUnreadable,
        format!("The reply could not be read from ChatGPT's app ({why})."),
        Reason::ReplyUnreadable.action(),
    )
}
