//! The [`Platform`](crate::platform::Platform) of this operating system.

mod devices;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod mac_keys;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "linux"))]
mod screens;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub use linux::Linux as Native;
#[cfg(target_os = "macos")]
pub use mac_keys::find_key_if_called;
#[cfg(target_os = "macos")]
pub use macos::Macos as Native;
#[cfg(windows)]
pub use windows::Windows as Native;

use handoff_protocol::Error;

fn no_controls(why: &str) -> Error {
    Error::unavailable(format!(
        "NO_CONTROLS: {why} Use the screenshot and coordinates."
    ))
}

fn not_settable() -> Error {
    Error::conflict("NOT_EDITABLE: That control did not take the value. Click it and type instead.")
}
