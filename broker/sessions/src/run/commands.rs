//! The commands with which the user steers a run.

use handoff_protocol::{Error, sessions::Steer};

use super::{Context, Order, Piece, Post, Run, Where, wording};
use crate::Result;

impl Run {
    pub fn apply_command(
        &mut self,
        action: &Steer,
        key: Option<String>,
        context: &mut Context,
    ) -> Result<()> {
        if key.is_some() && std::mem::replace(&mut self.last_command, key.clone()) == key {
            return Ok(());
        }
        match action {
            Steer::Admit => {
                (self.stopped, self.cut_short) = (false, false);
                self.read_only &= self.job.is_some() || self.prime.turn.is_some();
            }
            Steer::Say { text } => self.say(text, context)?,
            Steer::Compact if self.moving.is_some() => {
                return Err(Error::conflict("It is moving to a fresh chat already."));
            }
            Steer::Compact if context.tokens_of(&context.session) == 0 => {
                return Err(Error::conflict(
                    "Its chat has done nothing yet, so there is nothing to compact.",
                ));
            }
            Steer::Compact => self.begin_move(false, context),
            Steer::CancelMove if self.moving.is_none() => {
                return Err(Error::conflict(
                    "It is not moving; any move has been completed or given up.",
                ));
            }
            Steer::CancelMove => self.fail_move("the user cancelled it", context),
            Steer::Pause if self.paused_at.is_some() => {}
            Steer::Pause => {
                self.paused_at = Some(context.time);
                context.event("The user paused it.");
            }
            Steer::Resume => match self.paused_at.take() {
                Some(paused_at) => {
                    self.job.iter_mut().for_each(|job| {
                        job.deadline = job.deadline.after(context.time.since(paused_at))
                    });
                    context.event("The user resumed it.");
                }
                None if self.is_live() || self.prime.turn.is_some() => {
                    return Err(Error::conflict("It is at work, and not paused."));
                }
                None => self.say(wording::CARRY_ON, context)?,
            },
            Steer::Attach { url } => self.attach(url, context),
            Steer::Stop | Steer::Block => {
                context.event("The user stopped it.");
                self.stopped |= *action == Steer::Stop && self.prime.turn.is_some();
                self.orders.extend(
                    self.prime
                        .turn
                        .take()
                        .into_iter()
                        .chain(self.job.as_ref().map(|job| job.task.clone()))
                        .map(Order::Cancel),
                );
                let unread = self.prime.waiting(context).count();
                if unread > 0 {
                    context.event(format!("Waiting messages, never delivered: {unread}."));
                }
                self.prime.inbox.clear();
                self.abort_work(context);
                self.paused_at = None;
            }
        }
        Ok(())
    }

    /// Gives the run its chat's URL. A turn that could only be announced in a tool result is posted
    /// again, so that it is sent to the chat.
    fn attach(&mut self, url: &str, context: &mut Context) {
        (self.url, self.wakes_on_reports) = (Some(url.into()), true);
        if let Some(stuck) = self.task_to_point_at(context).and(self.prime.turn.clone()) {
            let place = Where::SameChat {
                after: None,
                url: self.url.clone(),
            };
            let post = Post {
                files_of: Some(stuck.clone()),
                choice: self.choice.clone(),
                ..Post::new("Turn", vec![Piece::QuestionOf(stuck.clone())], place)
            };
            self.orders.push(Order::Cancel(stuck));
            self.prime.turn = Some(self.post(post, &context.session.clone(), context));
            self.prime.last.clone_from(&self.prime.turn);
        }
    }
}
