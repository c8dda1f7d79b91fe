//! Cursor's side of the hooks, from its documented payloads.

use serde_json::{Value, json};

use super::{Rig, Running};

fn payload(event: &str, conversation: &str) -> Value {
    json!({
        "hook_event_name": event,
        "conversation_id": conversation,
        "generation_id": "generation-1",
        "model": "a-model",
        "cursor_version": "3.0.0",
        "workspace_roots": [],
        "user_email": null,
        "transcript_path": null,
    })
}

/// `postToolUse` after a `handoff_create_task` that gave this task.
pub fn post_tool_payload(conversation: &str, id: &str) -> Value {
    let output = json!({ "taskId": id, "status": "QUEUED" });
    let result = json!({ "content": [{ "type": "text", "text": format!("{output:#}") }] });
    let mut payload = payload("postToolUse", conversation);
    payload["tool_name"] = "MCP:handoff_create_task".into();
    payload["tool_input"] = json!({ "type": "research", "prompt": "…" });
    payload["tool_output"] = result.to_string().into();
    payload
}

pub fn stop_payload(conversation: &str) -> Value {
    let mut payload = payload("stop", conversation);
    payload["status"] = "completed".into();
    payload["loop_count"] = 0.into();
    payload
}

impl Rig {
    /// Stdin stays open, as with some hosts.
    pub async fn start_hook(&self, event: &str, payload: &Value) -> Running {
        let mut hook = self.spawn(&["hook", "cursor", event]);
        hook.write(payload.to_string()).await;
        hook
    }

    pub async fn hook(&self, event: &str, payload: &Value) -> Value {
        self.start_hook(event, payload).await.hook_reply().await
    }

    pub async fn bind(&self, conversation: &str, id: &str) -> Value {
        self.hook("post-tool", &post_tool_payload(conversation, id))
            .await
    }

    /// Runs the stop hook to its end, and returns the message that it resumes with.
    pub async fn stop_hook(&self, conversation: &str) -> Option<String> {
        let hook = self.start_hook("stop", &stop_payload(conversation)).await;
        hook.followup().await
    }

    /// A stop hook that is known to be waiting in the daemon: it has displaced an older one.
    pub async fn waiting_stop_hook(&self, conversation: &str) -> Running {
        let mut first = self.start_hook("stop", &stop_payload(conversation)).await;
        let mut second = self.start_hook("stop", &stop_payload(conversation)).await;
        let (displaced, waiting) = tokio::select! {
            _ = first.exits() => (first, second),
            _ = second.exits() => (second, first),
        };
        assert_eq!(displaced.followup().await, None);
        waiting
    }
}

impl Running {
    /// Also checks what every hook promises: exit 0 and one line.
    pub async fn hook_reply(self) -> Value {
        let finished = self.finish().await.ok();
        assert_eq!(finished.stdout.lines().count(), 1, "{finished:?}");
        finished.json()
    }

    pub async fn followup(self) -> Option<String> {
        let reply = self.hook_reply().await;
        let message = reply["followup_message"].as_str();
        let alone = message.map_or(json!({}), |message| json!({ "followup_message": message }));
        assert_eq!(reply, alone);
        message.map(Into::into)
    }
}
