//! The record, its search and its pruning; and patches across a crash.

use std::{fs, path::Path};

use serde_json::json;
use sqlx::Connection;

use crate::support::{Rig, assert_has, eventually, word_after};

fn bytes_in(folder: &Path) -> Vec<u8> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files
        .flat_map(|file| fs::read(file.path()).unwrap_or_default())
        .collect()
}

#[tokio::test]
async fn the_session_tool_finds_and_pages_what_was_recorded() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let (writer, task) = rig.bound_chat("writer").await;
    let long = "long line ".repeat(5_000);
    writer.add_file("zebra.txt", &long).await.unwrap();
    writer.read("none.txt").await.unwrap_err();
    writer.submit(&task, &long).await;
    let (reader, readers_task) = rig.bound_chat("reader").await;
    let session = async |arguments| reader.call("session", arguments).await;

    for query in ["zebr", "\"zebra* -(txt"] {
        assert!(
            session(json!({ "action": "search", "query": query }))
                .await
                .unwrap()
                .starts_with("1 sessions")
        );
    }
    let found = session(json!({ "action": "search", "query": "zebra" }))
        .await
        .unwrap();
    let page = session(json!({ "action": "read", "cursor": word_after(&found, "read_cursor: ") }))
        .await
        .unwrap();
    assert!(
        page.contains("user:\nwriter\n")
            && page.contains("apply_patch zebra.txt [ok]")
            && page.contains("read none.txt [tool_rejected]"),
        "{page}"
    );
    let id = word_after(&page, "Session ");
    let errors = session(json!({ "action": "read", "session_id": id, "include": ["errors"] }))
        .await
        .unwrap();
    assert_eq!(
        errors.lines().filter(|line| line.starts_with('T')).count(),
        1
    );

    let name = page
        .lines()
        .find(|line| line.contains("apply_patch"))
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    let (mut whole, mut next) = (
        String::new(),
        Some(json!({ "action": "read", "session_id": id, "tool_call": name })),
    );
    while let Some(arguments) = next {
        let part = session(arguments).await.unwrap();
        whole += part.split_once("\n\n").unwrap().1;
        next = part
            .contains("next_cursor")
            .then(|| json!({ "action": "read", "cursor": word_after(&part, "next_cursor: ") }));
    }
    assert!(whole.contains(&long) && whole.ends_with("A zebra.txt\n"));

    let update = json!({ "action": "read", "cursor": word_after(&page, "update_cursor: ") });
    assert_has(&session(update.clone()).await.unwrap(), "No entries.");
    writer.read("zebra.txt").await.unwrap();
    assert!(
        session(update)
            .await
            .unwrap()
            .ends_with("read zebra.txt [ok]")
    );
    assert_has(
        &session(json!({ "action": "read", "cursor": "o1.1f.0.000000" }))
            .await
            .unwrap_err(),
        "damaged",
    );
    assert_has(
        &session(json!({ "action": "search", "tool_call": "T1" }))
            .await
            .unwrap_err(),
        "not a field of action search",
    );

    assert_has(
        &rig.run(&["sessions", "list", "zebra"]).await.ok().stdout,
        &id,
    );
    assert_has(
        &rig.run(&["sessions", "export", &task]).await.ok().stdout,
        &long,
    );
    rig.run(&["rm", &task]).await.ok();
    rig.run(&["sessions", "show", &id])
        .await
        .fails(1, "not found");
    rig.run(&["sessions", "rm", &readers_task]).await.ok();
    assert!(
        !String::from_utf8_lossy(&bytes_in(&rig.home.root().join("data/sessions")))
            .contains("zebra")
    );
}

#[tokio::test]
async fn size_and_age_prune_the_record_and_free_the_disk() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let (chat, task) = rig.bound_chat("one").await;
    let on_disk = || {
        ["sessions", "patches"].map(|name| bytes_in(&rig.home.root().join("data").join(name)).len())
    };
    for number in 0..6 {
        chat.add_file("big.txt", &number.to_string().repeat(300_000))
            .await
            .unwrap();
    }
    assert!(on_disk()[0] > 1_800_000 && on_disk()[1] > 1_800_000);
    rig.set("record.session_mb", 1);
    eventually("the cap", async || {
        on_disk().iter().all(|bytes| *bytes < 700_000).then_some(())
    })
    .await;
    assert_eq!(
        rig.json(&["sessions", "export", &task]).await["entries"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let (_, recent) = rig.bound_chat("recent").await;
    rig.run(&["stop"]).await.ok();
    let database = rig.home.root().join("data/sessions/sessions.sqlite");
    let mut db = sqlx::SqliteConnection::connect(database.to_str().unwrap())
        .await
        .unwrap();
    sqlx::query(
        "UPDATE sessions SET updated_at = updated_at - iif(title = 'one', 31, 29) * 86400000",
    )
    .execute(&mut db)
    .await
    .unwrap();
    db.close().await.unwrap();
    rig.start_daemon().await;
    eventually("the sweep", async || {
        (on_disk()[0] < 260_000 && on_disk()[1] == 0).then_some(())
    })
    .await;
    rig.run(&["sessions", "show", &task])
        .await
        .fails(1, "has no session");
    rig.run(&["sessions", "show", &recent]).await.ok();
}

#[tokio::test]
async fn a_patch_is_whole_or_absent_after_the_daemon_is_killed_in_the_middle() {
    const FILES: usize = 600;
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let (chat, task) = rig.bound_chat("one").await;
    let files: String = (0..FILES)
        .map(|number| format!("*** Add File: new/{number}\n+x\n"))
        .collect();
    let call = tokio::spawn(async move {
        chat.result(
            "apply_patch",
            json!({ "patch": format!("*** Begin Patch\n{files}*** End Patch") }),
        )
        .await
    });
    let count = || fs::read_dir(rig.workspace.join("new")).map_or(0, Iterator::count);
    eventually("the first write", async || (count() > 0).then_some(())).await;
    call.abort();
    rig.kill_daemon().await;
    let was_cut_short = count() < FILES;
    let entries = rig.json(&["sessions", "show", &task]).await["entries"].take();
    assert!([0, FILES].contains(&count()));
    if was_cut_short {
        assert!(!rig.workspace.join("new").exists());
        assert_eq!(
            entries.as_array().unwrap().last().unwrap()["outcome"],
            "interrupted"
        );
    }
}
