//! The ways in which hosts are known to trip an MCP server.

use serde_json::json;

use crate::support::{Era, Rig, assert_has, tool_text};

#[tokio::test]
async fn h5_h11_with_no_hooks_the_agent_polls_in_calls_that_end_within_a_minute() {
    let rig = Rig::new();
    let ide = rig.mcp(Era::Discover).await;
    let question = json!({ "type": "research", "prompt": "question" });
    let created = ide.call("handoff_create_task", question).await.unwrap();
    assert_has(created["agentHint"].as_str().unwrap(), "handoff_get_result");
    let id = created["taskId"].as_str().unwrap();
    let poll = |seconds: f64| {
        ide.call(
            "handoff_get_result",
            json!({ "taskId": id, "waitSeconds": seconds }),
        )
    };
    assert_has(&poll(51.0).await.unwrap_err(), "0 to 50");
    assert_has(
        poll(0.01).await.unwrap()["agentHint"].as_str().unwrap(),
        "Call again",
    );
    rig.connector().await.answer(id, "answer").await;
    assert_eq!(poll(50.0).await.unwrap()["result"], "answer");
}

#[tokio::test]
async fn h12_h13_a_result_is_text_alone_and_small_enough_for_the_strictest_host() {
    let rig = Rig::new();
    let id = rig.ask("question").await;
    rig.connector()
        .await
        .answer(&id, &"word \"quoted\"\n".repeat(5_000))
        .await;
    let call = json!({ "name": "handoff_get_result", "arguments": { "taskId": id } });
    let reply = rig
        .mcp(Era::Initialize)
        .await
        .request("tools/call", call)
        .await;
    assert_eq!(reply["result"].get("structuredContent"), None);
    let text = tool_text(&reply).unwrap();
    assert!(text.len() < 12_000 && text.contains("\"nextPage\": 2"));
}

#[tokio::test]
async fn h16_h17_h18_in_both_eras_the_tools_are_listed_annotated_and_explained() {
    let rig = Rig::new();
    for era in [Era::Initialize, Era::Discover] {
        let ide = rig.mcp(era).await;
        assert_has(
            ide.greeting["instructions"].as_str().unwrap(),
            "handoff_get_result",
        );
        let listed = ide.request("tools/list", json!({})).await["result"].take();
        assert!(
            era == Era::Initialize
                || listed["ttlMs"].is_number() && listed["cacheScope"].is_string()
        );
        let tools = listed["tools"].as_array().unwrap();
        for tool in tools {
            for hint in ["readOnlyHint", "destructiveHint", "openWorldHint"] {
                assert!(
                    tool["annotations"][hint].is_boolean(),
                    "{hint} of {}",
                    tool["name"]
                );
            }
        }
        let create = tools
            .iter()
            .find(|tool| tool["name"] == "handoff_create_task")
            .unwrap();
        assert_eq!(create["annotations"]["readOnlyHint"], false);
        assert_has(
            create["description"].as_str().unwrap(),
            "handoff_get_result",
        );
    }
}

#[test]
fn h21_no_listener_defaults_to_the_port_of_cursors_oauth_callback() {
    let defaults = handoff_settings::Settings::default();
    assert!(![defaults.daemon.port, defaults.connector.port].contains(&8787));
}
