//! The Windows platform, with controls from UI Automation. Coordinates are in physical pixels.

use std::{
    env, os::windows::process::CommandExt, path::PathBuf, process::Command, thread, time::Duration,
};

use image::RgbImage;
use uiautomation::{
    UIAutomation, UIElement, UITreeWalker,
    patterns::{UIInvokePattern, UITogglePattern, UIValuePattern, UIWindowPattern},
    types::{self, Handle, ToggleState, WindowVisualState},
};

use super::{devices::Devices, no_controls, not_settable, screens};
use crate::{
    Result,
    geometry::{Point, Rect},
    input::Button,
    keys::Key,
    platform::{Control, MAX_CHILDREN, Platform, Window, failed},
};

/// A fixed pause after each action, because Windows does not report when a program has read its
/// input.
const SETTLE_TIME: Duration = Duration::from_millis(50);
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

pub struct Windows {
    automation: UIAutomation,
    walker: UITreeWalker,
    devices: Devices,
}

impl Windows {
    /// The top-level window that contains `element`. This may be a menu, which is not in the window
    /// list.
    fn window_of(&self, element: uiautomation::Result<UIElement>) -> Result<Option<Window>> {
        let top = element.and_then(|mut element| {
            let desktop = self.automation.get_root_element()?;
            while let Ok(parent) = self.walker.get_parent(&element) {
                if self.automation.compare_elements(&parent, &desktop)? {
                    break;
                }
                element = parent;
            }
            let handle: isize = element.get_native_window_handle()?.into();
            Ok((
                handle as u32,
                element.get_process_id()?,
                element.get_name()?,
            ))
        });
        let (id, pid, title) = top.map_err(failed("tell which window would get the input"))?;
        let windows = self.windows()?;
        let listed = windows.iter().find(|window| window.id == id).cloned();
        Ok(listed.or_else(|| {
            let sibling = windows.into_iter().find(|window| window.pid == Some(pid));
            Some(Window {
                id,
                pid: Some(pid),
                process: sibling.map(|window| window.process).unwrap_or_default(),
                title,
                ..Window::default()
            })
        }))
    }
}

fn describe(element: &UIElement) -> uiautomation::Result<Control> {
    let place = element.get_bounding_rectangle()?;
    let (left, top) = (place.get_left(), place.get_top());
    let value = element.get_pattern::<UIValuePattern>();
    let toggle = element.get_pattern::<UITogglePattern>();
    Ok(Control {
        role: format!("{:?}", element.get_control_type()?),
        name: element.get_name()?,
        bounds: Rect::new(
            left,
            top,
            place.get_right().saturating_sub(left),
            place.get_bottom().saturating_sub(top),
        ),
        showing: !element.is_offscreen()?,
        enabled: element.is_enabled()?,
        focusable: element.is_keyboard_focusable()?,
        focused: element.has_keyboard_focus()?,
        checked: matches!(
            toggle.and_then(|it| it.get_toggle_state()),
            Ok(ToggleState::On)
        ),
        editable: matches!(value.and_then(|it| it.is_readonly()), Ok(false)),
        secret: element.is_password()?,
    })
}

impl Platform for Windows {
    type Handle = UIElement;

    fn connect() -> Result<Self> {
        // Without DPI awareness, Windows scales some coordinates and not others. The call fails
        // harmlessly if it is already set.
        let _ = enigo::set_dpi_awareness();
        let automation = UIAutomation::new().map_err(failed("start UI Automation"))?;
        let walker = automation.get_control_view_walker();
        Ok(Self {
            walker: walker.map_err(failed("start UI Automation"))?,
            automation,
            devices: Devices::default(),
        })
    }

    fn check(&self) -> Result<()> {
        // A capture fails on a locked screen, and in a session that has no desktop.
        let corner = |monitor: &Rect| Rect::new(monitor.x, monitor.y, 1, 1);
        let primary = self.monitors()?.first().map(corner).unwrap_or_default();
        self.capture(primary).map(drop).map_err(|_| {
            handoff_protocol::Error::unavailable(
                "NO_DISPLAY: The screen cannot be captured. Unlock it, and start Handoff from the \
                 signed-in desktop, not as a service or over SSH.",
            )
        })
    }

    fn monitors(&self) -> Result<Vec<Rect>> {
        screens::monitors()
    }

