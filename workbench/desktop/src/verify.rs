//! The condition that a batch waits for.

use handoff_protocol::Error;

use crate::{
    Need, Result,
    controls::Filter,
    engine::Engine,
    input::{Until, Verify},
    observe::window_matches,
    platform::{Platform, Window},
};

impl<P: Platform> Engine<'_, P> {
    pub fn holds(&self, verify: &Verify) -> Result<bool> {
        let windows = self.platform.windows()?;
        let matching = verify.matching.as_deref();
        let is_meant = |window: &&Window| {
            verify.window.is_none_or(|id| id == window.id) && window_matches(window, matching)
        };
        let mut meant = windows.iter().filter(is_meant);
        let should_show = match verify.until {
            Until::Foreground => return Ok(meant.any(|window| window.focused)),
            Until::WindowExists => return Ok(meant.next().is_some()),
            Until::WindowClosed => return Ok(meant.next().is_none()),
            Until::UiAppears => true,
            Until::UiDisappears => false,
        };
        let is_searched =
            |window: &&Window| verify.window.map_or(window.focused, |id| id == window.id);
        let Some(window) = windows.iter().find(is_searched) else {
            return Ok(!should_show);
        };
        let role = verify.role.as_deref();
        let found = self.search(window, &Filter { matching, role }, 1)?;
        Ok(match found.controls.is_empty() {
            true => !should_show && found.complete,
            false => should_show,
        })
    }

    pub fn await_condition(&mut self, verify: &Verify) -> Result<()> {
        // Keep waiting after an error, because a window that is opening or closing briefly has no
        // controls.
        let mut obstacle = None;
        let held = self.wait_until(&[Need::Screen], verify.patience(), |engine| {
            let held = engine.holds(verify);
            obstacle = held.clone().err();
            Ok(held.unwrap_or(false))
        })?;
        if held {
            return Ok(());
        }
        Err(obstacle.unwrap_or_else(|| {
            let ms = verify.patience().as_millis();
            Error::conflict(format!("The condition did not come true within {ms} ms."))
        }))
    }
}
