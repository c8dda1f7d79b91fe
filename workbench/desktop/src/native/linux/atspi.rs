//! Reads and operates controls over the accessibility bus (AT-SPI).

use std::{cell::RefCell, env, time::Duration};

use handoff_protocol::Error;
use serde::{Serialize, de::DeserializeOwned};
use zbus::{
    blocking::{Connection, connection::Builder},
    zvariant::{DynamicType, OwnedObjectPath, OwnedValue, Type, Value},
};

use crate::{
    Result,
    geometry::Rect,
    native::{no_controls, not_settable},
    platform::{Control, MAX_CHILDREN, Window},
};

const CALL_TIME: Duration = Duration::from_secs(5);
const ACCESSIBLE: &str = "org.a11y.atspi.Accessible";
const ACTION: &str = "org.a11y.atspi.Action";
const TEXT: &str = "org.a11y.atspi.Text";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const CLICKS: [&str; 6] = ["click", "press", "toggle", "jump", "check", "uncheck"];
const PASSWORD_ROLE: u32 = 40;
const WINDOW_COORDINATES: u32 = 1;
const LONGEST_VALUE: i32 = 300;

/// The numbers of the bits in a state set.
#[derive(Clone, Copy)]
enum State {
    Active = 1,
    Checked = 4,
    Editable = 7,
    Focusable = 11,
    Focused = 12,
    Sensitive = 24,
    Showing = 25,
}

/// A program's name on the bus, and an object's path in it.
type Address = (String, OwnedObjectPath);

fn call<Reply: DeserializeOwned + Type>(
    bus: &Connection,
    (program, path): (&str, &str),
    (interface, method): (&str, &str),
    arguments: &(impl Serialize + DynamicType),
) -> zbus::Result<Reply> {
    let reply = bus.call_method(Some(program), path, Some(interface), method, arguments)?;
    reply.body().deserialize()
}

fn connect() -> zbus::Result<Connection> {
    let address = env::var("AT_SPI_BUS_ADDRESS").or_else(|_| {
        let session = Builder::session()?.method_timeout(CALL_TIME).build()?;
        call(
            &session,
            ("org.a11y.Bus", "/org/a11y/bus"),
            ("org.a11y.Bus", "GetAddress"),
            &(),
        )
    })?;
    Builder::address(address.as_str())?
        .method_timeout(CALL_TIME)
        .build()
}

#[derive(Default)]
pub struct Accessibility {
    bus: RefCell<Option<Connection>>,
}

impl Accessibility {
    pub fn bus(&self) -> Result<Connection> {
        let bus = self.bus.take().map_or_else(connect, Ok).map_err(|cause| {
            Error::unavailable(format!(
                "NO_CONTROLS: The accessibility bus cannot be reached ({cause}), so only \
                 screenshots and coordinates work. Install at-spi2-core, and start Handoff from \
                 the desktop session."
            ))
        })?;
        self.bus.replace(Some(bus.clone()));
        Ok(bus)
    }

    pub fn root(&self, window: &Window) -> Result<Node> {
        let bus = self.bus()?;
        let registry = ("org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root");
        let programs: Vec<Address> = call(&bus, registry, (ACCESSIBLE, "GetChildren"), &())
            .map_err(|cause| {
                self.bus.take();
                no_controls(&format!(
                    "The accessibility registry did not answer: {cause}."
                ))
            })?;
        let owns_window = |(program, _): &Address| {
            let daemon = ("org.freedesktop.DBus", "/org/freedesktop/DBus");
            let pid = call(
                &bus,
                daemon,
                (daemon.0, "GetConnectionUnixProcessID"),
                &program,
            );
            pid.is_ok_and(|pid| Some(pid) == window.pid)
        };
        let node = |address| Node {
            bus: bus.clone(),
            address,
            scale: 1,
        };
        let programs = programs.into_iter().filter(owns_window).map(node);
        let mut tops: Vec<_> = programs
            .flat_map(|program| program.children().unwrap_or_default())
            .collect();
        // The bus has no X window ids, so match by title and focus. Fail if that is ambiguous,
        // because a guess could click in the wrong window.
        if tops.len() > 1 {
            tops.retain(|top| {
                top.name()
                    .is_ok_and(|name| !name.is_empty() && name.starts_with(&window.title))
            });
        }
        if tops.len() > 1 {
            tops.retain(|top| {
                top.states()
                    .is_ok_and(|has| has(State::Active) == window.focused)
            });
        }
        let Ok([mut top]) = <[Node; 1]>::try_from(tops) else {
            return Err(no_controls(
                "This program does not show the window's controls to AT-SPI.",
            ));
        };
        if let Some(own) = top.extents().ok().filter(|own| !own.is_empty()) {
            top.scale = ((window.bounds.width + own.width / 2) / own.width).max(1);
        }
        Ok(top)
    }
}

