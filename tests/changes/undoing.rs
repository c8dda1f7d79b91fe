//! `handoff undo`.

use std::fs;

use handoff_settings::Kept;

use super::{commit_all, numbered, replace, rig, sh, start_job, take, text, tree};
use crate::support::{assert_has, has_sandbox, word_after};

#[tokio::test]
async fn uncommitted_untracked_and_ignored_files_come_back_and_an_undo_can_be_undone() {
    let rig = rig();
    rig.write(".gitignore", "local.db\n");
    rig.write("f", "committed\n");
    commit_all(&rig).await;
    sh(
        &rig,
        "echo edited >> f; echo note > notes.md; printf '\\0\\1' > local.db; chmod 600 local.db",
    )
    .await;
    let original = tree(&rig.workspace);
    let (job, chat) = (start_job(&rig, "Tidy up", &[]).await, rig.chat("one").await);
    let (turn, _) = take(&rig, &chat, "Turn 1").await;
    chat.run("git clean -fdx; git show HEAD:f > f").await;
    rig.run(&["undo", &job]).await.fails(1, "still at work");
    chat.submit(turn, "Tidy.").await;
    let said = rig.run(&["wait", &job]).await.ok().stderr;
    for name in ["notes.md", "local.db", "Changed 3 files"] {
        assert_has(&said, name);
    }
    let tidied = tree(&rig.workspace);

    rig.run(&["stop"]).await.ok();
    let undo = word_after(&rig.run(&["undo", &job]).await.ok().stderr, "handoff undo ");
    assert_eq!(tree(&rig.workspace), original);
    rig.run(&["undo", &job]).await.fails(1, "left to undo");
    rig.run(&["undo", &undo]).await.ok();
    assert_eq!(tree(&rig.workspace), tidied);
    assert_eq!(rig.json(&["diff", &job]).await.get("undoneBy"), None);
    rig.run(&["undo", &job]).await.ok();
    assert_eq!(tree(&rig.workspace), original);
}

#[tokio::test]
async fn a_patch_is_undone_with_its_formatting_and_without_the_users_line() {
    let rig = rig();
    rig.write("a.txt", numbered(20));
    let (chat, task) = rig.bound_chat("one").await;
    replace(&chat, "a.txt", "line 2", "first").await.unwrap();
    replace(&chat, "a.txt", "line 10", "second").await.unwrap();
    chat.run("sed 's/second/  second;/' a.txt > b; mv b a.txt; echo x > other")
        .await;
    replace(&chat, "a.txt", "absent", "refused")
        .await
        .unwrap_err();
    sh(&rig, "echo user >> a.txt").await;
    let patch = word_after(&rig.run(&["undo"]).await.ok().stdout, "Undid ");
    assert_eq!(
        text(&rig, "a.txt"),
        numbered(20).replace("line 2\n", "first\n") + "user\n"
    );
    assert_eq!(text(&rig, "other"), "x\n");
    rig.run(&["undo", &patch]).await.fails(1, "undone already");
    chat.submit(&task, "Done.").await;
    let said = rig.run(&["undo", &task]).await.ok().stderr;
    assert!(
        said.contains("/other. If you saved") && !said.contains("a.txt"),
        "{said}"
    );
    assert_eq!(text(&rig, "a.txt"), numbered(20) + "user\n");
    assert!(!rig.workspace.join("other").exists());
    rig.run(&["undo"]).await.fails(1, "No patch");
}

#[tokio::test]
async fn one_turn_is_undone_by_its_number_or_its_id() {
    let rig = rig();
    rig.write("a.txt", numbered(20));
    let (job, chat) = (
        start_job(&rig, "Go", &["--check", "test -e 3"]).await,
        rig.chat("one").await,
    );
    let mut turns = Vec::new();
    for number in 1..=3 {
        rig.queued(&format!("Turn {number}")).await;
        let advice = rig.run(&["paste", &job]).await.ok().stderr;
        assert_eq!(
            advice.contains("a new ChatGPT chat"),
            number == 1,
            "{advice}"
        );
        let (turn, _) = take(&rig, &chat, &format!("Turn {number}")).await;
        replace(
            &chat,
            "a.txt",
            &format!("line {}", number * 5),
            &format!("turn {number}"),
        )
        .await
        .unwrap();
        chat.run(&format!("touch {number}")).await;
        chat.submit(&turn, "More.").await;
        turns.push(turn);
    }
    rig.run(&["wait", &job]).await.ok();
    rig.run(&["undo", &job, "--turn", "2"]).await.ok();
    rig.run(&["undo", turns[0].as_str()]).await.ok();
    assert_eq!(
        text(&rig, "a.txt"),
        numbered(20).replace("line 15", "turn 3")
    );
    assert_eq!(tree(&rig.workspace).len(), 2);
    rig.run(&["undo", &job, "--turn", "9"])
        .await
        .fails(1, "Nothing of turn 9");
}

