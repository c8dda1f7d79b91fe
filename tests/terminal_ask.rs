//! `handoff ask` and `handoff wait`.

use std::{io, process::Stdio};

use serde_json::json;

use crate::support::{Pty, Rig, Running, assert_has, awkward_text, signal};

#[tokio::test]
async fn the_answer_alone_is_on_stdout_byte_for_byte() {
    let rig = Rig::new();
    let mut asking = rig.spawn(&["ask", "Why?"]);
    let id = asking.task_id().await;
    asking.says(&format!("TASK_ID={id}")).await;
    let chatgpt = rig.connector().await;
    assert_eq!(chatgpt.fetch(&id).await["type"], "second_opinion");
    asking.says("PROCESSING").await;
    let answer = awkward_text(199_000) + "\u{1b}[31m no line end";
    chatgpt.submit(&id, &answer).await.unwrap();
    let asked = asking.finish().await.ok();
    assert!(asked.stdout == answer);
    assert!(!asked.stderr.contains(['\u{1b}', '\r']), "{}", asked.stderr);
    assert_eq!(rig.json(&["show", "last"]).await["fetched"], true);
}

#[tokio::test]
async fn flags_and_stdin_make_the_task() {
    let rig = Rig::new();
    rig.git(&["init", "-q", "-b", "trunk"]).await;
    for file in ["src/a.rs", "src/b.rs", "top.md"] {
        rig.write(file, "old\n");
    }
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-qm", "Start"]).await;
    rig.write("top.md", "new\n");
    let earlier = rig.ask("earlier").await;

    let flags = "ask - --detach --json -f *.rs -f !b.rs --diff --type code_review --title Mine \
                 --follow-up last --model Large --effort extra_high --deep-research";
    let mut command = rig.command(&flags.split_whitespace().collect::<Vec<_>>());
    let mut asking = Running::start(command.current_dir(rig.workspace.join("src")));
    asking.write("From\nstdin\n").await;
    asking.close_stdin();
    let asked = asking.finish().await.ok().json();
    assert_has(asked["paste"].as_str().unwrap(), "TASK_ID=");

    let task = rig.json(&["show", "last"]).await;
    assert_eq!(task["taskId"], asked["taskId"]);
    assert_eq!(
        [&task["prompt"], &task["type"], &task["title"]],
        ["From\nstdin\n", "code_review", "Mine"]
    );
    assert_eq!(
        [&task["followUpTo"], &task["workspace"]["branch"]],
        [&*earlier, "trunk"]
    );
    assert_eq!(
        task["requested"],
        json!({ "model": "Large", "effort": "extra_high", "deepResearch": true })
    );
    assert_eq!(task["files"].as_array().unwrap().len(), 1);
    assert_eq!(task["files"][0]["relativePath"], "src/a.rs");
    assert_has(task["context"]["gitDiff"].as_str().unwrap(), "+new");

    rig.run(&["ask", "--detach", "--diff", "Review this"])
        .await
        .ok();
    let task = rig.json(&["show", "last"]).await;
    assert_eq!(task["prompt"], "Review this");
    assert_has(task["context"]["gitDiff"].as_str().unwrap(), "+new");
}

#[tokio::test]
async fn a_dry_run_counts_tokens_and_starts_nothing() {
    let rig = Rig::new();
    rig.write("docs/big.md", "word".repeat(1_000));
    rig.write("docs/logo.png", b"\x89PNG\0\0\0\xff");
    let args = ["ask", "four", "--dry-run", "-f", "docs"];
    let shown = rig.run(&args).await.ok();
    assert_has(&shown.stdout, "1000  docs/big.md");
    assert_has(&shown.stderr, "Skipped: docs/logo.png");
    let report = rig.json(&args).await;
    assert_eq!(
        [&report["files"][0]["tokens"], &report["totalTokens"]],
        [1_000, 1_001]
    );
    assert!(!rig.home.run().exists());
}

#[tokio::test]
async fn ctrl_c_leaves_the_task_running_and_says_how_to_return() {
    let rig = Rig::new();
    let mut asking = Running::start(rig.command(&["ask", "slow"]).process_group(0));
    let id = asking.task_id().await;
    let daemon = rig.daemon().unwrap();
    signal(-asking.pid, libc::SIGINT);
    let left = asking
        .finish()
        .await
        .fails(130, &format!("`handoff wait {id}`"));
    assert_eq!(left.stdout, "");

    rig.connector().await.answer(&id, "worth it").await;
    assert_eq!(rig.run(&["wait", &id]).await.ok().stdout, "worth it");
    assert_eq!(rig.json(&["wait", "last"]).await["result"], "worth it");
    assert_eq!(rig.daemon(), Some(daemon));
}

#[tokio::test]
async fn no_answer_is_a_failure() {
    let rig = Rig::new();
    let mut asking = rig.spawn(&["ask", "doomed"]);
    let id = asking.task_id().await;
    let impatient = rig.run(&["wait", &id, "--timeout", "20ms", "--json"]).await;
    assert_eq!(
        impatient.fails(1, "is still QUEUED").json()["status"],
        "QUEUED"
    );
    rig.run(&["wait", &id, "--timeout", "0"])
        .await
        .fails(1, "is still QUEUED");
    rig.run(&["cancel", &id]).await.ok();
    let ended = asking
        .finish()
        .await
        .fails(1, "ended with status CANCELLED");
    assert_eq!(ended.stdout, "");
}

