//! A private X server and session bus, with a window manager and a GTK program.

use std::{fs, path::Path, process::Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use crate::support::{Connector, Rig, eventually, signal, within};

/// Ends with all that it started, as the bus starts the accessibility services.
struct Group {
    leader: Child,
    /// One reader throughout, as a read may bring several lines.
    lines: Lines<BufReader<ChildStdout>>,
}

impl Group {
    fn start(rig: &Rig, program: &str, args: &[&str]) -> Self {
        let mut command = rig.program(Path::new(program));
        command
            .args(args)
            .process_group(0)
            .kill_on_drop(false)
            .stderr(Stdio::null());
        let mut leader = command
            .spawn()
            .unwrap_or_else(|error| panic!("{program}: {error}. Use scripts/test."));
        let lines = BufReader::new(leader.stdout.take().unwrap()).lines();
        Self { leader, lines }
    }

    fn signal(&self, number: i32) {
        if let Some(pid) = self.leader.id() {
            signal(-pid.cast_signed(), number);
        }
    }

    async fn next_line(&mut self, what: &str) -> String {
        let line = within(what, self.lines.next_line()).await.unwrap();
        line.unwrap_or_else(|| panic!("the output ended without {what}"))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(libc::SIGTERM);
        // One that a test has stopped would never act on that.
        self.signal(libc::SIGCONT);
    }
}

pub struct Screen {
    pub rig: Rig,
    connector: Connector,
    manager: Group,
    _programs: [Group; 3],
}

async fn shows(rig: &Rig, key: &str, value: Value) {
    eventually(&format!("{key} to be {value}"), async || {
        let state = fs::read(rig.workspace.join("state.json")).ok()?;
        (serde_json::from_slice::<Value>(&state).ok()?[key] == value).then_some(())
    })
    .await;
}

impl Screen {
    /// `mode` is `window` or `fullscreen`.
    pub async fn start(mode: &str) -> Self {
        let mut rig = Rig::new();
        rig.set("workbench.allow", vec!["screen", "control", "clipboard"]);
        rig.set("workbench.unbound", "allow");
        rig.env.insert("XDG_RUNTIME_DIR", rig.folder("run").into());
        rig.env.insert("GSETTINGS_BACKEND", "memory".into());
        let args = [
            "-displayfd",
            "1",
            "-noreset",
            "-screen",
            "0",
            "1920x1080x24",
        ];
        let mut server = Group::start(&rig, "Xvfb", &args);
        let display = server.next_line("the display's number").await;
        rig.env.insert("DISPLAY", format!(":{display}").into());
        let mut bus = Group::start(&rig, "dbus-daemon", &["--session", "--print-address"]);
        let address = bus.next_line("the bus's address").await;
        rig.env.insert("DBUS_SESSION_BUS_ADDRESS", address.into());
        let mut manager = Group::start(&rig, "openbox", &["--startup", "echo ready"]);
        while manager.next_line("the window manager's start").await != "ready" {}
        rig.write("program.js", include_str!("program.js"));
        let program = Group::start(&rig, "gjs", &["program.js", "state.json", mode]);
        let mut connector = rig.connector().await;
        connector.url = connector.url.replace("/mcp", "/desktop/mcp");
        shows(&rig, "ready", json!(true)).await;
        let screen = Self {
            rig,
            connector,
            manager,
            _programs: [program, bus, server],
        };
        eventually("the program's controls", async || {
            let seen = screen
                .call("observe", json!({ "what": "ui" }))
                .await
                .unwrap();
            seen.contains("\"Pad\"").then_some(())
        })
        .await;
        screen
    }

    pub fn signal_window_manager(&self, number: i32) {
        self.manager.signal(number);
    }

    /// Waits for the program's own state.
    pub async fn shows(&self, key: &str, value: Value) {
        shows(&self.rig, key, value).await;
    }

    /// The text of the reply, which must come with a PNG if it names a frame.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let params = json!({ "name": tool, "arguments": arguments });
        let reply = self.connector.request("tools/call", params).await;
        let blocks = reply["result"]["content"].as_array().unwrap();
        let text: String = blocks
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect();
        let has_png = blocks.iter().any(|block| block["mimeType"] == "image/png");
        assert_eq!(has_png, text.contains("\nframe: "), "{text}");
        if reply["result"]["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }
}
