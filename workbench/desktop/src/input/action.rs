//! One action of a batch.

use std::time::Duration;

use handoff_protocol::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{required, short, unused, within};
use crate::{
    Need, Result,
    geometry::Point,
    keys::{self, Key},
    platform::WindowId,
};

const PIXELS_PER_NOTCH: u32 = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    ClickRef,
    SetValue,
    Click,
    DoubleClick,
    Move,
    Drag,
    Scroll,
    Type,
    Keypress,
    Focus,
    Wait,
    ReadClipboard,
    WriteClipboard,
}

/// An action as the model sends it. It is one flat object, because some hosts refuse a schema with
/// alternatives.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "An action. Give only the fields that its type takes.")]
pub struct ActionInput {
    /// With the fields that each takes: click_ref (ref), set_value (ref, text), click and double_click (x, y, button), move (x, y), drag (path, button), scroll (x, y, scroll_x, scroll_y), type (text), keypress (keys), focus (window), wait (ms), read_clipboard, write_clipboard (text).
    #[serde(rename = "type")]
    kind: Kind,
    /// A control's ref, from observe.
    #[serde(rename = "ref")]
    reference: Option<String>,
    /// At most 4000 characters for type, 20000 for set_value and 100000 for write_clipboard.
    text: Option<String>,
    /// Pixels from the left of the frame.
    x: Option<i32>,
    /// Pixels from the top of the frame.
    y: Option<i32>,
    /// Default left.
    button: Option<Button>,
    /// The button goes down at the first point and up at the last.
    #[schemars(length(min = 2, max = 64))]
    path: Option<Vec<Point>>,
    /// To the right; 100 is one notch of the wheel.
    #[schemars(range(min = -10_000, max = 10_000))]
    scroll_x: Option<i32>,
    /// Down; 100 is one notch of the wheel.
    #[schemars(range(min = -10_000, max = 10_000))]
    scroll_y: Option<i32>,
    /// Keys to hold together, such as ["ctrl", "s"].
    #[schemars(length(min = 1, max = 6))]
    keys: Option<Vec<String>>,
    /// The id of the window to bring to the front.
    window: Option<WindowId>,
    /// How long to wait. Default 2000.
    #[schemars(range(max = 10_000))]
    ms: Option<u64>,
}

/// A validated action. Its points are pixels of the batch's frame.
#[derive(Debug)]
pub enum Action {
    ClickRef(String),
    SetValue(String, String),
    Click {
        at: Point,
        button: Button,
        times: u8,
    },
    Move(Point),
    Drag(Vec<Point>, Button),
    Scroll {
        at: Point,
        notches: Point,
    },
    Type(String),
    Keypress(Vec<Key>),
    Focus(WindowId),
    Wait(Duration),
    ReadClipboard,
    WriteClipboard(String),
}

impl Action {
    pub fn need(&self) -> Option<Need> {
        match self {
            Self::Wait(_) => None,
            Self::ReadClipboard => Some(Need::ReadClipboard),
            Self::WriteClipboard(_) => Some(Need::WriteClipboard),
            _ => Some(Need::Control),
        }
    }

    pub fn points(&self) -> &[Point] {
        match self {
            Self::Click { at, .. } | Self::Move(at) | Self::Scroll { at, .. } => {
                std::slice::from_ref(at)
            }
            Self::Drag(path, _) => path,
            _ => &[],
        }
    }
}

fn notches(name: &str, pixels: Option<i32>) -> Result<i32> {
    let pixels = within(name, pixels.unwrap_or(0), -10_000..=10_000)?;
    Ok(pixels
        .unsigned_abs()
        .div_ceil(PIXELS_PER_NOTCH)
        .cast_signed()
        * pixels.signum())
}

impl ActionInput {
    fn take_point(&mut self) -> Result<Point> {
        Ok(Point {
            x: required("x", self.x.take())?,
            y: required("y", self.y.take())?,
        })
    }

    fn take_text(&mut self, most: usize) -> Result<String> {
        let text = required("text", self.text.take())?;
        short("text", &text, most)?;
        if text.contains('\0') {
            return Err(Error::invalid("text has a NUL character. Leave it out."));
        }
        Ok(text)
    }

    fn take_click(&mut self, times: u8) -> Result<Action> {
        let (at, button) = (self.take_point()?, self.button.take().unwrap_or_default());
        Ok(Action::Click { at, button, times })
    }

    /// Takes the fields that the action's type uses, leaving any others for `checked` to refuse.
    fn take(&mut self) -> Result<Action> {
        Ok(match self.kind {
            Kind::ClickRef => Action::ClickRef(required("ref", self.reference.take())?),
            Kind::SetValue => Action::SetValue(
                required("ref", self.reference.take())?,
                self.take_text(20_000)?,
            ),
            Kind::Click => self.take_click(1)?,
            Kind::DoubleClick => self.take_click(2)?,
            Kind::Move => Action::Move(self.take_point()?),
            Kind::Drag => {
                let path = required("path", self.path.take())?;
                within("The number of points", path.len(), 2..=64)?;
                Action::Drag(path, self.button.take().unwrap_or_default())
            }
            Kind::Scroll => {
                required("scroll_x or scroll_y", self.scroll_x.or(self.scroll_y))?;
                Action::Scroll {
                    at: self.take_point()?,
                    notches: Point {
                        x: notches("scroll_x", self.scroll_x.take())?,
                        y: notches("scroll_y", self.scroll_y.take())?,
                    },
                }
            }
            Kind::Type => {
                let text = self
                    .take_text(4000)?
                    .replace("\r\n", "\n")
                    .replace('\r', "\n");
                if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
                    return Err(Error::invalid(
                        "text has a control character. Use keypress.",
                    ));
                }
                Action::Type(text)
            }
            Kind::Keypress => {
                let names = required("keys", self.keys.take())?;
                within("The number of keys", names.len(), 1..=6)?;
                Action::Keypress(keys::chord(&names)?)
            }
            Kind::Focus => Action::Focus(required("window", self.window.take())?),
            Kind::Wait => {
                let ms = within("ms", self.ms.take().unwrap_or(2000), 0..=10_000)?;
                Action::Wait(Duration::from_millis(ms))
            }
            Kind::ReadClipboard => Action::ReadClipboard,
            Kind::WriteClipboard => Action::WriteClipboard(self.take_text(100_000)?),
        })
    }

    pub fn checked(mut self) -> Result<Action> {
        let action = self.take()?;
        let left = [
            ("ref", self.reference.is_some()),
            ("text", self.text.is_some()),
            ("x", self.x.is_some()),
            ("y", self.y.is_some()),
            ("button", self.button.is_some()),
            ("path", self.path.is_some()),
            ("scroll_x", self.scroll_x.is_some()),
            ("scroll_y", self.scroll_y.is_some()),
            ("keys", self.keys.is_some()),
            ("window", self.window.is_some()),
            ("ms", self.ms.is_some()),
        ];
        unused("this type of action", &left)?;
        Ok(action)
    }
}
