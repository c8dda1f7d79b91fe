//! Every host's dialect, and hosts that run each other's hooks.

use serde_json::{Value, json};

use super::{
    CHAT,
    agents::{HOSTS, after_create, after_tool, at_stop, note, resumption},
    answered_task, bound_task, completed,
};
use crate::support::{Era, Rig, assert_has, post_tool_payload};

async fn reply(rig: &Rig, host: &str, event: &str, payload: &Value) -> Value {
    let finished = rig
        .run_with_stdin(&["hook", host, event], payload.to_string())
        .await
        .ok();
    assert_eq!(finished.stderr, "", "{host} {event}");
    finished.json()
}

async fn stop(rig: &Rig, host: &str, session: &str) -> Option<String> {
    resumption(
        host,
        &reply(rig, host, "stop", &at_stop(host, session)).await,
    )
}

#[tokio::test]
async fn h9_h10_each_host_is_resumed_in_its_own_dialect_twice_in_one_conversation() {
    let rig = Rig::new();
    let (ide, chatgpt) = (rig.mcp(Era::Discover).await, rig.connector().await);
    for host in HOSTS {
        for round in ["first", "second"] {
            let id = ide.create(&format!("{host} {round}"), json!({})).await;
            let bound = reply(&rig, host, "post-tool", &after_create(host, host, &id)).await;
            assert_has(note(host, &bound).unwrap(), "end your turn");
            let (message, _) = tokio::join!(stop(&rig, host, host), chatgpt.answer(&id, "answer"));
            assert_has(&message.unwrap(), &completed(&id));
            ide.answer(&id).await;
            assert_eq!(stop(&rig, host, host).await, None);
        }
    }
}

#[tokio::test]
async fn a_pending_ask_binds_and_an_answer_that_quotes_one_never_does() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let pending = json!({ "taskId": id, "status": "QUEUED", "reason": "X", "agentHint": "Wait." });
    let answers = [
        format!("It returned {pending}"),
        format!("{pending}\nis what it returned."),
        format!("```json\n{pending:#}\n```"),
        json!([pending]).to_string(),
        json!({ "content": [{ "type": "text", "text": pending.to_string() }] }).to_string(),
        json!({ "taskId": id, "status": "QUEUED" }).to_string(),
        json!({ "taskId": id, "status": "COMPLETED", "agentHint": "" }).to_string(),
        json!({ "note": "", "taskId": id, "status": "QUEUED", "agentHint": "" }).to_string(),
    ];
    for host in HOSTS {
        for answer in &answers {
            let payload = after_tool(host, host, "ask_chatgpt_tool", answer);
            assert_eq!(
                reply(&rig, host, "post-tool", &payload).await,
                json!({}),
                "{host}: {answer}"
            );
        }
        assert!(!rig.home.pending_marker(host).exists());
        for tool in ["ask_chatgpt_tool", "get_chatgpt_response_tool"] {
            let session = format!("{host} {tool}");
            let payload = after_tool(host, &session, tool, &format!("{pending:#}"));
            reply(&rig, host, "post-tool", &payload).await;
            assert!(rig.home.pending_marker(&session).exists(), "{session}");
        }
    }
}

#[tokio::test]
async fn h6_a_hook_that_another_host_runs_neither_waits_nor_binds() {
    let rig = Rig::new();
    let id = bound_task(&rig, "question").await;
    let mut cursor = at_stop("cursor", CHAT);
    cursor["session_id"] = CHAT.into();
    let mut copilot = at_stop("vscode", CHAT);
    copilot["stop_reason"] = "end_turn".into();
    let vscode = at_stop("vscode", CHAT);
    for (hook, payload) in [
        ("claude", &cursor),
        ("claude", &copilot),
        ("claude", &vscode),
        ("vscode", &copilot),
        ("copilot", &vscode),
    ] {
        assert_eq!(reply(&rig, hook, "stop", payload).await, json!({}));
    }
    for hook in ["claude", "copilot"] {
        let payload = after_create("vscode", "other", &id);
        assert_eq!(reply(&rig, hook, "post-tool", &payload).await, json!({}));
    }
}

