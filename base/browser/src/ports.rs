//! The ports at which a browser accepts CDP commands.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use handoff_settings::{BrowserEndpoint, BrowserSettings, Home, Kept};

use crate::profiles::profiles;

/// Chrome listens on the port in the first line if it can, and then writes where it listens.
pub const PORT_FILE: &str = "DevToolsActivePort";

pub const USUAL_PORT: u16 = 9222;

/// The socket that a browser in consent mode has written to its profile. The file stays after the
/// browser exits.
pub fn noted_socket(profile: &Path) -> io::Result<Option<String>> {
    let note = match fs::read_to_string(profile.join(PORT_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        note => note?,
    };
    let mut lines = note.lines().map(str::trim);
    let port = lines.next().and_then(|port| port.parse::<u16>().ok());
    let path = lines.next().filter(|path| path.starts_with('/'));
    Ok((port.zip(path)).map(|(port, path)| format!("ws://127.0.0.1:{port}{path}")))
}

/// The socket that a browser which Handoff started has written to its log.
pub fn announced_socket(log: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(log)
        .ok()?
        .take(256 * 1024)
        .read_to_end(&mut start)
        .ok()?;
    let text = String::from_utf8_lossy(&start);
    let (_, rest) = text.rsplit_once("DevTools listening on ")?;
    Some(rest.split_once('\n')?.0.trim().to_owned())
}

/// Every port at which a browser with the user's login may accept CDP commands.
pub fn debugging_ports(home: &Home, settings: &BrowserSettings) -> Vec<u16> {
    let everyday =
        (profiles(settings).into_iter()).filter_map(|profile| noted_socket(&profile).ok()?);
    let named = match &settings.endpoint {
        BrowserEndpoint::Url(url) => Some(url.clone()),
        _ => None,
    };
    let ours = announced_socket(&home.path(Kept::BrowserLog));
    (everyday.chain(named).chain(ours))
        .filter_map(|url| url::Url::parse(&url).ok()?.port())
        .chain(settings.port)
        .chain([USUAL_PORT])
        .collect()
}
