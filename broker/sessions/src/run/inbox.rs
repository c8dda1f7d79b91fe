//! Messages waiting for a chat. They are attached to its tool results, or become its next task.

use std::time::Duration;

use handoff_protocol::{
    Error, Reason, SessionId, TaskId, Timestamp, message::MessageKind, paging, sessions::EntryKind,
};
use serde::{Deserialize, Serialize};

use super::{Context, PRIME, Progress, Run};
use crate::Result;

const USER: &str = "the user";
pub(super) const HANDOFF: &str = "Handoff";
/// An identical call within this time counts as a retry, because ChatGPT repeats a call whose reply
/// it lost.
const REPEATS_WITHIN: Duration = Duration::from_secs(120);
const MAX_WAITING: usize = 64;

/// One chat of a run: the prime or a worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    /// The task that the chat has not answered yet.
    pub turn: Option<TaskId>,
    /// The latest task sent to the current chat.
    pub last: Option<TaskId>,
    pub inbox: Vec<Note>,
    /// Summaries of the messages attached to the chat's latest tool result. Nothing proves that a
    /// result arrived, so the next result or task repeats these.
    pub recaps: Vec<String>,
    /// The digest and time of the chat's latest call, if it spawned workers or sent messages. Used
    /// to detect retries.
    pub request: Option<(String, Timestamp)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    number: u32,
    from: String,
    text: String,
    /// The start time of the daemon that attached this message to a result. The chat's next call to
    /// the same daemon counts as receipt.
    offered_by: Option<Timestamp>,
}

impl Note {
    fn begins_a_turn(&self) -> bool {
        [USER, HANDOFF].contains(&self.from.as_str()) && self.offered_by.is_none()
    }

    /// The summary to send in case this message was lost. An instruction is quoted in full. A
    /// worker's message is only named, because the prime can look it up.
    fn recap(&self) -> String {
        let (number, from) = (self.number, &self.from);
        let opening =
            format!("In case an earlier result was lost, it carried message {number} from {from}");
        match [USER, HANDOFF, PRIME].contains(&from.as_str()) {
            true => format!("{opening}: {}", self.text),
            false => format!("{opening}, which the session tool can show you."),
        }
    }

    pub(super) fn is_about(&self, worker: &str) -> bool {
        self.from.ends_with(worker)
    }

    fn render(&self) -> String {
        let repeat = if self.offered_by.is_some() {
            ", repeated after a restart in case it was lost"
        } else {
            ""
        };
        format!(
            "Message {} from {}{repeat}:\n{}",
            self.number, self.from, self.text
        )
    }
}

impl Member {
    pub fn waiting(&self, context: &Context) -> impl Iterator<Item = &Note> {
        let daemon = context.daemon;
        self.inbox
            .iter()
            .filter(move |note| note.offered_by != Some(daemon))
    }

    /// Whether an undelivered message from the user or Handoff is waiting. Such a message starts a
    /// turn if none is open.
    pub(super) fn has_user_message(&self) -> bool {
        self.inbox.iter().any(Note::begins_a_turn)
    }

    /// Drops the messages that would start a turn, and returns how many there were.
    pub(super) fn drop_user_messages(&mut self) -> usize {
        (self.inbox.extract_if(.., |note| note.begins_a_turn())).count()
    }

    pub(super) fn check_room(&self, more: usize) -> Result<()> {
        match self.inbox.len() + more <= MAX_WAITING {
            true => Ok(()),
            false => Err(Error::conflict(format!(
                "At most {MAX_WAITING} messages can wait for one chat, so nothing was queued. Try again once it has read them."
            ))),
        }
    }

    fn acknowledge(&mut self, context: &Context) {
        let offered = (self.inbox).extract_if(.., |note| note.offered_by == Some(context.daemon));
        self.recaps.extend(offered.map(|note| note.recap()));
    }

