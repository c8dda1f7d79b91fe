//! The `computer` tool: checks a batch of actions against the screen, runs it and reports the
//! result.

use handoff_protocol::{
    Error,
    paging::{self, PAGE_WEIGHT},
    tools::Output,
};

use crate::{
    Need, Result,
    engine::Engine,
    input::{Action, Batch, Subject, When},
    memory::{Frame, Seen, stale_frame, unknown_ref},
    observe::Reply,
    platform::Platform,
};

/// The size limit for all of a batch's clipboard reads. It is halved because quoting can double a
/// text's size.
const CLIPBOARD_WEIGHT: usize = (PAGE_WEIGHT - 4000) / 2;

pub fn required(frame: Option<&Frame>) -> Result<&Frame> {
    frame.ok_or_else(|| {
        Error::invalid(
            "FRAME_REQUIRED: Coordinates are pixels of a screenshot. Take one with observe, and \
             give its id as frameId.",
        )
    })
}

fn clipboard_line(text: Option<String>, budget: usize) -> String {
    let Some(text) = text else {
        return "clipboard: no text".into();
    };
    let shown = paging::fitting(&text, budget);
    let line = format!("clipboard: {}", serde_json::Value::from(shown));
    if shown.len() == text.len() {
        return line;
    }
    let (shown, all) = (shown.chars().count(), text.chars().count());
    format!("{line} (the first {shown} of {all} characters)")
}

/// Adds the output so far to an error, because the clipboard may have changed by the time of a
/// retry.
fn with_lines(mut error: Error, reply: &Reply) -> Error {
    error
        .message
        .extend(reply.lines.iter().flat_map(|line| ["\n", line]));
    error
}

