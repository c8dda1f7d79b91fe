//! Scratch space is bounded and cleared, and no command fills the queue's disk.

use std::{fs, path::Path};

use serde_json::json;

use super::ALL;
use crate::support::{Rig, Running, assert_has, eventually, has_sandbox};

/// Starts a daemon for which each of these folders is a disk of 24 MB.
async fn start_on_small_disks(rig: &Rig, folders: &[&Path]) -> Running {
    let mut command = rig.program(Path::new("bwrap"));
    command.args(["--dev-bind", "/", "/"]);
    for folder in folders {
        command.args(["--size", "24000000", "--tmpfs"]).arg(folder);
    }
    let script = r#""$0" list >&2 && echo started >&2 && read -r _"#;
    command.args(["sh", "-c", script, env!("CARGO_BIN_EXE_handoff")]);
    let mut inside = Running::start(&mut command);
    inside.says("started").await;
    inside
}

#[tokio::test]
async fn scratch_files_take_no_room_from_the_queue_and_go_with_the_daemon() {
    if !has_sandbox() {
        return;
    }
    let mut rig = Rig::new();
    let temporary = rig.folder("temporary");
    rig.env.insert("TMPDIR", temporary.clone().into());
    rig.approve(&ALL);
    rig.home.create().unwrap();
    let _daemon = start_on_small_disks(&rig, &[&rig.home.root().join("data")]).await;
    let (chat, task) = rig.bound_chat("one").await;
    let fill = "head -c 60000000 /dev/zero > $TMPDIR/large";
    assert_eq!(chat.run(fill).await, (0, "".into()));
    // The quarantine is on another disk, so the file is renamed where it is.
    assert_has(
        &chat.run("touch .mcp.json").await.1,
        ".mcp.json.quarantined-",
    );
    assert!(!rig.workspace.join(".mcp.json").exists());
    chat.submit(&task, "done").await;

    let is_empty = || fs::read_dir(&temporary).unwrap().count() == 0;
    let space = fs::read_dir(&temporary).unwrap().next().unwrap().unwrap();
    let sessions = || fs::read_dir(space.path()).unwrap().count();
    assert_eq!(sessions(), 1);
    rig.run(&["sessions", "rm", "last"]).await.ok();
    assert_eq!(sessions(), 0);
    rig.run(&["stop"]).await.ok();
    assert!(is_empty());
    rig.start_daemon().await;
    let (chat, _) = rig.bound_chat("two").await;
    chat.start("touch ~/a; echo ready; sleep 600", false).await;
    rig.kill_daemon().await;
    eventually("no scratch", async || is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_command_that_fills_a_disk_is_ended_and_its_scratch_is_emptied() {
    if !has_sandbox() {
        return;
    }
    for (temporary, why) in [
        ("temporary", "more than their limit"),
        ("home/data", "the disk that Handoff needs"),
    ] {
        let mut rig = Rig::new();
        let temporary = rig.folder(temporary);
        rig.env.insert("TMPDIR", temporary.clone().into());
        rig.approve(&ALL);
        let _daemon = start_on_small_disks(&rig, &[&temporary]).await;
        let (chat, task) = rig.bound_chat("one").await;
        let fill = json!({ "cmd": "head -c 16000000 /dev/zero > $TMPDIR/large; sleep 600" });
        let reply = (chat.follow(chat.command("exec_command", fill).await, None)).await;
        let output = reply["output"].as_str().unwrap();
        assert_has(output, why);
        assert_has(output, "the scratch folder was emptied");
        assert_eq!(chat.run("test -e $TMPDIR/large").await.0, 1);
        chat.submit(&task, "done").await;
    }
}
