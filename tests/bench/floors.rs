//! The least that each step could cost on this machine, with nothing of Handoff in the way.

use std::time::{Duration, Instant};

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use sqlx::{
    ConnectOptions, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use crate::support::{Rig, Running, Scene};

/// A database beside the home, and as durable.
pub struct Disk(SqliteConnection);

impl Disk {
    pub async fn open(rig: &Rig) -> Self {
        let options = SqliteConnectOptions::new()
            .filename(rig.folder("floor").join("floor.sqlite"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("fullfsync", "ON");
        let mut db = options.connect().await.unwrap();
        let table = sqlx::query("CREATE TABLE IF NOT EXISTS rows (text TEXT)");
        table.execute(&mut db).await.unwrap();
        Self(db)
    }

    pub async fn commit(&mut self) {
        let row = sqlx::query("INSERT INTO rows VALUES ('a short answer')");
        row.execute(&mut self.0).await.unwrap();
    }
}

pub struct Echo(TcpStream);

impl Echo {
    pub async fn connect() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap());
        let near = near.await.unwrap();
        let (mut far, _) = listener.accept().await.unwrap();
        tokio::spawn(async move {
            while let Ok(byte) = far.read_u8().await {
                far.write_u8(byte).await.unwrap();
            }
        });
        Self(near)
    }

    pub async fn round_trip(&mut self) {
        self.0.write_u8(1).await.unwrap();
        self.0.read_u8().await.unwrap();
    }
}

pub async fn empty_program(rig: &Rig) -> Duration {
    let mut command = rig.program(&which::which("true").unwrap());
    let began = Instant::now();
    Running::start(&mut command).exits().await;
    began.elapsed()
}

/// As long as a dispatch message, but it names no task.
const LINE: &str = "TASK-ID ho_00000000000000000000000000 Fetch it with the first of the two tools, and submit your answer with the second.";
const SEND: &str =
    "[...document.querySelector('.ProseMirror').closest('form').querySelectorAll('button')].at(-1)";
const APP_ROW: &str = "[...document.querySelectorAll(':is([data-list-navigation-item], .__menu-item) span')].findLast((title) => title.textContent === 'Handoff')";

/// Where a rehearsal found what there is to click.
#[derive(Default)]
pub struct Points {
    app_row: Option<Value>,
    send: Option<Value>,
}

/// A tab that is typed into and clicked with nothing checked or read back.
pub struct BareTab {
    pub id: String,
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
}

impl BareTab {
    pub async fn open(scene: &Scene, url: &str) -> Self {
        let tab = json!({ "url": url, "background": true });
        let tab = scene.chrome.call("Target.createTarget", tab).await;
        let id = tab["targetId"].as_str().unwrap().to_owned();
        let address = format!(
            "ws://127.0.0.1:{}/devtools/page/{id}",
            scene.chrome.port.number
        );
        let connecting = tokio_tungstenite::connect_async_with_config(address, None, true);
        let (socket, _) = connecting.await.unwrap();
        let mut tab = Self { id, socket };
        let focus = json!({ "enabled": true });
        tab.call("Emulation.setFocusEmulationEnabled", [focus])
            .await;
        tab
    }

    /// Sends all the calls before it reads a reply, and gives the last.
    async fn call(&mut self, method: &str, calls: impl IntoIterator<Item = Value>) -> Value {
        let mut awaited = 0;
        for params in calls {
            awaited += 1;
            let call = json!({ "id": awaited, "method": method, "params": params });
            self.socket
                .send(Message::text(call.to_string()))
                .await
                .unwrap();
        }
        loop {
            let message = self.socket.next().await.unwrap().unwrap();
            let mut reply: Value = serde_json::from_str(message.to_text().unwrap()).unwrap();
            awaited -= i32::from(reply.get("id").is_some());
            if awaited == 0 {
                return reply["result"].take();
            }
        }
    }

    async fn evaluate(&mut self, expression: &str) -> Value {
        let params =
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        self.call("Runtime.evaluate", [params]).await["result"]["value"].take()
    }

    pub async fn focus(&mut self) {
        self.evaluate("document.querySelector('.ProseMirror').focus()")
            .await;
    }

    async fn insert(&mut self, text: &str) {
        self.call("Input.insertText", [json!({ "text": text })])
            .await;
    }

    async fn click(&mut self, element: &str, known: &mut Option<Value>) {
        if known.is_none() {
            *known = Some(
                self.evaluate(&format!("{element}.getBoundingClientRect().toJSON()"))
                    .await,
            );
        }
        let edge = |name: &str| known.as_ref().unwrap()[name].as_f64().unwrap();
        let (x, y) = (
            (edge("left") + edge("right")) / 2.0,
            (edge("top") + edge("bottom")) / 2.0,
        );
        let events = ["mousePressed", "mouseReleased"]
            .map(|kind| json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 }));
        self.call("Input.dispatchMouseEvent", events).await;
    }

    pub async fn write(&mut self, mention: bool, points: &mut Points) {
        if mention {
            self.insert("@").await;
            self.evaluate(&format!("{APP_ROW} ? 0 : new Promise((done) => new MutationObserver((_, observer) => {APP_ROW} && done(observer.disconnect())).observe(document, {{ subtree: true, childList: true }}))")).await;
            self.click(APP_ROW, &mut points.app_row).await;
        }
        self.insert(LINE).await;
    }

    pub async fn send(&mut self, points: &mut Points) {
        self.click(SEND, &mut points.send).await;
    }
}
