//! Importing the old `.env` and workers file.

use std::fs;

use serde_json::{Value, json};

use super::old_database::OldDatabase;
use crate::support::{Rig, assert_has, http};

/// Every variable of chatgpt-mcp 0.5.
const VARIABLES: &str = "CHATGPT_MCP_HOME HANDOFF_DB_PATH LOG_DIR HANDOFF_LOG_STDERR HANDOFF_WORKSPACE_ROOT \
    CHATGPT_WORKER_URL CHATGPT_URL CHATGPT_CDP_ENDPOINT HANDOFF_HTTP_PORT HANDOFF_REMOTE_MCP_PORT \
    HANDOFF_REMOTE_MCP_TOKEN HANDOFF_REMOTE_MCP_DISABLE_AUTH DISPATCH_POLL_INTERVAL_MS DISPATCH_APPROVAL_TIMEOUT_MS \
    DISPATCH_HARD_TIMEOUT_MS RATE_LIMIT_BACKOFF_MS HANDOFF_LEASE_MS HANDOFF_WORKER_STALE_MS \
    HANDOFF_REAPER_INTERVAL_MS HANDOFF_WORKER_ID HANDOFF_WORKERS_FILE HANDOFF_MAX_TASKS_PER_CHAT HANDOFF_WAIT_TIMEOUT \
    HANDOFF_POLL_INTERVAL HANDOFF_WAIT_TICK_MS HANDOFF_DASHBOARD_TASK_CONTENT CHATGPT_CDP_PORT \
    CHATGPT_CDP_USER_DATA_DIR CHATGPT_MCP_CHROME_PATH CHROME_BIN CREATE_WORKER_CANARY_MS HANDOFF_REFERENCE_PRICING \
    HANDOFF_REFERENCE_SCENARIO HANDOFF_TOKEN_UNCERTAINTY_PCT HANDOFF_COST_";

async fn setting(rig: &Rig, key: &str) -> String {
    let config = rig.json(&["config"]).await;
    let mut settings = config["settings"].as_array().unwrap().iter();
    let setting = settings.find(|setting| setting["key"] == key).unwrap();
    setting["value"].as_str().unwrap().into()
}

fn line<'a>(report: &'a Value, name: &str) -> (bool, &'a str) {
    let mut lines = report["settings"].as_array().unwrap().iter();
    let line = lines.find(|line| line["name"] == name).expect(name);
    (line["taken"] == true, line["detail"].as_str().unwrap())
}

#[tokio::test]
async fn every_old_variable_is_accounted_for() {
    let rig = Rig::new();
    let lines = VARIABLES.split(' ').map(|name| format!("{name}=1\n"));
    rig.write(".env", lines.collect::<String>());
    let report = rig.json(&["import", ".env", "--dry-run"]).await;
    let manual = [
        include_str!("../../docs/migrating.md"),
        include_str!("../../docs/settings.md"),
    ]
    .concat();
    for name in VARIABLES.split(' ') {
        assert!(!line(&report, name).1.contains("no variable of"), "{name}");
        assert!(
            manual.contains(&format!("`{name}")),
            "the manual lacks {name}"
        );
    }
}