impl<P: Platform> Engine<'_, P> {
    pub fn run(&mut self, batch: &Batch) -> Result<Output> {
        let needs = batch.needs();
        self.may_go_on(&needs)?;
        let frame = batch
            .frame
            .map(|id| self.memory.frame(self.owner, id))
            .transpose()?;
        self.validate(batch, frame.as_ref())?;
        let verify = batch.verify.as_ref();
        let verify_captures =
            verify.is_some_and(|verify| match verify.capture.unwrap_or_default() {
                When::OnChange => !self.holds(verify).unwrap_or(false),
                When::Always => true,
                When::Never => false,
            });

        let total = batch.actions.len();
        let mut reply = Reply::default();
        self.perform_all(batch, frame.as_ref(), &mut reply)
            .map_err(|error| with_lines(error, &reply))?;
        if needs.contains(&Need::Control)
            && let Ok(pointer) = self.platform.pointer()
        {
            let in_frame = frame.iter().find(|frame| frame.area.contains(pointer));
            reply.lines.push(match in_frame {
                Some(frame) => format!(
                    "pointer: {} in the frame",
                    frame.area.map_point(pointer, frame.image)
                ),
                None => format!("pointer: {pointer} on the desktop"),
            });
        }
        if let Some(verify) = verify {
            self.await_condition(verify).map_err(|error| {
                let message = format!(
                    "POSTCONDITION_FAILED: All actions ran (completed_count={total}), so do not \
                     repeat them; observe instead. {error}"
                );
                with_lines(Error::new(error.code, message), &reply)
            })?;
            reply.lines.push("verified".into());
        }
        reply
            .lines
            .insert(0, format!("Done {total}/{total} actions."));
        // The actions have run, so a failed screenshot is only a note. An error would make the
        // model repeat them.
        if (batch.capture.always || verify_captures)
            && let Err(error) = self.capture_after(batch, frame.as_ref(), &mut reply)
        {
            reply.lines.push(format!("No screenshot. {error}"));
        }
        Ok(reply.into())
    }

    /// Checks everything that can be checked before the first action runs.
    fn validate(&mut self, batch: &Batch, frame: Option<&Frame>) -> Result<()> {
        for action in &batch.actions {
            for pixel in action.points() {
                required(frame)?.on_desktop(*pixel)?;
            }
            match action {
                Action::ClickRef(name) | Action::SetValue(name, _) => drop(self.resolve(name)?),
                Action::Focus(id) => self.admit(Some(&self.window(*id)?))?,
                _ => {}
            }
        }
        let mut uses_frame = batch
            .actions
            .iter()
            .any(|action| !action.points().is_empty());
        match batch.capture.subject {
            Subject::Crop(crop) => {
                required(frame)?.part_on_desktop(crop)?;
                uses_frame = true;
            }
            Subject::Window(Some(id)) => drop(self.window(id)?),
            _ => {}
        }
        match frame {
            Some(frame) if uses_frame => self.check_fresh(frame),
            _ => Ok(()),
        }
    }

    fn perform_all(
        &mut self,
        batch: &Batch,
        frame: Option<&Frame>,
        reply: &mut Reply,
    ) -> Result<()> {
        let needs = batch.needs();
        let is_read = |action: &&Action| matches!(action, Action::ReadClipboard);
        let budget = CLIPBOARD_WEIGHT / batch.actions.iter().filter(is_read).count().max(1);
        for (index, action) in batch.actions.iter().enumerate() {
            let done = self
                .may_go_on(&needs)
                .and_then(|()| self.perform(action, frame, &needs));
            if action.need() == Some(Need::Control) {
                self.platform.settle();
            }
            match done {
                Ok(text) if is_read(&action) => reply.lines.push(clipboard_line(text, budget)),
                Ok(_) => {}
                Err(error) if index == 0 => return Err(error),
                Err(error) => {
                    let message = format!(
                        "PARTIAL_BATCH: completed_count={index} failed_index={index}. Do not \
                         repeat the actions that were completed. {error}"
                    );
                    return Err(Error::new(error.code, message));
                }
            }
        }
        Ok(())
    }

    fn capture_after(
        &mut self,
        batch: &Batch,
        frame: Option<&Frame>,
        reply: &mut Reply,
    ) -> Result<()> {
        (self.permit)(Need::Screen)?;
        let width = batch.capture.max_width;
        match batch.capture.subject {
            Subject::Window(id) => self.show(self.chosen_window(id)?.as_ref(), Some(width), reply),
            Subject::Full => self.show_all(width, reply),
            Subject::Crop(crop) => {
                let frame = required(frame)?;
                self.check_fresh(frame)?;
                self.show_area(
                    frame.part_on_desktop(crop)?,
                    frame.window.clone(),
                    width,
                    reply,
                )
            }
        }
        .map(drop)
    }

    pub fn check_fresh(&self, frame: &Frame) -> Result<()> {
        if self.platform.monitors()? != frame.monitors {
            return Err(stale_frame(
                "The monitors have changed since that screenshot",
            ));
        }
        let Some(then) = &frame.window else {
            return Ok(());
        };
        match self.find_window(|now| now.id == then.id && now.pid == then.pid && !now.hidden)? {
            Some(now) if now.bounds == then.bounds => Ok(()),
            Some(_) => Err(stale_frame("Its window has moved or changed size")),
            None => Err(stale_frame("Its window is closed or hidden")),
        }
    }

    /// Looks up a control by its ref. Fails if it is no longer the control that was observed, or
    /// its window is protected.
    pub fn resolve(&mut self, name: &str) -> Result<Seen<P::Handle>> {
        let then = self.memory.seen(self.owner, name)?;
        let window =
            self.find_window(|now| now.id == then.window.id && now.pid == then.window.pid)?;
        let window = window.ok_or_else(|| unknown_ref(name, "was in a window that has closed"))?;
        self.admit(Some(&window))?;
        let control = self.platform.describe(&then.handle, &window).ok();
        let control = control
            .filter(|now| now.showing)
            .ok_or_else(|| unknown_ref(name, "is gone"))?;
        // Lists reuse their rows, and a button may turn from Save into Delete.
        if (&control.role, &control.name) != (&then.control.role, &then.control.name) {
            return Err(unknown_ref(name, "has another name or role now"));
        }
        Ok(Seen {
            handle: then.handle,
            control,
            window,
        })
    }
}
