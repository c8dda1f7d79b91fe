//! The connection to the X server, its monitors and its pixels.

use std::env;

use handoff_protocol::Error;
use image::RgbImage;
use x11rb::{
    connection::{Connection, RequestConnection},
    protocol::{
        randr::ConnectionExt as _,
        xproto::{AtomEnum, ConnectionExt as _, ImageFormat, ImageOrder, KeyButMask},
    },
    rust_connection::RustConnection,
};

use crate::{
    Result,
    geometry::{Point, Rect},
    platform::failed,
};

pub type Outcome<Value> = Result<Value, Box<dyn std::error::Error>>;

/// The longest property to read, in units of four bytes.
const LONGEST_PROPERTY: u32 = 4096;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        WM_PROTOCOLS,
        WM_STATE,
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST_STACKING,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_NAME,
        _NET_WM_PID,
        _NET_WM_PING,
        _NET_WM_STATE,
        _NET_WM_STATE_MODAL,
    }
}

pub struct Display {
    pub server: RustConnection,
    pub root: u32,
    pub atoms: Atoms,
}

fn wayland() -> Error {
    Error::unavailable(
        "WAYLAND_UNSUPPORTED: This is a Wayland session, and the desktop tools need X11. Log in to \
         an X11 (Xorg) session, then run `handoff stop` there so that Handoff starts afresh.",
    )
}

fn no_display(cause: &str) -> Error {
    Error::unavailable(format!(
        "NO_DISPLAY: {cause}. Run `handoff stop`, and start Handoff again from an X11 session, \
         with its DISPLAY and XAUTHORITY."
    ))
}

impl Display {
    pub fn open() -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_wayland = variable("WAYLAND_DISPLAY").is_some();
        let name = match variable("DISPLAY") {
            Some(name) => name,
            None if is_wayland => return Err(wayland()),
            None => return Err(no_display("DISPLAY is not set")),
        };
        let (server, screen) = x11rb::connect(Some(&name))
            .map_err(|cause| no_display(&format!("Display {name} cannot be opened: {cause}")))?;
        // Refuse Xwayland: it shows only some windows, so protected ones could not be recognised.
        // Older versions lack the extension, but their outputs are named after it.
        let has_extension = server.extension_information("XWAYLAND");
        let root = server.setup().roots[screen].root;
        if has_extension.is_ok_and(|found| found.is_some())
            || (is_wayland && has_xwayland_output(&server, root).unwrap_or(false))
        {
            return Err(wayland());
        }
        let atoms = || -> Outcome<Atoms> { Ok(Atoms::new(&server)?.reply()?) };
        let atoms = atoms().map_err(failed("talk to the X server"))?;
        Ok(Self {
            server,
            root,
            atoms,
        })
    }

    pub fn check(&self) -> Result<()> {
        if !matches!(self.server.extension_information("XTEST"), Ok(Some(_))) {
            return Err(Error::unavailable(
                "NO_INPUT: The X server has no XTEST extension. Enable it in the server's settings.",
            ));
        }
        let manager = self.numbers(self.root, self.atoms._NET_SUPPORTING_WM_CHECK);
        if manager.unwrap_or_default().is_empty() {
            return Err(Error::unavailable(
                "NO_WINDOW_MANAGER: Windows cannot be listed or focused without a window manager. \
                 Start one on this display.",
            ));
        }
        Ok(())
    }

    pub fn bytes(&self, window: u32, property: impl Into<u32>) -> Outcome<Vec<u8>> {
        let asked = (self.server).get_property(
            false,
            window,
            property.into(),
            AtomEnum::ANY,
            0,
            LONGEST_PROPERTY,
        )?;
        Ok(asked.reply()?.value)
    }

    pub fn numbers(&self, window: u32, property: u32) -> Outcome<Vec<u32>> {
        let bytes = self.bytes(window, property)?;
        Ok(bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_ne_bytes)
            .collect())
    }

    pub fn pointer(&self) -> Outcome<Point> {
        let pointer = self.server.query_pointer(self.root)?.reply()?;
        Ok(Point {
            x: pointer.root_x.into(),
            y: pointer.root_y.into(),
        })
    }

    /// The buttons and modifiers that are down, and the active layout.
    pub fn pointer_state(&self) -> Outcome<KeyButMask> {
        Ok(self.server.query_pointer(self.root)?.reply()?.mask)
    }

    pub fn bounds(&self, window: u32) -> Outcome<Rect> {
        let size = self.server.get_geometry(window)?;
        let corner = self.server.translate_coordinates(window, self.root, 0, 0)?;
        let (size, corner) = (size.reply()?, corner.reply()?);
        Ok(Rect::new(
            corner.dst_x.into(),
            corner.dst_y.into(),
            size.width.into(),
            size.height.into(),
        ))
    }

    pub fn monitors(&self) -> Outcome<Vec<Rect>> {
        let screen = self.bounds(self.root)?;
        // Without RandR, the screen is one monitor.
        let asked = self.server.randr_get_monitors(self.root, true).ok();
        let reply = asked.and_then(|asked| asked.reply().ok());
        let mut listed = reply.map(|reply| reply.monitors).unwrap_or_default();
        listed.sort_by_key(|monitor| !monitor.primary);
        let on_screen = listed.iter().filter_map(|it| {
            Rect::new(it.x.into(), it.y.into(), it.width.into(), it.height.into()).overlap(screen)
        });
        let monitors: Vec<_> = on_screen.collect();
        Ok(if monitors.is_empty() {
            vec![screen]
        } else {
            monitors
        })
    }

    pub fn capture(&self, area: Rect) -> Outcome<RgbImage> {
        let (x, y) = (area.x.try_into()?, area.y.try_into()?);
        let (width, height) = (area.width.try_into()?, area.height.try_into()?);
        let asked =
            (self.server).get_image(ImageFormat::Z_PIXMAP, self.root, x, y, width, height, !0)?;
        let reply = asked.reply()?;
        let mut image = RgbImage::new(width.into(), height.into());
        let (from, to) = (reply.data.as_chunks::<4>().0, image.as_chunks_mut::<3>().0);
        let is_usual = self.server.setup().image_byte_order == ImageOrder::LSB_FIRST;
        if !is_usual || from.len() != to.len() || !matches!(reply.depth, 24 | 30 | 32) {
            let depth = reply.depth;
            return Err(format!(
                "its {depth}-bit pixels cannot be read; set the X server to depth 24"
            )
            .into());
        }
        for (from, to) in from.iter().zip(to) {
            *to = if reply.depth == 30 {
                let pixel = u32::from_le_bytes(*from);
                [(pixel >> 22) as u8, (pixel >> 12) as u8, (pixel >> 2) as u8]
            } else {
                [from[2], from[1], from[0]]
            };
        }
        Ok(image)
    }
}

fn has_xwayland_output(server: &RustConnection, root: u32) -> Outcome<bool> {
    let resources = server.randr_get_screen_resources_current(root)?.reply()?;
    let output = *resources.outputs.first().ok_or("no output")?;
    let output = server.randr_get_output_info(output, 0)?.reply()?;
    Ok(output.name.starts_with(b"XWAYLAND"))
}
