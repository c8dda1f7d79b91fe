//! Working the composer's menus: the page script says which input it needs next, and gets it.

use handoff_protocol::{ModelChoice, Problem, Reason};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use crate::{
    cdp::CALL_DEADLINE,
    snapshot::Snapshot,
    tab::{Point, together},
};

/// No step of a menu needs more inputs than this.
const MOST_INPUTS: usize = 12;

/// What a step of the page script needs next.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Need {
    Click(Point),
    Key(String),
    Type(String),
    Done(Value),
}

fn unavailable(note: &str) -> Problem {
    Problem::with_note(Reason::ModelUnavailable, note)
}

fn endless(step: &str) -> Problem {
    Problem::with_note(
        Reason::UnknownLayout,
        format!("the step `{step}` did not come to an end"),
    )
}

impl Shared {
    /// Gives the page's name for the model. A choice counts only if the picker, opened anew, shows it.
    pub(super) async fn choose(
        &self,
        choice: &ModelChoice,
        page: &Snapshot,
    ) -> Result<Option<String>, Problem> {
        if page.usage_limit {
            return Err(unavailable(
                "ChatGPT says that a usage limit has been reached, and that another model would answer",
            ));
        }
        self.memory().picker_used = true;
        for _ in 0..3 {
            let (mut model, mut confirmed) = (None, true);
            if let Some(name) = &choice.model {
                model = self
                    .in_picker(&[("showModels", Value::Null), ("chooseModel", json!(name))])
                    .await?
                    .as_str()
                    .map(str::to_owned);
                confirmed &= model.is_some();
            }
            if let Some(effort) = choice.effort {
                confirmed &= self.in_picker(&[("chooseEffort", json!(effort))]).await? == true;
            }
            if confirmed {
                return Ok(model);
            }
        }
        Err(unavailable("the picker did not keep the choice"))
    }

    /// Gives what the last step found.
    async fn in_picker(&self, steps: &[(&str, Value)]) -> Result<Value, Problem> {
        self.drive("openPicker", Value::Null).await?;
        let mut found = Ok(Value::Null);
        for (step, parameter) in steps {
            if found.is_ok() {
                found = self.drive(step, parameter.clone()).await;
            }
        }
        let closed = self.drive("closePicker", Value::Null).await;
        found.and_then(|found| closed.map(|_| found))
    }

    /// Turns `@` into the app's chip. `begin` has noted what the page showed before.
    pub(super) async fn mention(&self, app: &str) -> Result<(), Problem> {
        let patience = self.lease.tabs.settings().timeouts.app_list;
        let parameters = json!([app, patience.as_millis(), self.memory().is_last_look]);
        let mut need = Need::Type("@".into());
        for _ in 0..MOST_INPUTS {
            let next = (self.tab()).call_within(
                "mentionApp",
                parameters.clone(),
                patience + CALL_DEADLINE,
            );
            need = match need {
                Need::Type(_) => together(self.give(need), next).await?,
                // A click may move the focus after the chip is there, and the step checks the focus.
                _ => {
                    self.give(need).await?;
                    next.await?
                }
            };
            if matches!(need, Need::Done(_)) {
                return Ok(());
            }
        }
        Err(endless("mentionApp"))
    }

    /// Gives a step of the page script the input that it asks for, until it is done.
    pub(super) async fn drive(&self, step: &str, parameter: Value) -> Result<Value, Problem> {
        for round in 0..MOST_INPUTS {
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
