//! A session's record, and each way to steer it.

use std::fs;

use serde_json::json;

use super::page::Page;
use crate::support::{Rig, assert_has};

const BEFORE: &str = "pub fn delay(tries: u32) -> u64 {\n    100 << tries\n}\n";
const PATCH: &str = "*** Begin Patch\n*** Update File: src/retry.rs\n@@\n pub fn delay(tries: u32) -> u64 {\n\
    -    100 << tries\n+    100 << tries.min(6)\n }\n*** End Patch";
const PIXEL: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

#[tokio::test]
async fn a_session_is_watched_and_steered() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command", "agents"]);
    rig.set("workbench.sandbox", false);
    rig.write("src/retry.rs", BEFORE);
    rig.write("shot.gif", PIXEL);
    let mut page = Page::open(&rig).await;
    page.click("Sessions").await;
    page.shows("No sessions yet").await;

    let (chat, task) = rig
        .bound_chat("Keep the retry delay from overflowing")
        .await;
    page.click("Keep the retry delay from overflowing").await;
    chat.read("src/retry.rs").await.unwrap();
    let workers = json!([{ "task": "Look for other shifts that can overflow.", "label": "Audit the other shifts" }]);
    chat.call("agents", json!({ "action": "spawn", "workers": workers }))
        .await
        .unwrap();
    chat.call("apply_patch", json!({ "patch": PATCH }))
        .await
        .unwrap();
    chat.run("grep -n min src/retry.rs").await;
    page.until("$('.diff ins')?.textContent === '+    100 << tries.min(6)'")
        .await;
    page.until("all('.call summary').some((call) => call.innerText.includes('grep -n') && !call.innerText.includes('Running') && !call.click())").await;
    page.shows("2:    100 << tries.min(6)").await;
    page.shows("Audit the other shifts").await;
    page.until("$('progress').value > 0").await;
    page.audit("session").await;

    page.click("Undo this patch").await;
    page.shows("Undone").await;
    assert_eq!(
        fs::read_to_string(rig.workspace.join("src/retry.rs")).unwrap(),
        BEFORE
    );
    chat.result("view_image", json!({ "path": "shot.gif" }))
        .await;
    page.until(
        "all('.call summary').some((call) => call.innerText.includes('shot.gif') && !call.click())",
    )
    .await;
    page.until("$('.call img')?.naturalWidth === 1").await;

    page.click("Say").await;
    page.fill("text", "Add jitter too.").await;
    page.confirm("Send").await;
    assert_has(&chat.read("src/retry.rs").await.unwrap(), "Add jitter too.");
    page.click("Compact").await;
    page.shows("Moving to a fresh chat:").await;
    page.click("Cancel the move").await;
    page.shows("The move was given up").await;
    page.click("Stop").await;
    page.confirm("Stop").await;
    page.shows("The user stopped it.").await;

    page.click("Goal").await;
    page.fill("prompt", "Make the tests pass").await;
    page.fill("check", "false").await;
    page.fill("turns", "7").await;
    page.confirm("Start").await;
    page.until("/Goal: turn \\d of 7/.test(document.body.innerText)")
        .await;
    page.click("Pause").await;
    page.shows("The user paused it.").await;
    page.click("Resume").await;
    page.shows("The user resumed it.").await;
    page.click("Block").await;
    page.shows("cancels the job").await;
    page.confirm("Block").await;
    page.shows("The user blocked this chat.").await;
    assert!(rig.api().session(&task).await.unwrap().session.blocked);
    page.click("Admit").await;
    page.shows("The user admitted this chat.").await;

    let stranger = rig.chat("by hand").await;
    rig.write("notes.txt", "zebra");
    stranger.read("/workspace/notes.txt").await.unwrap_err();
    page.go("/").await;
    page.click("Admit").await;
    page.drops("asks for your folders").await;
    for _ in 0..50 {
        assert_has(
            &stranger.read("/workspace/notes.txt").await.unwrap(),
            "zebra",
        );
    }
    page.go("/sessions").await;
    page.audit("sessions").await;
    page.fill("Search sessions", "zebra").await;
    page.until("all('.row').length === 1 && !$('.row').click()")
        .await;
    page.click("Earlier").await;
    page.shows("Refused").await;
    page.click("Later").await;
    page.until("all('.call').length === 50").await;
}
