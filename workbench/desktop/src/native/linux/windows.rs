//! Windows, as the X server and its window manager know them.

use std::{
    thread,
    time::{Duration, Instant},
};

use x11rb::{
    CURRENT_TIME, NONE,
    connection::Connection,
    protocol::{
        Event,
        xproto::{
            AtomEnum, ChangeWindowAttributesAux, ClientMessageEvent, ConnectionExt as _, EventMask,
            InputFocus, MapState,
        },
    },
};

use super::{
    display::{Display, Outcome},
    process,
};
use crate::{geometry::Point, platform::Window};

/// The deepest that a window manager nests a program's window within its frame.
const DEEPEST_CLIENT: u8 = 3;
/// Marks a focus request as coming from a pager. Window managers obey those, but may ignore a
/// program's.
const FROM_PAGER: u32 = 2;

impl Display {
    fn text(&self, window: u32, property: impl Into<u32>) -> Outcome<String> {
        Ok(String::from_utf8_lossy(&self.bytes(window, property)?).into())
    }

    fn is_viewable(&self, window: u32) -> Outcome<bool> {
        Ok(self
            .server
            .get_window_attributes(window)?
            .reply()?
            .map_state
            == MapState::VIEWABLE)
    }

    fn describe(&self, id: u32) -> Outcome<Window> {
        let pid = self.numbers(id, self.atoms._NET_WM_PID)?.first().copied();
        let mut title = self.text(id, self.atoms._NET_WM_NAME)?;
        if title.is_empty() {
            title = self.text(id, AtomEnum::WM_NAME)?;
        }
        // Use the window class too. A sandboxed program's pid is from another namespace, and an
        // interpreter's name says little.
        let class = self.text(id, AtomEnum::WM_CLASS)?;
        let class = class.split('\0').nth(1).unwrap_or_default();
        let process = match pid.and_then(process::name) {
            Some(name) if class.is_empty() || name.eq_ignore_ascii_case(class) => name,
            Some(name) => format!("{name} ({class})"),
            None => class.into(),
        };
        Ok(Window {
            id,
            pid,
            process,
            title,
            bounds: self.bounds(id)?,
            focused: false,
            hidden: !self.is_viewable(id)?,
            modal: (self.numbers(id, self.atoms._NET_WM_STATE)?)
                .contains(&self.atoms._NET_WM_STATE_MODAL),
        })
    }

    pub fn windows(&self) -> Outcome<Vec<Window>> {
        let active = self.numbers(self.root, self.atoms._NET_ACTIVE_WINDOW)?;
        let stack = self.numbers(self.root, self.atoms._NET_CLIENT_LIST_STACKING)?;
        // Skip a window that cannot be described, as it has just closed.
        let windows = stack.iter().rev().filter_map(|id| self.describe(*id).ok());
        let mark = |window: Window| Window {
            focused: active.first() == Some(&window.id),
            ..window
        };
        Ok(windows.map(mark).collect())
    }

    fn is_client(&self, window: u32) -> Outcome<bool> {
        Ok(!self.bytes(window, self.atoms.WM_STATE)?.is_empty())
    }

    fn client_in(&self, window: u32, depth: u8) -> Outcome<Option<u32>> {
        if self.is_client(window)? {
            return Ok(Some(window));
        }
        if depth < DEEPEST_CLIENT {
            for child in self.server.query_tree(window)?.reply()?.children {
                if let Some(client) = self.client_in(child, depth + 1)? {
                    return Ok(Some(client));
                }
            }
        }
        Ok(None)
    }

    /// The window at a point. A title bar counts as part of its window.
    pub fn window_at(&self, point: Point) -> Outcome<Option<Window>> {
        let (x, y) = (point.x.try_into()?, point.y.try_into()?);
        let asked = self
            .server
            .translate_coordinates(self.root, self.root, x, y)?;
        match asked.reply()?.child {
            NONE => Ok(None),
            top => self
                .describe(self.client_in(top, 0)?.unwrap_or(top))
                .map(Some),
        }
    }

    /// The window with the keyboard focus. This asks the server, because the window manager's
    /// record may lag.
    pub fn keyboard_target(&self) -> Outcome<Option<Window>> {
        let mut window = self.server.get_input_focus()?.reply()?.focus;
        if window == NONE {
            return Ok(None);
        }
        if window == u32::from(InputFocus::POINTER_ROOT) || window == self.root {
            return self.window_at(self.pointer()?);
        }
        while !self.is_client(window)? {
            let parent = self.server.query_tree(window)?.reply()?.parent;
            if parent == self.root || parent == NONE {
                window = self.client_in(window, 0)?.unwrap_or(window);
                break;
            }
            window = parent;
        }
        self.describe(window).map(Some)
    }

    pub fn activate(&self, window: u32) -> Outcome<()> {
        let data = [FROM_PAGER, CURRENT_TIME, 0, 0, 0];
        let message = ClientMessageEvent::new(32, window, self.atoms._NET_ACTIVE_WINDOW, data);
        let manager = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        Ok(self
            .server
            .send_event(false, self.root, manager, message)?
            .check()?)
    }

    fn listen(&self, events: EventMask) -> Outcome<()> {
        let change = ChangeWindowAttributesAux::new().event_mask(events);
        self.server
            .change_window_attributes(self.root, &change)?
            .check()?;
        while self.server.poll_for_event()?.is_some() {}
        Ok(())
    }

    /// Waits until the focused program has read all input so far. It answers a ping only after
    /// earlier events.
    pub fn catch_up(&self, patience: Duration) -> Outcome<()> {
        let Some(Window { id, .. }) = self.keyboard_target()? else {
            return Ok(());
        };
        if !self
            .numbers(id, self.atoms.WM_PROTOCOLS)?
            .contains(&self.atoms._NET_WM_PING)
        {
            thread::sleep(Duration::from_millis(50));
            return Ok(());
        }
        self.listen(EventMask::SUBSTRUCTURE_NOTIFY)?;
        let answered = self.ping(id, Instant::now() + patience);
        self.listen(EventMask::NO_EVENT).and(answered)
    }

    fn ping(&self, window: u32, end: Instant) -> Outcome<()> {
        // The reply repeats the serial, which distinguishes it from the reply to an earlier ping.
        let serial = self.server.get_input_focus()?.sequence_number() as u32;
        let data = [self.atoms._NET_WM_PING, CURRENT_TIME, window, serial, 0];
        let message = ClientMessageEvent::new(32, window, self.atoms.WM_PROTOCOLS, data);
        self.server
            .send_event(false, window, EventMask::NO_EVENT, message)?
            .check()?;
        while Instant::now() < end && self.is_viewable(window)? {
            while let Some(event) = self.server.poll_for_event()? {
                if matches!(event, Event::ClientMessage(answer) if answer.data.as_data32() == data)
                {
                    return Ok(());
                }
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}
