//! The Linux platform. It speaks X11 and AT-SPI directly, so that the binary links no desktop
//! library.

mod atspi;
mod display;
mod process;
mod typing;
mod windows;

use std::time::Duration;

use image::RgbImage;
use x11rb::protocol::xproto::KeyButMask;

use self::{
    atspi::{Accessibility, Node},
    display::{Display, Outcome},
};
use super::devices::Devices;
use crate::{
    Result,
    geometry::{Point, Rect},
    input::Button,
    keys::Key,
    platform::{Control, Platform, Window, failed},
};

const SETTLE_TIME: Duration = Duration::from_secs(1);

pub struct Linux {
    display: Display,
    accessibility: Accessibility,
    devices: Devices,
    /// The buttons that Handoff pressed and has not yet seen released, as bits of the pointer's
    /// state.
    pressed: u16,
}

/// Tries a query up to three times, because a tooltip or menu may close between its requests.
fn with_retries<Value>(look: impl Fn() -> Outcome<Value>) -> Outcome<Value> {
    look().or_else(|_| look()).or_else(|_| look())
}

impl Platform for Linux {
    type Handle = Node;

    fn connect() -> Result<Self> {
        Ok(Self {
            display: Display::open()?,
            accessibility: Accessibility::default(),
            devices: Devices::default(),
            pressed: 0,
        })
    }

    fn is_connected(&self) -> bool {
        self.display.pointer().is_ok()
    }

    fn check(&self) -> Result<()> {
        self.display.check()?;
        self.accessibility.bus().map(drop)
    }

    fn monitors(&self) -> Result<Vec<Rect>> {
        self.display.monitors().map_err(failed("list the monitors"))
    }

    fn windows(&self) -> Result<Vec<Window>> {
        self.display.windows().map_err(failed("list the windows"))
    }

    fn window_at(&self, point: Point) -> Result<Option<Window>> {
        with_retries(|| self.display.window_at(point)).map_err(failed("tell which window is there"))
    }

    fn keyboard_target(&self) -> Result<Option<Window>> {
        with_retries(|| self.display.keyboard_target())
            .map_err(failed("tell which window has the focus"))
    }

    fn listens(&self, pid: u32, ports: &[u16]) -> Result<bool> {
        Ok(process::listens(pid, ports))
    }

    fn capture(&self, area: Rect) -> Result<RgbImage> {
        self.display
            .capture(area)
            .map_err(failed("capture the screen"))
    }

    fn focus(&self, window: &Window) -> Result<()> {
        self.display
            .activate(window.id)
            .map_err(failed("focus the window"))
    }

    fn root(&self, window: &Window) -> Result<Node> {
        self.accessibility.root(window)
    }

    fn children(&self, node: &Node) -> Result<Vec<Node>> {
        node.children().map_err(failed("read the controls"))
    }

    fn describe(&self, node: &Node, window: &Window) -> Result<Control> {
        node.describe(window).map_err(failed("read a control"))
    }

    fn text_of(&self, node: &Node) -> Option<String> {
        node.text().ok()
    }

    fn press(&self, node: &Node) -> Result<bool> {
        node.press().map_err(failed("press the control"))
    }

    fn set_text(&self, node: &Node, text: &str) -> Result<()> {
        node.set_text(text)
    }

    fn pointer(&mut self) -> Result<Point> {
        self.display.pointer().map_err(failed("find the pointer"))
    }

    fn move_pointer(&mut self, to: Point) -> Result<()> {
        self.devices.move_pointer(to)
    }

    fn button(&mut self, button: Button, down: bool) -> Result<()> {
        self.pressed |= u16::from(match button {
            Button::Left => KeyButMask::BUTTON1,
            Button::Middle => KeyButMask::BUTTON2,
            Button::Right => KeyButMask::BUTTON3,
        });
        self.devices.button(button, down)
    }

    /// A window manager that delays a press also delays the release, so the button still reads as
    /// down.
    fn withholds_press(&mut self) -> Result<bool> {
        if self.pressed != 0 {
            let state = self.display.pointer_state().map(u16::from);
            self.pressed &= state.map_err(failed("read the pointer's buttons"))?;
        }
        Ok(self.pressed != 0)
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        // The state has no bits for scrolling sideways.
        self.pressed |= u16::from(KeyButMask::BUTTON4 | KeyButMask::BUTTON5);
        self.devices.scroll(notches)
    }

    fn key(&mut self, key: Key, down: bool) -> Result<()> {
        self.devices.key(key, down)
    }

    fn type_text(&mut self, text: &str) -> Result<()> {
        typing::type_text(&self.display, self.devices.enigo()?, text).map_err(failed("type"))
    }

    fn settle(&mut self) {
        // Ignore errors, because the action may have closed the window.
        let _ = self.display.catch_up(SETTLE_TIME);
        self.devices.end_action();
    }

    fn read_clipboard(&mut self) -> Result<Option<String>> {
        self.devices.read_clipboard()
    }

    fn write_clipboard(&mut self, text: &str) -> Result<()> {
        self.devices.write_clipboard(text)
    }
}