#[derive(Clone)]
pub struct Node {
    bus: Connection,
    address: Address,
    /// Pixels per toolkit unit, which is more than 1 on some high-density screens.
    scale: i32,
}

impl Node {
    fn call<Reply: DeserializeOwned + Type>(
        &self,
        interface: &str,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> zbus::Result<Reply> {
        let (program, path) = &self.address;
        call(
            &self.bus,
            (program, path.as_str()),
            (interface, method),
            arguments,
        )
    }

    fn property(&self, interface: &str, name: &str) -> zbus::Result<OwnedValue> {
        self.call(PROPERTIES, "Get", &(interface, name))
    }

    fn name(&self) -> zbus::Result<String> {
        Ok(self.property(ACCESSIBLE, "Name")?.try_into()?)
    }

    fn states(&self) -> zbus::Result<impl Fn(State) -> bool> {
        let words: Vec<u32> = self.call(ACCESSIBLE, "GetState", &())?;
        let bits = words.first().copied().unwrap_or(0);
        Ok(move |state| bits & (1 << state as u32) != 0)
    }

    /// The control's bounds within its window, because GTK 4 does not know where the window is on
    /// the screen.
    fn extents(&self) -> zbus::Result<Rect> {
        let (x, y, width, height) = self.call(
            "org.a11y.atspi.Component",
            "GetExtents",
            &WINDOW_COORDINATES,
        )?;
        Ok(Rect::new(x, y, width, height))
    }

    pub fn children(&self) -> zbus::Result<Vec<Self>> {
        let most = MAX_CHILDREN as i32;
        let addresses: Vec<Address> = match i32::try_from(self.property(ACCESSIBLE, "ChildCount")?)?
        {
            ..=0 => Vec::new(),
            count if count <= most => self.call(ACCESSIBLE, "GetChildren", &())?,
            _ => (0..most)
                .map(|index| self.call(ACCESSIBLE, "GetChildAtIndex", &index))
                .collect::<zbus::Result<_>>()?,
        };
        let child = |address| Self {
            bus: self.bus.clone(),
            address,
            scale: self.scale,
        };
        Ok(addresses.into_iter().map(child).collect())
    }

    pub fn describe(&self, window: &Window) -> zbus::Result<Control> {
        let has = self.states()?;
        if !has(State::Showing) {
            return Ok(Control::default());
        }
        let own = self.extents().unwrap_or_default();
        let scaled = |length: i32| length.saturating_mul(self.scale);
        Ok(Control {
            role: self.call(ACCESSIBLE, "GetRoleName", &())?,
            name: self.name()?,
            bounds: Rect::new(
                window.bounds.x.saturating_add(scaled(own.x)),
                window.bounds.y.saturating_add(scaled(own.y)),
                scaled(own.width),
                scaled(own.height),
            ),
            showing: true,
            enabled: has(State::Sensitive),
            focusable: has(State::Focusable),
            focused: has(State::Focused),
            checked: has(State::Checked),
            editable: has(State::Editable),
            secret: self.call::<u32>(ACCESSIBLE, "GetRole", &())? == PASSWORD_ROLE,
        })
    }

    pub fn text(&self) -> zbus::Result<String> {
        let length = i32::try_from(self.property(TEXT, "CharacterCount")?)?;
        self.call(TEXT, "GetText", &(0, length.min(LONGEST_VALUE)))
    }

    pub fn press(&self) -> zbus::Result<bool> {
        // The first action is the default one. A control with none answers with an error.
        let name: String = self.call(ACTION, "GetName", &0).unwrap_or_default();
        if !CLICKS.contains(&name.to_lowercase().as_str()) {
            return Ok(false);
        }
        self.call(ACTION, "DoAction", &0)
    }

    pub fn set_text(&self, text: &str) -> Result<()> {
        let is_editable = self.states().is_ok_and(|has| has(State::Editable));
        let done = match text.trim().parse::<f64>() {
            _ if is_editable => self.call("org.a11y.atspi.EditableText", "SetTextContents", &text),
            // A number may be meant for a slider.
            Ok(number) if number.is_finite() => {
                let change = ("org.a11y.atspi.Value", "CurrentValue", Value::from(number));
                let current = self.property(change.0, change.1);
                current
                    .and_then(|_| self.call(PROPERTIES, "Set", &change))
                    .map(|()| true)
            }
            _ => Ok(false),
        };
        done.unwrap_or(false).then_some(()).ok_or_else(not_settable)
    }
}
