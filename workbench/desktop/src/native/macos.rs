//! The macOS platform. Coordinates are in points, which are two pixels wide on a Retina screen.

use std::{collections::HashMap, process::Command, thread, time::Duration};

use handoff_macos_ax::raw::{self, AxError, Element, Setting, Value};
use handoff_protocol::Error;
use image::RgbImage;

use super::{devices::Devices, mac_keys, no_controls, not_settable, screens};
use crate::{
    Result,
    geometry::{Point, Rect},
    input::Button,
    keys::Key,
    platform::{Control, MAX_CHILDREN, Platform, Window, failed},
};

/// A fixed pause after each action, because macOS does not report when a program has read its
/// input.
const SETTLE_TIME: Duration = Duration::from_millis(50);
const TEXT_ROLES: [&str; 4] = [
    "AXTextField",
    "AXTextArea",
    "AXComboBox",
    "AXSecureTextField",
];
const TOGGLE_ROLES: [&str; 2] = ["AXCheckBox", "AXRadioButton"];
const LAYOUT_ROLES: [&str; 5] = [
    "AXGroup",
    "AXScrollArea",
    "AXSplitGroup",
    "AXLayoutArea",
    "AXUnknown",
];

pub struct Macos {
    system: Element,
    devices: Devices,
    /// Key codes cached for one action, so that the key that is released is the one that was
    /// pressed.
    key_codes: HashMap<Key, Key>,
}

fn ax_failed(doing: &'static str) -> impl Fn(AxError) -> Error {
    move |AxError(code)| failed(doing)(format!("accessibility error {code}"))
}

fn permitted(is_granted: bool, pane: &str) -> Result<()> {
    if is_granted {
        return Ok(());
    }
    let program = std::env::current_exe().unwrap_or_else(|_| "handoff".into());
    Err(Error::unavailable(format!(
        "PERMISSION_MISSING: macOS has not granted {pane}. In System Settings > Privacy & Security \
         > {pane}, switch on {} and the app that starts it, then run `handoff stop`.",
        program.display()
    )))
}

fn may_control() -> Result<()> {
    permitted(raw::is_trusted(false), "Accessibility")
}

/// Checks the Screen Recording permission. Without it, macOS silently returns the wallpaper and no
/// window titles.
fn may_see() -> Result<()> {
    permitted(raw::may_record_screen(), "Screen Recording")
}

fn attribute(element: &Element, name: &'static str) -> Value<Element> {
    let slot = element.read(&[name]).ok().and_then(|mut slots| slots.pop());
    slot.unwrap_or(Value::Absent)
}

fn bounds_of(element: &Element) -> Option<Rect> {
    let [x, y, width, height] = element.frame()?.map(|number| number as i32);
    Some(Rect::new(x, y, width, height))
}

fn application(window: &Window) -> Result<Element> {
    may_control()?;
    let application = window
        .pid
        .and_then(|pid| Element::application(pid.cast_signed()));
    application.ok_or_else(|| no_controls("The window's program has ended."))
}

impl Macos {
    /// The `wanted` window of `element`'s program. If there is none, as for a menu, returns a
    /// placeholder with the program's name.
    fn window_of(
        &self,
        element: Option<Element>,
        wanted: impl Fn(&Window) -> bool,
    ) -> Result<Option<Window>> {
        may_control()?;
        let mut windows = self.windows()?.into_iter();
        let Some(pid) = element.and_then(|element| element.pid()) else {
            return Ok(windows.find(wanted));
        };
        let found =
            windows.find(|window| window.pid == Some(pid.cast_unsigned()) && wanted(window));
        Ok(found.or_else(|| {
            let program = raw::program_of(pid).unwrap_or_default();
            Some(Window {
                pid: Some(pid.cast_unsigned()),
                process: program
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                ..Window::default()
            })
        }))
    }
}

impl Platform for Macos {
    type Handle = Element;

    fn connect() -> Result<Self> {
        let system = Element::system_wide().ok_or(AxError::FAILURE);
        Ok(Self {
            system: system.map_err(ax_failed("reach the desktop"))?,
            devices: Devices::default(),
            key_codes: HashMap::new(),
        })
    }

    fn check(&self) -> Result<()> {
        may_see().and(may_control())
    }

    fn monitors(&self) -> Result<Vec<Rect>> {
        screens::monitors()
    }

    fn windows(&self) -> Result<Vec<Window>> {
        may_see()?;
        let mut windows = screens::windows()?;
        // These two cover the whole screen but let clicks through.
        windows.retain(|window| !matches!(window.process.as_str(), "Dock" | "Window Server"));
        let front = windows.iter().find(|window| window.focused);
        let key_window = front.and_then(|front| {
            bounds_of(
                &attribute(&application(front).ok()?, "AXFocusedWindow")
                    .elements()
                    .pop()?,
            )
        });
        let is_key = |window: &&Window| window.focused && Some(window.bounds) == key_window;
        let focused = windows
            .iter()
            .find(is_key)
            .or(front)
            .map(|window| window.id);
        for window in &mut windows {
            window.focused = Some(window.id) == focused;
        }
        Ok(windows)
    }

    fn window_at(&self, point: Point) -> Result<Option<Window>> {
        let element = self.system.at(point.x as f32, point.y as f32);
        self.window_of(element, |window| window.bounds.contains(point))
    }

