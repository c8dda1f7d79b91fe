//! Choosing a model and an effort. A choice that cannot be read back is refused.

use std::fmt::Display;

use handoff_protocol::{Effort, ModelChoice, Problem, Reason};

use crate::{
    app::{EFFECT, Window},
    labels::Label,
    system::{AppKind, Setting},
    tree::Index,
    view::View,
    walk::Scope,
};

/// "Extra High" also ends in "High", so it comes first.
const EFFORTS: [(Effort, Label); 5] = [
    (Effort::ExtraHigh, Label::EffortExtraHigh),
    (Effort::High, Label::EffortHigh),
    (Effort::Medium, Label::EffortMedium),
    (Effort::Instant, Label::EffortInstant),
    (Effort::Pro, Label::EffortPro),
];

fn refused(why: impl Display) -> Problem {
    Problem::with_note(Reason::ModelUnavailable, why)
}

/// Normalises a model's name, so that "GPT-5.6 Sol" equals "5.6 sol" but not "5.6".
fn plain(name: &str) -> String {
    let name = name.to_lowercase().replace(['-', '_'], " ");
    name.split_whitespace()
        .skip_while(|word| *word == "gpt")
        .collect::<Vec<_>>()
        .join(" ")
}

/// Parses the picker's label, such as "5.6 Sol High".
pub fn shown(view: &View) -> ModelChoice {
    let label = view.picked_model().unwrap_or_default();
    let words: Vec<_> = label.split_whitespace().collect();
    let effort_from = |start: usize| {
        let named = EFFORTS
            .iter()
            .find(|(_, label)| view.labels.is(*label, &words[start..].join(" ")));
        named.map(|(effort, _)| (start, Some(*effort)))
    };
    let (end, effort) = (0..words.len())
        .find_map(effort_from)
        .unwrap_or((words.len(), None));
    ModelChoice {
        model: (end > 0).then(|| words[..end].join(" ")),
        effort,
        deep_research: false,
    }
}

/// The items of the open menus. A view of `Scope::Chat` has no menu bar, so its items are not
/// included.
fn items(view: &View) -> Vec<Index> {
    view.tree
        .find(view.tree.all(), |node| node.is("AXMenuItem"))
        .collect()
}

fn options(view: &View) -> Vec<Index> {
    items(view)
        .into_iter()
        .filter(|item| view.tree[*item].number.is_some())
        .collect()
}

impl Window {
    /// Selects what a task names, on top of what the user had before any task changed it.
    pub async fn choose_for_task(&self, named: &ModelChoice) -> Result<ModelChoice, Problem> {
        let ledger = &self.app.ledger;
        let unrecorded = |error| Problem::with_note(Reason::StorageFailed, error);
        if let Err(problem) = self.put_back_own_choice().await
            && (named.model.is_none() || named.effort.is_none())
        {
            return Err(problem.with_fix_then_retry(
                "An earlier task's choice is still selected. Select another in the app, or name both a model and an effort",
            ));
        }
        let names_any = named.model.is_some() || named.effort.is_some();
        if names_any && self.kind == AppKind::Current && ledger.own_choice().await.is_none() {
            let own = shown(&self.look_fresh(Scope::Chat).await?);
            ledger.set_own_choice(Some(own)).await.map_err(unrecorded)?;
        }
        let chosen = self.choose(named).await;
        if names_any && let Ok(view) = self.look_fresh(Scope::Chat).await {
            let _ = ledger.set_task_choice(shown(&view)).await;
        }
        chosen
    }

    /// Restores the user's own model and effort. After a failure they stay on record, and the next
    /// task tries again.
    pub async fn put_back_own_choice(&self) -> Result<(), Problem> {
        if let Some(own) = self.app.ledger.own_choice().await {
            // The app may no longer offer the user's choice. That is no failure once the user has
            // chosen something else.
            if let Err(problem) = self.choose(&own).await
                && self.may_show_task_choice(&own).await?
            {
                return Err(problem);
            }
            let _ = self.app.ledger.set_own_choice(None).await;
        }
        Ok(())
    }

    /// Whether a model or effort that a task put in place of `own` may still be selected.
    async fn may_show_task_choice(&self, own: &ModelChoice) -> Result<bool, Problem> {
        let Some(left) = self.app.ledger.task_choice().await else {
            return Ok(true);
        };
        let now = shown(&self.look_fresh(Scope::Chat).await?);
        Ok(now == ModelChoice::default()
            || (left.model != own.model && left.model == now.model)
            || (left.effort != own.effort && left.effort == now.effort))
    }

