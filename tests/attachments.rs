//! What a question carries: piped input, images, PDFs, files from elsewhere, and later changes.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::{
    Era, Rig, Running, assert_has,
    samples::{pdf, png},
    tool_text,
};

/// The task that was asked last, and all that its first page shows to the model.
async fn last(rig: &Rig) -> (Value, String) {
    let task = rig.json(&["show", "last"]).await;
    let call = json!({ "name": "handoff_get_task", "arguments": { "taskId": task["taskId"] } });
    let page = rig.connector().await.request("tools/call", call).await;
    (task, page["result"]["content"].to_string())
}

fn paths(task: &Value) -> Vec<&str> {
    let files = task["files"].as_array().unwrap().iter();
    files
        .map(|file| file["relativePath"].as_str().unwrap())
        .collect()
}

async fn commit_all(rig: &Rig) {
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-qm", "Work"]).await;
}

#[tokio::test]
async fn q1_piped_input_goes_along_masked_and_a_silent_pipe_is_passed_over() {
    let rig = Rig::new();
    let token = format!("ghp_{}", "q7Lm2Vx9Rb4Tz8Kc1W".repeat(2));
    let ask = ["ask", "Why does this fail?", "--detach"];
    let asked = rig
        .run_with_stdin(&ask, format!("FAILED test_login\n{token}\n"))
        .await;
    assert_has(&asked.ok().stderr, "Masked: stdin: 1 GitHub token");
    let (task, page) = last(&rig).await;
    assert_eq!(
        (&task["prompt"], &task["changedFiles"]),
        (&json!(ask[1]), &json!([]))
    );
    assert!(
        page.contains("FAILED test_login") && !page.contains(&token),
        "{page}"
    );

    let start = |more: &[&str]| {
        Running::start(&mut rig.command(&[&["ask", "Why?", "--dry-run", "--json"], more].concat()))
    };
    let (mut patient, mut pausing, silent) = (start(&["-f", "-"]), start(&[]), start(&[]));
    pausing.write("first ").await;
    let silent = silent.finish().await.ok();
    assert_has(&silent.stderr, "Nothing came on stdin in 3 s");
    assert_eq!(silent.json()["files"], json!([]));
    pausing.says("Waiting for the piped input").await;
    patient.write("first ").await;
    for mut running in [patient, pausing] {
        running.write("last").await;
        running.close_stdin();
        assert_eq!(running.finish().await.ok().json()["files"][0]["size"], 10);
    }
    rig.run(&["ask", "Why?", "-f", "-"])
        .await
        .fails(1, "Nothing came on stdin");
    rig.run(&["ask", "-f", "-"])
        .await
        .fails(2, "as an argument");
}

#[tokio::test]
async fn q4_q5_an_image_a_pdf_a_notebook_and_a_range_reach_the_model() {
    let rig = Rig::new();
    rig.write("shot.png", png(4096, 8));
    rig.write("spec.pdf", pdf("Retries stop after five attempts"));
    rig.write(
        "keys.pdf",
        pdf(&format!("ghp_{}", "q7Lm2Vx9Rb4Tz8Kc1W".repeat(2))),
    );
    rig.write("a.py", "skipped\nwanted\n");
    let plot = json!({ "data": { "image/png": "A".repeat(400_000) } });
    let cell = json!({ "cell_type": "code", "source": ["plot(x)"], "outputs": [plot] });
    rig.write("plot.ipynb", json!({ "cells": [cell] }).to_string());
    let dry_run = ["ask", "Why?", "--dry-run", "-f", "shot.png"];
    assert_has(
        &rig.run(&dry_run).await.ok().stdout,
        "-  shot.png (an image, not counted)",
    );
    let ask = "ask Why? --detach -f shot.png -f *.pdf -f plot.ipynb -f a.py:2";
    let asked = rig.run(&Vec::from_iter(ask.split(' '))).await.ok();
    for told in [
        "shot.png: scaled from 4096×8 to 2048×4",
        "keys.pdf: only its masked text",
        "cannot be masked: shot.png, spec.pdf\n",
    ] {
        assert_has(&asked.stderr, told);
    }
    let (task, page) = last(&rig).await;
    assert_eq!(task["changedFiles"], json!([]));
    for shown in [
        "Retries stop after five attempts",
        "plot(x)",
        r"2\\twanted",
        "without 1 image",
    ] {
        assert_has(&page, shown);
    }
    assert!(page.len() < 10_000 && !page.contains("skipped") && !page.contains("ghp_"));
    let blocks: Vec<Value> = serde_json::from_str(&page).unwrap();
    let image = blocks
        .iter()
        .find(|block| block["type"] == "image")
        .unwrap();
    let bytes = BASE64_STANDARD
        .decode(image["data"].as_str().unwrap())
        .unwrap();
    assert_eq!(image::load_from_memory(&bytes).unwrap().width(), 2048);

    let id = task["taskId"].as_str().unwrap();
    rig.run(&["cancel", id]).await.ok();
    let pasted = rig.run(&["retry", id, "--whole"]).await.ok();
    assert_has(&pasted.stdout, "Retries stop after five attempts");
    assert_has(&pasted.stderr, "attach these by hand: shot.png\n");
}