    fn windows(&self) -> Result<Vec<Window>> {
        screens::windows()
    }

    fn window_at(&self, point: Point) -> Result<Option<Window>> {
        self.window_of(
            self.automation
                .element_from_point(types::Point::new(point.x, point.y)),
        )
    }

    fn keyboard_target(&self) -> Result<Option<Window>> {
        self.window_of(self.automation.get_focused_element())
    }

    fn listens(&self, pid: u32, ports: &[u16]) -> Result<bool> {
        let system =
            PathBuf::from(env::var_os("SystemRoot").unwrap_or_else(|| r"C:\Windows".into()));
        let mut netstat = Command::new(system.join(r"System32\netstat.exe"));
        let table = screens::socket_list(netstat.arg("-ano").creation_flags(CREATE_NO_WINDOW))?;
        // The state column is localised, so recognise a listener by its empty peer address.
        Ok(table
            .lines()
            .any(|row| match row.split_whitespace().collect::<Vec<_>>()[..] {
                ["TCP", local, peer, .., owner] => {
                    screens::has_port(local, ports)
                        && peer.ends_with(":0")
                        && owner.parse() == Ok(pid)
                }
                _ => false,
            }))
    }

    fn capture(&self, area: Rect) -> Result<RgbImage> {
        screens::capture(area)
    }

    fn focus(&self, window: &Window) -> Result<()> {
        let element = self.root(window)?;
        if window.hidden {
            let pattern = element.get_pattern::<UIWindowPattern>();
            let restored =
                pattern.and_then(|it| it.set_window_visual_state(WindowVisualState::Normal));
            restored.map_err(failed("restore the window"))?;
        }
        element.set_focus().map_err(failed("focus the window"))
    }

    fn root(&self, window: &Window) -> Result<UIElement> {
        let handle = Handle::from(window.id.cast_signed() as isize);
        let element = self.automation.element_from_handle(handle);
        element.map_err(|cause| {
            no_controls(&format!("UI Automation cannot read this window: {cause}."))
        })
    }

    fn children(&self, element: &UIElement) -> Result<Vec<UIElement>> {
        // UI Automation signals the end of the list with an error.
        let first = self.walker.get_first_child(element).ok();
        let all = std::iter::successors(first, |child| self.walker.get_next_sibling(child).ok());
        Ok(all.take(MAX_CHILDREN).collect())
    }

    fn describe(&self, element: &UIElement, _: &Window) -> Result<Control> {
        describe(element).map_err(failed("read a control"))
    }

    fn text_of(&self, element: &UIElement) -> Option<String> {
        element
            .get_pattern::<UIValuePattern>()
            .ok()?
            .get_value()
            .ok()
    }

    fn press(&self, element: &UIElement) -> Result<bool> {
        let pressed = if let Ok(button) = element.get_pattern::<UIInvokePattern>() {
            button.invoke()
        } else if let Ok(switch) = element.get_pattern::<UITogglePattern>() {
            switch.toggle()
        } else {
            return Ok(false);
        };
        pressed.map(|()| true).map_err(failed("press the control"))
    }

    fn set_text(&self, element: &UIElement, text: &str) -> Result<()> {
        let field = element.get_pattern::<UIValuePattern>();
        field
            .and_then(|field| field.set_value(text))
            .map_err(|_| not_settable())
    }

    fn pointer(&mut self) -> Result<Point> {
        self.devices.pointer()
    }

    fn move_pointer(&mut self, to: Point) -> Result<()> {
        self.devices.move_pointer(to)
    }

    fn button(&mut self, button: Button, down: bool) -> Result<()> {
        self.devices.button(button, down)
    }

    fn scroll(&mut self, notches: Point) -> Result<()> {
        self.devices.scroll(notches)
    }

    fn key(&mut self, key: Key, down: bool) -> Result<()> {
        self.devices.key(key, down)
    }

    fn type_text(&mut self, text: &str) -> Result<()> {
        self.devices.type_text(text)
    }

    fn settle(&mut self) {
        self.devices.end_action();
        thread::sleep(SETTLE_TIME);
    }

    fn read_clipboard(&mut self) -> Result<Option<String>> {
        self.devices.read_clipboard()
    }

    fn write_clipboard(&mut self, text: &str) -> Result<()> {
        self.devices.write_clipboard(text)
    }
}
