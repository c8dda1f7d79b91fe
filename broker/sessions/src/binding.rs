//! Decides which session a tool call belongs to. A chat is identified only by the name that ChatGPT
//! gives it, never guessed from timing.

mod blocks;
mod rules;
mod task_calls;

use handoff_protocol::{
    Error, Status, TaskId,
    sessions::{Access, EntryKind, SessionView},
    tools::ToolCall,
};
use handoff_queue::TaskInfo;
use handoff_settings::Unbound;
use handoff_workbench::Grant;
use sha2::{Digest, Sha256};

use self::rules::{Binding, Fetched, Fetcher, Owner, binding_on_fetch, grant_for};
pub use self::task_calls::TaskCall;
use crate::{
    Result, Sessions,
    run::Effect,
    store::{
        entries, sessions,
        sessions::{New, Session},
    },
};

const UNATTRIBUTED: &str = "unattributed";

/// The hash of the calling chat's name, or `None` if the call names no chat.
fn chat_key(call: &ToolCall) -> Option<String> {
    let named = call
        .meta
        .get("openai/session")
        .and_then(|name| name.as_str())
        .filter(|name| !name.is_empty());
    let name = match &call.serves {
        Some(serving) => format!("backend {}", serving.chat),
        None => format!("chatgpt {}", named?),
    };
    Some(hex::encode(Sha256::digest(name)))
}

/// The chat that made a tool call, with its session.
pub struct Caller {
    pub session: Session,
    /// Whether the session has moved to another chat and left this one behind.
    retired: bool,
    /// The main session that a worker or judge serves, or else `session` itself. The caller never
    /// has more rights than this session.
    pub prime: Session,
}

impl Caller {
    pub fn is_prime(&self) -> bool {
        self.session.view.prime.is_none()
    }

    pub fn is_attributed(&self) -> bool {
        self.session.view.access != Access::Unattributed
    }

    /// Whether the caller has rights without a task, because the user admitted it or
    /// `workbench.unbound` allows that.
    pub fn is_admitted(&self) -> bool {
        self.prime.view.access != Access::Task
    }

    fn as_fetcher(&self) -> Fetcher {
        let view = &self.session.view;
        if self.check_blocked().is_err() {
            Fetcher::Blocked
        } else if !self.is_prime() {
            Fetcher::Helper
        } else if view.workspace.is_some() || view.at_work {
            Fetcher::Occupied
        } else {
            Fetcher::Free
        }
    }

    fn check_blocked(&self) -> Result<()> {
        match self.session.view.blocked || self.prime.view.blocked {
            true => Err(Error::conflict(format!(
                "CHAT_BLOCKED: The user has blocked this chat. They can undo that with `handoff chats admit {}`.",
                if self.session.view.blocked {
                    &self.session.view.id
                } else {
                    &self.prime.view.id
                }
            ))),
            false => Ok(()),
        }
    }
}

impl Sessions {
    async fn known_caller(&self, key: &str) -> Result<Option<Caller>> {
        let mut db = self.store.read().await?;
        let Some((session, retired)) = sessions::of_chat(&mut db, key).await? else {
            return Ok(None);
        };
        let prime = match &session.view.prime {
            Some(prime) => sessions::get(&mut db, prime)
                .await
                .map(Some)
                .or_else(|fault| match fault.0.code {
                    handoff_protocol::ErrorCode::NotFound => Ok(None),
                    _ => Err(fault),
                })?,
            None => Some(session.clone()),
        };
        Ok(Some(Caller {
            retired: retired || prime.is_none(),
            prime: prime.unwrap_or_else(|| session.clone()),
            session,
        }))
    }