    /// Selects a model and effort, and returns the choice as the app then shows it.
    async fn choose(&self, wanted: &ModelChoice) -> Result<ModelChoice, Problem> {
        if wanted.deep_research {
            return Err(
                refused("Handoff cannot start deep research in the desktop app")
                    .with_action("Ask again with the browser backend."),
            );
        }
        if self.kind == AppKind::Classic && *wanted != ModelChoice::default() {
            return Err(
                refused("ChatGPT Classic does not show which model is selected").with_action(
                    "Choose the model in the app, unset `chat.model` and `chat.effort`, and ask again with neither.",
                ),
            );
        }
        let mut selected = shown(&self.look_fresh(Scope::Chat).await?);
        let mut model = selected.model.clone();
        if let Some(name) = wanted
            .model
            .as_ref()
            .filter(|name| model.as_deref().map(plain) != Some(plain(name)))
        {
            model = Some(
                self.select(name, |_, label| plain(label) == plain(name))
                    .await?,
            );
            selected = shown(&self.look_fresh(Scope::Chat).await?);
        }
        let effort = EFFORTS
            .iter()
            .find(|(effort, _)| wanted.effort == Some(*effort) && selected.effort != wanted.effort);
        if let Some((effort, label)) = effort {
            self.select(&format!("the effort {effort}"), |view, name| {
                view.labels.is(*label, name)
            })
            .await?;
            // Check the model again, because choosing an effort may change it.
            let after = shown(&self.look_fresh(Scope::Chat).await?).model;
            if wanted.model.is_some() && after.as_deref().map(plain) != model.as_deref().map(plain)
            {
                return Err(refused(
                    "the app does not show that model together with that effort",
                ));
            }
            (model, selected.effort) = (after, Some(*effort));
        }
        Ok(ModelChoice { model, ..selected })
    }

    /// Selects an item in the picker, and returns its label.
    async fn select(
        &self,
        what: &str,
        is_wanted: impl Fn(&View, &str) -> bool + Sync,
    ) -> Result<String, Problem> {
        let choose = async {
            // The second round reads back what the first pressed.
            for first in [true, false] {
                let view = self.open_models().await?;
                let name = |item: &Index| view.tree[*item].label();
                let offered = options(&view);
                let matching: Vec<_> = offered
                    .iter()
                    .filter(|item| is_wanted(&view, name(item)) && !view.tree[**item].disabled)
                    .collect();
                let [item] = matching[..] else {
                    let names: Vec<_> = offered.iter().map(name).collect();
                    return Err(refused(format!(
                        "the app has no one item for {what}; it offers {}",
                        names.join(", ")
                    )));
                };
                if view.tree[*item].number == Some(1) {
                    return Ok(name(item).to_owned());
                }
                if first {
                    self.press(&view, *item).await;
                    self.close_menus().await?;
                }
            }
            Err(refused(format!("the app did not take {what}")))
        };
        let chosen = choose.await;
        self.close_menus().await?;
        chosen
    }

    async fn open_models(&self) -> Result<View, Problem> {
        let view = self.look_fresh(Scope::Chat).await?;
        let picker = view.composer.as_ref().and_then(|composer| composer.picker);
        self.press(
            &view,
            picker.ok_or_else(|| refused("the app shows no model picker"))?,
        )
        .await;
        let opened = self
            .until(Scope::Chat, EFFECT, |view| !items(view).is_empty())
            .await?;
        let view = opened.ok_or_else(|| refused("its model picker did not open"))?;
        let Some(menu) = items(&view)
            .into_iter()
            .find(|item| view.labels.names(Label::ModelMenu, &view.tree[*item]))
        else {
            return Ok(view);
        };
        let before = options(&view).len();
        self.press(&view, menu).await;
        let listed = self
            .until(Scope::Chat, EFFECT, |view| options(view).len() > before)
            .await?;
        listed.ok_or_else(|| refused("its list of models did not open"))
    }

    /// Closes the menus by focusing the composer. `AXCancel` fails, and Escape offers to stop a
    /// reply.
    async fn close_menus(&self) -> Result<(), Problem> {
        let view = self.look_fresh(Scope::Chat).await?;
        if let Some(composer) = view.composer.as_ref().filter(|_| !items(&view).is_empty()) {
            self.set(&view, composer.field, "AXFocused", Setting::On)
                .await?;
            self.until(Scope::Chat, EFFECT, |view| items(view).is_empty())
                .await?;
        }
        Ok(())
    }
}
