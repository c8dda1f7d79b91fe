//! Setup for a user of chatgpt-mcp.

use std::{fs, path::PathBuf};

use super::config;
use crate::{
    drop_in::OldDatabase,
    support::{Rig, assert_has},
};

const SETUP: [&str; 4] = ["setup", "--yes", "--host", "cursor"];

/// Only Cursor's entry leads to the checkout. Gives that file.
fn old_install(rig: &Rig) -> PathBuf {
    let checkout = rig.folder("old tool");
    fs::write(checkout.join(".env"), "HANDOFF_WAIT_TIMEOUT=60\n").unwrap();
    let program = checkout.join("dist/index.js");
    let servers = format!(
        r#"{{ // mine
  "mcpServers": {{ "chatgpt-mcp": {{ "command": "node", "args": [{program:?}, "mcp"] }}, }}
}}"#
    );
    let file = rig.folder("user/.cursor").join("mcp.json");
    fs::write(&file, servers).unwrap();
    file
}

#[tokio::test]
async fn it_imports_before_it_replaces_the_entry_and_only_once() {
    let rig = Rig::new();
    let file = old_install(&rig);
    let mut old = OldDatabase::latest(&rig.folder("home/data")).await;
    old.add("ho_A", "QUEUED").await;
    rig.run(&SETUP).await.ok();
    assert_eq!(config(&rig)["timeouts"]["hook"], "1m".into());
    assert!(!fs::read_to_string(file).unwrap().contains("index.js"));

    rig.run(&["rm", "ho_A"]).await.ok();
    rig.run(&SETUP).await.ok();
    assert_eq!(rig.json(&["import", old.arg()]).await["added"], 0);
    assert_eq!(rig.json(&["list", "--all"]).await, serde_json::json!([]));
}

#[tokio::test]
async fn an_import_that_fails_or_is_left_out_is_named_for_later() {
    for flags in [&[][..], &["--no-import"], &["--hosts-only"]] {
        let rig = Rig::new();
        old_install(&rig);
        fs::write(rig.folder("home/data").join("handoff.sqlite"), "damaged").unwrap();
        let said = rig.run(&[&SETUP, flags].concat()).await.ok().stdout;
        assert_has(
            &said,
            &format!("`handoff import '{}'`", rig.folder("old tool").display()),
        );
    }
}

#[tokio::test]
async fn a_replaced_entry_that_cannot_be_put_back_is_kept_in_a_copy() {
    let rig = Rig::new();
    let file = old_install(&rig);
    let original = fs::read_to_string(&file).unwrap();
    rig.run(&SETUP).await.ok();
    fs::write(
        &file,
        fs::read_to_string(&file)
            .unwrap()
            .replace("// mine", "// changed"),
    )
    .unwrap();
    assert_has(
        &rig.run(&["uninstall", "--yes"]).await.ok().stdout,
        "mcp.json.before-handoff",
    );
    let copy = file.with_added_extension("before-handoff");
    assert_eq!(fs::read_to_string(copy).unwrap(), original);
}

#[tokio::test]
async fn the_old_hooks_of_this_repository_are_pointed_out_until_they_are_replaced() {
    let rig = Rig::new();
    let hooks = r#"{"version":1,"hooks":{"stop":[{"command":"python3 cursor/wait-handoff.py"}]}}"#;
    rig.write(".cursor/hooks.json", hooks);
    assert_has(&rig.run(&SETUP).await.ok().stderr, "--project");
    assert_has(&rig.run(&["doctor"]).await.stdout, "chatgpt-mcp's hooks");
    rig.run(&[&SETUP[..], &["--project"]].concat()).await.ok();
    assert!(
        !rig.run(&["doctor"])
            .await
            .stdout
            .contains("chatgpt-mcp's hooks")
    );
}
