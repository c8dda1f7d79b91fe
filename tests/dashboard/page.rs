//! The dashboard in a browser of its own, used as a person would: by what its controls say.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use crate::support::{Chrome, Rig, eventually, within};

const AXE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../node_modules/axe-core/axe.min.js"
);

/// Only what is in the open dialog can be used, if there is one.
const FINDERS: &str = "
    const $ = (selector) => document.querySelector(selector);
    const all = (selector) => [...($('dialog[open]') ?? document).querySelectorAll(selector)];
    const usable = (selector) => all(selector).filter((each) => each.checkVisibility() && !each.disabled && !each.ariaBusy);
    const control = (label) => usable('button, a, summary').find((each) =>
        [each, each.firstElementChild, each.querySelector('.title')].some((part) => part?.textContent === label) || each.ariaLabel === label);
    const input = (name) => usable('input, select, textarea').find((each) => [each.name, each.id, each.ariaLabel].includes(name));";

pub async fn new_link(rig: &Rig) -> String {
    let printed = rig.run(&["dashboard", "--print-url"]).await;
    printed.ok().stdout.trim().into()
}

pub struct Page {
    /// It stays open, as a browser forgets an emulation with the socket that asked for it.
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    calls: u64,
    /// What the page last showed, for the report of a failure.
    last_text: String,
    /// Uncaught errors, and whatever the content security policy had to refuse.
    faults: Vec<Value>,
    _chrome: Chrome,
}

