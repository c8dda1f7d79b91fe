//! One ChatGPT conversation that uses the local tools, played by the test.

use handoff_protocol::{Status, TaskView, api::ListQuery};
use serde_json::{Value, json};

use super::{Connector, Rig, eventually};

#[derive(Clone)]
pub struct Chat {
    connector: Connector,
    /// If this is empty, the calls name no chat.
    name: String,
}

/// The id or number that follows `label`.
#[track_caller]
pub fn word_after(text: &str, label: &str) -> String {
    let (_, rest) = text
        .split_once(label)
        .unwrap_or_else(|| panic!("{label:?} is not in:\n{text}"));
    let word = rest
        .split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter))
        .next();
    word.unwrap().trim_end_matches('.').into()
}

impl Rig {
    /// Makes the workspace a root, which chats know as `/workspace`.
    pub fn approve(&self, rights: &[&str]) {
        self.set("workbench.roots", vec![self.workspace.to_str().unwrap()]);
        self.set("workbench.allow", rights.to_vec());
        if rights.contains(&"command") && !super::has_sandbox() {
            self.set("workbench.sandbox", false);
        }
    }

    /// A chat that has fetched no task.
    pub async fn chat(&self, name: &str) -> Chat {
        Chat {
            connector: self.connector().await,
            name: name.into(),
        }
    }

    /// A chat that has fetched a task from the workspace, and may change files. Also returns that
    /// task.
    pub async fn bound_chat(&self, name: &str) -> (Chat, String) {
        let asked = self
            .run_with_stdin(&["ask", "--write", "--detach"], name)
            .await;
        let (task, chat) = (asked.ok().stdout.trim().to_owned(), self.chat(name).await);
        chat.fetch(&task).await;
        (chat, task)
    }

    /// A chat that has fetched a read-only question.
    pub async fn reading_chat(&self, name: &str) -> (Chat, String) {
        let (task, chat) = (self.ask(name).await, self.chat(name).await);
        chat.fetch(&task).await;
        (chat, task)
    }

    /// Waits for a queued task whose title starts like this.
    pub async fn queued(&self, title: &str) -> TaskView {
        let query = ListQuery {
            status: Some(Status::Queued),
            ..ListQuery::default()
        };
        let client = self.api();
        let find = async || {
            client
                .list(&query)
                .await
                .unwrap()
                .into_iter()
                .find(|task| task.title.starts_with(title))
        };
        eventually(title, find).await
    }
}

impl Chat {
    /// The whole MCP result.
    pub async fn result(&self, tool: &str, arguments: Value) -> Value {
        let params = json!({ "name": tool, "arguments": arguments, "_meta": { "openai/session": self.name } });
        let result = self.connector.request("tools/call", params).await["result"].take();
        assert!(
            result.to_string().len() < 28_000,
            "{tool} gave more than ChatGPT takes"
        );
        result
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.result(tool, arguments).await;
        let text = result["content"][0]["text"]
            .as_str()
            .unwrap_or_else(|| panic!("{result}"))
            .to_owned();
        if result["isError"] == true {
            Err(text)
        } else {
            Ok(text)
        }
    }

    pub async fn fetch(&self, task: impl ToString) -> Value {
        serde_json::from_str(
            &self
                .call("handoff_get_task", json!({ "taskId": task.to_string() }))
                .await
                .unwrap(),
        )
        .unwrap()
    }

    pub async fn submit(&self, task: impl ToString, result: &str) {
        self.call(
            "handoff_submit_result",
            json!({ "taskId": task.to_string(), "result": result }),
        )
        .await
        .unwrap();
    }

    pub async fn read(&self, path: &str) -> Result<String, String> {
        self.call("read", json!({ "paths": [path] })).await
    }

    pub async fn add_file(&self, path: &str, line: &str) -> Result<String, String> {
        self.call("apply_patch", json!({ "patch": format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch") })).await
    }

    /// The structured result of a command's tool.
    pub async fn command(&self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments).await;
        assert_ne!(result["isError"], true, "{result}");
        result["structuredContent"].take()
    }

    /// Polls a command from this reply on, until its output has `text` or it exits. Gives the last
    /// reply, with all the output.
    pub async fn follow(&self, mut reply: Value, text: Option<&str>) -> Value {
        super::within("a command", async {
            let mut output = String::new();
            loop {
                output += reply["output"].as_str().unwrap();
                if reply["session_id"].is_null() || text.is_some_and(|text| output.contains(text)) {
                    reply["output"] = output.into();
                    return reply;
                }
                reply = self
                    .command("write_stdin", json!({ "session_id": reply["session_id"] }))
                    .await;
            }
        })
        .await
    }

    /// Returns the command's exit code and output.
    pub async fn run(&self, command: &str) -> (i64, String) {
        let reply = self
            .follow(
                self.command("exec_command", json!({ "cmd": command }))
                    .await,
                None,
            )
            .await;
        (
            reply["exit_code"].as_i64().unwrap(),
            reply["output"].as_str().unwrap().into(),
        )
    }

    /// Returns the command's id, once it has printed `ready`.
    pub async fn start(&self, command: &str, tty: bool) -> Value {
        let first = self
            .command(
                "exec_command",
                json!({ "cmd": command, "tty": tty, "yield_time_ms": 250 }),
            )
            .await;
        let reply = self.follow(first, Some("ready")).await;
        assert!(reply["session_id"].is_u64(), "{reply}");
        reply["session_id"].clone()
    }
}