#[tokio::test]
async fn choices_are_taken_and_the_token_works_without_being_shown() {
    const TOKEN: &str = "old-bearer-$token-0123456789";
    let rig = Rig::new();
    let checkout = rig.folder("old tool");
    let mut old = OldDatabase::latest(&rig.folder("old tool/db")).await;
    old.add("ho_A", "QUEUED").await;
    let text = format!(
        "\u{feff}# mine\nHANDOFF_DB_PATH=db/handoff.sqlite\nHANDOFF_HTTP_PORT=8787\nDISPATCH_APPROVAL_TIMEOUT_MS=120000\n\
         export DISPATCH_HARD_TIMEOUT_MS=5400000 # slow\nRATE_LIMIT_BACKOFF_MS=\"1000, 90000\"\n\
         CHROME_BIN=./Google Chrome/run\nCHATGPT_URL=http://127.0.0.1/theirs\nHANDOFF_MAX_TASKS_PER_CHAT=many\n\
         OTHER_KEY=hush-hush\nHANDOFF_REMOTE_MCP_TOKEN={TOKEN}\n"
    );
    fs::write(checkout.join(".env"), text.replace('\n', "\r\n")).unwrap();
    let (folder, before) = (
        checkout.to_str().unwrap(),
        fs::read(rig.home.config()).unwrap(),
    );
    let dry = rig.json(&["import", folder, "--dry-run"]).await;
    assert_eq!(fs::read_dir(rig.home.root()).unwrap().count(), 1);
    assert_eq!(fs::read(rig.home.config()).unwrap(), before);

    let report = rig.json(&["import", folder]).await;
    assert_eq!(
        (&report["settings"], &report["added"]),
        (&dry["settings"], &json!(1))
    );
    for (name, why) in [
        ("HANDOFF_HTTP_PORT", "old default"),
        ("DISPATCH_APPROVAL_TIMEOUT_MS", "old default"),
        ("CHATGPT_URL", "already"),
        ("HANDOFF_MAX_TASKS_PER_CHAT", "whole number"),
        ("OTHER_KEY", "no variable"),
    ] {
        assert!(!line(&report, name).0, "{name}");
        assert_has(line(&report, name).1, why);
    }
    assert_eq!(setting(&rig, "timeouts.answer").await, "1h 30m");
    assert_eq!(setting(&rig, "chat.backoff").await, "1s, 1m 30s");
    assert_eq!(setting(&rig, "daemon.port").await, "0");
    assert_eq!(
        setting(&rig, "browser.path").await,
        format!("{folder}/Google Chrome/run")
    );
    let config = fs::read_to_string(rig.home.config()).unwrap();
    for secret in [TOKEN, "hush-hush"] {
        assert!(!config.contains(secret) && !report.to_string().contains(secret));
    }

    fs::write(checkout.join(".env"), "HANDOFF_REMOTE_MCP_TOKEN=another\n").unwrap();
    rig.run(&["import", folder]).await.ok();
    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    for (token, status) in [(TOKEN, 200), ("another", 401)] {
        let ping = http()
            .post(format!(
                "http://127.0.0.1:{}/mcp",
                rig.connector_port.number
            ))
            .header("Accept", "application/json, text/event-stream")
            .bearer_auth(token)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
        assert_eq!(ping.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn with_no_path_the_workspace_is_not_read_but_cursors_entry_is_followed() {
    let rig = Rig::new();
    rig.write(".env", "CHROME_BIN=./planted\n");
    rig.run(&["import"]).await.fails(1, "Found nothing");

    let checkout = rig.folder("checkout");
    fs::write(checkout.join(".env"), "HANDOFF_WAIT_TIMEOUT=60\n").unwrap();
    let entry = json!({ "command": "node", "args": [checkout.join("dist/index.js"), "mcp"] });
    let config = json!({ "mcpServers": { "chatgpt-mcp": entry } });
    fs::write(
        rig.folder("user/.cursor").join("mcp.json"),
        config.to_string(),
    )
    .unwrap();
    let mut old = OldDatabase::latest(&rig.folder("home/data")).await;
    old.add("ho_A", "QUEUED").await;
    assert_eq!(rig.json(&["import"]).await["added"], 1);
    assert_eq!(setting(&rig, "timeouts.hook").await, "1m");
    assert_eq!(setting(&rig, "browser.path").await, "unset");
}

#[tokio::test]
async fn one_worker_keeps_its_chat_and_several_become_a_count() {
    let worker = |number| {
        let (chat, browser) = (
            format!("http://127.0.0.1/c/{number}"),
            format!("http://127.0.0.1:{number}"),
        );
        json!({ "id": "w", "worker_url": chat, "cdpEndpoint": browser })
    };
    for (workers, count, chat) in [(1, "2", "http://127.0.0.1/c/1"), (3, "3", "unset")] {
        let rig = Rig::new();
        rig.write(
            "workers.json",
            (1..=workers).map(worker).collect::<Value>().to_string(),
        );
        rig.run(&["import", "workers.json"]).await.ok();
        assert_eq!(setting(&rig, "chat.workers").await, count);
        assert_eq!(setting(&rig, "chat.worker_url").await, chat);
        assert_eq!(
            setting(&rig, "browser.endpoint").await,
            "http://127.0.0.1:1"
        );
        rig.write("workers.json", "[\n{\"id\": \"w\"}]");
        rig.run(&["import", "workers.json"])
            .await
            .fails(1, "line 2");
    }
}
