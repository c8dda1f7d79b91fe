//! A real Chromium that the test starts, in the role of the user's own browser.

use std::{path::PathBuf, process::Stdio};

use futures::{SinkExt, StreamExt};
pub use handoff_stand_in::QUIET_FLAGS;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::TcpStream,
    process::{Child, Command},
};
use tokio_tungstenite::tungstenite::Message;

use super::{Port, signal, within};

pub fn program() -> PathBuf {
    let chosen = std::env::var_os("CHATGPT_MCP_CHROME_PATH")
        .or_else(|| std::env::var_os("CHROME_BIN"))
        .map(PathBuf::from);
    handoff_browser::find_browser(chosen.as_deref()).expect("a browser; scripts/test installs one")
}

/// Killed when dropped.
pub struct Chrome {
    pub port: Port,
    /// The browser's own debugging socket, which changes at each start.
    pub socket_url: String,
    profile: PathBuf,
    child: Option<Child>,
}

impl Chrome {
    /// Creates the browser without starting it.
    pub fn new(profile: PathBuf) -> Self {
        Self {
            port: Port::reserve(),
            socket_url: String::new(),
            profile,
            child: None,
        }
    }

    pub fn endpoint(&self) -> String {
        format!("http://127.0.0.1:{}", self.port.number)
    }

    pub async fn start(&mut self) {
        let mut command = Command::new(program());
        command
            .args(QUIET_FLAGS)
            .arg("--no-first-run")
            .arg(format!("--remote-debugging-port={}", self.port.number))
            .arg(format!("--user-data-dir={}", self.profile.display()));
        if std::os::unix::fs::MetadataExt::uid(&self.profile.metadata().unwrap()) == 0 {
            command.arg("--no-sandbox");
        }
        command
            .arg("about:blank")
            .env("HOME", &self.profile)
            .env("TMPDIR", &self.profile)
            .env_remove("DBUS_SESSION_BUS_ADDRESS");
        let mut child = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        self.child = Some(child);
        let mut said = String::new();
        self.socket_url = loop {
            let line = within("Chromium to start", lines.next_line())
                .await
                .unwrap();
            let line = line.unwrap_or_else(|| panic!("Chromium did not start:\n{said}"));
            match line.strip_prefix("DevTools listening on ") {
                Some(url) => break url.into(),
                None => said += &(line + "\n"),
            }
        };
        assert!(
            self.socket_url.starts_with("ws://127.0.0.1:"),
            "Chromium found its port taken, and is at {}",
            self.socket_url
        );
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
    }

    /// `kill -9`, of all its processes.
    pub async fn kill(&mut self) {
        self.signal_group();
        self.child
            .take()
            .expect("a browser to kill")
            .wait()
            .await
            .unwrap();
        // The child may be only a wrapper script, which dies before the browser frees its port.
        within("Chromium's port to close", async {
            while let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.port.number)).await {
                let _reset = stream.read_u8().await;
            }
        })
        .await;
    }

    fn signal_group(&self) {
        if let Some(pid) = self.child.as_ref().and_then(Child::id) {
            signal(-(pid as i32), libc::SIGKILL);
        }
    }

    /// A call to the browser, over a socket of its own.
    pub async fn call(&self, method: &str, params: Value) -> Value {
        call(&self.socket_url, method, params).await
    }

    /// A call to one tab. Null if the tab does not live to answer.
    pub async fn call_tab(&self, tab: &str, method: &str, params: Value) -> Value {
        call(
            &format!("ws://127.0.0.1:{}/devtools/page/{tab}", self.port.number),
            method,
            params,
        )
        .await
    }

    /// Runs a script in the page's own world.
    pub async fn evaluate(&self, tab: &str, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.call_tab(tab, "Runtime.evaluate", params).await["result"]["value"].take()
    }

    /// The ids of the tabs whose address starts with `prefix`.
    pub async fn tabs(&self, prefix: &str) -> Vec<String> {
        let targets = self.call("Target.getTargets", json!({})).await;
        let is_wanted = |target: &&Value| {
            target["type"] == "page" && target["url"].as_str().unwrap().starts_with(prefix)
        };
        targets["targetInfos"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_wanted)
            .map(|target| target["targetId"].as_str().unwrap().into())
            .collect()
    }

    pub async fn open_tab(&self, url: &str) -> String {
        self.call("Target.createTarget", json!({ "url": url }))
            .await["targetId"]
            .as_str()
            .unwrap()
            .into()
    }
}

async fn call(url: &str, method: &str, params: Value) -> Value {
    let (mut socket, _) = tokio_tungstenite::connect_async(url).await.unwrap();
    socket
        .send(Message::text(
            json!({ "id": 1, "method": method, "params": params }).to_string(),
        ))
        .await
        .unwrap();
    while let Some(Ok(Message::Text(text))) = within(method, socket.next()).await {
        let mut message: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            message.get("error").filter(|_| method != "Page.crash"),
            None,
            "{method}"
        );
        if message["id"] == 1 || message["method"] == "Inspector.targetCrashed" {
            return message["result"].take();
        }
    }
    Value::Null
}

impl Drop for Chrome {
    fn drop(&mut self) {
        self.signal_group();
    }
}
