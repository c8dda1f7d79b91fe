//! The hooks, and the ways in which hosts are known to trip them.

pub mod agents;
mod dialects;
mod loose_json;
mod server;

use std::fs;

use serde_json::json;

use crate::support::{Era, Rig, assert_has, post_tool_payload, stop_payload};

const CHAT: &str = "conversation-1";

async fn bound_task(rig: &Rig, prompt: &str) -> String {
    let id = rig.ask(prompt).await;
    rig.bind(CHAT, &id).await;
    id
}

async fn answered_task(rig: &Rig) -> String {
    let id = bound_task(rig, "question").await;
    rig.connector().await.answer(&id, "answer").await;
    id
}

fn completed(id: &str) -> String {
    format!("External ChatGPT handoff {id} completed.")
}

#[tokio::test]
async fn h13_the_agent_is_resumed_with_an_id_and_none_of_chatgpts_words() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Initialize).await;
    let arguments = json!({ "type": "research", "prompt": "FOREIGN", "title": "FOREIGN" });
    let created = ide.call("handoff_create_task", arguments).await.unwrap();
    let id = created["taskId"].as_str().unwrap();
    let mut payload = post_tool_payload(CHAT, id);
    payload["tool_output"] = format!("{created:#}").into();
    let note = rig.hook("post-tool", &payload).await;
    assert_has(
        note["additional_context"].as_str().unwrap(),
        "end your turn",
    );

    assert_eq!(rig.stop_hook("another conversation").await, None);
    let hook = rig.waiting_stop_hook(CHAT).await;
    let submit = json!({ "taskId": id, "result": "FOREIGN", "metadata": { "summary": "FOREIGN" } });
    let chatgpt = rig.connector().await;
    chatgpt.call("handoff_submit_result", submit).await.unwrap();
    let message = hook.followup().await.unwrap();
    assert!(message.starts_with(&completed(id)), "{message}");
    assert!(message.contains("handoff_get_result") && !message.contains("FOREIGN"));

    assert_eq!(ide.answer(id).await, "FOREIGN");
    assert!(!rig.home.pending_marker(CHAT).exists());
    assert_eq!(rig.stop_hook(CHAT).await, None);
}

#[tokio::test]
async fn with_nothing_pending_a_hook_starts_and_creates_nothing() {
    let rig = Rig::new();
    fs::remove_dir_all(rig.home.root()).unwrap();
    assert_eq!(rig.stop_hook(CHAT).await, None);
    let mut other_tool = post_tool_payload(CHAT, "ho_1");
    other_tool["tool_name"] = "MCP:handoff_create_task_draft".into();
    let mut failed_create = post_tool_payload(CHAT, "ho_1");
    failed_create["tool_output"] = "Task not found: ho_1".into();
    for payload in [other_tool, failed_create] {
        assert_eq!(rig.hook("post-tool", &payload).await, json!({}));
    }
    assert!(!rig.home.root().exists());
}

#[tokio::test]
async fn h1_after_mcp_execution_binds_the_results_task_and_not_the_inputs() {
    let rig = Rig::new();
    let (earlier, id) = (rig.ask("earlier").await, rig.ask("follow-up").await);
    let payload = json!({
        "hook_event_name": "afterMCPExecution",
        "conversation_id": CHAT,
        "tool_name": "handoff_create_task",
        "tool_input": json!({ "taskId": earlier, "followUpTo": earlier }).to_string(),
        "result_json": post_tool_payload(CHAT, &id)["tool_output"],
    });
    assert_eq!(rig.hook("post-tool", &payload).await, json!({}));
    let chatgpt = rig.connector().await;
    chatgpt.answer(&earlier, "one").await;
    chatgpt.answer(&id, "two").await;
    let message = rig.stop_hook(CHAT).await.unwrap();
    assert!(message.contains(&id) && !message.contains(&earlier));
}

