//! A disk that is really full or read-only, in a mount namespace of the test's own.

use std::{fs, io, path::Path};

use serde_json::json;
use tokio::process::Command;

use super::{CONVERSATION, databases, first_failure, used_home};
use crate::support::{Era, Mcp, Rig, Running, assert_has, say_skipped, stop_payload};

pub const HANDOFF: &str = env!("CARGO_BIN_EXE_handoff");

pub fn mounted(rig: &Rig, mounts: &[&str], words: &[&str]) -> Command {
    let mut command = rig.program(Path::new("bwrap"));
    command
        .args(["--dev-bind", "/", "/"])
        .args(mounts)
        .args(words);
    command
}

pub async fn can_mount(rig: &Rig) -> bool {
    let mount = ["--size", "4096", "--tmpfs", rig.workspace.to_str().unwrap()];
    let tried = mounted(rig, &mount, &["true"]).output().await;
    let works = tried.is_ok_and(|tried| tried.status.success());
    if !works {
        say_skipped("a full or read-only disk, which needs a bubblewrap that can mount");
    }
    works
}

/// As [`super::assert_all_say`], with these mounts.
async fn assert_all_say(rig: &Rig, mounts: &[&str], words: &[&str]) {
    let command = |args: &[&str]| mounted(rig, mounts, &[&[HANDOFF], args].concat());
    let start = |args: &[&str]| Running::start(&mut command(args));
    let terminal = start(&["list"]).finish().await.fails(1, "").stderr;
    let mcp = Mcp::start(&mut command(&["mcp"]), Era::Discover).await;
    let tool = mcp.call("handoff_list_tasks", json!({})).await.unwrap_err();
    mcp.close().await;
    let mut hook = start(&["hook", "cursor", "stop"]);
    hook.write(stop_payload(CONVERSATION).to_string()).await;
    let hook = hook.finish().await.ok();
    assert_eq!(hook.json(), json!({}));
    let doctor = first_failure(&start(&["doctor", "--json"]).finish().await.json());
    for said in [terminal, tool, hook.stderr, doctor] {
        words.iter().for_each(|words| assert_has(&said, words));
    }
}

#[tokio::test]
async fn a_read_only_home_or_database_is_refused() {
    let (rig, _) = used_home().await;
    if !can_mount(&rig).await {
        return;
    }
    let contents = || databases(&rig).map(|path| fs::read(path).unwrap());
    let before = contents();
    for path in databases(&rig).into_iter().chain([rig.home.root().into()]) {
        let path = path.to_str().unwrap();
        assert_all_say(
            &rig,
            &["--ro-bind", path, path],
            &[path, "only", "with --home"],
        )
        .await;
    }
    assert!(contents() == before);
}

#[tokio::test]
async fn a_disk_that_is_full_from_the_start_is_named() {
    let (rig, _) = used_home().await;
    if !can_mount(&rig).await {
        return;
    }
    for path in databases(&rig) {
        let folder = path.parent().unwrap().to_str().unwrap();
        let words = [path.to_str().unwrap(), "disk is full", "has room"];
        assert_all_say(&rig, &["--size", "16384", "--tmpfs", folder], &words).await;
    }
}

#[tokio::test]
async fn a_disk_that_fills_up_refuses_writes_frees_the_ide_and_loses_nothing() {
    let rig = Rig::new();
    if !can_mount(&rig).await {
        return;
    }
    rig.home.create().unwrap();
    let data = rig.home.root().join("data");
    let data = data.to_str().unwrap();
    // The daemon and doctor see the small disk; other clients need only the rest of the home.
    let script = r#""$0" list >&2 && echo started >&2 && read -r _ && "$0" doctor --json"#;
    let mounts = ["--size", "4194304", "--tmpfs", data];
    let mut inside = Running::start(&mut mounted(&rig, &mounts, &["sh", "-c", script, HANDOFF]));
    inside.says("started").await;
    let (chat, answered) = rig.bound_chat("answered").await;
    rig.bind(CONVERSATION, &answered).await;
    chat.submit(&answered, "kept").await;
    let open = rig.ask("open").await;
    chat.fetch(&open).await;

    let filler = format!("/proc/{}/root{data}/filler", rig.daemon().unwrap().pid);
    let filled = fs::write(&filler, vec![1; 4 << 20]).unwrap_err();
    assert_eq!(filled.kind(), io::ErrorKind::StorageFull);
    let mcp = rig.mcp(Era::Discover).await;
    let (terminal, tool, submitted, hook) = tokio::join!(
        rig.run(&["ask", "--detach", "refused"]),
        mcp.call(
            "handoff_create_task",
            json!({ "type": "research", "prompt": "refused" })
        ),
        chat.call(
            "handoff_submit_result",
            json!({ "taskId": open, "result": "late" })
        ),
        async {
            rig.start_hook("stop", &stop_payload(CONVERSATION))
                .await
                .finish()
                .await
                .ok()
        },
    );
    assert_eq!(hook.json(), json!({}));
    inside.write("\n").await;
    let doctor = first_failure(&inside.finish().await.json());
    let terminal = terminal.fails(1, "").stderr;
    for said in [
        terminal,
        tool.unwrap_err(),
        submitted.unwrap_err(),
        hook.stderr,
        doctor,
    ] {
        assert_has(&said, "disk is full");
    }

    fs::remove_file(filler).unwrap();
    assert_has(&rig.stop_hook(CONVERSATION).await.unwrap(), &answered);
    chat.submit(&open, "late").await;
    assert_has(
        &rig.run(&["sessions", "export", &open]).await.ok().stdout,
        "late",
    );
    assert_has(&rig.run(&["show", &answered]).await.ok().stdout, "kept");
    assert!(!rig.run(&["list"]).await.ok().stdout.contains("refused"));
}
