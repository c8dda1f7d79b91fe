//! What the model does with a message: a handoff through the tools, or an answer on the page.

use std::sync::Arc;

use serde_json::json;

use super::turn::{ActiveTurn, Halt, take_time};
use super::{Hands, Progress, SUBMIT_RESULT, TaskId};
use crate::site::conversation::Notice;
use crate::{Behaviour, ChipNeeded, Exchange, QUOTED_NOTICES, Question, Stage, Task, ToolAccess};

impl ActiveTurn {
    pub async fn work(&self) -> Result<(), Halt> {
        let is_full = self.conversation(|conversation| {
            conversation.full |= self.behaviour == Behaviour::ConversationFull;
            conversation.full
        });
        if is_full {
            return Err(Halt::Fails(Notice::Full));
        }
        if self.wants_research() {
            self.pass(Stage::BeforeFetch).await?;
            self.begin_research();
            return Ok(());
        }
        let access = self
            .settings()
            .tool_access(self.replying_model(), self.message.effort);
        match TaskId::find(&self.message.text) {
            Some(id) if access != ToolAccess::None => self.hand_off(&id, access).await,
            _ => self.answer_on_page().await,
        }
    }

    /// The selected model, unless a usage limit puts another in its place and says so.
    fn replying_model(&self) -> &str {
        let Behaviour::UsageLimit { fallback } = &self.behaviour else {
            return &self.message.model;
        };
        self.show(|turn| {
            turn.notice = Some(Notice::UsageLimit(self.message.model.clone()));
            turn.model.clone_from(fallback);
        });
        fallback
    }

    async fn answer_on_page(&self) -> Result<(), Halt> {
        self.pass(Stage::BeforeFetch).await?;
        let answer = self.think(None).await;
        self.pass(Stage::BeforeSubmit).await?;
        self.stream(&answer).await;
        self.pass(Stage::AfterSubmit).await
    }

    async fn hand_off(&self, id: &TaskId, access: ToolAccess) -> Result<(), Halt> {
        self.check_tools_are_offered()?;
        let quote_notices = self.settings().quote_notices;
        if quote_notices {
            self.write(QUOTED_NOTICES);
        }
        let known = self.progress(id, |progress| progress.clone());

        self.pass(Stage::BeforeFetch).await?;
        let task = match known.task {
            Some(task) => task,
            None => self.fetch_and_remember(id).await?,
        };
        let agent = self.site.lock().agent.clone();
        let answer = match (known.answer, agent) {
            (Some(answer), _) => answer,
            (None, Some(agent)) => {
                let hands = Hands {
                    turn: self.clone(),
                    task: id.clone(),
                };
                agent(task, hands)
                    .await
                    .ok_or(Halt::Says("I stop here.".into()))?
            }
            (None, None) => self.think(Some(task)).await,
        };
        self.progress(id, |progress| progress.answer = Some(answer.clone()));

        self.pass(Stage::BeforeSubmit).await?;
        if access == ToolAccess::ReadOnly || self.behaviour == Behaviour::NeverSubmit {
            self.stream(&answer).await;
            return Ok(());
        }
        if !known.submitted {
            self.submit(id, &answer).await?;
            self.progress(id, |progress| progress.submitted = true);
        }
        match self.behaviour {
            Behaviour::SubmitTwice => self.submit(id, &answer).await?,
            Behaviour::SubmitConflicting => self.submit(id, "On second thought, no.").await?,
            _ => {}
        }

        self.pass(Stage::AfterSubmit).await?;
        let quotes = if quote_notices { QUOTED_NOTICES } else { "" };
        self.write(format!("I submitted the result.\n\n{quotes}").trim_end());
        Ok(())
    }

    fn check_tools_are_offered(&self) -> Result<(), Halt> {
        let settings = self.settings();
        let (had_chip, refuses_tools) = self.conversation(|conversation| {
            conversation.refuses_tools |= self.behaviour == Behaviour::ToolsRefused;
            (conversation.had_chip, conversation.refuses_tools)
        });
        let is_offered = match settings.chip_needed {
            ChipNeeded::Never => true,
            ChipNeeded::OncePerChat => had_chip,
            ChipNeeded::EveryMessage => self.message.has_chip,
        };
        let reply = if !is_offered {
            "That tool is not available to me in this message, so I cannot fetch the task."
        } else if refuses_tools {
            "The call was refused:\n\n> FORBIDDEN: This conversation does not support developer MCPs"
        } else if self.behaviour == Behaviour::NeverFetch {
            "I see a task id. What would you like me to do with it?"
        } else {
            return Ok(());
        };
        Err(Halt::Says(reply.into()))
    }

    async fn fetch_and_remember(&self, id: &TaskId) -> Result<Arc<Task>, Halt> {
        let task = Arc::new(self.fetch(id).await?);
        self.progress(id, |progress| progress.task = Some(task.clone()));
        self.site
            .record
            .send_modify(|record| record.tasks.push(task.clone()));
        Ok(task)
    }

    pub async fn think(&self, task: Option<Arc<Task>>) -> String {
        take_time(self.settings().think).await;
        let question = Question {
            task,
            message: self.message.clone(),
            history: self.conversation(|conversation| conversation.history.clone()),
        };
        let mind = self.site.lock().mind.clone();
        let answer = mind(&question);
        let exchange = Exchange {
            prompt: question.prompt().into(),
            answer: answer.clone(),
        };
        self.conversation(|conversation| conversation.history.push(exchange));
        answer
    }

    async fn submit(&self, id: &TaskId, result: &str) -> Result<(), Halt> {
        let metadata = json!({ "summary": "A simulated answer.", "confidence": "medium" });
        self.call(
            SUBMIT_RESULT,
            id,
            json!({ "result": result, "metadata": metadata }),
        )
        .await?;
        Ok(())
    }

    fn progress<T: Default>(&self, id: &TaskId, visit: impl FnOnce(&mut Progress) -> T) -> T {
        self.conversation(|conversation| {
            visit(conversation.progress.entry(id.plain()).or_default())
        })
    }
}