#[tokio::test]
async fn h3_only_a_turn_that_cursor_completed_is_resumed() {
    let rig = Rig::new();
    let id = answered_task(&rig).await;
    for status in ["aborted", "error", "something new"] {
        let mut payload = stop_payload(CHAT);
        payload["status"] = status.into();
        assert_eq!(rig.hook("stop", &payload).await, json!({}));
    }
    let another_hosts = json!({ "hook_event_name": "Stop", "session_id": CHAT });
    assert_eq!(rig.hook("stop", &another_hosts).await, json!({}));

    let mut after_a_resume = stop_payload(CHAT);
    after_a_resume["loop_count"] = 4.into();
    after_a_resume["stop_hook_active"] = true.into();
    let hook = rig.start_hook("stop", &after_a_resume).await;
    assert_has(&hook.followup().await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn h7_a_byte_order_mark_is_skipped() {
    let rig = Rig::new();
    let id = answered_task(&rig).await;
    let mut hook = rig.spawn(&["hook", "cursor", "stop"]);
    hook.write(format!("\u{feff}{:#}\r\n", stop_payload(CHAT)))
        .await;
    assert_has(&hook.followup().await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn whatever_goes_wrong_the_ide_carries_on() {
    let rig = Rig::new();
    let mut silent = rig.spawn(&["hook", "cursor", "stop"]);
    for event in ["post-tool", "stop"] {
        for input in [
            &b""[..],
            b"{\"conversation_id\":",
            b"\xff\xfe",
            b"[]",
            b"null",
            b"{\"conversation_id\":7}",
        ] {
            let hook = rig.run_with_stdin(&["hook", "cursor", event], input).await;
            assert_eq!(hook.ok().stdout, "{}\n");
        }
    }
    let mut unknown = rig
        .start_hook("post-tool", &post_tool_payload(CHAT, "ho_0"))
        .await;
    unknown.says("Task not found").await;
    assert_eq!(unknown.hook_reply().await, json!({}));

    bound_task(&rig, "question").await;
    rig.kill_daemon().await;
    rig.set("chat.workers", "many");
    let mut no_daemon = rig.start_hook("stop", &stop_payload(CHAT)).await;
    no_daemon.says("chat.workers").await;
    assert_eq!(no_daemon.followup().await, None);

    silent.says("payload").await;
    assert_eq!(silent.followup().await, None);
}

#[tokio::test]
async fn broken_settings_do_not_cut_a_wait_short() {
    let rig = Rig::new();
    let id = bound_task(&rig, "question").await;
    rig.set("timeouts.hook", "a while");
    let hook = rig.waiting_stop_hook(CHAT).await;
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&hook.followup().await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn several_outcomes_come_together() {
    let rig = Rig::new();
    let mut ids = Vec::new();
    for prompt in ["first", "second", "cancelled", "open"] {
        ids.push(bound_task(&rig, prompt).await);
    }
    let chatgpt = rig.connector().await;
    chatgpt.answer(&ids[0], "one").await;
    chatgpt.answer(&ids[1], "two").await;
    rig.run(&["cancel", &ids[2]]).await.ok();
    let message = rig.stop_hook(CHAT).await.unwrap();
    assert!(message.starts_with(&completed(&ids[0])), "{message}");
    assert_has(&message, &completed(&ids[1]));
    assert_has(
        &message,
        &format!(
            "External ChatGPT handoff {} ended with status CANCELLED.",
            ids[2]
        ),
    );
    assert_has(&message, &format!("Still open: {}.", ids[3]));
}

#[tokio::test]
async fn an_unfetched_outcome_is_announced_three_times_at_most() {
    let rig = Rig::new();
    let id = answered_task(&rig).await;
    for _ in 0..3 {
        assert_has(&rig.stop_hook(CHAT).await.unwrap(), &completed(&id));
        rig.kill_daemon().await;
    }
    assert_eq!(rig.stop_hook(CHAT).await, None);
    assert_eq!(rig.daemon(), None);
    assert_eq!(rig.mcp(Era::Discover).await.answer(&id).await, "answer");
}

#[tokio::test]
async fn a_time_out_is_announced_at_once_and_a_late_result_after_it() {
    let rig = Rig::new();
    // A task that is sent by hand has no deadline.
    rig.use_missing_browser();
    rig.set("timeouts.answer", "1s");
    let id = bound_task(&rig, "question").await;
    let hook = rig.waiting_stop_hook(CHAT).await;
    let chatgpt = rig.connector().await;
    chatgpt.fetch(&id).await;
    let message = hook.followup().await.unwrap();
    assert_has(&message, "ended with status TIMED_OUT. NOT_SUBMITTED");
    assert_has(&message, &format!("`handoff retry {id}`"));

    let ide = rig.mcp(Era::Discover).await;
    let outcome = ide
        .call("handoff_get_result", json!({ "taskId": id }))
        .await;
    assert_eq!(outcome.unwrap()["reason"], "NOT_SUBMITTED");
    assert_eq!(rig.stop_hook(CHAT).await, None);
    chatgpt.submit(&id, "late").await.unwrap();
    assert_has(&rig.stop_hook(CHAT).await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn an_answer_that_outlasts_the_wait_is_announced_at_the_next_stop() {
    let rig = Rig::new();
    rig.set("timeouts.hook", "1s");
    let id = bound_task(&rig, "question").await;
    assert_eq!(rig.stop_hook(CHAT).await, None);
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&rig.stop_hook(CHAT).await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn by_default_only_its_host_limits_a_hooks_wait() {
    let config = Rig::new().json(&["config"]).await;
    let mut settings = config["settings"].as_array().unwrap().iter();
    let limit = settings.find(|setting| setting["key"] == "timeouts.hook");
    assert_eq!(limit.unwrap()["value"], "unset");
}

#[tokio::test]
async fn a_waiting_hook_restarts_a_crashed_daemon() {
    let rig = Rig::new();
    let id = bound_task(&rig, "question").await;
    let chatgpt = rig.connector().await;
    let hook = rig.waiting_stop_hook(CHAT).await;
    for _ in 0..2 {
        rig.kill_daemon().await;
        rig.daemon_started().await;
    }
    chatgpt.answer(&id, "answer").await;
    assert_has(&hook.followup().await.unwrap(), &completed(&id));
}

#[tokio::test]
async fn a_waiting_hook_outlasts_a_stop() {
    let rig = Rig::new();
    let id = bound_task(&rig, "question").await;
    let mut hook = rig.waiting_stop_hook(CHAT).await;
    rig.run(&["stop"]).await.ok();
    hook.says("`handoff list` starts it").await;
    assert_eq!(rig.json(&["status"]).await["daemon"], json!(null));
    rig.connector().await.answer(&id, "answer").await;
    assert_has(&hook.followup().await.unwrap(), &completed(&id));
}
