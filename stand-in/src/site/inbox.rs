//! Takes a message from the page, and saves it in a conversation.

use std::sync::Arc;
use std::time::Instant;

use super::address::Address;
use super::conversation::{Bubble, Conversation, Running, Turn};
use super::wire::{Outgoing, Part, Selection};
use super::{Site, State};
use crate::model::{self, TaskId};
use crate::{Access, Behaviour, Message, Mode, PageId, Pause, WrongInputKind};

impl State {
    /// Records a message, then saves it now, later or never.
    pub(super) fn receive(&mut self, site: &Arc<Site>, page: PageId, outgoing: Outgoing) {
        let Some((message, bubble)) = self.note_message(page, outgoing) else {
            return;
        };
        let settings = &self.settings;
        if settings.access != Access::SignedIn || settings.throttled || settings.account_warning {
            self.note_wrong_input(page, WrongInputKind::SentWhileBlocked, message.text.clone());
            return;
        }
        let behaviour = self.script.pop_front();
        match (
            behaviour.unwrap_or_else(|| settings.behaviour.clone()),
            settings.save_late,
        ) {
            (Behaviour::Lost, _) => {}
            (Behaviour::Throttled, _) => self.configure(|settings| settings.throttled = true),
            (behaviour, None) => self.save(site, message, bubble, behaviour),
            (behaviour, Some(wait)) => {
                let site = site.clone();
                tokio::spawn(async move {
                    site.wait(&message.conversation_id, Pause::Save, wait).await;
                    site.lock().save(&site, message, bubble, behaviour);
                });
            }
        }
    }

    fn note_message(&mut self, page: PageId, outgoing: Outgoing) -> Option<(Arc<Message>, Bubble)> {
        let arrived_at = Instant::now();
        let conversation_id = self.conversation_of(page, outgoing.mode)?;
        let conversation = self.conversations.get(&conversation_id)?;
        let apps = outgoing.parts.iter().filter_map(|part| match part {
            Part::Chip { app } => Some(app.clone()),
            Part::Text { .. } => None,
        });
        let apps: Vec<String> = apps.collect();
        let uploads = outgoing.upload_ids.iter();
        let message = Arc::new(Message {
            id: outgoing.id,
            conversation_id,
            page,
            task_id: TaskId::find(&outgoing.text).map(|id| id.plain()),
            text: outgoing.text,
            has_chip: apps.contains(&self.settings.connector_app),
            apps,
            mode: conversation.mode,
            model: outgoing.model,
            effort: outgoing.effort,
            deep_research: outgoing.deep_research,
            space: conversation.space.clone(),
            uploads: uploads.filter_map(|id| self.uploads.remove(id)).collect(),
            editor: outgoing.editor,
            arrived_at,
        });
        self.record
            .send_modify(|record| record.messages.push(message.clone()));
        let bubble = Bubble {
            id: message.id.clone(),
            parts: outgoing.parts,
            files: message
                .uploads
                .iter()
                .map(|upload| upload.name.clone())
                .collect(),
        };
        Some((message, bubble))
    }

    /// The conversation that a page sends into; a new chat gets one with its first message.
    fn conversation_of(&mut self, id: PageId, mode: Mode) -> Option<String> {
        let page = self.pages.get_mut(&id)?;
        page.stream_dead = false;
        if !self.settings.text_stays_after_send {
            self.drafts.remove(&page.draft_key());
        }
        if let (None, Address::NewChat { space, temporary }) =
            (&page.conversation_id, &page.address)
        {
            let conversation = Conversation::new(mode, space.clone(), *temporary);
            page.conversation_id = Some(conversation.id.clone());
            self.conversations
                .insert(conversation.id.clone(), conversation);
        }
        let conversation_id = page.conversation_id.clone();
        self.note_page(id, |page| page.conversation_id.clone_from(&conversation_id));
        conversation_id
    }

    fn save(
        &mut self,
        site: &Arc<Site>,
        message: Arc<Message>,
        bubble: Bubble,
        behaviour: Behaviour,
    ) {
        if self.settings.send_remembers {
            self.configure(|settings| {
                (settings.model, settings.effort) = (message.model.clone(), message.effort);
            });
        }
        let id = message.conversation_id.clone();
        let Some(conversation) = self.conversations.get_mut(&id) else {
            return;
        };
        conversation.had_chip |= message.has_chip;
        conversation.selection = Some(Selection {
            model: message.model.clone(),
            effort: message.effort,
        });
        let is_listed = !conversation.turns.is_empty() || self.saved.contains(&id);
        let needs_listing = !is_listed && !conversation.temporary;

        if let (Some(running), Some(turn)) =
            (&mut conversation.running, conversation.turns.last_mut())
        {
            turn.bubbles.push(bubble);
            running.joined.push_back(message.clone());
            self.note_wrong_input(
                message.page,
                WrongInputKind::JoinedRunningTurn,
                message.text.clone(),
            );
        } else {
            conversation.turns.push(Turn::new(bubble, &message.model));
            let stop = conversation.running.insert(Running::default()).stop.clone();
            self.record.send_modify(|record| {
                record.running_turns += 1;
                record.peak_running_turns = record.peak_running_turns.max(record.running_turns);
            });
            tokio::spawn(model::run_turn(site.clone(), message, behaviour, stop));
        }
        self.publish(&id);
        if needs_listing {
            self.list_in_sidebar(&id);
        }
    }
}
