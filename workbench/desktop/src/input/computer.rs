//! The arguments of `computer`.

use std::time::Duration;

use handoff_protocol::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    MAX_WAIT_MS,
    action::{Action, ActionInput},
    image_width, required, search_text, unused, within,
};
use crate::{Need, Result, geometry::Rect, platform::WindowId};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ComputerInput {
    /// All are checked before the first one runs.
    #[schemars(length(min = 1, max = 20))]
    actions: Vec<ActionInput>,
    /// The screenshot that coordinates are pixels of. Required with any coordinates.
    frame_id: Option<u64>,
    /// Something to wait for after the actions. The call fails if it does not come true.
    verify: Option<Verify>,
    /// End with a screenshot, by default of the window in front. Default false.
    capture_after: Option<bool>,
    /// A wider screenshot is scaled down to this. Default 1280.
    #[schemars(range(min = 320, max = 2560))]
    capture_max_width: Option<i32>,
    /// Capture the window with this id.
    capture_window: Option<WindowId>,
    /// Capture all monitors.
    capture_full: Option<bool>,
    /// Capture this part of the frame `frameId`, at up to the screen's full detail.
    capture_crop: Option<Rect>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Foreground,
    WindowExists,
    WindowClosed,
    UiAppears,
    UiDisappears,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum When {
    #[default]
    OnChange,
    Always,
    Never,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// foreground, window_exists and window_closed take `window` or `match`. ui_appears and ui_disappears take `match` or `role`.
    pub until: Until,
    /// A window's id. Controls are looked for in it, or else in the window in front.
    pub window: Option<WindowId>,
    /// Part of a window's title or process, or of a control's name or role. Case is ignored.
    #[serde(rename = "match")]
    #[schemars(length(min = 1, max = 300))]
    pub matching: Option<String>,
    /// Part of a control's role.
    #[schemars(length(min = 1, max = 300))]
    pub role: Option<String>,
    /// Default 2000.
    #[schemars(range(max = 10_000))]
    timeout_ms: Option<u64>,
    /// When to add a screenshot. on_change (the default): if the condition was false before the actions.
    pub capture: Option<When>,
}

impl Verify {
    fn timeout_ms(&self) -> u64 {
        self.timeout_ms.unwrap_or(2000)
    }

    pub fn patience(&self) -> Duration {
        Duration::from_millis(self.timeout_ms())
    }

    fn check(&self) -> Result<()> {
        within("verify.timeout_ms", self.timeout_ms(), 0..=10_000)?;
        search_text("verify.match", self.matching.as_deref())?;
        search_text("verify.role", self.role.as_deref())?;
        let matching = self.matching.as_ref().map(drop);
        if matches!(self.until, Until::UiAppears | Until::UiDisappears) {
            let role = self.role.as_ref().map(drop);
            return required("verify.match or verify.role", matching.or(role));
        }
        unused(
            "a condition on windows",
            &[("verify.role", self.role.is_some())],
        )?;
        required(
            "verify.window or verify.match",
            matching.or(self.window.map(drop)),
        )
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Subject {
    /// A window by id, or the one in front if `None`.
    Window(Option<WindowId>),
    Full,
    Crop(Rect),
}

#[derive(Debug)]
pub struct Capture {
    /// Whether to take a screenshot in any case. Otherwise `verify` decides.
    pub always: bool,
    pub subject: Subject,
    pub max_width: i32,
}

#[derive(Debug)]
pub struct Batch {
    pub actions: Vec<Action>,
    pub frame: Option<u64>,
    pub verify: Option<Verify>,
    pub capture: Capture,
}

impl Batch {
    pub fn needs(&self) -> Vec<Need> {
        let looks = self.capture.always || self.verify.is_some();
        let all = self.actions.iter().filter_map(Action::need);
        let mut needs: Vec<_> = all.chain(looks.then_some(Need::Screen)).collect();
        needs.sort_by_key(|need| *need as u8);
        needs.dedup();
        if needs.is_empty() {
            // A batch of only waits still needs a right, because it blocks other calls.
            needs.push(Need::Control);
        }
        needs
    }

    fn waits(&self) -> Duration {
        let waits = self.actions.iter().filter_map(|action| match action {
            Action::Wait(time) => Some(*time),
            _ => None,
        });
        waits
            .chain(self.verify.as_ref().map(Verify::patience))
            .sum()
    }
}

impl ComputerInput {
    fn capture(&self) -> Result<Capture> {
        let subjects = [
            self.capture_window.map(|id| Subject::Window(Some(id))),
            (self.capture_full == Some(true)).then_some(Subject::Full),
            self.capture_crop.map(Subject::Crop),
        ];
        let mut subjects = subjects.into_iter().flatten();
        let subject = subjects.next();
        if subjects.next().is_some() {
            return Err(Error::invalid(
                "Give only one of captureWindow, captureFull and captureCrop.",
            ));
        }
        let always = self.capture_after == Some(true);
        let is_shaped = subject.is_some() || self.capture_max_width.is_some();
        if is_shaped && !always && self.verify.is_none() {
            return Err(Error::invalid(
                "The capture options need a screenshot. Add captureAfter: true.",
            ));
        }
        Ok(Capture {
            always,
            subject: subject.unwrap_or(Subject::Window(None)),
            max_width: image_width("captureMaxWidth", self.capture_max_width)?,
        })
    }
}

impl TryFrom<ComputerInput> for Batch {
    type Error = Error;

    fn try_from(input: ComputerInput) -> Result<Self> {
        within("The number of actions", input.actions.len(), 1..=20)?;
        input.verify.iter().try_for_each(Verify::check)?;
        let capture = input.capture()?;
        let check = |(index, action): (usize, ActionInput)| {
            let placed = |error| Error::invalid(format!("actions[{index}]: {error}"));
            action.checked().map_err(placed)
        };
        let actions = input.actions.into_iter().enumerate().map(check);
        let batch = Self {
            actions: actions.collect::<Result<_>>()?,
            frame: input.frame_id,
            verify: input.verify,
            capture,
        };
        let waits = batch.waits().as_millis();
        within("The sum of all waits in ms", waits, 0..=MAX_WAIT_MS.into())?;
        Ok(batch)
    }
}
