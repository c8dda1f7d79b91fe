//! Open pages: what each shows, what it reports and what is pushed to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{mpsc, oneshot};

use super::address::Address;
use super::conversation::Conversation;
use super::wire::{FromPage, Part, ToPage, ViewKind};
use super::{Site, State};
use crate::model::ResearchCommand;
use crate::{OpenPage, PageId, Space, Stop, WrongInput, WrongInputKind};

pub struct Page {
    outbox: mpsc::UnboundedSender<String>,
    pub address: Address,
    pub conversation_id: Option<String>,
    /// The page gets no updates of its conversation until it opens it again or acts in it.
    pub stream_dead: bool,
    pings: VecDeque<oneshot::Sender<()>>,
}

impl Page {
    pub fn draft_key(&self) -> String {
        match (&self.conversation_id, &self.address) {
            (Some(id), _) => id.clone(),
            (
                None,
                Address::NewChat {
                    space: Some(space), ..
                },
            ) => space.id.clone(),
            (None, _) => "/".into(),
        }
    }

    fn push(&self, message: &ToPage) {
        if let Ok(json) = serde_json::to_string(message) {
            // A page that has just closed needs no news.
            let _ = self.outbox.send(json);
        }
    }
}

impl Site {
    /// Acts on one report from a page.
    pub fn hear(self: &Arc<Self>, id: PageId, report: FromPage) {
        let mut state = self.lock();
        let Some(page) = state.pages.get_mut(&id) else {
            return;
        };
        let conversation_id = page.conversation_id.clone();
        match report {
            FromPage::Open { path } => state.open(id, &path),
            FromPage::Send(outgoing) => state.receive(self, id, outgoing),
            FromPage::Draft { parts } => state.keep_draft(id, parts),
            FromPage::EditorMounted { editor } => {
                state.note_page(id, |page| page.editor = Some(editor));
            }
            FromPage::Markers { layout, markers } => self.record.send_modify(|record| {
                record.markers.entry(layout).or_default().extend(markers);
            }),
            FromPage::Picked { model, effort } => state.configure(|settings| {
                settings.model = model;
                settings.effort = effort;
            }),
            FromPage::Stop => {
                page.stream_dead = false;
                if let Some(conversation_id) = conversation_id {
                    state.stop_turn(&conversation_id);
                    state.publish(&conversation_id);
                    state.note_stop(conversation_id);
                }
            }
            FromPage::Research { reply_id, command } => {
                let conversation_id = conversation_id.unwrap_or_default();
                if let Some(run) = state.research_run(&conversation_id, &reply_id) {
                    run.obey(command);
                }
                if command == ResearchCommand::Stop {
                    state.note_stop(conversation_id);
                }
            }
            FromPage::Approve { answer } => {
                if let Some(conversation_id) = conversation_id {
                    state.answer_approval(Some(&conversation_id), answer);
                }
            }
            FromPage::Wrong { kind, detail } => state.note_wrong_input(id, kind, detail),
            FromPage::LostClick { swallowed } => {
                if swallowed {
                    state.configure(|settings| {
                        settings.swallow_send_clicks =
                            settings.swallow_send_clicks.saturating_sub(1);
                    });
                }
                self.record.send_modify(|record| record.lost_clicks += 1);
            }
            FromPage::Drifted => state.configure(|settings| settings.drift_on_typing = None),
            FromPage::Pong => {
                if let Some(ping) = page.pings.pop_front() {
                    let _ = ping.send(());
                }
            }
        }
    }
}

impl State {
    pub fn connect_page(&mut self, outbox: mpsc::UnboundedSender<String>, path: &str) -> PageId {
        let id = PageId(self.record.borrow().page_loads);
        self.record.send_modify(|record| record.page_loads += 1);
        let page = Page {
            outbox,
            address: Address::Unknown,
            conversation_id: None,
            stream_dead: false,
            pings: VecDeque::new(),
        };
        page.push(&ToPage::Settings {
            settings: &self.settings,
        });
        page.push(&self.sidebar());
        self.pages.insert(id, page);
        self.open(id, path);
        id
    }

    pub fn disconnect_page(&mut self, id: PageId) {
        self.pages.remove(&id);
        self.record.send_modify(|record| {
            record.open_pages.remove(&id);
        });
    }

    pub fn push(&self, id: PageId, message: &ToPage) {
        if let Some(page) = self.pages.get(&id) {
            page.push(message);
        }
    }