impl Page {
    pub async fn open(rig: &Rig) -> Self {
        let mut chrome = Chrome::new(rig.folder("dashboard-browser"));
        let (link, ()) = tokio::join!(new_link(rig), chrome.start());
        let tab = chrome.open_tab("about:blank").await;
        let address = format!("ws://127.0.0.1:{}/devtools/page/{tab}", chrome.port.number);
        let (socket, _) = tokio_tungstenite::connect_async(address).await.unwrap();
        let mut page = Self {
            socket,
            calls: 0,
            last_text: String::new(),
            faults: Vec::new(),
            _chrome: chrome,
        };
        for (method, params) in [
            ("Runtime.enable", json!({})),
            ("Log.enable", json!({})),
            (
                "Emulation.setFocusEmulationEnabled",
                json!({ "enabled": true }),
            ),
            (
                "Browser.grantPermissions",
                json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] }),
            ),
            ("Page.navigate", json!({ "url": link })),
        ] {
            page.call(method, params).await;
        }
        page.emulate("light", 1200).await;
        page.until("input('read-only')").await;
        page
    }

    /// Null if the call fails, as it does while the page loads.
    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let request = json!({ "id": self.calls, "method": method, "params": params });
        self.socket
            .send(Message::text(request.to_string()))
            .await
            .unwrap();
        loop {
            let message = within(method, self.socket.next()).await.unwrap().unwrap();
            let mut message: Value = serde_json::from_str(message.to_text().unwrap()).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.faults.push(message);
            }
        }
    }

    pub async fn value(&mut self, expression: &str) -> Value {
        let expression = format!("(async () => {{ {FINDERS} return {expression}; }})()");
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true, "userGesture": true });
        let mut outcome = self.call("Runtime.evaluate", params).await;
        assert!(outcome["exceptionDetails"].is_null(), "{outcome}");
        outcome["result"]["value"].take()
    }

    pub async fn until(&mut self, condition: &str) {
        // Looking once a frame leaves the page time to work.
        let look = format!(
            "[Boolean({condition}) || await new Promise((done) => setTimeout(done, 16)), document.body?.innerText]"
        );
        eventually(condition, async || {
            let seen = self.value(&look).await;
            self.last_text = seen[1].as_str().unwrap_or_default().into();
            (seen[0] == true).then_some(())
        })
        .await;
    }

    pub async fn shows(&mut self, text: &str) {
        self.until(&format!(
            "document.body?.innerText.includes({})",
            json!(text)
        ))
        .await;
    }

    pub async fn drops(&mut self, text: &str) {
        self.until(&format!(
            "!document.body.innerText.includes({})",
            json!(text)
        ))
        .await;
    }

    pub async fn click(&mut self, label: &str) {
        let label = json!(label);
        self.until(&format!("control({label}) && !control({label}).click()"))
            .await;
    }

    /// Presses a dialog's button, and waits for the dialog to close.
    pub async fn confirm(&mut self, label: &str) {
        self.until("$('dialog[open]')").await;
        self.click(label).await;
        self.until("!$('dialog')").await;
    }

    pub async fn flip(&mut self, name: &str) {
        self.until(&format!("input('{name}') && !input('{name}').click()"))
            .await;
    }

    pub async fn fill(&mut self, name: &str, text: &str) {
        let announce = "['input', 'change'].map((kind) => each.dispatchEvent(new Event(kind, { bubbles: true })))";
        let fill = format!(
            "[input('{name}')].some((each) => each && (each.value = {}, {announce}))",
            json!(text)
        );
        self.until(&fill).await;
    }

    pub async fn press(&mut self, key: &str, code: u8) {
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event).await;
        }
    }

    /// Returns once that view has loaded.
    pub async fn go(&mut self, place: &str) {
        let change = format!(
            "new Promise((done) => {{ addEventListener('hashchange', () => done()); location.hash = '#{place}'; }})"
        );
        self.value(&format!("location.hash === '#{place}' || {change}"))
            .await;
        self.until("!$('main > [aria-busy]')").await;
    }

    /// Returns once the page has loaded again.
    pub async fn reload(&mut self) {
        self.value("window.isOld = true").await;
        self.call("Page.reload", json!({})).await;
        self.until("!window.isOld && input('read-only')").await;
    }

    pub async fn has_copied(&mut self, text: &str) {
        self.until(&format!(
            "(await navigator.clipboard.readText()).includes({})",
            json!(text)
        ))
        .await;
    }

    pub async fn emulate(&mut self, scheme: &str, width: u32) {
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call("Emulation.setEmulatedMedia", media).await;
        let size =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// Checks what is shown, narrow and dark, then wide and light. With `HANDOFF_SCREENSHOTS` set to
    /// a folder, also saves pictures of it there.
    pub async fn audit(&mut self, name: &str) {
        if self.value("typeof axe").await == "undefined" {
            let axe = fs::read_to_string(AXE).expect("axe-core; scripts/test installs it");
            self.call("Runtime.evaluate", json!({ "expression": axe }))
                .await;
        }
        let run = "axe.run({ preload: false, resultTypes: ['violations'], runOnly: ['wcag2a', 'wcag2aa', 'wcag21a', 'wcag21aa'] })";
        let findings = format!(
            "(await {run}).violations.flatMap(({{ id, nodes }}) => nodes.map((node) => id + ': ' + node.html))"
        );
        for (scheme, width) in [("dark", 400), ("light", 1200)] {
            self.emulate(scheme, width).await;
            if let Some(folder) = std::env::var_os("HANDOFF_SCREENSHOTS") {
                let height = self
                    .value("Math.min(document.documentElement.scrollHeight, 2400)")
                    .await;
                let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
                let picture = self
                    .call(
                        "Page.captureScreenshot",
                        json!({ "clip": clip, "captureBeyondViewport": true }),
                    )
                    .await;
                let bytes = BASE64_STANDARD
                    .decode(picture["data"].as_str().unwrap())
                    .unwrap();
                fs::write(
                    Path::new(&folder).join(format!("{name}-{scheme}.png")),
                    bytes,
                )
                .unwrap();
            }
            assert_eq!(self.value(&findings).await, json!([]), "{name}, {scheme}");
            let fits = self
                .value("document.documentElement.scrollWidth <= innerWidth")
                .await;
            assert_eq!(fits, true, "{name} is wider than {width} px");
        }
        assert_eq!(
            self.value("document.title.endsWith('Handoff dashboard')")
                .await,
            true
        );
        assert_eq!(self.faults, [] as [Value; 0]);
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The page showed:\n{}\n{:?}", self.last_text, self.faults);
        }
    }
}