#[tokio::test]
async fn a_conflict_changes_nothing_and_leaves_two_ways_on() {
    let rig = rig();
    rig.write("src/a.txt", "one\n");
    rig.write("b.txt", "one\n");
    let (chat, task) = rig.bound_chat("one").await;
    chat.run("echo chat | tee src/a.txt b.txt").await;
    chat.submit(&task, "Done.").await;
    rig.write("src/a.txt", "user\n");
    let before = tree(&rig.workspace);
    let refused = rig.run(&["undo", &task]).await.fails(1, "src/a.txt");
    assert!(!refused.stderr.contains("b.txt"), "{}", refused.stderr);
    rig.run(&["undo", &task, "--save", "../saved"])
        .await
        .fails(1, "now in");
    assert_eq!(tree(&rig.workspace), before);
    assert_eq!(text(&rig, "../saved/src/a.txt"), "one\n");
    let mistyped = ["undo", &task, "--keep", "src/a.txt", "--keep", "src/b.txt"];
    rig.run(&mistyped).await.fails(1, "src/b.txt");
    assert_eq!(tree(&rig.workspace), before);
    rig.run(&["undo", &task, "--keep", "src/a.txt"]).await.ok();
    assert_eq!(
        [text(&rig, "src/a.txt"), text(&rig, "b.txt")],
        ["user\n", "one\n"]
    );
}

#[tokio::test]
async fn a_large_ignored_folder_is_named_at_the_start_and_a_patch_in_it_is_still_undone() {
    let rig = rig();
    rig.write(".gitignore", "deps/\n");
    rig.write("deps/lib.js", "one\n");
    fs::File::create(rig.workspace.join("deps/blob"))
        .unwrap()
        .set_len(200 << 20)
        .unwrap();
    let asked = rig
        .run(&["ask", "Mend it", "--write", "--detach"])
        .await
        .ok();
    assert_has(&asked.stderr, "cannot be undone: deps/.");
    let (task, chat) = (asked.stdout.trim(), rig.chat("one").await);
    assert_has(
        &chat.fetch(task).await["workspaceNote"].to_string(),
        "deps/",
    );
    replace(&chat, "deps/lib.js", "one", "two").await.unwrap();
    chat.add_file("deps/new/x.js", "x").await.unwrap();
    chat.submit(task, "Done.").await;
    assert_has(
        &rig.run(&["wait", task]).await.ok().stderr,
        "Not in the snapshots: deps/.",
    );
    rig.run(&["undo", task]).await.ok();
    assert_eq!(text(&rig, "deps/lib.js"), "one\n");
    assert_eq!(fs::read_dir(rig.workspace.join("deps")).unwrap().count(), 2);
}

#[tokio::test]
async fn snapshots_go_with_their_task_or_session_and_spare_the_others() {
    let rig = rig();
    let stored = || {
        let files = tree(&rig.home.path(Kept::Snapshots)).into_values();
        files.map(|(_, bytes)| bytes.len()).sum::<usize>()
    };
    let (chat, first) = rig.bound_chat("one").await;
    chat.run("head -c 100000 /dev/urandom > big").await;
    chat.submit(&first, "Done.").await;
    sh(&rig, "rm big").await;
    let (chat, second) = rig.bound_chat("two").await;
    chat.add_file("small", "x").await.unwrap();
    chat.submit(&second, "Done.").await;
    assert!(stored() > 100_000);
    rig.run(&["rm", &first]).await.ok();
    assert!(stored() < 50_000);
    rig.run(&["undo", &second]).await.ok();
    // The session's row stays for its block.
    rig.run(&["chats", "block", &second]).await.ok();
    rig.run(&["sessions", "rm", &second]).await.ok();
    assert_eq!(stored(), 0);
    rig.run(&["diff", &second])
        .await
        .fails(1, "its record is gone");
}

#[tokio::test]
async fn what_a_running_command_cannot_write_is_the_users() {
    if !has_sandbox() {
        return;
    }
    let rig = rig();
    let own = [".env", ".husky/pre-commit"];
    own.iter().for_each(|name| rig.write(name, "one\n"));
    sh(&rig, "ln -s nowhere .env.link").await;
    let (chat, task) = rig.bound_chat("one").await;
    let command = "echo chat > .env.local; rm .env.link; echo ready; sleep 600";
    chat.start(command, false).await;
    sh(&rig, "echo user | tee -a .env .husky/pre-commit").await;
    chat.submit(&task, "Done.").await;
    let listed = rig.json(&["wait", &task]).await["changes"]["files"].take();
    let paths = listed.as_array().unwrap().iter().map(|file| &file["path"]);
    assert_eq!(Vec::from_iter(paths), [".env.link", ".env.local"]);
    rig.run(&["undo", &task]).await.ok();
    assert_eq!(own.map(|name| text(&rig, name)), ["one\nuser\n"; 2]);
}
