//! Monitors, windows and pixels on macOS and Windows.

use std::{
    io::Read,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use image::{DynamicImage, RgbImage};
use xcap::{Monitor, XCapResult};

use crate::{
    Result,
    geometry::Rect,
    platform::{Window, failed},
};

const PROGRAM_TIME: Duration = Duration::from_secs(10);

fn bounds_of(monitor: &Monitor) -> XCapResult<Rect> {
    let (width, height) = (
        monitor.width()?.cast_signed(),
        monitor.height()?.cast_signed(),
    );
    Ok(Rect::new(monitor.x()?, monitor.y()?, width, height))
}

pub fn monitors() -> Result<Vec<Rect>> {
    let listed = Monitor::all().and_then(|mut all| {
        all.sort_by_key(|monitor| !monitor.is_primary().unwrap_or(false));
        all.iter().map(bounds_of).collect()
    });
    listed.map_err(failed("list the monitors"))
}

pub fn capture(area: Rect) -> Result<RgbImage> {
    let center = area.center();
    let captured = Monitor::from_point(center.x, center.y).and_then(|monitor| {
        let whole = bounds_of(&monitor)?;
        let (x, y) = (area.x.abs_diff(whole.x), area.y.abs_diff(whole.y));
        monitor.capture_region(
            x,
            y,
            area.width.cast_unsigned(),
            area.height.cast_unsigned(),
        )
    });
    Ok(DynamicImage::from(captured.map_err(failed("capture the screen"))?).into_rgb8())
}

fn describe(window: &xcap::Window) -> XCapResult<Window> {
    let (width, height) = (
        window.width()?.cast_signed(),
        window.height()?.cast_signed(),
    );
    Ok(Window {
        id: window.id()?,
        pid: Some(window.pid()?),
        process: window.app_name().unwrap_or_default(),
        title: window.title().unwrap_or_default(),
        bounds: Rect::new(window.x()?, window.y()?, width, height),
        focused: window.is_focused().unwrap_or(false),
        hidden: window.is_minimized().unwrap_or(false),
        modal: false,
    })
}

/// Lists the windows from front to back. On macOS, every window of the front application is marked
/// as focused.
pub fn windows() -> Result<Vec<Window>> {
    let all = xcap::Window::all().map_err(failed("list the windows"))?;
    // Skip a window that cannot be described, as it has just closed.
    Ok(all
        .iter()
        .filter_map(|window| describe(window).ok())
        .collect())
}

/// Runs the system's program for listing sockets, and returns its output.
pub fn socket_list(command: &mut Command) -> Result<String> {
    const DOING: &str = "tell whether that window is the worker's browser";
    let command = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn().map_err(failed(DOING))?;
    let (sender, printed) = mpsc::channel();
    if let Some(mut stdout) = child.stdout.take() {
        thread::spawn(move || {
            let mut bytes = Vec::new();
            if stdout.read_to_end(&mut bytes).is_ok() {
                let _ = sender.send(bytes);
            }
        });
    }
    let printed = printed.recv_timeout(PROGRAM_TIME);
    let _ = child.kill();
    let _ = child.wait();
    Ok(String::from_utf8_lossy(&printed.map_err(failed(DOING))?).into())
}

/// Whether an address such as `127.0.0.1:9222` has one of `ports`.
pub fn has_port(address: &str, ports: &[u16]) -> bool {
    let port = address
        .rsplit_once(':')
        .and_then(|(_, port)| port.parse().ok());
    port.is_some_and(|port| ports.contains(&port))
}
