//! What the service runs, and how each manager wants that written.

use std::{env, path::PathBuf};

use anyhow::Context;
use handoff_settings::Home;
use sha2::{Digest, Sha256};

use super::manager::Manager;

pub struct Definition {
    pub name: String,
    program: String,
    home: String,
    /// A manager's own `PATH` is too short to find a tunnel's program or the browser.
    search_path: String,
}

/// Each home has a service of its own.
pub fn name(home: &Home) -> String {
    if env::home_dir().is_some_and(|user| user.join(".chatgpt-mcp") == home.root()) {
        return "handoff".into();
    }
    let root: PathBuf = home.root().components().collect();
    let digest = Sha256::digest(root.as_os_str().as_encoded_bytes());
    format!("handoff-{}", hex::encode(&digest[..4]))
}

impl Definition {
    pub fn of(home: &Home) -> anyhow::Result<Self> {
        let line = |path: PathBuf| {
            let text = path
                .to_str()
                .filter(|text| !text.contains(char::is_control));
            text.map(str::to_owned).with_context(|| {
                format!("A service's file cannot hold the path {path:?}; use a plainer one")
            })
        };
        let program = handoff_client::installed_program(home);
        let folders = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&folders).filter(|folder| folder.is_absolute());
        let folders: Vec<_> = folders.filter_map(|folder| line(folder).ok()).collect();
        Ok(Self {
            name: name(home),
            program: line(program.context("Cannot find Handoff's own program")?)?,
            home: line(home.root().into())?,
            search_path: folders.join(":"),
        })
    }

    pub fn is_started_by(&self, manager: Manager, file: &str) -> bool {
        file.contains(&match manager {
            Manager::Launchd => string(&self.program),
            Manager::Systemd => format!("ExecStart={} ", quoted(&self.program)),
        })
    }

    /// On a `desktop` it waits for the session, whose display and keyring the daemon needs.
    pub fn unit(&self, desktop: bool) -> String {
        let (after, target) = match desktop {
            true => ("After=graphical-session.target\n", "graphical-session"),
            false => ("", "default"),
        };
        let (program, home) = (quoted(&self.program), quoted(&self.home).replace('$', "$$"));
        let search_path = quoted(&format!("PATH={}", self.search_path));
        format!(
            "\
# Written by `handoff service install`.
[Unit]
Description=Handoff's daemon
{after}StartLimitIntervalSec=300
StartLimitBurst=5

[Service]
ExecStart={program} --home {home} serve --service
Environment={search_path}
Restart=on-failure
RestartSec=5
# The browser outlives a daemon, so that the next one finds its chats.
KillMode=process

[Install]
WantedBy={target}.target
"
        )
    }

    pub fn property_list(&self) -> String {
        let [name, program, home, search_path] =
            [&self.name, &self.program, &self.home, &self.search_path].map(|text| string(text));
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{name}
  <key>ProgramArguments</key>
  <array>
    {program}
    <string>--home</string>{home}
    <string>serve</string><string>--service</string>
  </array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>{search_path}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>30</integer>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
        )
    }
}

/// As one word of a systemd unit.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('%', "%%"))
}

/// As an element of a property list.
fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;");
    format!("<string>{}</string>", escaped.replace('>', "&gt;"))
}
