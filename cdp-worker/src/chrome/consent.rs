//! Chrome's consent mode: with no debugging flag, and a switch on in its profile, Chrome lets a
//! program in only after the user has pressed Allow. Handoff never presses it.
//!
//! A pipe would shut other users out as well, but it sets `navigator.webdriver` and ends with the
//! daemon.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use handoff_browser::{PORT_FILE, USUAL_PORT, noted_socket};
use handoff_settings::{BrowserEndpoint, BrowserSettings, write_private};
use serde_json::{Value, json};

use super::{accounts::machine_is_shared, profile::profile_is_open};

/// Whether a browser that Handoff starts is put in consent mode.
pub fn is_wanted(settings: &BrowserSettings) -> bool {
    is_wanted_where(settings, machine_is_shared)
}

fn is_wanted_where(settings: &BrowserSettings, is_shared: fn() -> bool) -> bool {
    // Without a window nobody could press Allow.
    let is_headless = (settings.args.iter()).any(|flag| flag.starts_with("--headless"));
    (settings.consent).unwrap_or_else(|| !is_headless && is_shared())
}

/// Whether other people could drive the browser that Handoff starts, though the user has not
/// chosen that.
pub fn is_open_to_others(settings: &BrowserSettings) -> bool {
    let has_own_port =
        (settings.args.iter()).any(|flag| flag.starts_with("--remote-debugging-port"));
    settings.endpoint == BrowserEndpoint::Launch
        && settings.consent != Some(false)
        && (has_own_port || !is_wanted(settings))
        && machine_is_shared()
}

/// Does what the box at chrome://inspect/#remote-debugging does, in a profile that is not open.
pub fn switch_on(profile: &Path, port: u16) -> io::Result<()> {
    let path = profile.join("Local State");
    let mut state = match fs::read(&path) {
        // Chrome too starts afresh if the file is damaged.
        Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Value::Null,
        Err(error) => return Err(error),
    };
    let mut place = &mut state;
    for key in ["devtools", "remote_debugging", "user-enabled"] {
        if !place.is_object() {
            *place = json!({});
        }
        place = &mut place[key];
    }
    if place.as_bool() != Some(true) {
        *place = json!(true);
        write_private(&path, state.to_string().as_bytes())?;
    }
    // The usual port is left to the user's everyday Chrome.
    fs::write(profile.join(PORT_FILE), format!("{port}\n"))
}

/// The socket of the user's everyday browser, which has one of these profiles.
pub fn everyday_socket(mut profiles: Vec<PathBuf>, port: Option<u16>) -> Option<String> {
    let has_port = |url: &String| port.is_none_or(|port| url.contains(&format!(":{port}/")));
    profiles.sort_by_cached_key(|profile| !profile_is_open(profile));
    let notes: Vec<_> = profiles.iter().map(|path| noted_socket(path)).collect();
    let noted = notes.iter().flatten().flatten().find(|url| has_port(url));
    // macOS 27 does not let us read Chrome's folder. In consent mode the socket needs no id.
    let unread = notes.iter().any(Result::is_err).then(|| {
        let port = port.unwrap_or(USUAL_PORT);
        format!("ws://127.0.0.1:{port}/devtools/browser")
    });
    noted.cloned().or(unread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_default_where_others_have_accounts_and_there_is_a_window() {
        let wanted = |consent, args: &[&str], is_shared| {
            let settings = BrowserSettings {
                consent,
                args: args.iter().map(|flag| flag.to_string()).collect(),
                ..BrowserSettings::default()
            };
            is_wanted_where(&settings, is_shared)
        };
        assert!(wanted(None, &[], || true));
        assert!(!wanted(None, &[], || false));
        assert!(!wanted(None, &["--headless=new"], || true));
        assert!(!wanted(Some(false), &[], || true));
        assert!(wanted(Some(true), &[], || false));
    }

    #[test]
    fn switching_it_on_keeps_the_rest_of_the_profiles_state() {
        let on = json!({ "remote_debugging": { "user-enabled": true } });
        for (before, after) in [
            (
                r#"{"os_crypt":{"encrypted_key":"k"},"devtools":{"remote_debugging":{"user-enabled":false}}}"#,
                json!({ "os_crypt": { "encrypted_key": "k" }, "devtools": on }),
            ),
            (r#"{"devtools":7}"#, json!({ "devtools": on })),
            ("{", json!({ "devtools": on })),
        ] {
            let profile = tempfile::tempdir().unwrap();
            let path = profile.path().join("Local State");
            fs::write(&path, before).unwrap();
            switch_on(profile.path(), 4321).unwrap();
            let state: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
            assert_eq!(state, after);
        }
    }

    #[cfg(unix)]
    #[test]
    fn the_everyday_browser_is_the_open_one_or_else_at_the_usual_port_if_its_note_is_unreadable() {
        let folder = tempfile::tempdir().unwrap();
        let [off, closed, open, denied] =
            ["off", "closed", "open", "denied"].map(|name| folder.path().join(name));
        for (profile, port) in [(&closed, 1), (&open, 2)] {
            fs::create_dir(profile).unwrap();
            fs::write(profile.join(PORT_FILE), format!("{port}\n/id")).unwrap();
        }
        let lock = format!("some-host-{}", std::process::id());
        std::os::unix::fs::symlink(lock, open.join("SingletonLock")).unwrap();
        fs::create_dir_all(denied.join(PORT_FILE)).unwrap();

        let found = |profiles: &[&PathBuf], port| {
            everyday_socket(profiles.iter().copied().cloned().collect(), port)
        };
        assert_eq!(found(&[&off], None), None);
        assert_eq!(
            found(&[&closed, &open], None).unwrap(),
            "ws://127.0.0.1:2/id"
        );
        assert_eq!(
            found(&[&closed, &open], Some(1)).unwrap(),
            "ws://127.0.0.1:1/id"
        );
        assert_eq!(
            found(&[&off, &denied], None).unwrap(),
            "ws://127.0.0.1:9222/devtools/browser"
        );
    }
}