#[tokio::test]
async fn a_folder_gives_its_images_only_if_it_has_nothing_else() {
    let rig = Rig::new();
    for name in ["web/logo.png", "shots/a.png", "shots/b.PNG"] {
        rig.write(name, png(2, 2));
    }
    rig.write("web/index.html", "<p>");
    rig.write("shots/scan.pdf", pdf(""));
    let args = ["ask", "Why?", "--dry-run", "-f", "web", "-f", "shots"];
    let report = rig.json(&args).await;
    assert_eq!(
        paths(&report),
        [
            "shots/a.png",
            "shots/b.PNG",
            "shots/scan.pdf",
            "web/index.html"
        ]
    );
    assert_eq!(report["skipped"][0]["path"], "web/logo.png");
    assert_has(&report["notes"].to_string(), "it may be a scan");
    let report = rig
        .json(&["ask", "Why?", "--dry-run", "-f", "web/*.{html,png}"])
        .await;
    assert_eq!(paths(&report), ["web/index.html", "web/logo.png"]);
}

#[tokio::test]
async fn q5_only_the_terminal_reaches_outside_the_workspace_and_never_past_the_deny_list() {
    let rig = Rig::new();
    let log = rig.user_home().join("server.log");
    fs::write(&log, "first crash\n").unwrap();
    let log = log.to_str().unwrap();
    rig.run(&["ask", "Why?", "--detach", "-f", "~/server.log"])
        .await
        .ok();
    let (task, page) = last(&rig).await;
    assert_eq!(paths(&task), [log]);
    assert_has(&page, "first crash");

    for marker in ["CLAUDECODE", "CODEX_THREAD_ID", "CURSOR_AGENT"] {
        let mut by_agent = rig.command(&["ask", "Why?", "--dry-run", "-f", log]);
        let mut running = Running::start(by_agent.env(marker, "1"));
        running.close_stdin();
        running.finish().await.fails(1, "outside the workspace");
    }
    let key = rig.user_home().join("id_rsa");
    fs::write(&key, "key").unwrap();
    let as_pipe = format!("/dev/fd/../../../..{}", key.display());
    let refused = rig.run(&["ask", "Why?", "--dry-run", "-f", &as_pipe]).await;
    refused.fails(1, "a key or credentials file");

    fs::write(log, "second crash\n").unwrap();
    let ide = rig.mcp(Era::Initialize).await;
    for tool in ["handoff_create_task", "ask_chatgpt_tool"] {
        for path in [log, "~/server.log", "../user/*"] {
            let refused = ide
                .call(tool, json!({ "prompt": "Why?", "files": [path] }))
                .await;
            assert_has(&refused.unwrap_err(), "outside the workspace");
        }
    }
    let follow_up = json!({ "prompt": "And now?", "followUpTo": "last" });
    let created = ide.call("handoff_create_task", follow_up).await.unwrap();
    assert_eq!(created["skipped"][0]["path"], log);
    assert!(!last(&rig).await.1.contains("crash"));

    fs::write(rig.folder("payroll").join("pay.rs"), "pay").unwrap();
    for step in [
        "init -q",
        "add .",
        "commit -qm Start",
        "worktree add -q ../fix",
    ] {
        rig.git(&Vec::from_iter(
            ["-C", "../payroll"].into_iter().chain(step.split(' ')),
        ))
        .await;
    }
    rig.set("chat.deny", vec!["payroll"]);
    for (path, why) in [
        ("../payroll/pay.rs", "deny list"),
        ("../fix/pay.rs", "deny list"),
        (rig.home.token().to_str().unwrap(), "Handoff's home"),
    ] {
        rig.run(&["ask", "Why?", "--detach", "-f", path])
            .await
            .fails(1, why);
    }
    rig.git(&["init", "-q"]).await;
    rig.write("payroll/new.rs", "pay");
    rig.run(&["ask", "Why?", "--dry-run", "--diff"])
        .await
        .fails(1, "deny list");
}

