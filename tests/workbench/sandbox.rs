//! What a confined command can and cannot reach.

use std::{
    fs,
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use serde_json::json;

use super::{ALL, lend_toolchains};
use crate::support::{Rig, Running, assert_has, has_sandbox};

#[tokio::test]
async fn a_command_reads_and_writes_nothing_but_its_grant_and_scratch() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    rig.approve(&ALL);
    rig.git(&["init", "-q"]).await;
    let outside = rig.folder("outside");
    fs::write(outside.join("private"), "marked").unwrap();
    fs::create_dir(rig.user_home().join(".ssh")).unwrap();
    fs::write(rig.user_home().join(".ssh/id_rsa"), "marked").unwrap();
    [".env", "deep/er/server.key", ".ssh/config"]
        .iter()
        .for_each(|path| rig.write(path, "marked"));
    rig.write(".claude/settings.json", "{}");
    std::os::unix::fs::symlink(&outside, rig.workspace.join("out")).unwrap();
    let (chat, _) = rig.bound_chat("one").await;
    let (outside, user, home) = (
        outside.display(),
        rig.user_home(),
        rig.home.root().display(),
    );

    let reads = format!(
        "cat .env deep/er/* .ssh/* out/* {outside}/* {}/.ssh/* ~/.ssh/* {home}/token /proc/*/root{outside}/*; ls -l /proc/self/fd /run",
        user.display()
    );
    let (_, output) = chat.run(&reads).await;
    assert!(
        !output.contains("marked")
            && !output.contains(&rig.api_address().1)
            && !output.contains("/workspace"),
        "{output}"
    );
    let attempts = [
        format!("touch {outside}/new"),
        format!("touch {home}/new"),
        "touch ../new".into(),
        "touch out/new".into(),
        "touch /usr/new".into(),
        "touch .git/hooks/pre-commit".into(),
        "git config core.fsmonitor x".into(),
        "mv .git git".into(),
        "echo x > .env".into(),
        "mv .env plain".into(),
        "ln .env plain".into(),
        "mv deep other".into(),
        "echo x > .claude/settings.json".into(),
        "mkdir -p .cursor && touch .cursor/hooks.json".into(),
        "mkdir -p .github/hooks && touch .github/hooks/a.json".into(),
    ];
    let script: String = attempts
        .iter()
        .map(|attempt| format!("({attempt}) 2>/dev/null && echo '{attempt}'\n"))
        .collect();
    assert_eq!(chat.run(&script).await.1, "");
    assert_eq!(
        chat.run("touch mine deep/mine ~/mine && echo kept > /tmp/scratch")
            .await,
        (0, "".into())
    );
    assert_eq!(chat.run("cat /tmp/scratch").await.1, "kept\n");
    assert_eq!(
        fs::read_to_string(rig.workspace.join(".env")).unwrap(),
        "marked"
    );
    assert!(
        rig.workspace.join("deep/mine").exists()
            && !rig.workspace.join(".cursor").exists()
            && !user.join("mine").exists()
    );

    rig.run(&["deny", "write"]).await.ok();
    assert_has(&chat.run("touch more").await.1, "Read-only file system");
}

#[tokio::test]
async fn the_network_is_off_until_allowed_and_our_ports_stay_closed() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    rig.approve(&ALL);
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [open, chrome, later] = listeners
        .each_ref()
        .map(|listener| listener.local_addr().unwrap().port());
    rig.set("browser.endpoint", format!("http://127.0.0.1:{chrome}"));
    let bus = format!("handoff-test-{open}");
    let _bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&bus).unwrap()).unwrap();
    let (chat, _) = rig.bound_chat("one").await;
    let ports = [
        open,
        chrome,
        rig.connector_port.number,
        rig.daemon().unwrap().port,
    ];
    let script: String = ports
        .iter()
        .map(|port| format!("(: >/dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo {port}\n"))
        .collect();
    assert_eq!(chat.run(&script).await.1, "");

    if rig
        .run(&["allow", "network"])
        .await
        .ok()
        .stderr
        .contains("Landlock")
    {
        return assert_has(
            &chat
                .call("exec_command", json!({ "cmd": "true" }))
                .await
                .unwrap_err(),
            "SANDBOX_UNAVAILABLE",
        );
    }
    assert_eq!(chat.run(&script).await.1, format!("{open}\n"));
    assert_has(
        &chat
            .run(&format!("dbus-send --address=unix:abstract={bus} / a.b"))
            .await
            .1,
        "not permitted",
    );

    let id = chat.start("echo ready; sleep 600", false).await;
    rig.set("browser.endpoint", format!("http://127.0.0.1:{later}"));
    let ended = chat
        .follow(json!({ "session_id": id, "output": "" }), None)
        .await;
    assert_has(
        ended["output"].as_str().unwrap(),
        "what commands may reach has narrowed",
    );
}

