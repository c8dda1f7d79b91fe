//! All that is asked of an operating system.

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
pub const MOST_CHILDREN: usize = 500;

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
    /// While it shows, its program's other windows take no input.
    pub modal: bool,
}

impl Window {
    pub fn shares_program_with(&self, other: &Self) -> bool {
        self.id == other.id || (self.pid.is_some() && self.pid == other.pid)
    }
}

/// Another program's text, as one short line that cannot pass for a line of ours.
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
    /// If not, nothing inside it is either.
    pub showing: bool,
    pub enabled: bool,
    pub focusable: bool,
    pub focused: bool,
    pub checked: bool,
    pub editable: bool,
    /// A password field, or one that cannot be told from it.
    pub secret: bool,
}

/// A failure of the system itself.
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

    /// The primary one first.
    fn monitors(&self) -> Result<Vec<Rect>>;

    /// From front to back.
    fn windows(&self) -> Result<Vec<Window>>;

    /// What a click there would reach, which may be a menu that `windows` leaves out.
    fn window_at(&self, point: Point) -> Result<Option<Window>>;

    /// What a key would reach.
    fn keyboard_target(&self) -> Result<Option<Window>>;

    fn listens(&self, pid: u32, ports: &[u16]) -> Result<bool>;

    /// `area` lies on one monitor. The image has that monitor's density.
    fn capture(&self, area: Rect) -> Result<RgbImage>;

    /// Only asks; the window may come forward later, or never.
    fn focus(&self, window: &Window) -> Result<()>;

    fn root(&self, window: &Window) -> Result<Self::Handle>;

    fn children(&self, handle: &Self::Handle) -> Result<Vec<Self::Handle>>;

    /// Never reads what a field holds.
    fn describe(&self, handle: &Self::Handle, window: &Window) -> Result<Control>;

    fn text_of(&self, handle: &Self::Handle) -> Option<String>;

    /// False: it has no action that stands for a click.
    fn press(&self, handle: &Self::Handle) -> Result<bool>;

    fn set_text(&self, handle: &Self::Handle, text: &str) -> Result<()>;

    fn pointer(&mut self) -> Result<Point>;

    fn move_pointer(&mut self, to: Point) -> Result<()>;

    fn button(&mut self, button: Button, down: bool) -> Result<()>;

    /// Whether a press of ours is still on its way to its program, where keys could overtake it.
    fn withholds_press(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// In notches of the wheel, to the right and down.
    fn scroll(&mut self, notches: Point) -> Result<()>;

    fn key(&mut self, key: Key, down: bool) -> Result<()>;

    /// `text` has no control characters.
    fn type_text(&mut self, text: &str) -> Result<()>;

    /// Ends an action, and gives programs the time to take it in.
    fn settle(&mut self);

    /// `None`: it holds no text.
    fn read_clipboard(&mut self) -> Result<Option<String>>;

    fn write_clipboard(&mut self, text: &str) -> Result<()>;
}