#[tokio::test]
async fn an_idle_claude_is_woken_by_exit_code_two_and_only_for_an_outcome() {
    let rig = Rig::new();
    let command = ["hook", "claude", "stop", "--wake"];
    let payload = at_stop("claude", CHAT).to_string();
    for input in [&*payload, "not JSON"] {
        assert_eq!(
            rig.run_with_stdin(&command, input).await.ok().stdout,
            "{}\n"
        );
    }
    let id = answered_task(&rig).await;
    let woken = rig.run_with_stdin(&command, payload).await;
    assert_eq!(woken.fails(2, &completed(&id)).stdout, "");
}

#[tokio::test]
async fn a_subagents_task_resumes_its_parent() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let [mut created, mut stopped] = [after_create("claude", CHAT, &id), at_stop("claude", CHAT)];
    created["agent_id"] = "a1".into();
    stopped["agent_id"] = "a1".into();
    let bound = reply(&rig, "claude", "post-tool", &created).await;
    assert_has(note("claude", &bound).unwrap(), "You are a subagent");
    assert_eq!(reply(&rig, "claude", "stop", &stopped).await, json!({}));
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&stop(&rig, "claude", CHAT).await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn a_subagent_that_no_hook_can_resume_is_told_to_wait_itself() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    let mut marked = after_create("cursor", "child", &id);
    marked["parent_tool_call_id"] = "call-1".into();
    assert_eq!(rig.hook("pre-tool", &marked).await, json!({}));
    let told = rig.hook("post-tool", &marked).await;
    let told = note("cursor", &told).unwrap();
    assert_has(told, "Wait for the answer yourself");
    assert!(!told.contains("end your turn") && !rig.home.pending_marker("child").exists());

    for host in HOSTS {
        let unmarked = reply(&rig, host, "post-tool", &after_create(host, host, &id)).await;
        assert_has(note(host, &unmarked).unwrap(), "if you are a subagent");
    }
}

#[tokio::test]
async fn h2_a_raised_setting_does_not_make_a_hook_outlive_its_hosts_timeout() {
    let rig = Rig::new();
    rig.set("timeouts.hook", "10h");
    let id = bound_task(&rig, "question").await;
    let command = ["hook", "codex", "stop", "--timeout", "20"];
    let hook = rig.run_with_stdin(&command, at_stop("codex", CHAT).to_string());
    assert_eq!(hook.await.ok().stdout, "{}\n");
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&stop(&rig, "codex", CHAT).await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn cursors_pre_tool_hook_puts_the_conversation_in_the_input() {
    let rig = Rig::new();
    let mut payload = post_tool_payload(CHAT, "");
    payload["hook_event_name"] = "preToolUse".into();
    payload["tool_input"] = json!({ "prompt": "Why?", "clientSessionId": "made up" });
    let input = json!({ "prompt": "Why?", "clientSessionId": CHAT, "cursorConversationId": CHAT });
    assert_eq!(
        rig.hook("pre-tool", &payload).await,
        json!({ "updated_input": input })
    );
    assert_eq!(reply(&rig, "claude", "pre-tool", &payload).await, json!({}));
    payload["conversation_id"].take();
    assert_eq!(
        rig.hook("pre-tool", &payload).await["updated_input"],
        payload["tool_input"]
    );
    payload["tool_name"] = "Shell".into();
    assert_eq!(rig.hook("pre-tool", &payload).await, json!({}));
}

#[tokio::test]
async fn h4_the_newest_waiter_of_a_conversation_alone_announces() {
    let rig = Rig::new();
    let id = bound_task(&rig, "question").await;
    let older = rig.waiting_stop_hook(CHAT).await;
    let newer = rig.start_hook("stop", &at_stop("cursor", CHAT)).await;
    assert_eq!(older.followup().await, None);
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&newer.followup().await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn h8_a_hook_acts_on_a_whole_payload_though_stdin_stays_open() {
    let rig = Rig::new();
    let id = answered_task(&rig).await;
    let mut hook = rig.spawn(&["hook", "claude", "stop"]);
    hook.write(at_stop("claude", CHAT).to_string()).await;
    assert_has(
        &resumption("claude", &hook.hook_reply().await).unwrap(),
        &completed(&id),
    );
}