#[tokio::test]
async fn q8_a_tools_argument_is_used_or_named() {
    let rig = Rig::new();
    rig.git(&["init", "-q"]).await;
    rig.write("a.rs", "fn new() {}\n");
    let ide = rig.mcp(Era::Initialize).await;
    let arguments = json!({ "prompt": "One", "files": ["a.rs"], "effort": "high", "diff": "HEAD", "waitSeconds": 0, "tone": "kind" });
    let pending = ide.call("ask_chatgpt_tool", arguments).await.unwrap();
    assert_has(&pending["warnings"].to_string(), "not used: tone.");
    let (task, page) = last(&rig).await;
    assert_eq!(
        (paths(&task), &task["requested"]["effort"]),
        (vec!["a.rs"], &json!("high"))
    );
    assert!(
        page.contains("+fn new() {}") && !page.contains("diffSource"),
        "{page}"
    );

    let arguments = json!({ "question": "Two", "file": "a.rs", "objective": "Speed", "diff": true, "urgent": true });
    let created = ide.call("handoff_create_task", arguments).await.unwrap();
    assert_has(&created["warnings"].to_string(), "not used: urgent.");
    let (task, _) = last(&rig).await;
    assert_eq!(
        (paths(&task), &task["context"]["objective"]),
        (vec!["a.rs"], &json!("Speed"))
    );
    assert!(task["context"]["gitDiff"].is_string());

    for (tool, arguments) in [
        (
            "handoff_get_task_status",
            json!({ "task_id": task["taskId"], "verbose": true }),
        ),
        ("handoff_create_task", json!({ "verbose": true })),
    ] {
        let call = json!({ "name": tool, "arguments": arguments });
        let reply = tool_text(&ide.request("tools/call", call).await);
        assert_has(&reply.unwrap_or_else(|error| error), "not used: verbose.");
    }
}

#[tokio::test]
async fn q9_a_follow_up_carries_what_changed_since_the_chat_last_saw_it() {
    let rig = Rig::new();
    let password = "Vq7mZt2xLr9w";
    rig.write("src/db.yml", format!("password: {password}\n"));
    for name in ["src/edited", "src/later", "src/gone"] {
        rig.write(name, "old\n");
    }
    rig.run(&["ask", "Is it right?", "--detach", "-f", "src"])
        .await
        .ok();
    let follow_up = async |prompt: &str| {
        rig.run(&["ask", prompt, "--detach", "--follow-up", "last"])
            .await
            .ok();
        last(&rig).await
    };
    rig.write("src/edited", format!("connect('{password}') // mended\n"));
    fs::remove_file(rig.workspace.join("src/gone")).unwrap();
    let (task, page) = follow_up("Is it right now?").await;
    assert_eq!(paths(&task), ["src/edited", "src/gone"]);
    assert_has(&page, "connect('[REDACTED]') // mended");
    assert_has(&page, "was deleted since the earlier task");

    assert!(paths(&follow_up("Are you sure?").await.0).is_empty());
    rig.write("src/later", "new\n");
    rig.write("src/gone", "back\n");
    // The chat never saw a task that was cancelled in the queue.
    follow_up("Never mind.").await;
    rig.run(&["cancel", "last"]).await.ok();
    assert_eq!(
        paths(&follow_up("And now?").await.0),
        ["src/gone", "src/later"]
    );
}

#[tokio::test]
async fn q9_a_follow_up_to_a_review_carries_the_diff_again_once_it_differs() {
    let rig = Rig::new();
    rig.git(&["init", "-q"]).await;
    rig.write("a", "old\n");
    commit_all(&rig).await;
    rig.write("a", "wrong\n");
    rig.write("notes.txt", "private\n");
    let asked = rig
        .run(&["ask", "Review", "--detach", "-f", "!*.txt", "--diff"])
        .await;
    assert_has(
        &asked.ok().stderr,
        "Skipped: notes.txt: excluded by a `!` pattern",
    );
    let follow_up = async |prompt: &str| {
        rig.run(&["ask", prompt, "--detach", "--follow-up", "last"])
            .await
            .ok();
        rig.json(&["show", "last"]).await["context"]["gitDiff"].take()
    };
    commit_all(&rig).await;
    assert_eq!(follow_up("Why?").await, Value::Null);
    rig.write("a", "right\n");
    assert_has(
        follow_up("And now?").await.as_str().unwrap(),
        "-old\n+right\n",
    );
    assert_eq!(follow_up("Sure?").await, Value::Null);
}

#[tokio::test]
async fn a_git_in_the_project_is_never_run() {
    use std::os::unix::fs::PermissionsExt;

    let rig = Rig::new();
    rig.git(&["init", "-q"]).await;
    rig.write("bin/git", "#!/bin/sh\nexit 1\n");
    let bin = rig.workspace.join("bin");
    fs::set_permissions(bin.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("bin:{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut ask = rig.command(&["ask", "Why?", "--dry-run", "--diff"]);
    let mut running = Running::start(ask.env("PATH", path));
    running.close_stdin();
    assert_has(&running.finish().await.ok().stdout, "(diff)");
}
