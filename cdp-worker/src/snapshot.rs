//! What the page script reports, and what it means for a chat. Pure.

use handoff_protocol::{
    Effort, Problem, Reason,
    backend::{Readiness, TurnState},
    message,
};
use serde::Deserialize;
use url::Url;

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Obstacle {
    pub reason: Reason,
    pub note: Option<String>,
}

impl From<Obstacle> for Problem {
    fn from(Obstacle { reason, note }: Obstacle) -> Self {
        note.map_or_else(|| reason.into(), |note| Self::with_note(reason, note))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Snapshot {
    /// A random id of the document, which changes with each load.
    pub document: String,
    pub url: String,
    /// The token of the message that `turn` belongs to.
    pub followed: Option<String>,
    pub obstacle: Option<Obstacle>,
    /// The page has no editor and has stopped changing, so waiting will not bring one.
    pub settled: bool,
    /// The page has had all the time that it gets to load.
    pub overdue: bool,
    /// Changes when a person clicks or types; 0 until one does.
    pub person: u64,
    pub editor: Option<Editor>,
    pub has_turns: bool,
    pub last_turn: Option<String>,
    pub picked: Option<Picked>,
    pub usage_limit: bool,
    pub turn: Option<Turn>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Editor {
    /// The start of the editor's text. It is used to tell whose text it is, and is never stored.
    pub draft: String,
    /// For each attached file, whether it is named as ours are.
    pub uploads: Vec<bool>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Picked {
    pub label: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    Running,
    Silent,
    Interrupted,
    Ended,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    state: Stage,
    #[serde(default)]
    size: u64,
    notice: Option<Reason>,
    pub receipt: bool,
    pub model: Option<String>,
    pub research_frame: bool,
}

impl Turn {
    pub fn state(&self) -> TurnState {
        match self.state {
            Stage::Running => TurnState::Running,
            Stage::Silent => TurnState::Silent,
            Stage::Interrupted => TurnState::Interrupted,
            Stage::Ended => TurnState::Ended {
                size: self.size,
                notice: self.notice,
            },
        }
    }
}

/// The permanent id in a conversation's address. A provisional id gives `None`.
pub fn conversation_id(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let (_, id) = url.path().trim_end_matches('/').rsplit_once("/c/")?;
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id
            .bytes()
            .all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    is_uuid.then(|| id.to_ascii_lowercase())
}

/// The Project or custom GPT that an address lies in, without the slug, which the site rewrites.
fn container(url: &Url) -> Option<String> {
    let name = url.path().strip_prefix("/g/")?.split('/').next()?;
    let parts = if name.starts_with("g-p-") { 3 } else { 2 };
    Some(name.split('-').take(parts).collect::<Vec<_>>().join("-"))
}

impl Editor {
    /// Whether the editor is empty, or has only what an earlier attempt of ours left.
    pub fn is_clearable(&self, app: Option<&str>) -> bool {
        let text = self.draft.as_str();
        // A restored draft can spell out the chip, and an attempt can stop while looking for the app.
        let after_link = text
            .strip_prefix("[$")
            .and_then(|rest| rest.split_once(')'))
            .map(|(_, rest)| rest);
        let after_name = text.strip_prefix('@').zip(app).and_then(|(rest, app)| {
            if app.starts_with(rest) {
                Some("")
            } else {
                rest.strip_prefix(app)
            }
        });
        let rest = after_link.or(after_name).unwrap_or(text).trim();
        (rest.is_empty() || message::is_ours(rest)) && self.uploads.iter().all(|ours| *ours)
    }
}

/// Where a chat's tab should be.
#[derive(Debug, Clone, Copy)]
pub enum Expected<'a> {
    /// On the page where new chats start, with nothing sent.
    Start(&'a str),
    /// In whichever conversation our first message began.
    Begun(&'a str),
    Saved(&'a str),
}

/// Where the tab is, compared with where it should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    Blank,
    NetworkError,
    OtherSite,
    OtherChat,
    InPlace,
}

impl Snapshot {
    pub fn location(&self, expected: Expected) -> Location {
        let (Expected::Start(target) | Expected::Begun(target) | Expected::Saved(target)) =
            expected;
        let (Ok(url), Ok(target)) = (Url::parse(&self.url), Url::parse(target)) else {
            return Location::Blank;
        };
        let in_place = match expected {
            Expected::Start(_) => {
                !url.path().contains("/c/")
                    && container(&url) == container(&target)
                    && !self.has_turns
            }
            Expected::Begun(_) => {
                self.turn.is_some()
                    || self.followed.is_none()
                    || !self.has_turns
                    || conversation_id(&self.url).is_none()
            }
            Expected::Saved(saved) => conversation_id(saved)
                .map_or(url.path() == target.path(), |id| {
                    Some(id) == conversation_id(&self.url)
                }),
        };
        match url.scheme() {
            "about" => Location::Blank,
            "chrome-error" => Location::NetworkError,
            _ if url.origin() != target.origin() => Location::OtherSite,
            _ if in_place => Location::InPlace,
            _ => Location::OtherChat,
        }
    }

    /// `has_arrived`: the tab has been where it should be, so being elsewhere now means that it left.
    pub fn readiness(&self, expected: Expected, has_arrived: bool, app: Option<&str>) -> Readiness {
        let blocked = |reason, note| Readiness::Blocked(Problem::with_note(reason, note));
        let obstacle = self.obstacle.clone().map(Problem::from);
        let blocks_whole_site = obstacle.as_ref().is_some_and(|problem| {
            matches!(
                problem.reason,
                Reason::SessionNotReady | Reason::Challenge | Reason::SelectorsInvalid
            )
        });
        match self.location(expected) {
            Location::Blank => return Readiness::Loading,
            Location::NetworkError => {
                return blocked(
                    Reason::PageLoading,
                    "the last try failed with a network error",
                );
            }
            _ if blocks_whole_site => {}
            Location::OtherSite => {
                return blocked(Reason::SessionNotReady, "the tab is on another site");
            }
            Location::OtherChat if has_arrived => return Readiness::Gone,
            Location::OtherChat if self.editor.is_none() && !self.settled => {
                return Readiness::Loading;
            }
            Location::OtherChat => {
                return blocked(Reason::ChatUnavailable, "its address leads somewhere else");
            }
            Location::InPlace => {}
        }
        let saved = matches!(expected, Expected::Saved(_));
        match (obstacle, &self.editor) {
            (Some(problem), _) => Readiness::Blocked(problem),
            (None, None) if self.settled => {
                blocked(Reason::UnknownLayout, "nothing looks like the editor")
            }
            (None, None) => Readiness::Loading,
            // The last turn must be known before a send, as the proof of "not sent" rests on it.
            (None, Some(_)) if saved && !self.has_turns && !self.overdue => Readiness::Loading,
            (None, Some(_)) if saved && !self.has_turns => {
                blocked(Reason::UnknownLayout, "nothing looks like the chat's turns")
            }
            (None, Some(editor)) if !editor.is_clearable(app) => {
                Readiness::Blocked(Reason::DraftInComposer.into())
            }
            (None, Some(_)) => Readiness::Ready,
        }
    }
}

#[cfg(test)]
mod tests {
    use handoff_protocol::{TaskId, message::MessageKind};

    use super::*;

    const ID: &str = "0a1b2c3d-0000-4000-8000-00000000abcd";

    #[test]
    fn only_a_lasting_id_names_a_conversation() {
        for path in [
            format!("/c/{ID}"),
            format!("/g/g-p-12-slug/c/{ID}/?x=1"),
            format!("/c/{}", ID.to_uppercase()),
        ] {
            assert_eq!(
                conversation_id(&format!("https://example.test{path}")).as_deref(),
                Some(ID)
            );
        }
        for path in [
            format!("/c/WEB:{ID}"),
            format!("/c/local-chatgpt%3A{ID}"),
            format!("/share/{ID}"),
            "/".into(),
        ] {
            assert_eq!(
                conversation_id(&format!("https://example.test{path}")),
                None
            );
        }
    }

    #[test]
    fn a_project_is_known_by_its_id_whatever_its_slug() {
        let at = |path: &str| {
            Snapshot {
                url: format!("https://example.test{path}"),
                ..Snapshot::default()
            }
            .location(Expected::Start("https://example.test/g/g-p-12/project"))
        };
        assert_eq!(at("/g/g-p-12-renamed/project"), Location::InPlace);
        assert_eq!(at("/g/g-p-34/project"), Location::OtherChat);
        assert_eq!(at("/"), Location::OtherChat);
    }

    #[test]
    fn a_persons_draft_is_never_clearable() {
        let line = MessageKind::Dispatch.line(&TaskId::generate());
        let clearable = |draft: &str| {
            Editor {
                draft: draft.into(),
                uploads: Vec::new(),
            }
            .is_clearable(Some("My App"))
        };
        for draft in [
            "",
            "@",
            "@My",
            &line,
            &format!("@My App {line}"),
            &format!("[$my-app](app://x) {line}"),
        ] {
            assert!(clearable(draft), "{draft}");
        }
        for draft in [
            "hello",
            "@Mum",
            "@My App what is new?",
            &format!("{line} please"),
        ] {
            assert!(!clearable(draft), "{draft}");
        }
        assert!(
            !Editor {
                draft: String::new(),
                uploads: vec![false]
            }
            .is_clearable(None)
        );
    }
}
