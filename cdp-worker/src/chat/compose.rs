//! Writing a message: mode, model, app, text and upload, each read back from the page.

use std::time::Duration;

use handoff_protocol::{
    Problem, Reason,
    backend::{Document, Draft, Intent, Readiness, Upload},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ChatTab, choice::PickerLock};
use crate::{cdp::CALL_DEADLINE, snapshot::Snapshot};

/// The page turns a much longer paste into a file by itself.
const LONGEST_PASTE: usize = 4_000;
const SEND_ENABLED: Duration = Duration::from_secs(4);
/// Short enough for a step to end within its call's deadline.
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
    uploads: usize,
}

impl ChatTab {
    /// Writes the message and reads it back, without sending it.
    pub(super) async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        let tab = self.tab();
        tab.wake().await;
        let lock = self.lock_picker(&draft.choice).await?;
        let (mut page, mut begun) = self.begin().await?;
        if begun.in_work_mode {
            self.drive("leaveWorkMode", Value::Null).await?;
            (page, begun) = self.begin().await?;
        }
        let selected = self.choose(&lock, &draft.choice, &page).await?;
        // The composer's buttons are noted again if the picker was changed or has only now
        // appeared.
        if matches!(lock, PickerLock::Exclusive { .. }) || page.picked.is_none() {
            (_, begun) = self.begin().await?;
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
        tab.insert(&draft.line).await?;
        if let Some(Document { name, text }) = &draft.document {
            if expected.body.is_some() && !tab.call::<bool>("pasteBody", json!([expected])).await? {
                // The editor altered the pasted text, so start again and upload it as a file.
                (_, begun) = self.begin().await?;
                expected.body = None;
                self.add_chips(draft).await?;
                tab.insert(&draft.line).await?;
            }
            if expected.body.is_none() {
                self.upload(name, "text/markdown", text, false).await?;
                expected.uploads += 1;
            }
        }
        for Upload { name, media, .. } in &draft.uploads {
            let media_type = media.media_type.to_string();
            self.upload(name, &media_type, &media.base64(), true)
                .await?;
            expected.uploads += 1;
        }

        let intent = Intent {
            token: ulid::Ulid::new().to_string(),
            line: draft.line.clone(),
            url: self.chat_state().url.clone(),
            earlier_turns: begun.earlier_turns,
            selected,
        };
        self.read_back(&intent, &expected).await?;
        self.chat_state().picker_lock = Some(lock);
        Ok(intent)
    }

    /// Hands a file to the composer, and waits for its tile.
    async fn upload(
        &self,
        name: &str,
        media_type: &str,
        content: &str,
        is_base64: bool,
    ) -> Result<(), Problem> {
        let parameters = json!([name, media_type, content, is_base64]);
        self.tab().call_within("upload", parameters, UPLOAD).await
    }

    /// Checks that the page is ready, and leaves an empty, focused editor.
    async fn begin(&self) -> Result<(Snapshot, Begun), Problem> {
        let page = self.snapshot().await?;
        let readiness = self.readiness(&self.chat_state(), &page);
        let editor = match (readiness, &page.editor) {
            (Readiness::Ready, Some(editor)) => editor,
            (Readiness::Blocked(problem), _) => return Err(problem),
            _ => return Err(Reason::PageLoading.into()),
        };
        self.chat_state().writing = true;
        if !editor.uploads.is_empty() {
            return Err(Problem::with_note(
                Reason::SendFailed,
                "an earlier upload is still attached",
            ));
        }
        let begun = self
            .tab()
            .call("begin", json!([page.url, editor.draft]))
            .await?;
        Ok((page, begun))
    }

    /// Waits until the composer holds exactly the message and Send is enabled.
    async fn read_back(&self, intent: &Intent, expected: &Expected<'_>) -> Result<(), Problem> {
        let max_wait = match expected.uploads {
            0 => SEND_ENABLED,
            _ => UPLOAD,
        };
        let parameters = json!([intent, expected, max_wait.as_millis()]);
        self.tab()
            .call_within("readBack", parameters, max_wait + CALL_DEADLINE)
            .await
    }

    /// Adds the app's mention and deep research. The editor must be empty.
    async fn add_chips(&self, draft: &Draft) -> Result<(), Problem> {
        if let Some(app) = &draft.mention {
            self.mention(app).await?;
        }
        if draft.choice.deep_research {
            let max_wait = self.lease.tabs.settings().timeouts.app_list;
            let max_wait = max_wait.min(LONGEST_MENU_WAIT).as_millis();
            self.drive("startResearch", json!(max_wait)).await?;
        }
        Ok(())
    }

    /// Takes our unsent message out of the composer, where the page would keep it as a draft.
    pub(super) async fn clear_draft(&self) {
        if !std::mem::take(&mut self.chat_state().writing) {
            return;
        }
        let Ok(page) = self.snapshot().await else {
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
