//! Writes a message, presses Send once, and finds out whether it was delivered.

use handoff_protocol::{
    Problem, Reason,
    backend::{Delivery, Draft, Intent},
};

use super::{
    Shared, scene,
    turn::{Followed, occurrences},
};
use crate::{
    address::Mark, app::EFFECT, driver::Pressed, problems, system::Setting, tree::Index,
    view::View, walk::Scope,
};

/// The longest message that is typed. Uploading would need the clipboard or a file dialog, and
/// Handoff uses neither.
pub const LONGEST_MESSAGE: usize = 50_000;

pub struct Prepared {
    token: String,
    send_label: String,
    picked_model: Option<String>,
}

/// Compares written and displayed text. The composer drops trailing line breaks, and may turn
/// spaces into non-breaking ones.
pub fn same(written: &str, shown: &str) -> bool {
    let plain = |text: &str| text.trim_end().replace('\u{a0}', " ");
    plain(written) == plain(shown)
}

fn compose(draft: &Draft) -> Result<String, Problem> {
    let mention = draft
        .mention
        .as_ref()
        .map_or(String::new(), |app| format!("@{app} "));
    let document = draft
        .document
        .as_ref()
        .map_or(String::new(), |document| format!("\n\n{}", document.text));
    let text = format!("{mention}{}{document}", draft.line).replace("\r\n", "\n");
    match text.chars().count() {
        length if length > LONGEST_MESSAGE => Err(problems::unsent(format!(
            "it has {length} characters, and the desktop backend types at most {LONGEST_MESSAGE}"
        ))
        .with_action("Attach less, let ChatGPT fetch the task (`chat.reply = \"mcp\"`), or use the browser backend.")),
        _ => Ok(text),
    }
}

/// The label of the composer's last button, and whether it can be pressed.
fn slot(view: &View) -> Option<(String, bool)> {
    let slot = &view.tree[view.composer.as_ref()?.slot?];
    Some((slot.label().into(), !slot.disabled))
}

/// Finds an enabled Send button: by its label, or else the composer's last button if it `fits`.
fn send_button(view: &View, fits: impl Fn(&(String, bool)) -> bool) -> Option<Index> {
    let composer = view.composer.as_ref()?;
    let unlabelled = composer
        .slot
        .filter(|_| slot(view).as_ref().is_some_and(&fits));
    composer
        .send
        .or(unlabelled)
        .filter(|send| !view.tree[*send].disabled && !view.busy)
}

impl Shared {
    fn check(&self, view: &View) -> Result<(), Problem> {
        if self.memory().scene != Some(scene(view)) {
            return Err(problems::unsent("its window went to another chat"));
        }
        view.obstacle(|draft| self.is_ours(draft))
            .map_or(Ok(()), Err)
    }

    /// Puts `text` in the composer and reads it back. Returns `None` if it does not appear.
    async fn write(&self, view: &View, text: &str) -> Result<Option<View>, Problem> {
        let Some(composer) = &view.composer else {
            return Ok(None);
        };
        self.window
            .set(view, composer.field, "AXValue", Setting::Text(text.into()))
            .await?;
        self.window
            .until(Scope::Chat, EFFECT, |view| {
                view.composer.is_some() && same(text, view.draft())
            })
            .await
    }

    pub(super) async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let text = compose(draft)?;
        self.clear_own_text().await;
        {
            let mut memory = self.memory();
            memory.prepared = None;
            // Drop a message that has no receipt. The queue prepares a new one only once that is
            // proven unsent.
            memory.followed.take_if(|followed| !followed.receipt);
        }
        self.check(&self.arrive().await?)?;
        let selected = self.window.choose_for_task(&draft.choice).await?;

        let mut view = self.window.look_fresh(Scope::Chat).await?;
        self.check(&view)?;
        if !view.draft().trim().is_empty() {
            view = self
                .write(&view, "")
                .await?
                .ok_or_else(|| problems::unsent("its composer cannot be cleared"))?;
        }
        let empty_slot = slot(&view);
        self.memory().written = Some(text.clone());
        if self.write(&view, &text).await?.is_none() {
            self.clear_own_text().await;
            return Err(problems::unsent(
                "its composer shows other text than was written",
            ));
        }
        // An unlabelled last button is Send only if the text changed it. Otherwise it is something
        // else, such as Dictate.
        let woke = |now: &(String, bool)| empty_slot.as_ref() != Some(now);
        let ready = self
            .window
            .until(Scope::Chat, EFFECT, |view| {
                send_button(view, woke).is_some()
            })
            .await?;
        let Some((send, view)) = ready.and_then(|view| Some((send_button(&view, woke)?, view)))
        else {
            self.clear_own_text().await;
            return Err(problems::unknown_layout(
                "its composer has no `send` button that can be pressed",
            ));
        };

