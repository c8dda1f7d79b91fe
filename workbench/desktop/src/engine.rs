//! The state of one call, and the steps that both tools share.

use std::{
    thread,
    time::{Duration, Instant},
};

use handoff_protocol::{Error, ErrorCode};

use crate::{
    Need, Result,
    guard::Guard,
    memory::Memory,
    platform::{Platform, Window, WindowId},
};

/// How often a wait checks again. Waits poll, because no event is available on all three systems.
pub const POLL: Duration = Duration::from_millis(25);

pub struct Engine<'a, P: Platform> {
    pub platform: &'a mut P,
    pub memory: &'a mut Memory<P::Handle>,
    pub guard: Guard,
    pub owner: &'a str,
    pub permit: &'a dyn Fn(Need) -> Result<()>,
    pub deadline: Instant,
}

pub fn has_part(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

impl<P: Platform> Engine<'_, P> {
    pub fn may_go_on(&self, needs: &[Need]) -> Result<()> {
        needs.iter().copied().try_for_each(self.permit)?;
        if Instant::now() > self.deadline {
            return Err(Error::unavailable(
                "OUT_OF_TIME: This call used up its time. Send the rest in another.",
            ));
        }
        Ok(())
    }

    /// Polls until `holds` is true. Returns `false` on timeout.
    pub fn wait_until(
        &mut self,
        needs: &[Need],
        patience: Duration,
        mut holds: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let end = Instant::now() + patience;
        while !holds(self)? {
            let Some(left) = end.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            thread::sleep(left.min(POLL));
            self.may_go_on(needs)?;
        }
        Ok(true)
    }

    pub fn find_window(&self, wanted: impl Fn(&Window) -> bool) -> Result<Option<Window>> {
        Ok(self.platform.windows()?.into_iter().find(wanted))
    }

    pub fn window(&self, id: WindowId) -> Result<Window> {
        self.find_window(|window| window.id == id)?.ok_or_else(|| {
            let message = format!(
                "WINDOW_NOT_FOUND: There is no window {id}. List them with observe, what=windows."
            );
            Error::new(ErrorCode::NotFound, message)
        })
    }

    /// The window with that id, or else the one in front.
    pub fn chosen_window(&self, id: Option<WindowId>) -> Result<Option<Window>> {
        match id {
            Some(id) => self.window(id).map(Some),
            None => self.find_window(|window| window.focused),
        }
    }
}