    /// Binds the chat to the task named in `call.serves`. A backend that makes tool calls itself
    /// names its task there instead of fetching it.
    pub(crate) async fn bind_to_served_task(&self, call: &ToolCall) -> Result<()> {
        match &call.serves {
            Some(serving) => self.bind_to_task(call, &serving.task).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn caller(&self, call: &ToolCall) -> Result<Caller> {
        let (key, title, access) = match chat_key(call) {
            Some(key) => (key, "A chat begun by hand", Access::Unbound),
            None => (
                UNATTRIBUTED.into(),
                "Calls that named no chat",
                Access::Unattributed,
            ),
        };
        let _alone = self.binding_lock.lock().await;
        loop {
            if let Some(caller) = self.known_caller(&key).await? {
                return Ok(caller);
            }
            self.begin_session(New::titled(title, access, None), Some(key.clone()), None)
                .await?;
        }
    }

    pub(crate) async fn begin_session(
        &self,
        new: New,
        key: Option<String>,
        task: Option<TaskId>,
    ) -> Result<()> {
        let now = self.now();
        self.write(move |db| {
            Box::pin(async move {
                sessions::insert(db, &new, now).await?;
                if let Some(key) = &key {
                    if let Some((former, _)) = sessions::of_chat(db, key).await? {
                        sessions::set_asked(db, &former.view.id, false).await?;
                    }
                    sessions::bind_chat(db, key, &new.id, false).await?;
                }
                match &task {
                    Some(task) => sessions::bind_task(db, task, &new.id, false).await,
                    None => Ok(()),
                }
            })
        })
        .await
    }

    /// Binds the calling chat to the task that it is fetching, if [`binding_on_fetch`] allows it.
    async fn bind_to_task(&self, call: &ToolCall, task: &TaskId) -> Result<()> {
        let (Some(key), Some(info)) = (chat_key(call), self.deps.queue.task_info(task).await?)
        else {
            return Ok(());
        };
        let _alone = self.binding_lock.lock().await;
        let known = self.known_caller(&key).await?;
        let owner = sessions::of_task(&mut *self.store.read().await?, task).await?;
        let is_own = known
            .as_ref()
            .zip(owner.as_ref())
            .is_some_and(|(known, (owner, _))| known.session.view.id == owner.view.id);
        let fetched = match info.view.status {
            _ if info.job.is_some() => Fetched::Job,
            Status::Cancelled | Status::Completed => Fetched::Closed,
            _ => Fetched::Answerable,
        };
        let binding = binding_on_fetch(
            known.as_ref().map_or(Fetcher::Free, Caller::as_fetcher),
            fetched,
            owner.as_ref().map(|(owner, posted)| Owner {
                posted: *posted,
                is_fetcher: is_own,
                is_blocked: owner.view.blocked,
            }),
        );
        let id = match (binding, owner) {
            (Binding::JoinOwner, Some((owner, _))) => {
                let was_current = is_own && known.is_some_and(|known| !known.retired);
                self.bind_to_posted_task(key, was_current, &owner.view, task)
                    .await?;
                owner.view.id
            }
            (Binding::TakeTask, _) => self.bind_to_asked_task(key, known, &info).await?,
            _ => return Ok(()),
        };
        let prompt = self.deps.queue.question(task).await?.prompt;
        self.record(vec![entries::New::of_task(
            self.secrets(),
            &id,
            EntryKind::User,
            task,
            &prompt,
        )])
        .await
        .map(drop)
    }

    /// Binds a chat to a task that a session posted. Such a task already has its session, so none
    /// is created.
    async fn bind_to_posted_task(
        &self,
        key: String,
        was_current: bool,
        owner: &SessionView,
        task: &TaskId,
    ) -> Result<()> {
        let prime = owner.prime.as_ref().unwrap_or(&owner.id);
        let claim = self.update_run(prime, |run, context| {
            let is_current = run.claim(task, context);
            if is_current || !was_current {
                context.effects.push(Effect::Bind {
                    key,
                    session: owner.id.clone(),
                    retired: !is_current,
                });
            }
            Ok(())
        });
        claim.await
    }

    /// Binds a chat to a task that the user or an agent asked. A chat shared by several tasks keeps
    /// one session while they all come from the same workspace.
    async fn bind_to_asked_task(
        &self,
        key: String,
        known: Option<Caller>,
        info: &TaskInfo,
    ) -> Result<handoff_protocol::SessionId> {
        let task = &info.view;
        let is_there = |view: &SessionView| {
            view.workspace.as_ref().is_some_and(|own| {
                (&own.root, &own.repository) == (&task.workspace.root, &task.workspace.repository)
            })
        };
        let id = match known.filter(|known| !known.retired && is_there(&known.session.view)) {
            Some(known) => known.session.view.id,
            None => {
                let new = New::titled(&task.title, Access::Task, Some(task.workspace.clone()));
                let id = new.id.clone();
                self.begin_session(new, Some(key), Some(task.task_id.clone()))
                    .await?;
                id
            }
        };
        let accept_task = self.update_run(&id, |run, context| {
            // A task that has ended grants no right to change things, though its answer is still
            // accepted.
            if !info.has_ended {
                run.accept_task(task, info.backend);
            }
            context.effects.push(Effect::Own {
                task: task.task_id.clone(),
                session: id.clone(),
                posted: false,
            });
            Ok(())
        });
        accept_task.await.map(|()| id)
    }

    pub(crate) fn grant_of(&self, session: &SessionView) -> Result<Grant> {
        let unbound = self.settings().workbench.unbound;
        grant_for(session.access, session.workspace.as_ref(), unbound)
            .map_err(|refusal| refusal.into_error(&session.id))
    }

    /// Returns the folders that the caller may use, and notifies the user the first time that a
    /// chat needs admission. The workbench checks the settings separately.
    pub(crate) async fn grant(&self, caller: &Caller) -> Result<Grant> {
        caller.check_blocked()?;
        if caller.retired {
            return Err(Error::conflict(
                "CHAT_MOVED: This work has moved on to another chat, so this one has no local tools. End your turn.",
            ));
        }
        let is_judge = caller.session.view.access == Access::Judge;
        let holder = if is_judge {
            &caller.session.view
        } else {
            &caller.prime.view
        };
        let grant = self.grant_of(holder);
        let asks =
            holder.access == Access::Unbound && self.settings().workbench.unbound == Unbound::Ask;
        if asks && !holder.awaits_admission {
            let id = holder.id.clone();
            self.deps.queue.alert(
                "A chat asks for local tools",
                &format!("If it is yours, run `handoff chats admit {id}`."),
            );
            self.write(move |db| Box::pin(async move { sessions::set_asked(db, &id, true).await }))
                .await?;
        }
        grant
    }
}