#[tokio::test]
async fn a_wait_restarts_a_crashed_daemon_but_not_a_stopped_one() {
    let rig = Rig::new();
    let mut asking = rig.spawn(&["ask", "patient"]);
    let id = asking.task_id().await;
    asking.says("QUEUED").await;
    rig.kill_daemon().await;
    rig.daemon_started().await;

    rig.run(&["stop"]).await.ok();
    asking.says("The daemon was stopped").await;
    assert_eq!(rig.json(&["status"]).await["daemon"], json!(null));
    rig.connector().await.answer(&id, "at last").await;
    assert_eq!(asking.finish().await.ok().stdout, "at last");
}

#[tokio::test]
async fn a_terminal_gets_a_live_line_and_no_control_characters_from_chatgpt() {
    let rig = Rig::new();
    let title = "Red \u{1b}]0;title\u{7}";
    let mut terminal = Pty::start(rig.command(&["ask", "colours?", "--title", title]));
    terminal.shows("00:00:0").await;
    let id = rig.json(&["list"]).await[0]["taskId"].take();
    let chatgpt = rig.connector().await;
    chatgpt
        .answer(id.as_str().unwrap(), "\u{1b}]52;c;AAAA\u{7}\u{9b}2J done")
        .await;
    let screen = terminal
        .shows("\\u001b]52;c;AAAA\\u0007\\u009b2J done\r\n")
        .await;
    assert_has(&screen, "\r\u{1b}[2K");
    assert_eq!(terminal.exits().await, Some(0));

    for args in [&["list"][..], &["show", "last"]] {
        let screen = Pty::start(rig.command(args))
            .shows("Red \\u001b]0;title\\u0007")
            .await;
        assert!(!screen.contains('\u{1b}'));
    }
    let mut no_prompt = Pty::start(rig.command(&["ask"]));
    no_prompt.shows("The prompt is empty").await;
    assert_eq!(no_prompt.exits().await, Some(2));
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let rig = Rig::new();
    let id = rig.ask("long").await;
    rig.connector()
        .await
        .answer(&id, &awkward_text(200_000))
        .await;
    for args in [&["wait", &id][..], &["show", &id], &["list"], &["config"]] {
        let closed = || Stdio::from(io::pipe().unwrap().1);
        let mut command = rig.command(args);
        let mut running = Running::start(command.stdout(closed()).stderr(closed()));
        assert_eq!(running.exits().await, Some(0), "{args:?}");
    }
}

#[tokio::test]
async fn bad_input_is_refused_before_anything_starts() {
    let rig = Rig::new();
    for (args, code, named) in [
        (&["ask"][..], 2, "The prompt is empty"),
        (&["ask", " "], 2, "The prompt is empty"),
        (&["ask", "x", "--type", "gossip"], 2, "code_review"),
        (&["ask", "x", "--effort", "some"], 2, "extra_high"),
        (&["ask", "x", "--follow-up", "a/b"], 2, "not a task id"),
        (&["ask", "x", "-f", "missing.rs"], 1, "missing.rs"),
        (
            &["ask", "x", "-f", "../home/config.toml"],
            1,
            "Handoff's home",
        ),
        (&["ask", "x", "--diff"], 1, "git"),
        (&["wait", "last", "--timeout", "soon"], 2, "10m"),
        (&["list", "--limit", "0"], 2, "--limit"),
        (&["show"], 2, "<ID>"),
        (&["hook", "vim", "stop"], 2, "cursor"),
        (&["dance"], 2, "dance"),
        (&[], 2, "Usage"),
    ] {
        assert_eq!(rig.run(args).await.fails(code, named).stdout, "");
    }
    rig.run_with_stdin(&["ask"], b"caf\xe9?")
        .await
        .fails(1, "not UTF-8");
    for length in [100_001, 1_000_000] {
        rig.run_with_stdin(&["ask"], "x".repeat(length))
            .await
            .fails(1, "100000");
    }
    assert!(!rig.home.run().exists());
}

#[tokio::test]
async fn a_glob_that_the_shell_expanded_is_not_taken_for_the_question() {
    let rig = Rig::new();
    ["a.rs", "b.rs"]
        .iter()
        .for_each(|name| rig.write(name, "fn main() {}"));
    rig.run_with_stdin(&["ask", "-f", "a.rs", "b.rs"], "Why?")
        .await
        .fails(2, "quote it");
    rig.run(&["ask", "Why?", "-f", "a.rs", "b.rs"])
        .await
        .fails(2, "quote the question and each glob");
    rig.run(&["Why is it?"])
        .await
        .fails(2, "put `ask` before a question");
}

#[tokio::test]
async fn a_running_daemon_does_not_hide_a_mistake_in_the_settings() {
    let rig = Rig::new();
    rig.start_daemon().await;
    rig.set("chat.worker", 3);
    let asked = rig.run(&["ask", "Why?", "--detach"]).await.ok();
    assert_has(&asked.stderr, "keeps its last valid settings");
}
