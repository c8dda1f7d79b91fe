//! Writing a message: mode, model, app, text and upload, each read back from the page.

use std::time::Duration;

use handoff_protocol::{
    ModelChoice, Problem, Reason,
    backend::{Document, Draft, Intent, Readiness},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use crate::{
    cdp::CALL_DEADLINE,
    snapshot::{Editor, Snapshot},
    tab::Point,
};

/// The page turns a much longer paste into a file by itself.
const LONGEST_PASTE: usize = 4_000;
const SEND_ENABLED: Duration = Duration::from_secs(4);
const UPLOAD: Duration = Duration::from_secs(180);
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

fn unavailable(note: &str) -> Problem {
    Problem::with_note(Reason::ModelUnavailable, note)
}

impl Shared {
    pub(super) async fn prepare(&self, draft: &Draft) -> Result<Intent, Problem> {
        self.tab().wake();
        let (mut page, mut begun) = self.begin().await?;
        if begun.in_work_mode {
            self.drive("leaveWorkMode", Value::Null).await?;
            (page, begun) = self.begin().await?;
        }
        let mut chosen_model = None;
        if draft.choice.model.is_some() || draft.choice.effort.is_some() {
            chosen_model = self.choose(&draft.choice, &page).await?;
            (page, begun) = self.begin().await?;
        }

        let pasted = draft
            .document
            .as_ref()
            .filter(|document| document.text.len() <= LONGEST_PASTE);
        let mut expected = Expected {
            line: &draft.line,
            body: pasted.map(|document| document.text.as_str()),
            mention: draft.mention.as_deref(),
            research: draft.choice.deep_research,
            uploads: 0,
        };
        self.write_line(draft).await?;
        if pasted.is_some()
            && !self
                .tab()
                .call::<bool>("pasteBody", json!([expected]))
                .await?
        {
            // The editor changed the text, and a file cannot be changed.
            (page, begun) = self.begin().await?;
            expected.body = None;
            self.write_line(draft).await?;
        }
        let mut patience = SEND_ENABLED;
        if let (Some(Document { name, text }), None) = (&draft.document, expected.body) {
            self.tab()
                .call_within::<()>("upload", json!([name, text]), UPLOAD)
                .await?;
            (expected.uploads, patience) = (1, UPLOAD);
        }
        let token = ulid::Ulid::new().to_string();
        self.tab()
            .call_within::<()>(
                "seal",
                json!([token, expected, patience.as_millis()]),
                patience + CALL_DEADLINE,
            )
            .await?;

        // The picker's label names either a model or an effort.
        let (label, shown_effort) = page
            .picked
            .map_or((None, None), |picked| (Some(picked.label), picked.effort));
        let selected = ModelChoice {
            model: chosen_model.or(label.filter(|_| shown_effort.is_none())),
            effort: draft.choice.effort.or(shown_effort),
            deep_research: draft.choice.deep_research,
        };
        Ok(Intent {
            token,
            line: draft.line.clone(),
            url: self.memory().url.clone(),
            earlier_turns: begun.earlier_turns,
            selected,
        })
    }

    /// Leaves an empty, focused editor.
    async fn begin(&self) -> Result<(Snapshot, Begun), Problem> {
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
            .call("begin", json!([page.url, editor.draft]))
            .await?;
        Ok((page, begun))
    }

    async fn write_line(&self, draft: &Draft) -> Result<(), Problem> {
        if let Some(app) = &draft.mention {
            self.drive("mentionApp", json!(app)).await?;
        }
        if draft.choice.deep_research {
            self.drive("startResearch", Value::Null).await?;
        }
        self.tab().insert(&draft.line).await
    }

    /// Gives the page's name for the model. A choice counts only if the picker, opened anew, shows it.
    async fn choose(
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

    /// Gives a step of the page script the input that it asks for, until it is done.
    async fn drive(&self, step: &str, parameter: Value) -> Result<Value, Problem> {
        let tab = self.tab();
        for round in 0..MOST_INPUTS {
            match tab.call(step, json!([round, parameter])).await? {
                Need::Click(point) => tab.click(point).await?,
                Need::Key(key) => tab.press(&key).await?,
                Need::Type(text) => tab.insert(&text).await?,
                Need::Done(value) => return Ok(value),
            }
        }
        Err(Problem::with_note(
            Reason::UnknownLayout,
            format!("the step `{step}` did not come to an end"),
        ))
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
