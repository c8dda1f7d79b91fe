//! The arguments of `observe`.

use std::time::Duration;

use handoff_protocol::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_WAIT_MS, image_width, required, search_text, unused, within};
use crate::{Result, platform::WindowId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Active,
    Windows,
    Window,
    Ui,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObserveInput {
    /// active (the default): the window in front. windows: a list of all. window: the one named by `window`. ui: the controls of `window`, or of the one in front.
    what: Option<What>,
    /// A window's id, for window and ui.
    window: Option<WindowId>,
    /// For windows, part of a title or process. For ui, part of a control's name or role. Case is ignored.
    #[serde(rename = "match")]
    #[schemars(length(min = 1, max = 300))]
    matching: Option<String>,
    /// Wait for a window whose title has this part, and then look at that window.
    #[schemars(length(min = 1, max = 300))]
    wait_for: Option<String>,
    /// How long `wait_for` waits. Default 10000; one call waits 40000 at most.
    #[schemars(range(max = 60_000))]
    timeout_ms: Option<u64>,
    /// Default: true for active and window, false for windows and ui.
    screenshot: Option<bool>,
    /// A wider screenshot is scaled down to this. Default 1280.
    #[schemars(range(min = 320, max = 2560))]
    max_width: Option<i32>,
    /// The most controls or windows to list. Default 60.
    #[schemars(range(min = 1, max = 100))]
    max_elements: Option<usize>,
}

#[derive(Debug)]
pub struct Look {
    pub what: What,
    pub window: Option<WindowId>,
    pub matching: Option<String>,
    pub wait_for: Option<(String, Duration)>,
    pub screenshot: bool,
    pub max_width: i32,
    pub max_elements: usize,
}

impl Look {
    /// Ends the wait, and looks at the awaited window unless the call named another.
    pub fn found(&mut self, awaited: WindowId) {
        self.wait_for = None;
        self.window = self.window.or(Some(awaited));
    }
}

impl TryFrom<ObserveInput> for Look {
    type Error = Error;

    fn try_from(input: ObserveInput) -> Result<Self> {
        let what = input.what.unwrap_or(match input.window {
            Some(_) => What::Window,
            None => What::Active,
        });
        let shows = matches!(what, What::Active | What::Window);
        let takes_window = matches!(what, What::Window | What::Ui);
        unused(
            &format!("what={what:?}").to_lowercase(),
            &[
                ("window", input.window.is_some() && !takes_window),
                ("match", input.matching.is_some() && shows),
            ],
        )?;
        if input.wait_for.is_none() {
            unused(
                "a call without wait_for",
                &[("timeout_ms", input.timeout_ms.is_some())],
            )?;
            if what == What::Window {
                required("window", input.window)?;
            }
        }
        search_text("match", input.matching.as_deref())?;
        search_text("wait_for", input.wait_for.as_deref())?;
        let timeout = within("timeout_ms", input.timeout_ms.unwrap_or(10_000), 0..=60_000)?;
        let patience = Duration::from_millis(timeout.min(MAX_WAIT_MS));
        Ok(Self {
            what,
            window: input.window,
            matching: input.matching,
            wait_for: input.wait_for.map(|title| (title, patience)),
            screenshot: input.screenshot.unwrap_or(shows),
            max_width: image_width("max_width", input.max_width)?,
            max_elements: within("max_elements", input.max_elements.unwrap_or(60), 1..=100)?,
        })
    }
}
