//! One `codex app-server` process, and JSON-RPC with it over stdio.
//!
//! Codex exits when its stdin closes, so it cannot outlive the daemon, even after `kill -9`.

use std::{process::Stdio, time::Duration};

use handoff_protocol::Problem;
use handoff_secrets::masking::Mask;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    failure::{cause_in, failed},
    private_home::PrivateHome,
};

/// For one request. None waits for the model.
pub const DEADLINE: Duration = Duration::from_secs(60);
/// How long Codex may take to exit. It is not killed at once, as it may be saving a renewed login.
const GRACE: Duration = Duration::from_secs(5);
/// Codex echoes a message with all its images.
const LONGEST_LINE: u64 = 256_000_000;
const MAX_STDERR: u64 = 64_000;

pub enum Message {
    /// The error is in Codex's words.
    Response(u64, Result<Value, String>),
    Notification {
        method: String,
        params: Value,
    },
    /// Codex waits for [`Server::respond`].
    Request {
        id: Value,
        method: String,
        params: Value,
    },
}

/// Dropping it ends the process, and then deletes its home.
pub struct Server {
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<String>>,
    /// What has been read of the next message, so that a wait for it can time out.
    line: Vec<u8>,
    last_id: u64,
    /// For the text of Codex's errors, which may quote a key.
    pub mask: Mask,
    _in_use: DropGuard,
}

/// Keeps the start, and reads the rest so that Codex never blocks on it.
async fn collect(mut stderr: ChildStderr) -> String {
    let mut start = Vec::new();
    let _ = (&mut stderr).take(MAX_STDERR).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&start).into()
}

impl Server {
    pub async fn start(
        mut command: Command,
        home: PrivateHome,
        mask: Mask,
    ) -> Result<Self, Problem> {
        home.apply_to(&mut command);
        let spawned = command.arg("app-server").stdin(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| failed(format_args!("it did not start: {error}")))?;
        let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(failed("it started without its pipes"));
        };
        let dropped = CancellationToken::new();
        let mut server = Self {
            stdin,
            stdout: BufReader::new(stdout),
            stderr: (child.stderr.take()).map(|pipe| tokio::spawn(collect(pipe))),
            line: Vec::new(),
            last_id: 0,
            mask,
            _in_use: dropped.clone().drop_guard(),
        };
        tokio::spawn(async move {
            dropped.cancelled().await;
            if timeout(GRACE, child.wait()).await.is_err() {
                let _ = child.kill().await;
            }
            drop(home);
        });
        let greeting = json!({
            "clientInfo": { "name": "handoff", "version": env!("CARGO_PKG_VERSION") },
            // For `dynamicTools` and `environments`.
            "capabilities": { "experimentalApi": true },
        });
        server.call("initialize", greeting).await?;
        server.write(json!({ "method": "initialized" })).await?;
        Ok(server)
    }

    /// Waits for the result, and skips what else arrives meanwhile.
    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value, Problem> {
        let exchange = async {
            let sent = self.send(method, params).await?;
            loop {
                match self.receive().await? {
                    Message::Response(id, result) if id == sent => {
                        return result.map_err(|error| failed(format_args!("{method}: {error}")));
                    }
                    Message::Request { id, .. } => self.decline(id).await?,
                    _ => {}
                }
            }
        };
        (timeout(DEADLINE, exchange).await)
            .unwrap_or_else(|_| Err(failed(format_args!("it did not answer {method}"))))
    }

    /// Returns the id that the response will have.
    pub async fn send(&mut self, method: &str, params: Value) -> Result<u64, Problem> {
        self.last_id += 1;
        let request = json!({ "id": self.last_id, "method": method, "params": params });
        self.write(request).await.map(|()| self.last_id)
    }

    pub async fn respond(&mut self, id: Value, result: Value) -> Result<(), Problem> {
        self.write(json!({ "id": id, "result": result })).await
    }

    /// Handoff approves nothing, and has nobody to put a question to.
    pub async fn decline(&mut self, id: Value) -> Result<(), Problem> {
        let error = json!({ "code": -32601, "message": "Handoff does not serve this request." });
        self.write(json!({ "id": id, "error": error })).await
    }

    pub async fn receive(&mut self) -> Result<Message, Problem> {
        loop {
            let mut limited = (&mut self.stdout).take(LONGEST_LINE);
            let read = limited.read_until(b'\n', &mut self.line).await;
            let line = std::mem::take(&mut self.line);
            if read.is_err() || !line.ends_with(b"\n") {
                return Err(self.ended().await);
            }
            // A wrapper script may print lines of its own.
            let Ok(Value::Object(mut fields)) = serde_json::from_slice(&line) else {
                continue;
            };
            let mut take = |name: &str| fields.remove(name).unwrap_or_default();
            let (id, params, error) = (take("id"), take("params"), take("error"));
            return Ok(match (take("method"), id.as_u64()) {
                (Value::String(method), _) if id.is_null() => {
                    Message::Notification { method, params }
                }
                (Value::String(method), _) => Message::Request { id, method, params },
                (_, Some(id)) if error.is_null() => Message::Response(id, Ok(take("result"))),
                (_, Some(id)) => {
                    let mut words = error["message"].as_str().unwrap_or_default().to_owned();
                    self.mask.apply(&mut words);
                    Message::Response(id, Err(words))
                }
                _ => continue,
            });
        }
    }

    async fn write(&mut self, message: Value) -> Result<(), Problem> {
        let line = format!("{message}\n");
        let written = self.stdin.write_all(line.as_bytes()).await;
        match written.and(self.stdin.flush().await) {
            Ok(()) => Ok(()),
            Err(_) => Err(self.ended().await),
        }
    }

    async fn ended(&mut self) -> Problem {
        let stderr = match self.stderr.take() {
            Some(reading) => timeout(GRACE, reading).await.ok().and_then(Result::ok),
            None => None,
        };
        let mut stderr = stderr.unwrap_or_default();
        self.mask.apply(&mut stderr);
        match cause_in(&stderr) {
            Some(cause) => failed(format_args!("it ended early: {cause}")),
            None => failed("it ended early"),
        }
    }
}