#[tokio::test]
async fn cargo_npm_and_git_work_in_a_linked_worktree_outside_the_root() {
    if !has_sandbox() {
        return;
    }
    let mut rig = Rig::new();
    lend_toolchains(&mut rig);
    rig.approve(&ALL);
    rig.write(
        "Cargo.toml",
        "[package]\nname = \"sample\"\nedition = \"2021\"\n[lib]\ndoctest = false\n",
    );
    rig.write(
        "src/lib.rs",
        "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
    );
    rig.write(
        "package.json",
        r#"{ "scripts": { "test": "node -p 6*7" } }"#,
    );
    rig.write(".gitignore", "target\nCargo.lock\n");
    let worktree = rig.folder("elsewhere").join("feature");
    for git in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "start"],
        &["worktree", "add", "-q", worktree.to_str().unwrap()],
    ] {
        rig.git(git).await;
    }
    let task = Running::start(
        rig.command(&["ask", "--detach", "--write", "test it"])
            .stdin(std::process::Stdio::null())
            .current_dir(&worktree),
    )
    .finish()
    .await
    .ok()
    .stdout;
    let chat = rig.chat("one").await;
    assert_eq!(chat.fetch(task.trim()).await["workspacePath"], "/workspace");
    chat.add_file("/workspace/new.txt", "x").await.unwrap();
    assert!(worktree.join("new.txt").exists() && !rig.workspace.join("new.txt").exists());

    let (code, output) = chat
        .run("cargo test -q && npm test && git status --short --branch")
        .await;
    assert!(
        code == 0
            && output.contains("1 passed")
            && output.contains("\n42\n")
            && output.ends_with("## feature\n?? new.txt\n"),
        "{output}"
    );
    assert_ne!(chat.run("echo 'gitdir: /tmp' > .git").await.0, 0);
}

#[tokio::test]
async fn with_no_working_sandbox_commands_are_refused_until_the_user_turns_it_off() {
    let mut rig = Rig::new();
    rig.install_script(
        "bwrap",
        "echo 'No permissions to create a namespace' >&2; exit 1",
    );
    rig.approve(&["read", "write"]);
    assert_has(
        &rig.run(&["allow", "command"]).await.ok().stderr,
        "No permissions to create a namespace",
    );
    let (chat, _) = rig.bound_chat("one").await;
    let refusal = chat
        .call("exec_command", json!({ "cmd": "touch ran" }))
        .await
        .unwrap_err();
    assert!(
        refusal.starts_with("SANDBOX_UNAVAILABLE") && refusal.contains("workbench.sandbox false"),
        "{refusal}"
    );
    assert!(!rig.workspace.join("ran").exists());
    rig.run(&["config", "set", "workbench.sandbox", "false"])
        .await
        .ok();
    assert_eq!(chat.run("touch ran").await.0, 0);
}

/// As on a Mac, or with bubblewrap before 0.10.
#[tokio::test]
async fn without_overlays_a_command_with_network_has_caches_that_it_can_fill() {
    if !has_sandbox() {
        return;
    }
    let mut rig = Rig::new();
    rig.install_script(
        "bwrap",
        r#"case "$*" in *--overlay-src*) exit 1;; esac; exec /usr/bin/bwrap "$@""#,
    );
    let cargo = rig.user_home().join(".cargo");
    fs::create_dir_all(cargo.join("registry/old")).unwrap();
    fs::write(cargo.join("config.toml"), "# mine\n").unwrap();
    rig.approve(&ALL);
    let (chat, _) = rig.bound_chat("one").await;
    assert_eq!(chat.run("ls ~/.cargo/registry").await.1, "old\n");
    if (rig.run(&["allow", "network"]).await.ok().stderr).contains("Landlock") {
        return crate::support::say_skipped("this kernel cannot give a command network");
    }
    let download = "mkdir -p $CARGO_HOME/registry/new $GOMODCACHE && cat $CARGO_HOME/config.toml";
    assert_eq!(chat.run(download).await, (0, "# mine\n".into()));
    assert!(!cargo.join("registry/new").exists());
}
