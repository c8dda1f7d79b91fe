//! Snapshots and undos that are killed, or that meet a file or a disk that they cannot use.

use std::{fs, path::PathBuf};

use serde_json::json;

use super::{rig, sh, text, tree};
use crate::support::{Rig, assert_has};

/// Puts a git on `PATH` that counts down the number in the file that it gives: before and after each
/// run, and for each file that is read back. At zero it kills the daemon.
fn install_killing_git(rig: &mut Rig) -> PathBuf {
    let (git, fuse) = (
        which::which("git").unwrap(),
        rig.folder("fuse").join("left"),
    );
    let script = format!(
        r#"git='{}' fuse='{}' daemon=$PPID
tick() {{
    [ -s "$fuse" ] || return 0
    read -r left < "$fuse"
    if [ "$left" -gt 0 ]; then echo $((left - 1)) > "$fuse"; else rm "$fuse"; kill -9 "$daemon"; exit 1; fi
}}
tick
case "$*" in
*--batch) while read -r id; do tick; echo "$id"; done | "$git" "$@" ;;
*) "$git" "$@" ;;
esac
status=$?
tick
exit $status"#,
        git.display(),
        fuse.display()
    );
    rig.install_script("git", &script);
    fuse
}

#[tokio::test]
async fn a_kill_at_each_step_of_a_snapshot_loses_nothing() {
    for step in 0.. {
        let mut rig = rig();
        rig.set("workbench.sandbox", false);
        let fuse = install_killing_git(&mut rig);
        sh(&rig, "echo 1 > a; echo 2 > b").await;
        let original = tree(&rig.workspace);
        let (chat, task) = rig.bound_chat("one").await;
        fs::write(&fuse, format!("{step}\n")).unwrap();
        // The call panics if the daemon dies under it.
        let call = tokio::spawn(async move { chat.run("rm a; echo 3 > b").await });
        let survived = call.await.is_ok();
        assert_eq!(fs::remove_file(&fuse).is_ok(), survived);
        let chat = rig.chat("one").await;
        chat.add_file("c", "x").await.unwrap();
        chat.submit(&task, "Done.").await;
        rig.run(&["undo", &task]).await.ok();
        assert_eq!(tree(&rig.workspace), original, "step {step}");
        if survived {
            return assert!(step >= 6, "only {step} steps");
        }
    }
}

#[tokio::test]
async fn a_kill_at_each_step_of_an_undo_loses_nothing() {
    let mut rig = rig();
    rig.set("workbench.sandbox", false);
    let fuse = install_killing_git(&mut rig);
    for step in 0.. {
        sh(&rig, "seq 9 > a; echo 2 > b").await;
        let (chat, task) = rig.bound_chat(&format!("step {step}")).await;
        chat.run("echo chat >> a; rm b; echo 3 > c").await;
        chat.submit(&task, "Done.").await;
        sh(&rig, "(echo user; cat a) > t; cat t > a; rm t").await;
        let worked = tree(&rig.workspace);
        fs::write(&fuse, format!("{step}\n")).unwrap();
        let survived = rig.run(&["undo", &task]).await.code == Some(0);
        assert_eq!(fs::remove_file(&fuse).is_ok(), survived);
        if !survived && tree(&rig.workspace) == worked {
            // It had not begun, or the next daemon has just finished it.
            rig.run(&["undo", &task]).await;
        }
        let finished = async || rig.json(&["diff", &task]).await.get("undoneBy").map(drop);
        crate::support::eventually("the undo to be finished", finished).await;
        assert_eq!(
            text(&rig, "a"),
            "user\n1\n2\n3\n4\n5\n6\n7\n8\n9\n",
            "step {step}"
        );
        assert_eq!(
            (text(&rig, "b"), tree(&rig.workspace).len()),
            ("2\n".into(), 2),
            "step {step}"
        );
        if survived {
            return assert!(step >= 12, "only {step} steps");
        }
    }
}

