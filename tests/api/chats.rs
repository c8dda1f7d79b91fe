//! Chats that outlive the daemon.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use super::{assert_failed, on_api, outcome};
use crate::support::{ApiReply, Rig, assert_has, eventually};

fn chat_folders(rig: &Rig) -> Vec<PathBuf> {
    let entries = fs::read_dir(rig.home.root().join("data/api-chats")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_follow_up_has_the_chat_after_a_crash_until_its_tasks_are_removed() {
    let (rig, api) = on_api().await;
    rig.set("api.tools", false);
    api.script(ApiReply::text("Because."));
    let first = outcome(&rig, &["Why?"]).await;
    rig.kill_daemon().await;
    let second = outcome(
        &rig,
        &["Sure?", "--follow-up", first["taskId"].as_str().unwrap()],
    )
    .await;
    let request = api.request(2).await;
    assert_eq!(request.said_by("user"), ["Why?", "Sure?"]);
    assert_eq!(request.said_by("assistant"), ["Because."]);
    assert_eq!(request.body.get("tools"), None);
    assert_eq!(first["chatUrl"].as_str().unwrap(), second["chatUrl"]);

    assert_has(&rig.run(&["chats", "list"]).await.ok().stdout, "Why?");
    let read = rig.run(&["chats", "read", "why"]).await.ok().stdout;
    assert_has(
        read.split_once("Because.").unwrap().1,
        "Synthetic answer to: Sure?",
    );

    let folder = chat_folders(&rig).remove(0);
    for path in [folder.join("0.json"), folder.join("title"), folder] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
    for task in [second, first] {
        assert_eq!(chat_folders(&rig).len(), 1);
        rig.run(&["rm", task["taskId"].as_str().unwrap()])
            .await
            .ok();
    }
    eventually("the chat to be deleted", async || {
        chat_folders(&rig).is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_damaged_chat_is_not_continued_without_its_past() {
    let (rig, api) = on_api().await;
    let first = outcome(&rig, &["Why?"]).await;
    fs::write(chat_folders(&rig)[0].join("0.json"), "{").unwrap();
    let second = outcome(
        &rig,
        &["Sure?", "--follow-up", first["taskId"].as_str().unwrap()],
    )
    .await;
    assert_failed(&second, "CHAT_UNAVAILABLE", "is damaged");
    assert_eq!(api.requests().len(), 1);
}

#[tokio::test]
async fn a_removed_task_leaves_its_chat_and_is_not_sent_again() {
    let (rig, api) = on_api().await;
    rig.set("api.tools", false);
    let first = outcome(&rig, &["My password is hunter2"]).await;
    outcome(&rig, &["Forget that", "--follow-up", "last"]).await;
    rig.run(&["rm", first["taskId"].as_str().unwrap()])
        .await
        .ok();
    for file in fs::read_dir(&chat_folders(&rig)[0]).unwrap() {
        assert!(
            !fs::read_to_string(file.unwrap().path())
                .unwrap()
                .contains("hunter2")
        );
    }

    // The address alone says which backend is meant.
    rig.set("chat.backend", "manual");
    let url = first["chatUrl"].as_str().unwrap();
    outcome(&rig, &["Go on", "--chat", url]).await;
    assert_eq!(
        api.request(3).await.said_by("user"),
        ["Forget that", "Go on"]
    );
    let read = rig.json(&["chats", "read", url]).await;
    assert_eq!(
        (&read["title"], &read["partial"]),
        (&"Forget that".into(), &false.into())
    );
}

#[tokio::test]
async fn a_follow_up_to_a_refused_question_is_warned_about() {
    let (rig, api) = on_api().await;
    api.script(ApiReply::error(413, "Too long"));
    outcome(&rig, &["Huge"]).await;
    let followed = rig.run(&["ask", "Go on", "--follow-up", "last"]).await;
    assert_has(&followed.ok().stderr, "will not see its question");
}
