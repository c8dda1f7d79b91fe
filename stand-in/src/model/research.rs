//! Deep research: the turn ends with an acknowledgement, and the work goes on in its frame.

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::turn::ActiveTurn;
use crate::site::State;
use crate::{Pause, Wait, reply_html};

/// A run, as its frame shows it.
#[derive(Debug, Default, Serialize)]
pub struct ResearchRun {
    phase: Phase,
    /// The report, once it is done.
    html: String,
    #[serde(skip)]
    start: CancellationToken,
    #[serde(skip)]
    stop: CancellationToken,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
enum Phase {
    #[default]
    Planned,
    Running,
    Stopped,
    Done,
}

/// A button in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ResearchCommand {
    Start,
    Stop,
}

impl State {
    pub fn research_run(
        &mut self,
        conversation_id: &str,
        reply_id: &str,
    ) -> Option<&mut ResearchRun> {
        let turns = &mut self.conversations.get_mut(conversation_id)?.turns;
        turns
            .iter_mut()
            .find(|turn| turn.reply_id == reply_id)?
            .research
            .as_mut()
    }
}

impl ResearchRun {
    pub fn obey(&self, command: ResearchCommand) {
        match command {
            ResearchCommand::Start => self.start.cancel(),
            ResearchCommand::Stop => self.stop.cancel(),
        }
    }
}

impl ActiveTurn {
    /// Whether this message asks for research, or answers the question that came before it.
    pub fn wants_research(&self) -> bool {
        self.message.deep_research
            || self.conversation(|conversation| conversation.asked_before_research)
    }

    pub fn begin_research(&self) {
        let asks_first = self.settings().research.asks_first;
        let asks_now = self.conversation(|conversation| {
            conversation.asked_before_research = asks_first && !conversation.asked_before_research;
            conversation.asked_before_research
        });
        if asks_now {
            return self.write("Before I start: which aspects matter most to you?");
        }
        let run = ResearchRun::default();
        let (start, stop) = (run.start.clone(), run.stop.clone());
        let mut reply_id = String::new();
        self.write("Deep Research has started. The report will appear here.");
        self.show(|turn| {
            reply_id.clone_from(&turn.reply_id);
            turn.research = Some(run);
        });
        let turn = self.clone();
        tokio::spawn(async move {
            let report = stop
                .run_until_cancelled(turn.research(&reply_id, start))
                .await;
            match report {
                Some(report) => turn.show_research(&reply_id, Phase::Done, &report),
                None => turn.show_research(&reply_id, Phase::Stopped, ""),
            }
        });
    }

    async fn research(&self, reply_id: &str, start: CancellationToken) -> String {
        let research = self.settings().research;
        let wait =
            async |pause, wait: Wait| self.site.wait(&self.conversation_id, pause, wait).await;
        start
            .run_until_cancelled(wait(Pause::ResearchPlan, research.countdown))
            .await;
        self.show_research(reply_id, Phase::Running, "");
        wait(Pause::Research, research.duration).await;
        self.think(None).await
    }

    fn show_research(&self, reply_id: &str, phase: Phase, report: &str) {
        let mut state = self.site.lock();
        if let Some(run) = state.research_run(&self.conversation_id, reply_id) {
            run.phase = phase;
            run.html = reply_html::render(report);
        }
        state.publish(&self.conversation_id);
        state.note_pauses();
    }
}
