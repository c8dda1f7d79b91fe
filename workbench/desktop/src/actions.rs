//! Performs one action. Every click and key is checked against the window that it would reach at
//! that moment.

use std::{thread, time::Duration};

use handoff_protocol::Error;

use crate::{
    Need, Result,
    batch::required,
    engine::Engine,
    geometry::Point,
    guard,
    input::{Action, Button},
    keys::{self, Key},
    memory::{Frame, Seen},
    platform::{Platform, Window},
};

const CONTROL: &[Need] = &[Need::Control];
/// The number of characters typed between checks of the focus and the policy.
const BURST: usize = 16;
/// Programs treat a drag as a click unless the pointer moves in several steps over some time.
const LEAST_DRAG_STEPS: usize = 8;
const DRAG_PACE: Duration = Duration::from_millis(10);
/// How long to wait for the pointer. A window manager freezes it while handling a click, and may be
/// busy for seconds.
const POINTER_TIME: Duration = Duration::from_secs(30);
const FOCUS_TIME: Duration = Duration::from_secs(10);
/// How long to wait for focus after a click. It is short, because a click on a panel or palette
/// moves no focus.
const CLICK_FOCUS_TIME: Duration = Duration::from_secs(1);

impl<P: Platform> Engine<'_, P> {
    /// Performs an action, and returns the clipboard's text if the action read it.
    pub fn perform(
        &mut self,
        action: &Action,
        frame: Option<&Frame>,
        needs: &[Need],
    ) -> Result<Option<String>> {
        let place = |pixel: &Point| required(frame)?.on_desktop(*pixel);
        if action.need() == Some(Need::Control) {
            // An earlier call may have given up waiting for its click to be delivered.
            self.await_press()?;
        }
        if !action.points().is_empty() {
            self.check_fresh(required(frame)?)?;
        }
        let meant = frame.and_then(|frame| frame.window.as_ref());
        match action {
            Action::ClickRef(name) => self.click_ref(name)?,
            Action::SetValue(name, text) => {
                let seen = self.usable(name)?;
                self.platform.set_text(&seen.handle, text)?;
            }
            Action::Click { at, button, times } => {
                self.click(place(at)?, meant, *button, *times)?
            }
            Action::Move(to) => drop(self.point_at(place(to)?, meant)?),
            Action::Drag(path, button) => {
                let path = path.iter().map(place).collect::<Result<Vec<_>>>()?;
                self.drag(&path, meant, *button)?;
            }
            Action::Scroll { at, notches } => {
                self.point_at(place(at)?, meant)?;
                self.platform.scroll(*notches)?;
                self.await_press()?;
            }
            Action::Type(text) => self.type_text(text)?,
            Action::Keypress(chord) => self.keypress(chord)?,
            Action::Focus(id) => self.focus(&self.window(*id)?)?,
            Action::Wait(time) => drop(self.wait_until(needs, *time, |_| Ok(false))?),
            Action::ReadClipboard => return self.platform.read_clipboard(),
            Action::WriteClipboard(text) => self.platform.write_clipboard(text)?,
        }
        Ok(None)
    }

    pub fn admit(&mut self, target: Option<&Window>) -> Result<()> {
        target.map_or(Ok(()), |window| self.guard.admit(self.platform, window))
    }

    fn usable(&mut self, name: &str) -> Result<Seen<P::Handle>> {
        let seen = self.resolve(name)?;
        // Refuse a control behind a modal dialog. The accessibility bus could reach it, but a
        // person could not.
        let dialog = self.find_window(|other| {
            other.modal && !other.hidden && other.shares_program_with(&seen.window)
        })?;
        if let Some(dialog) = dialog.filter(|dialog| dialog.id != seen.window.id) {
            return Err(Error::conflict(format!(
                "WINDOW_COVERED: A dialog, window {}, holds this program. Observe and answer it first.",
                dialog.id
            )));
        }
        if !seen.control.enabled {
            return Err(Error::conflict(format!(
                "CONTROL_DISABLED: {name} is disabled. Observe the window to see what it waits for."
            )));
        }
        Ok(seen)
    }

    fn click_ref(&mut self, name: &str) -> Result<()> {
        let Seen {
            handle,
            control,
            window,
        } = self.usable(name)?;
        // A text field's default action is Enter, so it gets a real click instead.
        if !control.editable && self.platform.press(&handle)? {
            return Ok(());
        }
        let shown = control
            .bounds
            .overlap(window.bounds)
            .filter(|_| !window.hidden);
        let shown = shown.ok_or_else(|| {
            Error::conflict(format!(
                "OUT_OF_FRAME: {name} is out of view. Focus its window, or scroll to it."
            ))
        })?;
        self.click(shown.center(), Some(&window), Button::Left, 1)
    }

    /// The window at `point`. Fails if it is protected, or belongs to a different program from the
    /// window that was `meant`.
    fn target_at(&mut self, point: Point, meant: Option<&Window>) -> Result<Option<Window>> {
        let target = self.platform.window_at(point)?;
        self.admit(target.as_ref())?;
        if let (Some(target), Some(meant)) = (&target, meant)
            && !target.shares_program_with(meant)
            // A menu may not report its process, so allow an unlisted window without one.
            && (target.pid.is_some() || self.find_window(|listed| listed.id == target.id)?.is_some())
        {
            return Err(Error::conflict(format!(
                "WINDOW_COVERED: Another window is in front of window {} there. Focus it first.",
                meant.id
            )));
        }
        Ok(target)
    }

    fn point_at(&mut self, point: Point, meant: Option<&Window>) -> Result<Option<Window>> {
        self.target_at(point, meant)?;
        self.move_pointer(point)?;
        let now = self.platform.pointer()?;
        self.target_at(now, meant)
    }

    fn move_pointer(&mut self, point: Point) -> Result<()> {
        self.platform.move_pointer(point)?;
        // The system may confine the pointer, and the user may move it.
        let arrived = self.wait_until(CONTROL, POINTER_TIME, |engine| {
            let now = engine.platform.pointer()?;
            Ok(now.x.abs_diff(point.x) <= 1 && now.y.abs_diff(point.y) <= 1)
        })?;
        if !arrived {
            return Err(Error::conflict(
                "POINTER_HELD: The pointer did not go there, so the action stopped. The user or a \
                 program may be holding it; try again.",
            ));
        }
        Ok(())
    }

    /// Holds a button down during `meanwhile`, and releases it even if that fails.
    fn holding(
        &mut self,
        button: Button,
        meanwhile: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let done = self
            .platform
            .button(button, true)
            .and_then(|()| meanwhile(self));
        done.and(self.platform.button(button, false))
    }

    fn click(
        &mut self,
        point: Point,
        meant: Option<&Window>,
        button: Button,
        times: u8,
    ) -> Result<()> {
        let target = self.point_at(point, meant)?;
        let is_behind = |window: &Window| {
            !window.focused && target.as_ref().is_some_and(|hit| hit.id == window.id)
        };
        let behind = self.find_window(is_behind)?;
        for time in 0..times {
            if time > 0 {
                // The first click may have closed the window, and uncovered another.
                self.target_at(point, None)?;
            }
            self.holding(button, |_| Ok(()))?;
        }
        self.await_press()?;
        // Wait for the focus, or the next keys would go to the previous window.
        if let Some(window) = behind {
            self.comes_forward(&window, CLICK_FOCUS_TIME)?;
        }
        Ok(())
    }

    fn drag(&mut self, path: &[Point], meant: Option<&Window>, button: Button) -> Result<()> {
        for point in path {
            self.target_at(*point, None)?;
        }
        self.point_at(path[0], meant)?;
        let steps = LEAST_DRAG_STEPS.div_ceil(path.len() - 1) as i32;
        self.holding(button, |engine| {
            for (from, to) in path.iter().zip(&path[1..]) {
                engine.may_go_on(CONTROL)?;
                for step in 1..=steps {
                    let between = |from: i32, to: i32| from + (to - from) * step / steps;
                    let point = Point {
                        x: between(from.x, to.x),
                        y: between(from.y, to.y),
                    };
                    // Check every step, because a failure releases the button wherever the pointer
                    // is.
                    engine.target_at(point, None)?;
                    engine.move_pointer(point)?;
                    thread::sleep(DRAG_PACE);
                }
            }
            Ok(())
        })?;
        self.await_press()
    }

    /// Waits until the last click has been delivered. Otherwise the next keys could reach the
    /// control that had the focus before.
    fn await_press(&mut self) -> Result<()> {
        let is_passed_on = |engine: &mut Self| Ok(!engine.platform.withholds_press()?);
        let error = match self.wait_until(CONTROL, POINTER_TIME, is_passed_on) {
            Ok(true) => return Ok(()),
            Ok(false) => Error::conflict(
                "POINTER_HELD: The window manager or the user is holding the button.",
            ),
            Err(error) => error,
        };
        let warning = "The last click was sent and may yet land; observe before you repeat it.";
        Err(Error::new(error.code, format!("{error} {warning}")))
    }

    fn comes_forward(&mut self, window: &Window, patience: Duration) -> Result<bool> {
        self.wait_until(CONTROL, patience, |engine| {
            let front = engine.find_window(|other| other.focused)?;
            Ok(front.is_some_and(|front| front.id == window.id))
        })
    }

    fn focus(&mut self, window: &Window) -> Result<()> {
        self.admit(Some(window))?;
        self.platform.focus(window)?;
        if self.comes_forward(window, FOCUS_TIME)? {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "FOCUS_FAILED: Window {} did not come to the front. A dialog may be holding the focus; \
             observe the active window.",
            window.id
        )))
    }

    fn keyboard_target(&mut self) -> Result<Option<Window>> {
        let target = self.platform.keyboard_target()?;
        self.admit(target.as_ref())?;
        Ok(target)
    }

    fn keypress(&mut self, chord: &[Key]) -> Result<()> {
        let target = self.keyboard_target()?;
        if target.as_ref().is_some_and(guard::is_browser) && keys::changes_tabs(chord) {
            return Err(Error::conflict(
                "BROWSER_TAB_CHORD: That shortcut opens, closes or switches a browser's tabs or \
                 windows, and one of them may be this chat. Click the tab or button that you mean.",
            ));
        }
        let mut tried = 0;
        let mut done = chord.iter().try_for_each(|key| {
            tried += 1;
            self.platform.key(*key, true)
        });
        for key in chord[..tried].iter().rev() {
            done = done.and(self.platform.key(*key, false));
        }
        done
    }

    fn type_text(&mut self, text: &str) -> Result<()> {
        let characters: Vec<char> = text.chars().collect();
        let runs = characters.chunk_by(|a, b| !a.is_control() && !b.is_control());
        let mut typed = 0;
        for burst in runs.flat_map(|run| run.chunks(BURST)) {
            self.type_burst(burst).map_err(|error| match typed {
                0 => error,
                _ => Error::new(
                    error.code,
                    format!("{error} {typed} characters were typed."),
                ),
            })?;
            typed += burst.len();
        }
        Ok(())
    }

    fn type_burst(&mut self, burst: &[char]) -> Result<()> {
        self.may_go_on(CONTROL)?;
        let key = match burst {
            ['\n'] => Key::Return,
            ['\t'] => Key::Tab,
            _ => {
                self.keyboard_target()?;
                return self.platform.type_text(&String::from_iter(burst));
            }
        };
        // Enter and Tab may move the focus, so let the program handle them before typing more.
        self.keypress(&[key])?;
        self.platform.settle();
        Ok(())
    }
}
