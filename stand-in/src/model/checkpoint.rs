//! Where a scripted behaviour steps into a turn.

use super::turn::{ActiveTurn, Halt};
use crate::site::conversation::Notice;
use crate::{Approval, Behaviour, Pause, SafetyWording, Stage, Wait};

impl ActiveTurn {
    /// Does whatever the turn's behaviour asks for at this stage.
    pub async fn pass(&self, stage: Stage) -> Result<(), Halt> {
        match self.behaviour {
            Behaviour::Hold(at) if at == stage => self.linger(stage, Wait::UntilReleased).await,
            Behaviour::AskApproval(at) if at == stage => self.ask_approval().await?,
            Behaviour::SafetyBlock(at, wording) if at == stage => {
                return Err(Halt::Says(safety_block(wording)));
            }
            Behaviour::Say(at, ref markdown) if at == stage => {
                return Err(Halt::Says(markdown.clone()));
            }
            Behaviour::Fail(at, failure) if at == stage => {
                return Err(Halt::Fails(Notice::Failed(failure)));
            }
            Behaviour::Interrupted {
                notice,
                wait,
                page_recovers,
            } if stage == Stage::BeforeSubmit => {
                self.show(|turn| turn.notice = Some(Notice::Interrupted(notice)));
                if !page_recovers {
                    self.site.lock().kill_streams(&self.conversation_id);
                }
                self.linger(stage, wait).await;
            }
            Behaviour::FalseFinish(at, form, wait) if at == stage => {
                if stage != Stage::AfterSubmit {
                    self.write("I'll look into this now.");
                }
                self.show(|turn| turn.false_finish = Some(form));
                self.linger(stage, wait).await;
                self.show(|turn| turn.false_finish = None);
            }
            _ => {}
        }
        Ok(())
    }

    async fn linger(&self, stage: Stage, wait: Wait) {
        self.site
            .wait(&self.conversation_id, Pause::Turn(stage), wait)
            .await;
    }

    async fn ask_approval(&self) -> Result<(), Halt> {
        if self.conversation(|conversation| conversation.always_allowed) {
            return Ok(());
        }
        self.show(|turn| turn.awaits_approval = true);
        let answer = self.site.wait_for_approval(&self.conversation_id).await;
        self.show(|turn| turn.awaits_approval = false);
        match answer {
            Approval::Deny => {
                return Err(Halt::Says(
                    "You declined the tool call, so I stopped.".into(),
                ));
            }
            Approval::AllowOnce => {}
            Approval::AlwaysAllow => {
                self.conversation(|conversation| conversation.always_allowed = true)
            }
        }
        Ok(())
    }
}

fn safety_block(wording: SafetyWording) -> String {
    let error = match wording {
        SafetyWording::Blocked => {
            "This tool call was blocked by OpenAI's safety checks. Please double check what you are sending."
        }
        SafetyWording::Undetermined => {
            "This tool call was blocked because we couldn't determine the safety status of the request."
        }
    };
    format!("The call did not go through:\n\n> {error}")
}
