//! A coding agent's side of MCP over stdio, written from the specification and not with the server's library.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, Command},
    sync::{self, mpsc, oneshot},
};

use super::{Rig, within};

/// A tool's JSON output, or the text of its error.
pub type ToolResult = Result<Value, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// Opens with `initialize`.
    Initialize,
    /// Opens with `server/discover`, and names its version in every request.
    Discover,
}

impl Era {
    pub fn version(self) -> &'static str {
        match self {
            Self::Initialize => "2025-11-25",
            Self::Discover => "2026-07-28",
        }
    }

    pub fn request(self, id: u64, method: &str, mut params: Value) -> Value {
        if self == Self::Discover {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = self.version().into();
            meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
    }
}

pub fn tool_result(reply: &Value) -> ToolResult {
    tool_text(reply).map(|text| serde_json::from_str(&text).unwrap())
}

/// Also checks the shape that every tool promises: one block of text and nothing beside it.
pub fn tool_text(reply: &Value) -> Result<String, String> {
    let result = &reply["result"];
    let Some([block]) = result["content"].as_array().map(Vec::as_slice) else {
        panic!("not one block of content: {reply}");
    };
    assert_eq!(result.get("structuredContent"), None);
    let text = block["text"].as_str().unwrap();
    if result["isError"] == true {
        Err(text.into())
    } else {
        Ok(text.into())
    }
}

/// `None` once the server's stdout has closed.
type Awaited = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Value>>>>>;

/// Calls may overlap. The server is killed when this is dropped.
pub struct Mcp {
    pub pid: i32,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    era: Era,
    child: Child,
    stdin: sync::Mutex<ChildStdin>,
    awaited: Awaited,
    notifications: sync::Mutex<mpsc::UnboundedReceiver<Value>>,
    next_id: AtomicU64,
}

impl Rig {
    pub async fn mcp(&self, era: Era) -> Mcp {
        Mcp::start(&mut self.command(&["mcp"]), era).await
    }
}

impl Mcp {
    pub async fn start(command: &mut Command, era: Era) -> Self {
        let mut child = command
            .stderr(std::process::Stdio::inherit())
            .spawn()
            .unwrap();
        let awaited: Awaited = Arc::new(Mutex::new(Some(HashMap::new())));
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let waiters = awaited.clone();
        let (notify, notifications) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let reply: Value = serde_json::from_str(&line).expect("only JSON on stdout");
                if reply.get("id").is_none() {
                    let _ = notify.send(reply);
                    continue;
                }
                let mut waiters = waiters.lock().unwrap();
                let waiter = reply["id"]
                    .as_u64()
                    .and_then(|id| waiters.as_mut()?.remove(&id));
                waiter.map(|waiter| waiter.send(reply));
            }
            waiters.lock().unwrap().take();
        });
        let mut mcp = Self {
            pid: child.id().unwrap() as i32,
            greeting: Value::Null,
            era,
            stdin: child.stdin.take().unwrap().into(),
            child,
            awaited,
            notifications: notifications.into(),
            next_id: AtomicU64::new(0),
        };
        mcp.greeting = mcp.greet().await["result"].take();
        mcp
    }

    async fn greet(&self) -> Value {
        if self.era == Era::Discover {
            return self.request("server/discover", json!({})).await;
        }
        let hello = json!({
            "protocolVersion": self.era.version(),
            "capabilities": {},
            "clientInfo": { "name": "test", "version": "1" },
        });
        let reply = self.request("initialize", hello).await;
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))
            .await;
        reply
    }

    async fn send(&self, message: impl std::fmt::Display) {
        let mut stdin = self.stdin.lock().await;
        stdin
            .write_all(format!("{message}\n").as_bytes())
            .await
            .unwrap();
    }

    /// The whole JSON-RPC reply.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        self.request_as(method, params, |line| line).await
    }

    /// As [`Mcp::request`], with the line rewritten to what no `Value` can hold.
    pub async fn request_as(
        &self,
        method: &str,
        params: Value,
        rewrite: fn(String) -> String,
    ) -> Value {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, reply) = oneshot::channel();
        self.awaited
            .lock()
            .unwrap()
            .as_mut()
            .expect("a live server")
            .insert(id, sender);
        self.send(rewrite(self.era.request(id, method, params).to_string()))
            .await;
        within(method, reply)
            .await
            .expect("a reply before the server ends")
    }

    /// The next notification that the server sends.
    pub async fn notification(&self) -> Value {
        let mut notifications = self.notifications.lock().await;
        within("a notification", notifications.recv())
            .await
            .unwrap()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let params = json!({ "name": tool, "arguments": arguments });
        tool_result(&self.request("tools/call", params).await)
    }

    /// Creates a research task, and returns its id. `more` holds further arguments.
    pub async fn create(&self, prompt: &str, mut more: Value) -> String {
        more["type"] = "research".into();
        more["prompt"] = prompt.into();
        let created = self.call("handoff_create_task", more).await.unwrap();
        created["taskId"].as_str().unwrap().into()
    }

    /// Waits for a task's answer, and joins its pages.
    pub async fn answer(&self, id: &str) -> String {
        let (mut answer, mut page) = (String::new(), json!(1));
        while !page.is_null() {
            let arguments = json!({ "taskId": id, "waitSeconds": 50, "page": page });
            let mut reply = self.call("handoff_get_result", arguments).await.unwrap();
            answer += reply["result"]
                .as_str()
                .unwrap_or_else(|| panic!("no answer: {reply}"));
            page = reply["nextPage"].take();
        }
        answer
    }

    /// Closes stdin, as a coding agent does when it quits, and returns the exit code.
    pub async fn close(mut self) -> Option<i32> {
        drop(self.stdin);
        within("the server to exit", self.child.wait())
            .await
            .unwrap()
            .code()
    }
}
