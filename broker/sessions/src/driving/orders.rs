//! Executes a run's orders against the queue. Every order is idempotent.

use handoff_protocol::{
    ErrorCode, NewTask, Problem, Reason, TaskId, brief::Brief, sessions::SessionView,
};
use handoff_queue::{ChatRoute, Part};

use crate::{
    Result, Sessions,
    run::{Fact, Order, Piece, Post, Progress, Run, Where},
};

impl Sessions {
    /// Executes and clears the run's orders. Returns a failure for each task that the queue
    /// refused.
    pub(super) async fn execute_orders(
        &self,
        session: &SessionView,
        run: &mut Run,
    ) -> Result<Vec<(TaskId, Fact)>> {
        let queue = &self.deps.queue;
        let mut refused = Vec::new();
        for order in std::mem::take(&mut run.orders) {
            let outcome = match &order {
                Order::Post(post) => self.post(session, run, post).await,
                Order::Cancel(task) => queue.cancel(task).await.map(drop),
                Order::HandToSession(task) => queue.hand_to_session(task).await,
                Order::Reopen(job) => queue.reopen(job).await,
                Order::Conclude {
                    job,
                    outcome,
                    last_step,
                } => match outcome {
                    Ok(pieces) => {
                        queue
                            .conclude(
                                job,
                                Ok(self.compose(session, run, pieces).await?),
                                last_step.clone(),
                            )
                            .await
                    }
                    Err(problem) => {
                        queue
                            .conclude(job, Err(problem.clone()), last_step.clone())
                            .await
                    }
                },
            };
            match (outcome, order) {
                (Err(error), _)
                    if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Internal) =>
                {
                    return Err(error);
                }
                (Err(error), Order::Post(post)) => {
                    let problem = Problem::with_note(Reason::SendFailed, error.message);
                    refused.push((post.task, Progress::Failed(problem).into()));
                }
                // The order succeeded, or its task has already ended or been removed.
                _ => {}
            }
        }
        Ok(refused)
    }

    async fn compose(&self, session: &SessionView, run: &Run, pieces: &[Piece]) -> Result<String> {
        let queue = &self.deps.queue;
        let mut texts = Vec::new();
        for piece in pieces {
            texts.push(match piece {
                Piece::Text(text) => text.clone(),
                Piece::AnswerTo(task) => queue.answer(task).await?.unwrap_or_default(),
                Piece::QuestionOf(task) if queue.task_info(task).await?.is_some() => {
                    queue.question(task).await?.prompt
                }
                Piece::QuestionOf(_) => String::new(),
                Piece::Record => self.brief(&session.id).await?,
                Piece::Rights => match self.grant_of(session) {
                    Ok(grant) => {
                        self.describe_rights(&grant, run.standing_at_work(), true)
                            .await
                    }
                    Err(_) => String::new(),
                },
                Piece::ChangesOf(job) => self.changes_for_judge(job).await?,
            });
        }
        texts.retain(|text| !text.is_empty());
        Ok(texts.join("\n\n"))
    }

    async fn post(&self, session: &SessionView, run: &Run, post: &Post) -> Result<()> {
        let queue = &self.deps.queue;
        let asked = match &post.files_of {
            Some(task) => queue.as_asked(task).await?,
            None => NewTask::default(),
        };
        let brief = match (run.asked(), &post.files_of, &post.place) {
            // A new chat is told about the project, but has a question of another kind.
            (Some(task), None, Where::FreshChat) => Brief {
                good_answer: None,
                ..queue.question(task).await.unwrap_or_default().brief
            },
            _ => asked.brief,
        };
        let mut task = NewTask {
            prompt: self.compose(session, run, &post.prompt).await?,
            title: Some(format!("{}: {}", post.title, session.title)),
            workspace: session.workspace.clone().unwrap_or_default(),
            choice: post.choice.clone(),
            backend: post.backend.or(run.backend),
            kind: asked.kind,
            context: asked.context,
            files: asked.files,
            brief,
            read_only: run.read_only,
            ..NewTask::default()
        };
        // The prompt may quote the check command, which is stored unmasked.
        self.mask_of(session.workspace.as_ref())
            .apply(&mut task.prompt);
        let mut by_hand = false;
        if let Where::SameChat { after, url } = &post.place {
            let way = match after {
                Some(after) => queue.route_to_chat(after).await?,
                None => ChatRoute::Unknown,
            };
            match (way, url) {
                (ChatRoute::FollowUp(earlier), _) => task.follow_up_to = Some(earlier),
                (ChatRoute::Fresh, None) => {}
                (_, Some(url)) => {
                    task.chat = Some(url.clone());
                    task.backend.get_or_insert(self.settings().chat.backend);
                }
                (ChatRoute::Unknown, None) => by_hand = true,
            }
        }
        let part = if post.for_worker {
            Part::Worker
        } else {
            Part::Step
        };
        let part_of = run.asked().or(post.files_of.as_ref()).cloned();
        queue.post(&post.task, part, task, by_hand, part_of).await
    }
}
