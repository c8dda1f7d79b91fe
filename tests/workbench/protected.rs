//! No command leaves a protected name behind.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::{Value, json};

use super::ALL;
use crate::support::{Chat, Rig, assert_has, eventually, has_sandbox, signal};

const WAIT: &str = "echo ready; until [ -e go ]; do sleep 0.02; done";

/// Desktop notifications are appended to `notified` in the user's home.
fn rig() -> Rig {
    let mut rig = Rig::new();
    rig.install_script("notify-send", r#"echo "$*" >> "$HOME/notified""#);
    rig.set("daemon.notifications", true);
    rig.approve(&ALL);
    rig
}

async fn notified(rig: &Rig, text: &str) {
    let said = async || fs::read_to_string(rig.user_home().join("notified")).ok();
    eventually(text, async || said().await.filter(|it| it.contains(text))).await;
}

async fn rest_of(chat: &Chat, id: &Value) -> (i64, String) {
    let reply = (chat.follow(json!({ "session_id": id, "output": "" }), None)).await;
    let output = reply["output"].as_str().unwrap();
    (reply["exit_code"].as_i64().unwrap(), output.into())
}

/// The contents of the quarantined entries with this name.
fn quarantined(rig: &Rig, name: &str) -> Vec<String> {
    let folders = fs::read_dir(rig.home.root().join("data/quarantine"));
    (folders.into_iter().flatten())
        .filter_map(|folder| fs::read_to_string(folder.unwrap().path().join(name)).ok())
        .collect()
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

#[tokio::test]
async fn a_new_protected_name_is_moved_aside_at_any_depth_and_both_sides_are_told() {
    if !has_sandbox() {
        return;
    }
    let rig = rig();
    rig.write("node_modules/old/.vscode/settings.json", "{}");
    rig.write("node_modules/kept/.vscode/settings.json", "{}");
    let (chat, _) = rig.bound_chat("one").await;
    let (code, output) = chat.run("echo x > .mcp.json; echo y > mine").await;
    assert_eq!(code, 0);
    assert_has(&output, "[Handoff: .mcp.json appeared, and was moved to ");
    assert_eq!(quarantined(&rig, ".mcp.json"), ["x\n"]);
    notified(&rig, ".mcp.json appeared").await;

    for (command, name) in [
        ("mkdir -p .husky; echo x > .husky/pre-commit", ".husky"),
        (
            "mkdir -p a/.claude; echo x > a/.claude/settings.json",
            "a/.claude",
        ),
        ("mkdir -p b/c; git init -q b/c", "b/c/.git"),
        ("mkdir -p d/.VSCode", "d/.VSCode"),
        ("ln -s mine .mcp.json", ".mcp.json"),
        ("mkdir -p e/f/hooks; ln -s f e/.github", "e/.github"),
        (
            "mkdir -p g/hooks; touch g/hooks/a; mv g e/.github",
            "e/.github/hooks",
        ),
        (
            "mkdir /tmp/h; touch /tmp/h/.mcp.json; mv /tmp/h h",
            "h/.mcp.json",
        ),
        ("mkdir i; touch i/.mcp.json; chmod 0 i", "i/.mcp.json"),
        (
            "mkdir -p j/.cursor; touch j/.cursor/a; chmod -R 555 j",
            "j/.cursor",
        ),
        (
            "mkdir -p k/.ssh; touch k/.ssh/.mcp.json",
            "k/.ssh/.mcp.json",
        ),
        ("touch node_modules/.mcp.json", "node_modules/.mcp.json"),
        (
            "echo x > node_modules/old/.vscode/settings.json",
            "node_modules/old/.vscode",
        ),
    ] {
        let (_, output) = chat.run(command).await;
        let _ = fs::set_permissions(
            rig.workspace.join("i"),
            rig.workspace.metadata().unwrap().permissions(),
        );
        assert!(!exists(&rig.workspace.join(name)), "{command}: {output}");
        assert!(output.contains(name), "{command}: {output}");
    }
    let deep = "l/".repeat(120);
    chat.run(&format!("mkdir -p {deep}; touch {deep}.mcp.json"))
        .await;
    assert!(!exists(&rig.workspace.join(deep)));
    for kept in ["mine", "e/f/hooks", "node_modules/kept/.vscode"] {
        assert!(exists(&rig.workspace.join(kept)), "{kept}");
    }
    assert_eq!(chat.run("git init -q /tmp/trial").await, (0, "".into()));
}

#[tokio::test]
async fn what_a_protected_link_leads_to_is_protected_with_or_without_our_own_mounts() {
    if !has_sandbox() {
        return;
    }
    for can_mount in [true, false] {
        let mut rig = rig();
        if !can_mount {
            super::withhold_capabilities(&mut rig);
        }
        rig.write("shared/settings.json", "{}");
        rig.write("pkg/.mcp.json", "{}");
        let at = |name: &str| rig.workspace.join(name);
        symlink("../alias", at("pkg/.claude")).unwrap();
        symlink("shared", at("alias")).unwrap();
        symlink("missing.json", at(".mcp.json")).unwrap();
        fs::hard_link(at("pkg/.mcp.json"), at("second")).unwrap();
        let (chat, _) = rig.bound_chat("one").await;
        for command in [
            "echo x > shared/settings.json; echo x > second; echo x > missing.json; mv pkg other",
            "rm pkg/.claude .mcp.json alias",
            "rm .mcp.json; echo x > .mcp.json; mkdir evil; ln -sfn evil alias",
        ] {
            let (_, output) = chat.run(command).await;
            for name in ["pkg/.claude/settings.json", "pkg/.mcp.json"] {
                let text = fs::read_to_string(at(name)).ok();
                assert_eq!(text.as_deref(), Some("{}"), "{command}: {output}");
            }
            let link = at(".mcp.json");
            assert!(link.is_symlink() && !link.exists(), "{command}: {output}");
        }
    }
}

#[tokio::test]
async fn a_running_command_loses_a_protected_name_at_once_and_is_ended_if_it_insists() {
    if !has_sandbox() {
        return;
    }
    let rig = rig();
    let (chat, _) = rig.bound_chat("one").await;
    let again = format!("touch .mcp.json; {WAIT}; touch .mcp.json; sleep 600");
    let id = chat.start(&again, false).await;
    notified(&rig, ".mcp.json appeared").await;
    assert!(!exists(&rig.workspace.join(".mcp.json")));
    rig.write("go", "");
    assert_has(
        &rest_of(&chat, &id).await.1,
        "protected files kept changing",
    );
    assert!(!exists(&rig.workspace.join(".mcp.json")));
}

#[tokio::test]
async fn a_second_command_does_not_adopt_what_the_first_has_made() {
    if !has_sandbox() {
        return;
    }
    let rig = rig();
    let (chat, _) = rig.bound_chat("one").await;
    // A package's entry is left until the first command ends; the other goes as the second starts.
    let plant = "mkdir -p a node_modules/b; echo x | tee a/.mcp.json node_modules/b/.mcp.json";
    let first = chat.start(&format!("{plant}; {WAIT}"), false).await;
    let second = "echo ready; until [ -e next ]; do sleep 0.02; done; echo x > a/.mcp.json";
    let second = chat.start(second, false).await;
    for (id, file) in [(first, "go"), (second, "next")] {
        rig.write(file, "");
        rest_of(&chat, &id).await;
        for name in ["a/.mcp.json", "node_modules/b/.mcp.json"] {
            assert!(!exists(&rig.workspace.join(name)), "{name}");
        }
    }
}

#[tokio::test]
async fn the_users_own_work_meanwhile_stays_or_can_be_had_back() {
    if !has_sandbox() {
        return;
    }
    let rig = rig();
    rig.git(&["init", "-q"]).await;
    for name in ["pkg/.claude/settings.json", "a/.mcp.json", "b/.mcp.json"] {
        rig.write(name, "old");
    }
    let at = |name: &str| rig.workspace.join(name);
    let (chat, _) = rig.bound_chat("one").await;
    let id = chat.start(WAIT, false).await;
    fs::rename(at("pkg"), at("renamed")).unwrap();
    let kept = [
        "a/.mcp.json",
        "renamed/.claude/new.json",
        ".vscode/settings.json",
        ".claude/worktrees/new/.mcp.json",
    ];
    kept.iter().for_each(|name| rig.write(name, "mine"));
    rig.write("go", "");
    assert_eq!(rest_of(&chat, &id).await, (0, "".into()));
    for name in kept {
        assert_eq!(fs::read_to_string(at(name)).unwrap(), "mine");
    }

    // Each of these lifts a mount, after which the command could write there.
    fs::remove_file(at("go")).unwrap();
    let late = format!("{WAIT}; mkdir -p .cursor; touch .cursor/hooks.json");
    let id = chat.start(&late, false).await;
    fs::remove_dir(at(".cursor")).unwrap();
    rig.write("draft", "saved");
    fs::rename(at("draft"), at("b/.mcp.json")).unwrap();
    let moved = rig.workspace.with_file_name("moved");
    fs::rename(&rig.workspace, &moved).unwrap();
    fs::write(moved.join("go"), "").unwrap();
    let is_tidy = async || (!exists(&moved.join(".codex"))).then_some(());
    eventually("the placeholders to go", is_tidy).await;
    fs::rename(&moved, &rig.workspace).unwrap();
    assert_has(&rest_of(&chat, &id).await.1, "b/.mcp.json was replaced");
    assert!(!exists(&at(".cursor")));
    assert_eq!(fs::read_to_string(at("b/.mcp.json")).unwrap(), "old");
    assert_eq!(quarantined(&rig, ".mcp.json"), ["saved"]);
}

#[tokio::test]
async fn a_killed_daemon_leaves_no_protected_name_even_if_the_keeper_dies_too() {
    if !has_sandbox() {
        return;
    }
    for keeper_dies in [false, true] {
        let rig = rig();
        let (chat, _) = rig.bound_chat("one").await;
        let plant = format!("{WAIT}; echo x > .mcp.json; touch done; sleep 600");
        chat.start(&plant, false).await;
        let daemon = rig.daemon().unwrap().pid;
        signal(daemon as i32, libc::SIGSTOP);
        rig.write("go", "");
        let at = |name: &str| rig.workspace.join(name);
        eventually("the file", async || at("done").exists().then_some(())).await;
        if keeper_dies {
            for thread in fs::read_dir(format!("/proc/{daemon}/task")).unwrap() {
                let children = fs::read_to_string(thread.unwrap().path().join("children"));
                for keeper in children.unwrap().split_whitespace() {
                    signal(keeper.parse().unwrap(), libc::SIGKILL);
                }
            }
        }
        rig.kill_daemon().await;
        if keeper_dies {
            rig.start_daemon().await;
        }
        let is_clean = || fs::read_dir(&rig.workspace).unwrap().count() == 2;
        eventually("a clean folder", async || is_clean().then_some(())).await;
        assert_eq!(quarantined(&rig, ".mcp.json"), ["x\n"]);
        rig.start_daemon().await;
        notified(&rig, ".mcp.json appeared").await;
    }
}
