//! Running, polling and ending commands, with the sandbox and without.

use serde_json::json;

use super::ALL;
use crate::support::{Chat, Rig, assert_has, eventually, has_sandbox};

async fn bench(sandbox: bool) -> (Rig, Chat) {
    let mut rig = Rig::new();
    rig.env.extend([
        ("OPENAI_API_KEY", "marked-secret".into()),
        ("HANDOFF_API_KEY", "marked-secret".into()),
        ("WANTED", "passed".into()),
    ]);
    rig.approve(&ALL);
    rig.set("workbench.sandbox", sandbox && has_sandbox());
    rig.set("workbench.env", vec!["WANTED", "HANDOFF_API_KEY"]);
    let (chat, _) = rig.bound_chat("one").await;
    (rig, chat)
}

/// A tree with a process that has left its group, and that holds a lock for as long as it lives.
const LOCKER: &str = "setsid flock lock sh -c 'echo ready; exec sleep 600' & wait";

fn is_locked(rig: &Rig) -> bool {
    std::fs::File::open(rig.workspace.join("lock"))
        .unwrap()
        .try_lock()
        .is_err()
}

#[tokio::test]
async fn commands_give_their_output_and_code_on_pipes_and_in_a_terminal() {
    for sandbox in [true, false] {
        let (rig, chat) = bench(sandbox).await;
        assert_eq!(
            chat.run("echo out; echo err >&2; cat; exit 3").await,
            (3, "out\nerr\n".into())
        );
        // W5
        assert_eq!(chat.run("sleep 600 & echo hi").await, (0, "hi\n".into()));
        let (_, variables) = chat.run("env").await;
        assert!(
            !variables.contains("marked-secret")
                && variables.contains("WANTED=passed\n")
                && variables.contains("TERM=dumb\n"),
            "{variables}"
        );
        let (_, long) = chat.run("seq 200000").await;
        assert!(
            long.starts_with("1\n2\n")
                && long.ends_with("199999\n200000\n")
                && long.contains(" tokens truncated…")
        );

        let several = json!({ "cmds": ["x='it'\\''s'", "sh -c 'exit 4'", "echo $x; false"] });
        let reply = chat
            .follow(chat.command("exec_command", several).await, None)
            .await;
        assert_eq!(reply["exit_code"], 4);
        let lines = reply["output"]
            .as_str()
            .unwrap()
            .lines()
            .filter(|line| !line.is_empty());
        let lines: Vec<_> = lines
            .map(|line| {
                line.trim_start_matches("--- ")
                    .split(" --- ")
                    .next()
                    .unwrap()
            })
            .collect();
        assert_eq!(
            lines.join("|"),
            "command 1/3|exit code 0|command 2/3|exit code 4|command 3/3|it's|exit code 1"
        );

        let id = chat
            .start(
                "stty size; echo ready; read name; echo \"hello $name\" >/dev/tty",
                true,
            )
            .await;
        let typed = chat
            .command("write_stdin", json!({ "session_id": id, "chars": "é\n" }))
            .await;
        assert_has(
            chat.follow(typed, None).await["output"].as_str().unwrap(),
            "hello é",
        );
        for tty in [true, false] {
            let id = chat
                .start(
                    "trap 'echo caught; exit 5' INT; echo ready; while :; do sleep 0.1; done",
                    tty,
                )
                .await;
            if !tty {
                assert_has(
                    &chat
                        .call("write_stdin", json!({ "session_id": id, "chars": "x" }))
                        .await
                        .unwrap_err(),
                    "stdin is closed",
                );
            }
            let interrupted = chat
                .command("write_stdin", json!({ "session_id": id, "chars": "\u{3}" }))
                .await;
            assert_eq!(
                chat.follow(interrupted, None).await["exit_code"],
                5,
                "sandbox {sandbox}, tty {tty}"
            );
            assert_has(
                &chat
                    .call("write_stdin", json!({ "session_id": id }))
                    .await
                    .unwrap_err(),
                "Unknown session ID",
            );
        }

        rig.write("sub/keep", "");
        let heredoc = "cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new\n+x\n*** End Patch\nEOF";
        assert_has(
            &chat
                .call("exec_command", json!({ "cmd": heredoc }))
                .await
                .unwrap(),
            "A new",
        );
        assert!(rig.workspace.join("sub/new").exists());
        for (arguments, why) in [
            (json!({ "cmd": "true", "cmds": ["true"] }), "exactly one"),
            (
                json!({ "cmd": "true", "shell": "no-such-shell" }),
                "SHELL_NOT_FOUND",
            ),
            (
                json!({ "cmd": "true", "workdir": "/etc" }),
                "outside the folders",
            ),
        ] {
            assert_has(
                &chat.call("exec_command", arguments).await.unwrap_err(),
                why,
            );
        }
    }
}

