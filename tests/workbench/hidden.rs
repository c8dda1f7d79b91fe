//! Hiding a file neither reveals it nor fails a command unexplained.

use std::fs;

use serde_json::json;

use super::ALL;
use crate::support::{Rig, assert_has, has_sandbox};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

#[tokio::test]
async fn a_certificate_is_shown_and_a_hidden_file_that_a_command_opens_is_named() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    rig.approve(&ALL);
    let with_key = format!(
        "{CERTIFICATE}{}",
        CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")
    );
    rig.write("ca.pem", CERTIFICATE);
    rig.write("tls/both.pem", with_key);
    rig.write(".env", "A=marked");
    fs::hard_link(rig.workspace.join(".env"), rig.workspace.join("second")).unwrap();
    let (chat, _) = rig.bound_chat("one").await;
    assert_eq!(chat.run("cat ca.pem").await, (0, CERTIFICATE.into()));
    assert_has(&chat.read("ca.pem").await.unwrap(), "AAAA");
    (rig.run(&["ask", "--detach", "Why?", "-f", "ca.pem"]).await).ok();
    assert_has(&chat.read("tls/both.pem").await.unwrap_err(), "hidden");

    assert_eq!(chat.run("false").await, (1, "".into()));
    let (code, output) = chat.run("grep -q AAAA tls/both.pem").await;
    assert!(code == 1 && !output.contains(".env"), "{output}");
    assert_has(&output, "it opened tls/both.pem.");
    assert_has(&output, "workbench.reveal");

    let (_, output) = chat
        .run("cat second /proc/[0-9]*/cwd/.env; grep ^Cap /proc/self/status | grep -v 'Bnd\\|0000000000000000'")
        .await;
    assert!(
        !output.contains("marked") && !output.contains("Cap"),
        "{output}"
    );
}

#[tokio::test]
async fn a_hidden_file_that_fails_a_command_without_being_opened_is_named() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    rig.approve(&ALL);
    rig.write("build/.env", "A=1");
    rig.write("tls/server.key", "key");
    let (chat, _) = rig.bound_chat("one").await;
    for command in [
        "rm -r build",
        "echo A=2 > build/.env",
        "test -s build/.env || { echo 'Fill in ./build/.env.'; exit 1; }",
    ] {
        let (code, output) = chat.run(command).await;
        assert_ne!(code, 0, "{command}");
        assert_has(&output, "build/.env. They seem empty");
        assert!(!output.contains("server.key"), "{output}");
    }
    let unrelated = chat.run("echo process.env; false").await;
    assert_eq!(unrelated, (1, "process.env\n".into()));
}

#[tokio::test]
async fn a_hidden_file_that_an_editor_replaces_does_not_reach_the_chat() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    rig.approve(&ALL);
    rig.write(".env", "old");
    let (chat, _) = rig.bound_chat("one").await;
    let reader = "echo ready; until grep . .env; do sleep 0.02; done; sleep 600";
    let id = chat.start(reader, false).await;
    rig.write("draft", "marked");
    fs::rename(rig.workspace.join("draft"), rig.workspace.join(".env")).unwrap();
    let reply = (chat.follow(json!({ "session_id": id, "output": "" }), None)).await;
    let output = reply["output"].as_str().unwrap();
    assert!(!output.contains("marked"), "{output}");
    assert_has(output, "the hidden file .env was replaced");
}

#[tokio::test]
async fn hundreds_of_hidden_files_stay_hidden() {
    if !has_sandbox() {
        return;
    }
    for (can_mount, packages) in [(true, 1000), (false, 20)] {
        let mut rig = Rig::new();
        if !can_mount {
            super::withhold_capabilities(&mut rig);
        }
        rig.approve(&ALL);
        for number in 0..packages {
            rig.write(&format!("packages/{number}/.env.test"), "marked");
        }
        let (chat, _) = rig.bound_chat("one").await;
        let script =
            "cat packages/*/.env.test | wc -c; touch packages/7/new; mv packages/7 packages/seven";
        let (_, output) = chat.run(script).await;
        assert!(output.starts_with("0\nmv: "), "{output}");
        assert_has(&output, &format!("and {} more", packages - 5));
        assert!(rig.workspace.join("packages/7/new").exists());
        if can_mount {
            // A hard link, like a rename, cannot cross a mount.
            let across = "ln packages/7/new packages/8/new && ! mv packages/7 seven 2>/dev/null && ls -A /.handoff/view";
            assert_eq!(chat.run(across).await, (0, "".into()));
            assert!(rig.workspace.join("packages/7/new").exists());
        }
    }
}
