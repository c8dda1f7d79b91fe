//! Operates the composer's menus: the page script says which input it needs next, and this gives
//! it.

use handoff_protocol::{Problem, Reason};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ChatTab;
use crate::{cdp::CALL_DEADLINE, tab::Point};

/// No step of a menu needs more inputs than this.
const MAX_INPUTS: usize = 30;

/// What a step of the page script needs next.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Need {
    Click(Point),
    Key(String),
    Type(String),
    Done(Value),
}

fn endless(step: &str) -> Problem {
    Problem::with_note(
        Reason::UnknownLayout,
        format!("the step `{step}` did not come to an end"),
    )
}

impl ChatTab {
    /// Types `@` and picks the app from the list, which gives the app's chip.
    pub(super) async fn mention(&self, app: &str) -> Result<(), Problem> {
        let max_wait = self.lease.tabs.settings().timeouts.app_list;
        let parameters = json!([app, max_wait.as_millis(), self.chat_state().is_final_try]);
        let mut need = self.tab().call("beginMention", json!([])).await?;
        for _ in 0..MAX_INPUTS {
            self.give(need).await?;
            need = (self.tab())
                .call_within("mentionApp", parameters.clone(), max_wait + CALL_DEADLINE)
                .await?;
            if matches!(need, Need::Done(_)) {
                return Ok(());
            }
        }
        Err(endless("mentionApp"))
    }

    /// Gives a step of the page script the input that it asks for, until it is done.
    pub(super) async fn drive(&self, step: &str, parameter: Value) -> Result<Value, Problem> {
        for round in 0..MAX_INPUTS {
            match self.tab().call(step, json!([round, parameter])).await? {
                Need::Done(value) => return Ok(value),
                need => self.give(need).await?,
            }
        }
        Err(endless(step))
    }

    async fn give(&self, need: Need) -> Result<(), Problem> {
        match need {
            Need::Click(point) => self.tab().click(point).await,
            Need::Key(key) => self.tab().press(&key).await,
            Need::Type(text) => self.tab().insert(&text).await,
            Need::Done(_) => Ok(()),
        }
    }
}