        let intent = Intent {
            token: ulid::Ulid::new().to_string(),
            line: draft.line.clone(),
            url: self.memory().address.as_ref().map(ToString::to_string),
            // The app has no message ids, so record how many times this line already appears.
            earlier_turns: (1..=occurrences(&view, &Mark::of(&draft.line)).len())
                .map(|nth| nth.to_string())
                .collect(),
            selected,
        };
        // If this cannot be saved, a crash before the press only gives an unknown delivery.
        let _ = self
            .window
            .app
            .ledger
            .set_unpressed(Some(intent.token.clone()))
            .await;
        let send_label = view.tree[send].label().to_owned();
        let mut memory = self.memory();
        memory.not_stop.extend(
            empty_slot
                .map(|(label, _)| label)
                .into_iter()
                .chain([send_label.clone()]),
        );
        memory.prepared = Some(Prepared {
            token: intent.token.clone(),
            send_label,
            picked_model: view.picked_model(),
        });
        Ok(intent)
    }

    /// Presses Send after a last check. An error proves that it was not pressed.
    async fn press_send(&self, intent: &Intent, prepared: Prepared) -> Result<(), Problem> {
        // Clear the token first, so that the disk write does not come between the last check and
        // the press.
        let struck = self.window.app.ledger.set_unpressed(None).await;
        struck.map_err(|error| Problem::with_note(Reason::StorageFailed, error))?;
        let view = self.window.look_fresh(Scope::Chat).await?;
        self.check(&view)?;
        if !self
            .memory()
            .written
            .as_ref()
            .is_some_and(|written| same(written, view.draft()))
        {
            return Err(problems::unsent("the composer's text changed"));
        }
        if view.picked_model() != prepared.picked_model {
            return Err(problems::unsent("the selected model changed"));
        }
        let send = send_button(&view, |(label, _)| *label == prepared.send_label);
        let send = send.ok_or_else(|| problems::unsent("its `send` button went away"))?;
        let mut followed = Followed::new(intent);
        followed.stale_failure = view.send_failed;
        let before = self.memory().followed.replace(followed);
        self.forget_turn();
        match self.window.press(&view, send).await {
            Pressed::Perhaps => Ok(()),
            Pressed::No(why) => {
                self.memory().followed = before;
                Err(problems::unsent(format!("Send: {why}")))
            }
        }
    }

    pub(super) async fn commit(&self, intent: &Intent) -> Delivery {
        let prepared = self
            .memory()
            .prepared
            .take_if(|prepared| prepared.token == intent.token);
        let Some(prepared) = prepared else {
            return self.verify(intent).await;
        };
        match self.press_send(intent, prepared).await {
            Ok(()) => self.await_receipt().await,
            Err(problem) => Delivery::NotSent(problem),
        }
    }

    async fn await_receipt(&self) -> Delivery {
        let patience = self.window.app.settings.borrow().timeouts.receipt;
        let shows = |view: &View| {
            self.memory()
                .followed
                .as_ref()
                .is_some_and(|followed| followed.locate(view).is_some())
        };
        match self.window.until_any(Scope::Chat, patience, shows).await {
            Ok(Some(view)) => {
                if let Some(followed) = &mut self.memory().followed {
                    followed.receipt = true;
                }
                self.take_in(Ok(Some(view))).await;
                Delivery::Sent
            }
            // The delivery is unknown: text left in the composer proves nothing, and the app cannot
            // be reloaded.
            _ => Delivery::Unknown,
        }
    }

    pub(super) async fn verify(&self, intent: &Intent) -> Delivery {
        if self.window.app.ledger.is_unpressed(&intent.token).await {
            self.memory().prepared = None;
            self.memory()
                .followed
                .take_if(|followed| followed.token == intent.token);
            return Delivery::NotSent(problems::unsent("Handoff stopped before it pressed Send"));
        }
        self.follow(intent).await;
        if self
            .memory()
            .followed
            .as_ref()
            .is_some_and(|followed| followed.receipt)
        {
            return Delivery::Sent;
        }
        self.await_receipt().await
    }

    /// Clears Handoff's text from the composer, even if the app has mangled it. Text that a person
    /// has added to is left alone.
    pub(super) async fn clear_own_text(&self) {
        let Some(written) = self.memory().written.take() else {
            return;
        };
        let Ok(view) = self.window.look(Scope::Chat).await else {
            return;
        };
        let (draft, line) = (view.draft(), written.lines().next().unwrap_or(""));
        let mangled = draft.trim_start().starts_with(line) && !draft.contains(written.trim_end());
        if same(&written, draft) || mangled {
            let _ = self.write(&view, "").await;
        }
    }
}
