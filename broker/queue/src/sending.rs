//! The outbox's durable steps: the fence before a click, and what became of the message.

use handoff_protocol::{
    AnsweredBy, Error, Problem, TaskId,
    backend::{ChatPlace, Intent},
    message::MessageKind,
    settings::BackendKind,
};

use crate::{
    Queue, Result,
    lifecycle::Event,
    pro_allowance,
    store::{chats, outbox, outbox::Message, pro_messages, routes, tasks},
};

/// The chat to which a task is assigned.
#[derive(Debug, Clone)]
pub struct ChatAssignment {
    /// `Manual` means that the user sent the task to a chat that Handoff does not know. It counts
    /// against no limit on chats.
    pub backend: BackendKind,
    /// Tasks of one pool share a chat, one at a time.
    pub pool: Option<String>,
    /// Unset until a message is first fenced for the chat.
    pub chat: Option<i64>,
    pub place: ChatPlace,
}

impl ChatAssignment {
    pub fn in_new_chat(backend: BackendKind) -> Self {
        Self {
            backend,
            pool: None,
            chat: None,
            place: ChatPlace::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outgoing {
    pub kind: MessageKind,
    pub after_outage: bool,
    /// The message that hands the task over.
    pub first: bool,
}

impl Queue {
    /// Makes the intent to send durable. Only after this returns may the click happen.
    /// An inner error says why the message must not be sent; nothing was stored.
    pub(crate) async fn fence(
        &self,
        id: &TaskId,
        assignment: &ChatAssignment,
        outgoing: Outgoing,
        intent: &Intent,
    ) -> Result<std::result::Result<Message, Problem>> {
        let (id, assignment, intent) = (id.clone(), assignment.clone(), intent.clone());
        let settings = self.settings();
        self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&id).await?;
                if outgoing.first && task.destination(&settings.chat) != assignment.backend {
                    return Err(Error::conflict(format!("{id} goes to another backend")).into());
                }
                // In this transaction, so that two chats cannot both take the last Pro message.
                let is_pro = assignment.backend.capabilities().chatgpt && intent.selected.is_pro();
                if is_pro
                    && let Some(problem) =
                        pro_allowance::refusal(&mut write.db, &settings.chat, write.now).await?
                {
                    return Ok(Err(problem));
                }
                write
                    .apply(
                        &mut task,
                        if outgoing.first {
                            &Event::Fence
                        } else {
                            &Event::FenceAgain
                        },
                    )
                    .await?;
                let chat = match assignment.chat {
                    Some(chat) => chat,
                    None => {
                        chats::insert(
                            &mut write.db,
                            assignment.backend,
                            assignment.pool.as_deref(),
                        )
                        .await?
                    }
                };
                chats::set_place(&mut write.db, chat, &assignment.place).await?;
                if outgoing.first {
                    chats::count_task(&mut write.db, chat, 1).await?;
                    routes::route_follow_ups(&mut write.db, &id, assignment.backend).await?;
                    let answered_by = AnsweredBy {
                        backend: assignment.backend.to_string(),
                        selected: intent.selected.clone(),
                        fallback: assignment.backend != settings.chat.backend
                            && task.header.backend.is_none()
                            && !task.continues_a_chat(),
                        ..AnsweredBy::default()
                    };
                    tasks::set_chat(&mut write.db, &id, Some(chat), Some(&answered_by)).await?;
                }
                let message = Message {
                    chat,
                    kind: outgoing.kind,
                    after_outage: outgoing.after_outage,
                    intent,
                    receipt: false,
                    fenced_at: write.now,
                };
                outbox::insert(&mut write.db, &id, &message).await?;
                if is_pro {
                    pro_messages::add_latest(&mut write.db, &id).await?;
                }
                Ok(Ok(message))
            })
        })
        .await
    }

    pub(crate) async fn record_receipt(&self, id: &TaskId) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&id).await?;
                if task.state.fenced {
                    write.apply(&mut task, &Event::Receipt).await?;
                }
                outbox::settle_latest(&mut write.db, &id, true).await
            })
        })
        .await
    }

    /// Marks the task's latest message as not sent. For a first message, `requeue` is the event
    /// that puts the task back in the queue.
    pub(crate) async fn void_message(&self, id: &TaskId, requeue: Option<Event>) -> Result<()> {
        let id = id.clone();
        self.write(move |write| {
            Box::pin(async move {
                let mut task = write.task(&id).await?;
                if let Some(event) = &requeue {
                    write.apply(&mut task, event).await?;
                    if let Some(chat) = task.chat {
                        chats::count_task(&mut write.db, chat, -1).await?;
                    }
                    tasks::set_chat(&mut write.db, &id, None, None).await?;
                }
                outbox::settle_latest(&mut write.db, &id, false).await?;
                pro_messages::remove_void(&mut write.db, &id).await
            })
        })
        .await
    }

    pub(crate) async fn messages(&self, id: &TaskId) -> Result<Vec<Message>> {
        let read = outbox::of_task(&mut *self.store.read().await?, id).await;
        self.fail_if_damaged(id, read).await
    }

    /// Stores where the task's chat is, and who is answering in it.
    pub(crate) async fn record_chat(
        &self,
        id: &TaskId,
        chat: i64,
        place: &ChatPlace,
        answered_by: Option<&AnsweredBy>,
    ) -> Result<()> {
        let (id, place, answered_by) = (id.clone(), place.clone(), answered_by.cloned());
        self.write(move |write| {
            Box::pin(async move {
                chats::set_place(&mut write.db, chat, &place).await?;
                write.touch(&id);
                tasks::set_chat(&mut write.db, &id, Some(chat), answered_by.as_ref()).await
            })
        })
        .await
    }

    /// Takes the assigned chat out of use, so that its pool starts a new one.
    pub(crate) async fn retire(&self, assignment: &ChatAssignment) -> Result<()> {
        let assignment = assignment.clone();
        self.write(move |write| {
            Box::pin(async move {
                let chat = match assignment.chat {
                    Some(chat) => chat,
                    None => {
                        chats::insert(
                            &mut write.db,
                            assignment.backend,
                            assignment.pool.as_deref(),
                        )
                        .await?
                    }
                };
                tracing::info!(chat, "chat retired");
                chats::retire(&mut write.db, chat).await
            })
        })
        .await
    }
}
