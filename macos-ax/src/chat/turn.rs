//! Decides whether Handoff's message is in the chat and whether its reply has ended, as a pure
//! function of views and time.

use handoff_protocol::{
    Reason,
    backend::{Intent, Speaker, TurnState},
};
use tokio::time::Instant;

use crate::{
    address::{Mark, opens_with},
    app::POLL,
    labels::Label,
    system::AppKind,
    view::{Message, View},
};

/// How many characters of a reply identify it once Handoff's own message has scrolled out of the
/// tree.
const LEAD: usize = 80;
/// A longer reply that contains the words of a refusal is only discussing one.
const LONGEST_REFUSAL: usize = 1000;

/// The indexes of the messages that begin with `line`. A reminder can appear more than once.
pub fn occurrences(view: &View, line: &Mark) -> Vec<usize> {
    let is_ours = |index: &usize| opens_with(view.tree.kind, &view.messages[*index], line);
    (0..view.messages.len()).filter(is_ours).collect()
}

pub struct Followed {
    pub token: String,
    pub line: Mark,
    /// The message held the whole task, so its answer can only be read from the window.
    pub whole: bool,
    earlier: usize,
    /// An earlier failure's notice was still showing when this message was sent.
    pub stale_failure: bool,
    pub receipt: bool,
    pub state: TurnState,
    /// The reply's text, once the turn has ended.
    pub reply: Option<String>,
    lead: Option<String>,
    /// The mark of a reply that looks finished, and when it was first seen so.
    unchanged: Option<(Mark, Instant)>,
}

/// The followed turn, as one view shows it.
pub struct Turn<'a> {
    replies: &'a [Message],
    /// No other message has been sent since.
    pub latest: bool,
}

impl Followed {
    pub fn new(intent: &Intent) -> Self {
        Self {
            token: intent.token.clone(),
            line: Mark::of(&intent.line),
            whole: !intent.line.starts_with("TASK_ID="),
            earlier: intent.earlier_turns.len(),
            stale_failure: false,
            receipt: false,
            state: TurnState::Unseen,
            reply: None,
            lead: None,
            unchanged: None,
        }
    }

    pub fn locate<'a>(&self, view: &'a View) -> Option<Turn<'a>> {
        let continues = |lead: &String| {
            view.messages
                .first()
                .is_some_and(|first| first.text.starts_with(lead))
        };
        let ours = occurrences(view, &self.line)
            .get(self.earlier)
            .map(|ours| ours + 1);
        let after =
            &view.messages[ours.or(self.lead.as_ref().is_some_and(continues).then_some(0))?..];
        // Classic's speakers are a guess, but the first message after Handoff's is certainly a
        // reply.
        let certain = usize::from(view.tree.kind == AppKind::Classic).min(after.len());
        let more = after[certain..]
            .iter()
            .take_while(|message| message.speaker != Speaker::User);
        let replies = &after[..certain + more.count()];
        Some(Turn {
            replies,
            latest: replies.len() == after.len(),
        })
    }

    /// Restarts the wait for a stable reply, after a view that proves nothing.
    pub fn doubt(&mut self) {
        self.unchanged = None;
    }

    /// Updates the turn from a complete, on-screen view. Returns `false` if the turn is not in it.
    pub fn observe(&mut self, view: &View, now: Instant) -> bool {
        self.stale_failure &= view.send_failed;
        let Some(Turn { replies, latest }) = self.locate(view) else {
            self.doubt();
            return false;
        };
        self.receipt = true;
        let lead = replies
            .first()
            .and_then(|first| Some(&first.text[..first.text.char_indices().nth(LEAD)?.0]));
        self.lead = lead.map(str::to_owned);

        let superseded = !latest && view.tree.kind == AppKind::Current;
        let failed = replies.is_empty() && (superseded || view.send_failed && !self.stale_failure);
        let finished = replies.last().is_some_and(|last| last.finished) || failed;
        self.reply = None;
        if !superseded && (view.busy || view.approval || !finished) {
            self.doubt();
            self.state = if view.busy {
                TurnState::Running
            } else {
                TurnState::Silent
            };
            return true;
        }

        let texts: Vec<_> = replies
            .iter()
            .map(|reply| &*reply.text)
            .filter(|text| !text.is_empty())
            .collect();
        let text = texts.join("\n\n");
        let mark = Mark::of(&text);
        let since = self
            .unchanged
            .take()
            .filter(|(last, _)| *last == mark)
            .map_or(now, |(_, since)| since);
        self.unchanged = Some((mark, since));
        self.state = TurnState::Running;
        if now >= since + POLL {
            let says = |label| text.len() <= LONGEST_REFUSAL && view.labels.occurs(label, &text);
            let notice = [
                (failed, Reason::TurnFailed),
                (says(Label::SafetyBlock), Reason::SafetyBlock),
                (says(Label::ToolsRefused), Reason::ToolsRefused),
            ];
            let notice = notice
                .into_iter()
                .find_map(|(holds, reason)| holds.then_some(reason));
            self.state = TurnState::Ended {
                size: text.len() as u64,
                notice,
            };
            self.reply = Some(text);
        }
        true
    }
}
