//! Settings, keys and the kill switch.

use std::fs;

use super::page::Page;
use crate::support::{Port, Rig, assert_has, eventually};

async fn is_saved(rig: &Rig, line: &str) {
    let holds_it = async || {
        fs::read_to_string(rig.home.config())
            .ok()?
            .contains(line)
            .then_some(())
    };
    eventually(line, holds_it).await;
}

#[tokio::test]
async fn settings_go_to_the_file_and_keys_never_come_back() {
    let rig = Rig::new();
    let no_api = Port::reserve();
    rig.set(
        "api.base_url",
        format!("http://127.0.0.1:{}", no_api.number),
    );
    let config = || fs::read_to_string(rig.home.config()).unwrap();
    fs::write(
        rig.home.config(),
        config().replace("[chat]", "# My own note\n[chat]"),
    )
    .unwrap();
    let mut page = Page::open(&rig).await;
    page.click("Settings").await;
    page.shows("No folder is approved").await;

    page.fill("root", rig.home.root().to_str().unwrap()).await;
    page.click("Approve").await;
    page.shows("is Handoff's own").await;
    page.fill("root", rig.workspace.to_str().unwrap()).await;
    page.click("Approve").await;
    page.shows("ChatGPT knows it as /workspace").await;
    page.flip("write").await;
    is_saved(&rig, r#"allow = ["read", "write"]"#).await;
    page.audit("settings").await;
    let (chat, _) = rig.bound_chat("A question").await;
    chat.add_file("one.txt", "one").await.unwrap();

    page.flip("read-only").await;
    page.shows("Off while read-only").await;
    chat.add_file("two.txt", "two").await.unwrap_err();
    page.go("/tasks").await;
    page.shows("Read-only: chats can change nothing").await;
    page.flip("read-only").await;
    page.drops("Read-only: chats can change nothing").await;
    chat.add_file("two.txt", "two").await.unwrap();

    page.go("/settings").await;
    page.fill("chat.workers", "99").await;
    page.until("$('.notice.bad')?.innerText.includes('chat.workers') && input('chat.workers').value === '2'").await;
    // On a phone, the error leaves the focused field in sight, even at the foot of the page.
    page.emulate("light", 400).await;
    page.value("[input('chat.workers')].map((each) => (each.focus(), each.scrollIntoView({ block: 'end' })))").await;
    page.fill("chat.workers", "98").await;
    page.until("$('.notice.bad') && document.activeElement.getBoundingClientRect().bottom <= $('.notice').getBoundingClientRect().top").await;
    page.fill("chat.workers", "3").await;
    page.until("$('.notice.good') && !$('.notice.bad')").await;

    page.fill("record.days", "0").await;
    is_saved(&rig, "days = 0").await;
    page.fill("record.days", "").await;
    page.shows("not been used for 30 days will be deleted")
        .await;
    page.confirm("Go back").await;
    page.until("input('record.days').value === '0'").await;
    assert_has(&config(), "days = 0");
    page.fill("record.session_mb", "1").await;
    page.confirm("Save and delete").await;
    is_saved(&rig, "session_mb = 1").await;
    for (key, value, line) in [
        ("record.session_mb", "500", "session_mb = 500"),
        ("chat.backend", "api", r#"backend = "api""#),
        ("tunnel.kind", "none", r#"kind = "none""#),
        ("chat.app", "My app", r#"app = "My app""#),
    ] {
        page.fill(key, value).await;
        is_saved(&rig, line).await;
    }
    // The keyboard passes `allow` on its way to `deny`.
    page.value("input('workbench.unbound').focus()").await;
    page.press("ArrowDown", 40).await;
    page.press("ArrowDown", 40).await;
    page.until("input('workbench.unbound').value === 'deny'")
        .await;
    assert!(!config().contains("unbound"));
    page.press("Tab", 9).await;
    is_saved(&rig, r#"unbound = "deny""#).await;
    page.flip("workbench.sandbox").await;
    is_saved(&rig, "sandbox = false").await;
    page.click("Remove /workspace").await;
    page.shows("No folder is approved").await;
    assert_has(&config(), "# My own note\n[chat]");
    rig.run(&["config", "set", "record.total_mb", "77"])
        .await
        .ok();
    page.until("input('record.total_mb').value === '77'").await;

    page.click("Set the ngrok key").await;
    page.fill("key", "a-made-up-key").await;
    page.confirm("Store").await;
    page.until("control('Replace the ngrok key')").await;
    let key_file = rig.home.root().join("ngrok-key");
    assert_has(&fs::read_to_string(&key_file).unwrap(), "a-made-up-key");
    let given_back = page
        .value("import('/api.js').then((api) => api.get('/page/settings'))")
        .await;
    assert_has(&given_back.to_string(), "ngrok");
    assert!(!given_back.to_string().contains("a-made-up-key"));
    page.click("Remove the ngrok key").await;
    page.confirm("Remove").await;
    page.until("control('Set the ngrok key')").await;
    assert!(!key_file.exists());

    page.click("Sign all out").await;
    page.shows("Signed out").await;
}
