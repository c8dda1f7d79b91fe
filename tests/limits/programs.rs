//! What a terminal or a coding agent gives to the program.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{CAPS, HUGE, make_huge, nested, run_capped};
use crate::support::{Era, Mcp, Rig, Running, assert_has};

#[tokio::test]
async fn an_endless_stdin_is_refused() {
    let rig = Rig::new();
    for (args, refusal) in [
        (&["ask", "-"][..], "100000 characters"),
        (&["ask", "Why?"], "stdin: it is over 20 MiB"),
        (&["ask", "Why?", "-f", "-"], "stdin: it is over 20 MiB"),
        (&["key", "set", "api"], "too long"),
    ] {
        let mut command = rig.capped(CAPS, args);
        command.stdin(fs::File::open("/dev/zero").unwrap());
        Running::start(&mut command)
            .finish()
            .await
            .fails(1, refusal);
    }
}

#[tokio::test]
async fn an_answer_past_its_limit_is_refused_with_advice_that_fits() {
    let rig = Rig::new();
    rig.ask("Why?").await;
    make_huge(rig.workspace.join("answer.md"), b"Because");
    let refused = run_capped(&rig, &["answer", "last", "answer.md"]).await;
    refused.fails(
        1,
        "Cannot read answer.md: it is too long; shorten it to 2000000",
    );
}

#[tokio::test]
async fn a_hook_gives_up_a_payload_that_is_too_long_or_deep() {
    let rig = Rig::new();
    let long = format!("{{\"a\": \"{}", "a".repeat(17 << 20));
    for (payload, causes) in [
        // A slow machine meets the hook's deadline first.
        (long, ["over 16 MiB", "none within"]),
        (
            nested("[", "]", 100_000),
            ["one JSON object", "none within"],
        ),
    ] {
        let mut hook = Running::start(&mut rig.capped(CAPS, &["hook", "cursor", "stop"]));
        hook.write(payload).await;
        let finished = hook.finish().await.ok();
        assert_eq!(finished.json(), json!({}));
        let is_named = causes.iter().any(|cause| finished.stderr.contains(cause));
        assert!(is_named, "{finished:?}");
    }
}

#[tokio::test]
async fn settings_that_are_too_long_or_deep_are_refused() {
    let rig = Rig::new();
    make_huge(rig.home.config(), b"# settings\n");
    run_capped(&rig, &["config"]).await.fails(1, "over 1 MiB");
    for text in [
        format!("a = {}", nested("[", "]", 100_000)),
        format!("a = {}", nested("{a = ", "}", 100_000)),
        format!("{}a = 1", "a.".repeat(100_000)),
    ] {
        fs::write(rig.home.config(), text).unwrap();
        let refused = run_capped(&rig, &["config"]).await.fails(1, "config.toml");
        assert!(refused.stderr.len() < 1_000, "{}", refused.stderr.len());
    }
}

#[tokio::test]
async fn the_old_tools_settings_are_refused_past_their_limit() {
    let rig = Rig::new();
    rig.write("old/.env", "HANDOFF_WORKERS_FILE=workers.json\n");
    for name in ["workers.json", ".env"] {
        make_huge(rig.workspace.join("old").join(name), b"");
        let refused = run_capped(&rig, &["import", "old"]).await;
        assert_has(&refused.fails(1, "over 1 MiB").stderr, name);
    }
}

#[tokio::test]
async fn setup_leaves_an_ides_file_alone_past_its_limit() {
    let rig = Rig::new();
    let hooks = rig.user_home().join(".cursor/hooks.json");
    fs::create_dir_all(hooks.parent().unwrap()).unwrap();
    make_huge(&hooks, b"{");
    let setup = ["setup", "--hosts-only", "--yes", "--host", "cursor"];
    let refused = run_capped(&rig, &setup).await;
    refused.fails(1, "larger than 32 MiB");
    assert_eq!(hooks.metadata().unwrap().len(), HUGE);
}

