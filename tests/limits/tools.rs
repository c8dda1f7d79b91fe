//! What a chat gives to the local tools.

use std::fs;

use serde_json::{Value, json};

use super::{make_huge, nested, start_capped};
use crate::support::{Chat, Rig, assert_has};

async fn at_work() -> (Rig, Chat) {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command"]);
    start_capped(&rig).await;
    let (chat, _) = rig.bound_chat("one").await;
    (rig, chat)
}

fn patch(body: &str) -> Value {
    json!({ "patch": format!("*** Begin Patch\n{body}*** End Patch") })
}

#[tokio::test]
async fn a_call_past_a_limit_is_refused() {
    let (rig, chat) = at_work().await;
    let daemon = rig.daemon();
    rig.write(".gitignore", "huge.*\n");
    make_huge(rig.workspace.join("huge.log"), &b"a line\n".repeat(2_000));
    make_huge(rig.workspace.join("huge.png"), b"\x89PNG\r\n\x1a\n");
    rig.write("lines", "\n".repeat(2_000_001));
    let deletions = (0..2_001).map(|number| format!("*** Delete File: {number}\n"));
    let search = |query: String| json!({ "query": query, "mode": "content", "regex": true });
    for (tool, arguments, refusal) in [
        ("read", json!({ "paths": vec!["a"; 21] }), "20"),
        ("read", json!({ "paths": ["a/".repeat(2_100)] }), "too long"),
        ("view_image", json!({ "path": "huge.png" }), "too large"),
        ("find", search("a".repeat(1_001)), "1000 or fewer"),
        ("find", search(nested("(", ")", 400)), "regular expression"),
        (
            "find",
            search(nested("(", "){99}", 6)),
            "regular expression",
        ),
        (
            "apply_patch",
            patch(&deletions.collect::<String>()),
            "2000 operations",
        ),
        (
            "apply_patch",
            patch("*** Update File: huge.log\n@@\n+a\n"),
            "64 MiB",
        ),
        (
            "apply_patch",
            patch("*** Update File: lines\n@@\n+a\n"),
            "2000000 lines",
        ),
        (
            "exec_command",
            json!({ "cmd": ":".repeat(100_001) }),
            "100000",
        ),
        ("exec_command", json!({ "cmds": vec![":"; 21] }), "20"),
        (
            "session",
            json!({ "action": "search", "query": "a".repeat(501) }),
            "500 or fewer",
        ),
        (
            "session_finish",
            json!({ "summary": "a".repeat(1_001) }),
            "1000 or fewer",
        ),
    ] {
        assert_has(&chat.call(tool, arguments).await.unwrap_err(), refusal);
    }
    assert_has(&chat.read("huge.log").await.unwrap(), "[continue from line");
    assert_eq!(rig.daemon(), daemon);
}

/// Reading the rest of the file for each would take more comparisons than a patch is allowed.
#[tokio::test]
async fn many_chunks_that_match_only_loosely_are_applied() {
    let (rig, chat) = at_work().await;
    let lines = |line: fn(usize) -> String| (0..60_000).map(line).collect::<String>();
    rig.write("a", lines(|number| format!(" {number} \n }}\n")));
    let chunks = (0..60_000)
        .step_by(50)
        .map(|number| format!("@@\n-{number}\n }}\n"));
    let body = format!("*** Update File: a\n{}", chunks.collect::<String>());
    chat.call("apply_patch", patch(&body)).await.unwrap();
    let expected = lines(|number| match number % 50 {
        0 => " }\n".into(),
        _ => format!(" {number} \n }}\n"),
    });
    assert!(fs::read_to_string(rig.workspace.join("a")).unwrap() == expected);
}