    pub(super) fn take_notes(&mut self, context: &Context) -> impl Iterator<Item = String> + use<> {
        self.acknowledge(context);
        let mut notes = std::mem::take(&mut self.recaps);
        notes.extend(self.waiting(context).map(Note::render));
        self.inbox.clear();
        notes.into_iter()
    }
}

impl Run {
    pub(super) fn member(&mut self, session: &SessionId, context: &Context) -> Option<&mut Member> {
        match *session == context.session {
            true => Some(&mut self.prime),
            false => self
                .workers
                .iter_mut()
                .find(|worker| worker.session == *session)
                .map(|worker| &mut worker.member),
        }
    }

    pub(super) fn is_repeat(
        &mut self,
        session: &SessionId,
        request: String,
        context: &Context,
    ) -> bool {
        let earlier = self
            .member(session, context)
            .and_then(|member| member.request.replace((request.clone(), context.time)));
        earlier.is_some_and(|(earlier, at)| {
            earlier == request && context.time.since(at) < REPEATS_WITHIN
        })
    }

    pub(super) fn note(&mut self, from: &str, text: String) -> Note {
        self.notes += 1;
        Note {
            number: self.notes,
            from: from.into(),
            text,
            offered_by: None,
        }
    }

    pub(super) fn tell_prime(&mut self, from: &str, text: String, context: &mut Context) {
        match from {
            USER => context.log(EntryKind::User, &text),
            worker => context.log(EntryKind::Agent, format!("From {worker}: {text}")),
        }
        let note = self.note(from, text);
        self.prime.inbox.push(note);
    }

    pub(super) fn say(&mut self, text: &str, context: &mut Context) -> Result<()> {
        self.prime.check_room(1)?;
        self.unprompted = 0;
        self.tell_prime(USER, text.into(), context);
        Ok(())
    }

    pub fn has_offers(&self) -> bool {
        let members = [&self.prime]
            .into_iter()
            .chain(self.workers.iter().map(|worker| &worker.member));
        members
            .flat_map(|member| &member.inbox)
            .any(|note| note.offered_by.is_some())
    }

    pub fn acknowledge(&mut self, session: &SessionId, context: &Context) {
        if let Some(member) = self.member(session, context) {
            member.acknowledge(context);
        }
    }

    /// The dispatch line for a task that Handoff cannot send to its chat, to be attached to a tool
    /// result instead.
    pub fn task_to_point_at(&self, context: &Context) -> Option<String> {
        let turn = self.prime.turn.as_ref().filter(|_| !self.turn_is_asked)?;
        let fact = context.fact(turn);
        let by_hand = fact
            .obstacle
            .is_some_and(|problem| problem.reason == Reason::AwaitingPaste);
        (by_hand && fact.progress == Progress::Queued).then(|| MessageKind::Dispatch.line(turn))
    }

    /// Returns the waiting messages that fit in `room`, in order, and marks them as offered.
    pub fn offer(
        &mut self,
        session: &SessionId,
        mut room: usize,
        context: &Context,
    ) -> Vec<String> {
        let is_prime = *session == context.session;
        let mut offered: Vec<_> = self
            .task_to_point_at(context)
            .filter(|_| is_prime)
            .into_iter()
            .collect();
        // Hold messages back during a move, because the new chat would never see them.
        let is_leaving = is_prime && self.moving.is_some();
        let Some(member) = self.member(session, context).filter(|_| !is_leaving) else {
            return Vec::new();
        };
        offered.extend(member.recaps.extract_if(.., |recap| {
            let left = room.checked_sub(paging::weight(recap));
            room = left.unwrap_or(room);
            left.is_some()
        }));
        for note in member
            .inbox
            .iter_mut()
            .filter(|note| note.offered_by != Some(context.daemon))
        {
            let text = note.render();
            let Some(left) = room.checked_sub(paging::weight(&text)) else {
                offered.push("More messages wait. They come with your next short result.".into());
                break;
            };
            (room, note.offered_by) = (left, Some(context.daemon));
            offered.push(text);
        }
        offered
    }
}
