//! Git's read commands in the sandbox: they work in any ordinary checkout, and show no hidden file.

use std::path::Path;

use super::ALL;
use crate::support::{Rig, Running, assert_has, has_sandbox};

/// Runs a script as the user, in the workspace.
async fn user(rig: &Rig, script: &str) {
    let identity = "git config --global user.name Test; git config --global user.email t@example.invalid; \
        git config --global protocol.file.allow always";
    let mut shell = rig.program(Path::new("sh"));
    shell.args(["-ec", &format!("{identity}\n{script}")]);
    Running::start(&mut shell).finish().await.ok();
}

fn git_can(arguments: &[&str]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let mut git = std::process::Command::new("git");
    let tried = git.args(arguments).current_dir(&folder).output();
    let works = tried.is_ok_and(|tried| tried.status.success());
    if !works {
        crate::support::say_skipped(&format!("this git cannot {arguments:?}"));
    }
    works
}

/// Each way leaves a checkout of `../origin` in the workspace.
#[tokio::test]
async fn a_tracked_hidden_file_is_neither_shown_nor_changed_in_any_kind_of_checkout() {
    if !has_sandbox() {
        return;
    }
    let origin = "git init -q ../origin; cd ../origin; echo marked-1 > .env; echo marked-2 > gone.key
        echo open > file; echo sample | tee .env.example > sample.env.local; git add .; git commit -qm first
        echo marked-3 > .env; git rm -q gone.key; git commit -qam second; git gc -q; cd ../workspace";
    let mut ways = vec![
        "git clone -q ../origin .; git config http.extraheader 'Authorization: Bearer marked0Xk4vTq9zLm2RwHn7pWd3'",
        "git clone -q ../origin .; git update-index --split-index; git config core.fsmonitor true",
        "git clone -q --shared ../origin .",
        "git clone -q --sparse ../origin .",
        "git clone -q --separate-git-dir ../apart ../origin .",
        "git -C ../origin worktree add -q ../workspace",
        "cd ..; rmdir workspace; git init -q; git submodule add -q ./origin workspace",
    ];
    if git_can(&["init", "--ref-format=reftable"]) {
        ways.push("git clone -q --ref-format=reftable ../origin .");
    }
    for way in ways {
        let rig = Rig::new();
        user(&rig, &format!("{origin}\n{way}")).await;
        rig.approve(&["read", "command"]);
        let (chat, _) = rig.bound_chat("one").await;
        let clean = "git status --short && git diff --exit-code && git diff --exit-code HEAD";
        assert_eq!(chat.run(clean).await, (0, "".into()), "{way}");

        user(
            &rig,
            "echo marked-4 >> .env; git add .env; echo more >> file",
        )
        .await;
        let reads = "set -e; git diff; git diff --cached; git log -p --all; git show HEAD:.env :.env HEAD~:gone.key
            git cat-file -p HEAD~:.env; git archive HEAD | tar xO; git blame HEAD -- .env; git config -l
            git grep -e marked -e sample HEAD~";
        let (code, output) = chat.run(reads).await;
        assert!(code == 0 && !output.contains("marked"), "{way}: {output}");
        for shown in [
            "+more",
            "+open",
            ".env.example:sample",
            "Handoff hides this file",
        ] {
            assert_has(&output, shown);
        }
        user(
            &rig,
            "test -z \"$(git replace)\"; git show :.env | grep -q marked-4",
        )
        .await;
    }
}

#[tokio::test]
async fn a_submodules_hidden_file_stays_hidden_while_commands_may_write() {
    if !has_sandbox() {
        return;
    }
    let rig = Rig::new();
    let script = "git init -q ../lib; echo marked > ../lib/.env; git -C ../lib add .; git -C ../lib commit -qm a
        git init -q; git submodule add -q ../lib lib; echo marked > .env; git add .; git commit -qm b";
    user(&rig, script).await;
    rig.approve(&ALL);
    let (chat, _) = rig.bound_chat("one").await;
    assert_eq!(chat.run("git status --short").await, (0, "".into()));
    let (code, output) = chat
        .run("git -C lib log -p && git log -p --submodule=diff")
        .await;
    assert!(code == 0 && !output.contains("marked"), "{output}");
    for change in [
        "git config a.b c",
        "git add -A lib/new",
        "git tag t",
        "git -C lib tag t",
    ] {
        assert_ne!(
            chat.run(&format!("touch lib/new; {change}")).await.0,
            0,
            "{change}"
        );
    }
}

#[tokio::test]
async fn status_agrees_with_the_users_own_under_lfs_and_their_global_settings() {
    if !has_sandbox() {
        return;
    }
    if !git_can(&["lfs", "version"]) {
        return;
    }
    for scope in ["--local", ""] {
        let rig = Rig::new();
        let script = format!(
            "git init -q; git lfs install {scope}; git lfs track '*.bin'; echo '*.log' > ~/ignored
            git config --global core.excludesFile '~/ignored'; git config --global core.autocrlf true
            echo a > same.bin; echo b > edited.bin; printf 'a\\r\\n' > text; git add .; git commit -qm first
            touch -d tomorrow same.bin text a.log; echo more >> edited.bin"
        );
        user(&rig, &script).await;
        rig.approve(&["read", "command"]);
        let (chat, _) = rig.bound_chat("one").await;
        assert_eq!(
            chat.run("git status --short").await,
            (0, " M edited.bin\n".into())
        );
        let (code, output) = chat.run("git diff && git log -p").await;
        assert!(code == 0 && output.contains("+size 7"), "{output}");
    }
}
