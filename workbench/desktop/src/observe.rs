//! The `observe` tool, and the screenshot code that `computer` shares.

use std::time::Duration;

use handoff_protocol::{
    Error, ErrorCode,
    paging::{self, PAGE_WEIGHT},
    tools::{Image, Output},
};

use crate::{
    Need, Result,
    controls::Filter,
    engine::{Engine, has_part},
    geometry::Rect,
    input::{Look, What},
    memory::Frame,
    picture,
    platform::{Platform, Window, WindowId, quoted},
};

/// The size limit for a list, leaving room for the note that it was cut.
const LIST_WEIGHT: usize = PAGE_WEIGHT - 500;

#[derive(Default)]
pub struct Reply {
    pub lines: Vec<String>,
    images: Vec<Image>,
}

impl Reply {
    /// Adds as many lines as fit. Returns `false` if some did not.
    fn list(&mut self, lines: impl Iterator<Item = String>) -> bool {
        let weigh = |line: &String| paging::weight(line) + paging::weight("\n");
        let mut weight: usize = self.lines.iter().map(weigh).sum();
        for line in lines {
            weight += weigh(&line);
            if weight > LIST_WEIGHT {
                return false;
            }
            self.lines.push(line);
        }
        true
    }
}

impl From<Reply> for Output {
    fn from(reply: Reply) -> Self {
        Self {
            images: reply.images,
            ..reply.lines.join("\n").into()
        }
    }
}

pub fn never_appeared(title: &str, patience: Duration) -> Error {
    let (title, ms) = (quoted(title), patience.as_millis());
    let message = format!(
        "WINDOW_NOT_FOUND: No title had {title} within {ms} ms. Wait again, or list the windows \
         with what=windows."
    );
    Error::new(ErrorCode::NotFound, message)
}

pub fn window_matches(window: &Window, part: Option<&str>) -> bool {
    part.is_none_or(|part| has_part(&window.title, part) || has_part(&window.process, part))
}

impl<P: Platform> Engine<'_, P> {
    pub fn titled(&self, part: &str) -> Result<Option<WindowId>> {
        self.may_go_on(&[Need::Screen])?;
        let found = self.find_window(|window| has_part(&window.title, part))?;
        Ok(found.map(|window| window.id))
    }

    pub fn observe(&mut self, look: &Look) -> Result<Output> {
        self.may_go_on(&[Need::Screen])?;
        let mut reply = Reply::default();
        if look.what == What::Windows {
            if look.screenshot {
                self.show_all(look.max_width, &mut reply)?;
            }
            self.list_windows(look, &mut reply)?;
            return Ok(reply.into());
        }
        let window = self.chosen_window(look.window)?;
        let frame = self.show(
            window.as_ref(),
            look.screenshot.then_some(look.max_width),
            &mut reply,
        )?;
        if let Some(window) = window {
            self.list_controls(&window, frame.as_ref(), look, &mut reply);
        }
        Ok(reply.into())
    }

    fn list_windows(&self, look: &Look, reply: &mut Reply) -> Result<()> {
        let mut windows = self.platform.windows()?;
        windows.retain(|window| window_matches(window, look.matching.as_deref()));
        reply
            .lines
            .push(format!("windows: {}, front to back", windows.len()));
        let lines = windows
            .iter()
            .take(look.max_elements)
            .map(Window::to_string);
        if !reply.list(lines) || windows.len() > look.max_elements {
            reply
                .lines
                .push("The list is cut. Narrow it with match.".into());
        }
        Ok(())
    }

    /// Lists a window's controls. A failure is only noted, because the window can still be used
    /// through its screenshot.
    fn list_controls(
        &mut self,
        window: &Window,
        frame: Option<&Frame>,
        look: &Look,
        reply: &mut Reply,
    ) {
        let filter = Filter {
            matching: look.matching.as_deref(),
            role: None,
        };
        let found = match self.search(window, &filter, look.max_elements) {
            Ok(found) => found,
            Err(error) => return reply.lines.push(format!("controls: none. {error}")),
        };
        reply
            .lines
            .push(format!("controls: {}", found.controls.len()));
        let lines = found
            .controls
            .into_iter()
            .map(|seen| self.describe_with_ref(seen, frame));
        if !reply.list(lines) || !found.complete {
            reply
                .lines
                .push("There may be more. Search with what=ui and match.".into());
        }
    }

    /// Describes a window and, if `max_width` is given, adds its screenshot. With no window, it
    /// shows the primary monitor.
    pub fn show(
        &mut self,
        window: Option<&Window>,
        max_width: Option<i32>,
        reply: &mut Reply,
    ) -> Result<Option<Frame>> {
        reply
            .lines
            .push(window.map_or("No window is in front.".into(), Window::to_string));
        let Some(max_width) = max_width else {
            return Ok(None);
        };
        let area = match window {
            Some(window) if window.hidden => Rect::default(),
            Some(window) => window.bounds,
            None => self
                .platform
                .monitors()?
                .first()
                .copied()
                .unwrap_or_default(),
        };
        let frame = self.show_area(area, window.cloned(), max_width, reply)?;
        if let Some(window) = window.filter(|window| frame.is_some() && !window.focused) {
            let all = self.platform.windows()?;
            let mut above = all.iter().take_while(|other| other.id != window.id);
            if above.any(|other| !other.hidden && other.bounds.overlap(area).is_some()) {
                reply
                    .lines
                    .push("Other windows cover some of it. Focus it to see it all.".into());
            }
        }
        Ok(frame)
    }

    pub fn show_all(&mut self, max_width: i32, reply: &mut Reply) -> Result<Option<Frame>> {
        let all = self.platform.monitors()?.into_iter().reduce(Rect::union);
        self.show_area(all.unwrap_or_default(), None, max_width, reply)
    }

    pub fn show_area(
        &mut self,
        area: Rect,
        window: Option<Window>,
        max_width: i32,
        reply: &mut Reply,
    ) -> Result<Option<Frame>> {
        let monitors = self.platform.monitors()?;
        let parts = || monitors.iter().filter_map(|monitor| monitor.overlap(area));
        let Some(area) = parts().reduce(Rect::union) else {
            reply
                .lines
                .push("No screenshot: it is not on the screen. Focus it first.".into());
            return Ok(None);
        };
        let pieces = parts().map(|part| Ok((part, self.platform.capture(part)?)));
        let image = picture::compose(area, pieces.collect::<Result<_>>()?, max_width);
        reply.images.push(picture::png(&image)?);
        let (width, height) = (image.width().cast_signed(), image.height().cast_signed());
        let frame = Frame {
            area,
            image: Rect::new(0, 0, width, height),
            monitors,
            window,
        };
        let id = self.memory.add_frame(self.owner, frame.clone());
        reply.lines.push(format!("frame: {id} {width}x{height}"));
        Ok(Some(frame))
    }
}