#[tokio::test]
async fn w6_unread_results_are_kept_named_and_hold_back_new_commands() {
    let (rig, chat) = bench(false).await;
    let mut ids = Vec::new();
    for code in 0..4 {
        ids.push(
            chat.start(
                &format!(
                    "echo ready; until [ -e go ]; do sleep 0.05; done; echo last; exit {code}"
                ),
                false,
            )
            .await,
        );
    }
    rig.write("go", "");
    let all_named = async || {
        Some(chat.read("go").await.unwrap()).filter(|text| text.matches("has exited").count() == 4)
    };
    assert_has(
        &eventually("four exits", all_named).await,
        &format!("Command {} has exited with code 3", ids[3]),
    );
    assert_has(
        &chat
            .call("exec_command", json!({ "cmd": "true" }))
            .await
            .unwrap_err(),
        "EXEC_RESULTS_UNREAD",
    );
    let (other, _) = rig.bound_chat("other").await;
    assert_has(
        &other
            .call("write_stdin", json!({ "session_id": ids[3] }))
            .await
            .unwrap_err(),
        "Unknown session ID",
    );
    let reply = chat
        .command("write_stdin", json!({ "session_id": ids[3] }))
        .await;
    assert_eq!(
        (&reply["exit_code"], &reply["output"]),
        (&json!(3), &json!("last\n"))
    );
    assert_eq!(chat.run("true").await.0, 0);
}

#[cfg_attr(not(target_os = "linux"), ignore = "it needs setsid and flock")]
#[tokio::test]
async fn read_only_a_stop_and_a_crash_each_end_the_whole_tree() {
    for sandbox in [true, false] {
        let (rig, chat) = bench(sandbox).await;
        let gone =
            async || eventually("the tree to end", async || (!is_locked(&rig)).then_some(())).await;
        let id = chat.start(LOCKER, false).await;
        assert!(is_locked(&rig));
        rig.run(&["read-only", "on"]).await.ok();
        gone().await;
        rig.run(&["read-only", "off"]).await.ok();
        if sandbox && has_sandbox() {
            let stopped = chat.start("setsid flock lock sh -c 'touch held; sleep 600' & until rm held 2>/dev/null; do sleep 0.05; done; echo ready; kill -STOP 0", false).await;
            rig.run(&["sessions", "stop", "last"]).await.ok();
            assert_eq!(
                chat.follow(json!({ "session_id": stopped, "output": "" }), None)
                    .await["exit_code"],
                137
            );
            gone().await;
            rig.run(&["sessions", "resume", "last"]).await.ok();
        }
        let reply = chat
            .follow(json!({ "session_id": id, "output": "" }), None)
            .await;
        assert_has(
            reply["output"].as_str().unwrap(),
            "Handoff ended this command: TOOL_DISABLED: Handoff is in read-only mode",
        );

        chat.start(LOCKER, true).await;
        rig.run(&["stop"]).await.ok();
        gone().await;
        rig.start_daemon().await;
        chat.start(LOCKER, false).await;
        rig.kill_daemon().await;
        gone().await;
        rig.start_daemon().await;
        assert_eq!(
            std::fs::read_dir(&rig.workspace).unwrap().count(),
            1,
            "a placeholder is left"
        );
    }
}

#[tokio::test]
async fn a_command_that_a_login_profile_has_cleared_does_not_pass_for_run() {
    let (rig, chat) = bench(false).await;
    std::fs::write(rig.user_home().join(".profile"), "unset HANDOFF_COMMAND").unwrap();
    let arguments = json!({ "cmd": "true", "shell": "sh" });
    let reply = chat
        .follow(chat.command("exec_command", arguments).await, None)
        .await;
    assert_ne!(reply["exit_code"], 0);
    assert_has(reply["output"].as_str().unwrap(), "HANDOFF_COMMAND");
}
