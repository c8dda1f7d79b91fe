//! The pointer, the keyboard and the clipboard, which are the same on every system.

use arboard::Clipboard;
use enigo::{Axis, Coordinate, Direction, Enigo, Keyboard, Mouse, Settings};

use crate::{Result, geometry::Point, input::Button, keys::Key, platform::failed};

#[derive(Default)]
pub struct Devices {
    /// Kept for one action only, because it caches the keyboard layout, which the user may change.
    enigo: Option<Enigo>,
    /// Kept open, because on X11 the clipboard's contents vanish when their writer closes.
    clipboard: Option<Clipboard>,
}

fn direction(down: bool) -> Direction {
    if down {
        Direction::Press
    } else {
        Direction::Release
    }
}

impl Devices {
    pub fn enigo(&mut self) -> Result<&mut Enigo> {
        let settings = Settings {
            linux_delay: 0,
            ..Settings::default()
        };
        let enigo = self.enigo.take().map_or_else(|| Enigo::new(&settings), Ok);
        Ok(self
            .enigo
            .insert(enigo.map_err(failed("take the keyboard and pointer"))?))
    }

    fn clipboard(&mut self) -> Result<&mut Clipboard> {
        let clipboard = self.clipboard.take().map_or_else(Clipboard::new, Ok);
        Ok(self
            .clipboard
            .insert(clipboard.map_err(failed("open the clipboard"))?))
    }

    pub fn end_action(&mut self) {
        self.enigo = None;
    }

    #[cfg(not(target_os = "linux"))]
    pub fn pointer(&mut self) -> Result<Point> {
        let (x, y) = self
            .enigo()?
            .location()
            .map_err(failed("find the pointer"))?;
        Ok(Point { x, y })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn type_text(&mut self, text: &str) -> Result<()> {
        self.enigo()?.text(text).map_err(failed("type"))
    }

    pub fn move_pointer(&mut self, to: Point) -> Result<()> {
        let moved = self.enigo()?.move_mouse(to.x, to.y, Coordinate::Abs);
        moved.map_err(failed("move the pointer"))
    }

    pub fn button(&mut self, button: Button, down: bool) -> Result<()> {
        let button = match button {
            Button::Left => enigo::Button::Left,
            Button::Right => enigo::Button::Right,
            Button::Middle => enigo::Button::Middle,
        };
        self.enigo()?
            .button(button, direction(down))
            .map_err(failed("click"))
    }

    pub fn scroll(&mut self, notches: Point) -> Result<()> {
        for (length, axis) in [(notches.x, Axis::Horizontal), (notches.y, Axis::Vertical)] {
            if length != 0 {
                self.enigo()?
                    .scroll(length, axis)
                    .map_err(failed("scroll"))?;
            }
        }
        Ok(())
    }

    pub fn key(&mut self, key: Key, down: bool) -> Result<()> {
        self.enigo()?
            .key(key, direction(down))
            .map_err(failed("press a key"))
    }

    pub fn read_clipboard(&mut self) -> Result<Option<String>> {
        match self.clipboard()?.get_text() {
            Err(arboard::Error::ContentNotAvailable) => Ok(None),
            read => read.map(Some).map_err(failed("read the clipboard")),
        }
    }

    pub fn write_clipboard(&mut self, text: &str) -> Result<()> {
        self.clipboard()?
            .set_text(text)
            .map_err(failed("write the clipboard"))
    }
}