    pub(super) fn broadcast(&self, message: &ToPage) {
        self.pages.values().for_each(|page| page.push(message));
    }

    /// Pushes a conversation to the pages that show it.
    pub fn publish(&self, conversation_id: &str) {
        let Some(conversation) = self.saved_conversation(conversation_id) else {
            return;
        };
        let conversation = conversation.view(self.settings.turns_given());
        let message = ToPage::Conversation { conversation };
        for page in self.pages.values() {
            if page.conversation_id.as_deref() == Some(conversation_id) && !page.stream_dead {
                page.push(&message);
            }
        }
    }

    pub fn kill_streams(&mut self, conversation_id: &str) {
        for page in self.pages.values_mut() {
            page.stream_dead |= page.conversation_id.as_deref() == Some(conversation_id);
        }
    }

    pub fn ping_pages(&mut self) -> Vec<oneshot::Receiver<()>> {
        let ping = |page: &mut Page| {
            let (sender, receiver) = oneshot::channel();
            page.pings.push_back(sender);
            page.push(&ToPage::Ping);
            receiver
        };
        self.pages.values_mut().map(ping).collect()
    }

    pub(super) fn note_wrong_input(&self, page: PageId, kind: WrongInputKind, detail: String) {
        let input = WrongInput { page, kind, detail };
        self.record
            .send_modify(|record| record.wrong_inputs.push(input));
    }

    fn note_stop(&self, conversation_id: String) {
        let stop = Stop {
            conversation_id,
            at: Instant::now(),
        };
        self.record.send_modify(|record| record.stops.push(stop));
    }

    pub(super) fn note_page(&self, id: PageId, change: impl FnOnce(&mut OpenPage)) {
        self.record
            .send_modify(|record| change(record.open_pages.entry(id).or_default()));
    }

    /// A conversation whose first message is still to be saved does not exist for pages.
    fn saved_conversation(&self, id: &str) -> Option<&Conversation> {
        let conversation = self.conversations.get(id)?;
        let is_saved = !conversation.turns.is_empty() || self.saved.contains(&conversation.id);
        is_saved.then_some(conversation)
    }

    fn open(&mut self, id: PageId, path: &str) {
        let address = Address::parse(path);
        let found = |id: &String| self.saved_conversation(id).map(|found| found.id.clone());
        let (kind, conversation_id) = match &address {
            Address::NewChat {
                temporary: true, ..
            } => (ViewKind::Temporary, None),
            Address::NewChat { .. } => (ViewKind::New, None),
            Address::Saved { id } if found(id).is_some() => (ViewKind::Saved, found(id)),
            Address::Shared { id } if found(id).is_some() => (ViewKind::Shared, found(id)),
            _ => (ViewKind::Missing, None),
        };
        let base_path = match &address {
            Address::NewChat { space, .. } => space.as_ref().map(Space::base_path),
            _ => None,
        };
        let Some(page) = self.pages.get_mut(&id) else {
            return;
        };
        page.address = address;
        page.conversation_id.clone_from(&conversation_id);
        page.stream_dead = false;

        let draft = self.drafts.get(&page.draft_key());
        let draft = draft
            .filter(|_| self.settings.keep_drafts)
            .map_or(&[][..], Vec::as_slice);
        let conversation = conversation_id
            .as_ref()
            .and_then(|id| self.conversations.get(id));
        page.push(&ToPage::Opened {
            kind,
            base_path: base_path.unwrap_or_default(),
            rewrites: conversation.map_or_else(Vec::new, |found| rewrites(found, path)),
            draft,
            conversation: conversation.map(|found| found.view(self.settings.turns_given())),
        });
        self.note_page(id, |page| {
            *page = OpenPage {
                conversation_id,
                editor: None,
                composer_text: Part::plain_text(draft),
            };
        });
    }

    fn keep_draft(&mut self, id: PageId, parts: Vec<Part>) {
        self.note_page(id, |page| page.composer_text = Part::plain_text(&parts));
        if let Some(page) = self.pages.get(&id) {
            self.drafts.insert(page.draft_key(), parts);
        }
    }
}

/// A project's chat opened at its bare address moves into the project, then gains the slug.
fn rewrites(conversation: &Conversation, opened_path: &str) -> Vec<String> {
    match &conversation.space {
        Some(space) if opened_path.starts_with("/c/") => vec![
            format!("/g/{}/c/{}", space.id, conversation.id),
            conversation.path(),
        ],
        _ => Vec::new(),
    }
}
