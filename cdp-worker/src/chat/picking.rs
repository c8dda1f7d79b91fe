//! Operates the model picker in one tab. A choice counts only if the reopened picker shows it.

use std::time::Duration;

use handoff_protocol::{Problem, Reason};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::ChatTab;
use crate::picker::Selection;

/// The page can take a choice back as the picker closes, so each further try gives it this much
/// longer to store the choice first.
const PAUSE: Duration = Duration::from_millis(400);
const MAX_TRIES: u32 = 3;

impl ChatTab {
    /// Opens the picker, runs the steps and closes it. Gives each step's result.
    async fn in_picker(
        &self,
        steps: &[(&str, Option<&str>)],
        pause: Duration,
    ) -> Result<Vec<Option<String>>, Problem> {
        self.drive("openPicker", Value::Null).await?;
        let working = async {
            let mut found = Vec::new();
            for (step, parameter) in steps {
                let value = self.drive(step, json!(parameter)).await?;
                found.push(value.as_str().map(str::to_owned));
            }
            sleep(pause).await;
            Ok(found)
        };
        let found = working.await;
        let closed = self.drive("closePicker", Value::Null).await;
        found.and_then(|found| closed.map(|_| found))
    }

    pub(super) async fn read_selection(&self) -> Result<Selection, Problem> {
        let steps = [("readEffort", None), ("readModel", None)];
        let mut found = self.in_picker(&steps, Duration::ZERO).await?.into_iter();
        Ok(Selection {
            effort: found.next().flatten(),
            model: found.next().flatten(),
        })
    }

    /// The parts of `wanted` that differ from `shown`.
    pub(super) async fn missing(
        &self,
        shown: &Selection,
        wanted: &Selection,
    ) -> Result<Selection, Problem> {
        let has_model = match (&shown.model, &wanted.model) {
            (Some(shown), Some(wanted)) => {
                self.tab()
                    .call("isSameModel", json!([shown, wanted]))
                    .await?
            }
            _ => false,
        };
        Ok(Selection {
            model: wanted.model.clone().filter(|_| !has_model),
            effort: wanted
                .effort
                .clone()
                .filter(|_| wanted.effort != shown.effort),
        })
    }

    /// Takes the picker from `shown` to `wanted`, and gives what it then shows. Unless
    /// `needs_effort`, a model that lacks the effort keeps the one that it has.
    pub(super) async fn select(
        &self,
        mut shown: Selection,
        mut wanted: Selection,
        needs_effort: bool,
    ) -> Result<Selection, Problem> {
        self.chat_state().picker_used = true;
        let (mut model_tries, mut effort_tries) = (0, 0);
        loop {
            // The model comes first, as it may bring other steps with it.
            let missing = self.missing(&shown, &wanted).await?;
            let (steps, tries) = match (missing.model.as_deref(), missing.effort.as_deref()) {
                (None, None) => return Ok(shown),
                (None, effort) => (
                    vec![("readEffort", None), ("chooseEffort", effort)],
                    &mut effort_tries,
                ),
                (model, _) => (vec![("chooseModel", model)], &mut model_tries),
            };
            if *tries == MAX_TRIES {
                let note = "the picker did not keep the choice";
                return Err(Problem::with_note(Reason::ModelUnavailable, note));
            }
            let chosen = self.in_picker(&steps, PAUSE * *tries).await;
            *tries += 1;
            match chosen {
                Err(problem)
                    if problem.reason == Reason::ModelUnavailable
                        && missing.model.is_none()
                        && !needs_effort =>
                {
                    wanted.effort = None;
                }
                chosen => drop(chosen?),
            }
            shown = self.read_selection().await?;
        }
    }
}