    fn keyboard_target(&self) -> Result<Option<Window>> {
        let application = attribute(&self.system, "AXFocusedApplication")
            .elements()
            .pop();
        self.window_of(application, |window| window.focused)
    }

    fn listens(&self, pid: u32, ports: &[u16]) -> Result<bool> {
        let mut lsof = Command::new("/usr/sbin/lsof");
        lsof.args([
            "-nP",
            "-a",
            "-iTCP",
            "-sTCP:LISTEN",
            "-Fn",
            "-p",
            &pid.to_string(),
        ]);
        Ok(screens::socket_list(&mut lsof)?
            .lines()
            .any(|line| screens::has_port(line, ports)))
    }

    fn capture(&self, area: Rect) -> Result<RgbImage> {
        may_see()?;
        screens::capture(area)
    }

    fn focus(&self, window: &Window) -> Result<()> {
        if let Ok(element) = self.root(window) {
            // Ignore errors: a panel supports neither, and comes forward with its application.
            let _ = element.set("AXMain", &Setting::On);
            let _ = element.perform("AXRaise");
        }
        let raised = application(window)?.set("AXFrontmost", &Setting::On);
        raised.map_err(ax_failed("focus the window"))
    }

    /// Finds the window by its bounds and title, because the accessibility API has no window ids.
    fn root(&self, window: &Window) -> Result<Element> {
        let mut all = attribute(&application(window)?, "AXWindows").elements();
        all.retain(|element| bounds_of(element) == Some(window.bounds));
        if all.len() > 1 {
            all.retain(|element| {
                attribute(element, "AXTitle")
                    .text()
                    .starts_with(&window.title)
            });
        }
        match <[Element; 1]>::try_from(all) {
            Ok([only]) => Ok(only),
            Err(_) => Err(no_controls(
                "This program does not show the window's controls.",
            )),
        }
    }

    fn children(&self, element: &Element) -> Result<Vec<Element>> {
        let slots = element
            .read(&["AXChildren"])
            .map_err(ax_failed("read the controls"))?;
        Ok(slots
            .into_iter()
            .flat_map(Value::elements)
            .take(MAX_CHILDREN)
            .collect())
    }

    fn describe(&self, element: &Element, _: &Window) -> Result<Control> {
        let names = [
            "AXRole",
            "AXSubrole",
            "AXTitle",
            "AXDescription",
            "AXEnabled",
            "AXFocused",
        ];
        let slots = element
            .read(&names)
            .and_then(|slots| slots.try_into().map_err(|_| AxError::FAILURE));
        let [role, subrole, title, description, enabled, focused]: [Value<Element>; 6] =
            slots.map_err(ax_failed("read a control"))?;
        let is_unsure = matches!(&subrole, Value::Failed(error) if !error.means_absent());
        let (role, subrole) = (role.text(), subrole.text());
        let is_one_of = |roles: &[&str]| roles.contains(&role.as_str());
        let editable = is_one_of(&TEXT_ROLES);
        let mut name = [title.text(), description.text()]
            .into_iter()
            .find(|text| !text.is_empty());
        if role == "AXStaticText" {
            name = name.or_else(|| Some(attribute(element, "AXValue").text()));
        }
        Ok(Control {
            name: name.unwrap_or_default(),
            bounds: bounds_of(element).unwrap_or_default(),
            showing: true,
            enabled: enabled.flag() != Some(false),
            focusable: focused.flag().is_some() && !is_one_of(&LAYOUT_ROLES),
            focused: focused.is_on(),
            checked: is_one_of(&TOGGLE_ROLES) && attribute(element, "AXValue").is_on(),
            editable,
            secret: role == "AXSecureTextField"
                || subrole == "AXSecureTextField"
                || (editable && is_unsure),
            role: role.trim_start_matches("AX").into(),
        })
    }

    fn text_of(&self, element: &Element) -> Option<String> {
        match attribute(element, "AXValue") {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    fn press(&self, element: &Element) -> Result<bool> {
        if !element
            .actions()
            .unwrap_or_default()
            .iter()
            .any(|name| name == "AXPress")
        {
            return Ok(false);
        }
        match element.press() {
            // A button that opens a modal dialog does not answer until that closes.
            Ok(()) | Err(AxError::NO_ANSWER) => Ok(true),
            Err(error) => Err(ax_failed("press the control")(error)),
        }
    }

    fn set_text(&self, element: &Element, text: &str) -> Result<()> {
        element
            .set("AXValue", &Setting::Text(text.into()))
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
        let coded = match self.key_codes.get(&key) {
            Some(coded) => *coded,
            None => {
                let program = std::env::current_exe().map_err(failed("find Handoff's program"))?;
                mac_keys::by_code(key, &program)?
            }
        };
        self.key_codes.insert(key, coded);
        self.devices.key(coded, down)
    }

    fn type_text(&mut self, text: &str) -> Result<()> {
        self.devices.type_text(text)
    }

    fn settle(&mut self) {
        self.devices.end_action();
        self.key_codes.clear();
        thread::sleep(SETTLE_TIME);
    }

    fn read_clipboard(&mut self) -> Result<Option<String>> {
        self.devices.read_clipboard()
    }

    fn write_clipboard(&mut self, text: &str) -> Result<()> {
        self.devices.write_clipboard(text)
    }
}
