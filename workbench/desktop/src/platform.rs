//! The interface that each operating system implements.

use std::fmt;

use handoff_protocol::{Error, paging};
use image::RgbImage;

use crate::{
    Result,
    geometry::{Point, Rect},
    input::Button,
    keys::Key,
};

pub type WindowId = u32;

/// The most children of one control that are read. A table may have millions.
pub const MAX_CHILDREN: usize = 500;

#[derive(Debug, Clone, Default)]
pub struct Window {
    pub id: WindowId,
    pub pid: Option<u32>,
    pub process: String,
    pub title: String,
    pub bounds: Rect,
    pub focused: bool,
    /// Minimised, or on another workspace.
    pub hidden: bool,
    /// Whether it is a modal dialog, which blocks input to its program's other windows.
    pub modal: bool,
}

impl Window {
    pub fn shares_program_with(&self, other: &Self) -> bool {
        self.id == other.id || (self.pid.is_some() && self.pid == other.pid)
    }
}

/// Quotes another program's text as one short line, so that it cannot pass for a line that Handoff
/// wrote.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(paging::shortened(text, 200)).to_string()
}

impl fmt::Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (process, title) = (quoted(&self.process), quoted(&self.title));
        write!(
            out,
            "window: {} process={process} title={title} bounds={}",
            self.id, self.bounds
        )?;
        out.write_str(if self.focused { " foreground" } else { "" })?;
        out.write_str(if self.hidden { " hidden" } else { "" })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Control {
    pub role: String,
    pub name: String,
    pub bounds: Rect,
    /// Whether the control is visible. If not, neither are its children.
    pub showing: bool,
    pub enabled: bool,
    pub focusable: bool,
    pub focused: bool,
    pub checked: bool,
    pub editable: bool,
    /// Whether it is, or may be, a password field.
    pub secret: bool,
}

/// Makes the error for a failed system call.
pub fn failed<Cause: fmt::Display>(doing: &'static str) -> impl Fn(Cause) -> Error {
    move |cause| {
        Error::unavailable(format!(
            "DESKTOP_UNAVAILABLE: Could not {doing}: {cause}. Observe and try again; if it lasts, \
             the user can run `handoff doctor`."
        ))
    }
}

pub trait Platform: Sized {
    /// A control in another program.
    type Handle: Clone;

    fn connect() -> Result<Self>;

    fn is_connected(&self) -> bool {
        true
    }

    /// Fails if some part of the tools cannot work.
    fn check(&self) -> Result<()>;

    /// The monitors, primary first.
    fn monitors(&self) -> Result<Vec<Rect>>;

    /// The windows, from front to back.
    fn windows(&self) -> Result<Vec<Window>>;

    /// The window that a click at `point` would reach. It may be a menu that `windows` does not
    /// list.
    fn window_at(&self, point: Point) -> Result<Option<Window>>;

    /// The window that a key would reach.
    fn keyboard_target(&self) -> Result<Option<Window>>;

    fn listens(&self, pid: u32, ports: &[u16]) -> Result<bool>;

    /// Captures `area`, which must lie on one monitor, at that monitor's pixel density.
    fn capture(&self, area: Rect) -> Result<RgbImage>;

    /// Asks for a window to be focused. It may come forward later, or never.
    fn focus(&self, window: &Window) -> Result<()>;

    fn root(&self, window: &Window) -> Result<Self::Handle>;

    fn children(&self, handle: &Self::Handle) -> Result<Vec<Self::Handle>>;

    /// Describes a control, without reading a field's contents.
    fn describe(&self, handle: &Self::Handle, window: &Window) -> Result<Control>;

    fn text_of(&self, handle: &Self::Handle) -> Option<String>;

    /// Performs the control's click action. Returns `false` if it has none.
    fn press(&self, handle: &Self::Handle) -> Result<bool>;

    fn set_text(&self, handle: &Self::Handle, text: &str) -> Result<()>;

    fn pointer(&mut self) -> Result<Point>;

    fn move_pointer(&mut self, to: Point) -> Result<()>;

    fn button(&mut self, button: Button, down: bool) -> Result<()>;

    /// Whether a click is still on its way to its program, so that keys could overtake it.
    fn withholds_press(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Scrolls by notches of the wheel. Positive is right and down.
    fn scroll(&mut self, notches: Point) -> Result<()>;

    fn key(&mut self, key: Key, down: bool) -> Result<()>;

    /// Types `text`, which must have no control characters.
    fn type_text(&mut self, text: &str) -> Result<()>;

    /// Ends an action, and gives programs time to handle it.
    fn settle(&mut self);

    /// The clipboard's text, or `None` if it holds no text.
    fn read_clipboard(&mut self) -> Result<Option<String>>;

    fn write_clipboard(&mut self, text: &str) -> Result<()>;
}