#[tokio::test]
async fn a_diff_past_its_limit_is_refused() {
    let rig = Rig::new();
    rig.write("data.txt", "old\n");
    rig.git(&["init"]).await;
    rig.git(&["add", "."]).await;
    rig.git(&["commit", "-m", "Start"]).await;
    let line = format!("{}\n", "a".repeat(1 << 10));
    rig.write("data.txt", line.repeat(21 << 10));
    let refused = run_capped(&rig, &["ask", "Why?", "--dry-run", "--diff"]).await;
    refused.fails(1, "over 20 MiB");
}

#[tokio::test]
async fn attachments_past_their_limits_are_refused() {
    let rig = Rig::new();
    make_huge(rig.workspace.join("huge.log"), &b"a line\n".repeat(2_000));
    symlink("/dev/zero", rig.workspace.join("endless")).unwrap();
    (0..501).for_each(|number| rig.write(&format!("many/{number}"), "a"));
    let (deep, long) = (nested("{a,", "}", 1_000), "a".repeat(4_097));
    for (patterns, refusal) in [
        (vec!["huge.log"], "the limit is 500 files and 20 MiB"),
        (vec!["many"], "the limit is 500 files and 20 MiB"),
        (vec!["endless"], "outside"),
        (vec!["huge.log:1-2"], "over 64 MiB"),
        (vec![&deep], "nor a valid glob"),
        (vec![&long], "4096 or fewer"),
        (vec!["many/0"; 1_001], "the limit is 1000"),
    ] {
        let files = patterns.into_iter().flat_map(|pattern| ["-f", pattern]);
        let args: Vec<_> = ["ask", "Why?", "--dry-run"]
            .into_iter()
            .chain(files)
            .collect();
        run_capped(&rig, &args).await.fails(1, refusal);
    }
}

#[tokio::test]
async fn a_repositorys_own_files_are_not_read_whole() {
    let rig = Rig::new();
    rig.write(".git/HEAD", "ref: refs/heads/main\n");
    make_huge(rig.workspace.join(".git/packed-refs"), b"");
    let asked = run_capped(&rig, &["ask", "Why?", "--detach", "--json"]).await;
    assert_eq!(asked.ok().json()["workspace"]["branch"], "main");
}

#[tokio::test]
async fn the_stdio_server_refuses_a_long_line_or_field_and_serves_on() {
    let rig = Rig::new();
    let ide = Mcp::start(&mut rig.capped(CAPS, &["mcp"]), Era::Initialize).await;
    let params =
        json!({ "name": "handoff_create_task", "arguments": { "prompt": "a".repeat(16 << 20) } });
    let reply = ide.request("tools/call", params).await;
    assert_eq!(reply["error"]["code"], -32600);

    let text = |length| json!("a".repeat(length));
    for (field, value, refusal) in [
        ("prompt", text(100_001), "100000 or fewer"),
        ("title", text(201), "200 or fewer"),
        ("model", text(101), "100 or fewer"),
        ("clientSessionId", text(201), "200 or fewer"),
        (
            "context",
            json!({ "objective": text(10_001) }),
            "10000 or fewer",
        ),
        (
            "context",
            json!({ "currentApproach": text(20_001) }),
            "20000 or fewer",
        ),
        (
            "context",
            json!({ "gitDiff": text(100_001) }),
            "100000 or fewer",
        ),
        (
            "context",
            json!({ "constraints": vec!["a"; 51] }),
            "at most 50",
        ),
        (
            "context",
            json!({ "constraints": [text(2_001)] }),
            "2000 or fewer",
        ),
        (
            "context",
            json!({ "relevantFiles": vec!["a"; 101] }),
            "at most 100",
        ),
        ("job", json!({ "check": text(4_001) }), "4000 or fewer"),
    ] {
        let mut arguments = json!({ "type": "research", "prompt": "Why?" });
        arguments[field] = value;
        let refused = ide.call("handoff_create_task", arguments).await;
        assert_has(&refused.unwrap_err(), refusal);
    }
    ide.create(&"a".repeat(100_000), json!({})).await;
}
