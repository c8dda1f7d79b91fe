//! Writing a message: mode, model, app, text and upload, each read back from the page.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use handoff_protocol::{
    Problem, Reason,
    backend::{Document, Draft, Intent, Readiness},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Shared, choice::PickerHold};
use crate::{
    cdp::CALL_DEADLINE,
    snapshot::{Editor, Snapshot},
    tab::{Point, together},
};

/// The page turns a much longer paste into a file by itself.
const LONGEST_PASTE: usize = 4_000;
const SEND_ENABLED: Duration = Duration::from_secs(4);
/// Leaves a step time to end within its call's deadline.
const LONGEST_MENU_WAIT: Duration = Duration::from_secs(10);
const UPLOAD: Duration = Duration::from_secs(180);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Begun {
    earlier_turns: Vec<String>,
    in_work_mode: bool,
}

/// What the composer must hold when Send is clicked.
#[derive(Serialize)]
struct Expected<'a> {
    line: &'a str,
    body: Option<&'a str>,
    mention: Option<&'a str>,
    research: bool,
    uploads: u8,
}

impl Shared {
    pub(super) async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let tab = self.tab();
        tab.wake();
        let hold = self.hold_picker(&draft.choice).await?;
        let (mut page, mut begun) = self.begin(draft).await?;
        if begun.in_work_mode {
            self.drive("leaveWorkMode", Value::Null).await?;
            (page, begun) = self.begin(draft).await?;
        }
        let selected = self.choose(&hold, &draft.choice, &page).await?;
        // The picker was worked, or has only now come to stand among the composer's buttons.
        if matches!(hold, PickerHold::Exclusive { .. }) || page.picked.is_none() {
            (_, begun) = self.begin(draft).await?;
        }

        let mut expected = Expected {
            line: &draft.line,
            body: (draft.document.as_ref())
                .map(|document| document.text.as_str())
                .filter(|text| text.len() <= LONGEST_PASTE),
            mention: draft.mention.as_deref(),
            research: draft.choice.deep_research,
            uploads: 0,
        };
        self.add_chips(draft).await?;
        if let Some(Document { name, text }) = &draft.document {
            tab.insert(&draft.line).await?;
            if expected.body.is_some() && !tab.call::<bool>("pasteBody", json!([expected])).await? {
                // The editor changed the text, and a file cannot be changed.
                (_, begun) = self.begin(draft).await?;
                expected.body = None;
                self.add_chips(draft).await?;
                tab.insert(&draft.line).await?;
            }
            if expected.body.is_none() {
                tab.call_within::<()>("upload", json!([name, text]), UPLOAD)
                    .await?;
                expected.uploads = 1;
            }
        }

        let intent = Intent {
            token: ulid::Ulid::new().to_string(),
            line: draft.line.clone(),
            url: self.memory().url.clone(),
            earlier_turns: begun.earlier_turns,
            selected,
        };
        let sealing = self.seal(&intent, &expected);
        match draft.document {
            Some(_) => sealing.await?,
            None => together(tab.insert(&draft.line), sealing).await?,
        }
        self.memory().picker_hold = Some(hold);
        Ok(intent)
    }

    /// Leaves an empty, focused editor.
    async fn begin(&self, draft: &Draft) -> Result<(Snapshot, Begun), Problem> {
        // The page checks again as it begins, so an empty editor that we have not touched needs no new look.
        let is_idle = |page: &&Snapshot| {
            page.obstacle.is_none()
                && page
                    .editor
                    .as_ref()
                    .is_some_and(|editor| *editor == Editor::default())
        };
        let touched = self.memory().writing;
        let page = match self.tab().state().snapshot().filter(is_idle) {
            Some(page) if !touched => page.clone(),
            _ => self.tab().call("snapshot", json!([])).await?,
        };
        let readiness = self.readiness(&self.memory(), &page);
        let editor = match (readiness, &page.editor) {
            (Readiness::Ready, Some(editor)) => editor,
            (Readiness::Blocked(problem), _) => return Err(problem),
            _ => return Err(Reason::PageLoading.into()),
        };
        self.memory().writing = true;
        if !editor.uploads.is_empty() {
            return Err(Problem::with_note(
                Reason::SendFailed,
                "an earlier upload is still attached",
            ));
        }
        let begun = self
            .tab()
            .call(
                "begin",
                json!([page.url, editor.draft, draft.mention.is_some()]),
            )
            .await?;
        Ok((page, begun))
    }

    async fn seal(&self, intent: &Intent, expected: &Expected<'_>) -> Result<(), Problem> {
        let patience = match expected.uploads {
            0 => SEND_ENABLED,
            _ => UPLOAD,
        };
        let may_aim = !self.lease.tabs.click_has_missed.load(Relaxed);
        let parameters = json!([intent, expected, patience.as_millis(), may_aim]);
        let context = self.tab().state().live_context();
        let send: Option<Point> = (self.tab())
            .call_within("seal", parameters, patience + CALL_DEADLINE)
            .await?;
        self.memory().aim.keep(&intent.token, context, send);
        Ok(())
    }

    /// Follows `begin` directly.
    async fn add_chips(&self, draft: &Draft) -> Result<(), Problem> {
        if let Some(app) = &draft.mention {
            self.mention(app).await?;
        }
        if draft.choice.deep_research {
            let patience = self.lease.tabs.settings().timeouts.app_list;
            let patience = patience.min(LONGEST_MENU_WAIT).as_millis();
            self.drive("startResearch", json!(patience)).await?;
        }
        Ok(())
    }

    /// Takes our unsent message out of the composer, where the page would keep it as a draft.
    pub(super) async fn clear_up(&self) {
        if !std::mem::take(&mut self.memory().writing) {
            return;
        }
        let Ok(page) = self.tab().call::<Snapshot>("snapshot", json!([])).await else {
            return;
        };
        let app = self.lease.tabs.settings().chat.app.clone();
        if let Some(editor) = page
            .editor
            .filter(|editor| editor.is_clearable(app.as_deref()))
        {
            let _ = self
                .tab()
                .call::<()>("clearEditor", json!([editor.draft]))
                .await;
            if !editor.uploads.is_empty() {
                self.reload().await;
            }
        }
    }
}