#[tokio::test]
async fn a_five_gigabyte_file_stops_the_work_until_it_is_ignored() {
    let rig = rig();
    let (chat, task) = rig.bound_chat("early").await;
    fs::File::create(rig.workspace.join("dump.sql"))
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
    let refused = chat
        .call("exec_command", json!({ "cmd": "rm dump.sql" }))
        .await;
    assert_has(&refused.unwrap_err(), "Nothing was changed or run");
    let refused = rig
        .run(&["work", "Mend it"])
        .await
        .fails(1, "dump.sql (over 1 GiB)");
    assert_has(&refused.stderr, ".gitignore");

    rig.write(".gitignore", "*.sql\n");
    chat.run("rm dump.sql").await;
    chat.submit(&task, "Done.").await;
    let listed = rig.json(&["wait", &task]).await["changes"]["files"].take();
    assert_eq!(
        listed,
        json!([{ "path": "dump.sql", "change": "deleted", "ignored": true, "hasCopy": false }])
    );
    rig.run(&["undo", &task]).await.fails(1, "have no copy");
}

#[tokio::test]
async fn without_git_nothing_is_changed() {
    let mut rig = rig();
    rig.env.insert("PATH", rig.folder("empty").into());
    let refused = rig.run(&["work", "Mend it"]).await;
    refused.fails(1, "git is not on the daemon's PATH");
}

/// Starts the daemon inside bubblewrap with these options. `None`: that cannot be done here.
async fn confined_daemon(rig: &Rig, options: &[&str]) -> Option<crate::support::Running> {
    let bwrap = |words: &[&str]| {
        let mut command = rig.program(std::path::Path::new("bwrap"));
        command
            .args(["--dev-bind", "/", "/"])
            .args(options)
            .args(words);
        command
    };
    if !bwrap(&["true"])
        .output()
        .await
        .is_ok_and(|tried| tried.status.success())
    {
        crate::support::say_skipped("this needs a bubblewrap that can mount");
        return None;
    }
    let script = r#""$0" list >&2 && echo started >&2 && read -r _"#;
    let mut inside = crate::support::Running::start(&mut bwrap(&[
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_handoff"),
    ]));
    inside.says("started").await;
    Some(inside)
}

#[tokio::test]
async fn an_unreadable_file_stops_the_work_until_it_is_ignored() {
    let rig = rig();
    let Some(_daemon) = confined_daemon(&rig, &["--cap-drop", "ALL"]).await else {
        return;
    };
    sh(
        &rig,
        "mkdir db; echo 1 | tee locked db/data; chmod 0 locked db",
    )
    .await;
    rig.run(&["work", "Mend it"])
        .await
        .fails(1, "db (unreadable), locked (unreadable)");
    rig.write(".gitignore", "locked\ndb/\n");
    let (chat, task) = rig.bound_chat("one").await;
    chat.add_file("a", "x").await.unwrap();
    chat.submit(&task, "Done.").await;
    let said = rig.run(&["wait", &task]).await.ok().stderr;
    assert_has(
        &said,
        "Not in the snapshots: db (unreadable), locked (unreadable).",
    );
    sh(&rig, "chmod 700 db").await;
}

#[tokio::test]
async fn on_a_full_disk_nothing_is_changed_and_a_late_snapshot_still_undoes() {
    let rig = rig();
    rig.set("workbench.sandbox", false);
    let store = rig.home.path(handoff_settings::Kept::Snapshots);
    fs::create_dir_all(&store).unwrap();
    let mount = ["--size", "1048576", "--tmpfs", store.to_str().unwrap()];
    let Some(_daemon) = confined_daemon(&rig, &mount).await else {
        return;
    };
    // It would fit, but leave too little room.
    let noise = "head -c 700000 /dev/urandom > noise";
    sh(&rig, &format!("echo 1 > a; {noise}")).await;
    let (chat, task) = rig.bound_chat("one").await;
    assert_has(
        &chat.add_file("b", "x").await.unwrap_err(),
        "the disk is full",
    );
    assert!(!rig.workspace.join("b").exists());

    sh(&rig, "rm noise").await;
    chat.run(&format!("rm a; {noise}")).await;
    chat.submit(&task, "Done.").await;
    let waited = rig.run(&["wait", &task]).await.ok();
    assert_eq!(waited.stdout, "Done.");
    assert_has(&waited.stderr, "The changes are not known");
    rig.run(&["undo", &task]).await.fails(1, "the disk is full");
    sh(&rig, "rm noise").await;
    rig.run(&["undo", &task]).await.ok();
    assert_eq!(text(&rig, "a"), "1\n");
}
