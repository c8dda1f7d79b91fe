//! Searches a window's tree of controls, and describes those that it finds.

use std::time::{Duration, Instant};

use crate::{
    Result,
    engine::{Engine, has_part},
    memory::{Frame, Seen},
    platform::{Control, MAX_CHILDREN, Platform, Window, quoted},
};

const MAX_VISITS: usize = 5000;
const SEARCH_TIME: Duration = Duration::from_secs(8);

pub struct Filter<'a> {
    pub matching: Option<&'a str>,
    pub role: Option<&'a str>,
}

impl Filter<'_> {
    fn admits(&self, control: &Control) -> bool {
        let Control { name, role, .. } = control;
        // Skip containers that exist only for layout, which would fill the list.
        let is_of_use =
            !name.is_empty() || control.focusable || control.editable || has_part(role, "combo");
        (is_of_use || self.role.is_some())
            && self.role.is_none_or(|part| has_part(role, part))
            && (self.matching).is_none_or(|part| has_part(name, part) || has_part(role, part))
    }
}

pub struct Found<Handle> {
    pub controls: Vec<Seen<Handle>>,
    /// Whether the whole tree was searched. If not, a missing control may still exist.
    pub complete: bool,
}

impl<P: Platform> Engine<'_, P> {
    /// Finds up to `most` matching controls, in reading order.
    pub fn search(
        &self,
        window: &Window,
        filter: &Filter,
        most: usize,
    ) -> Result<Found<P::Handle>> {
        let end = self.deadline.min(Instant::now() + SEARCH_TIME);
        let (mut controls, mut complete) = (Vec::new(), true);
        let mut pending = vec![self.platform.root(window)?];
        let mut visits = 0;
        while let Some(handle) = pending.pop() {
            visits += 1;
            if controls.len() == most || visits > MAX_VISITS || Instant::now() > end {
                complete = false;
                break;
            }
            let Ok(control) = self.platform.describe(&handle, window) else {
                complete = false;
                continue;
            };
            if !control.showing {
                continue;
            }
            // The children of a password field may spell out its text.
            if !control.secret {
                let children = self.platform.children(&handle);
                complete &= children.as_ref().is_ok_and(|all| all.len() < MAX_CHILDREN);
                pending.extend(children.unwrap_or_default().into_iter().rev());
            }
            let is_root = visits == 1;
            if !is_root && filter.admits(&control) {
                let window = window.clone();
                controls.push(Seen {
                    handle,
                    control,
                    window,
                });
            }
        }
        Ok(Found { controls, complete })
    }

    /// Assigns the control a ref, and returns the line that describes it.
    pub fn describe_with_ref(&mut self, seen: Seen<P::Handle>, frame: Option<&Frame>) -> String {
        let control = &seen.control;
        let role = control.role.replace(|c: char| !c.is_alphanumeric(), "_");
        let mut line = format!("{role:.40} {}", quoted(&control.name));
        if control.editable
            && !control.secret
            && let Some(text) = self.platform.text_of(&seen.handle)
        {
            line += &format!(" value={}", quoted(&text));
        }
        if let Some(center) = frame.and_then(|frame| frame.center_of(control.bounds)) {
            line += &format!(" image_center={center}");
        }
        let flags = [
            (control.secret, " password"),
            (control.focused, " focused"),
            (control.checked, " checked"),
            (!control.enabled, " disabled"),
        ];
        line.extend(
            flags
                .into_iter()
                .filter_map(|(is_on, word)| is_on.then_some(word)),
        );
        format!("{} {line}", self.memory.add_ref(self.owner, seen))
    }
}
