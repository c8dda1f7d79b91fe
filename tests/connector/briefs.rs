//! What the model is told beside the question.

use serde_json::{Value, json};

use crate::support::{Era, Rig, assert_has};

const BLOCK: &str =
    "<!-- handoff:begin -->\r\nHand hard questions off.\r\n<!-- handoff:end -->\r\n";

async fn first_page(rig: &Rig, args: &[&str]) -> Value {
    let asked = rig.run(&[&["ask", "--detach"], args].concat()).await.ok();
    rig.connector().await.fetch(asked.stdout.trim()).await
}

#[tokio::test]
async fn a_task_carries_its_type_repository_and_instructions() {
    let rig = Rig::new();
    rig.git(&["init", "-q", "-b", "trunk"]).await;
    rig.git(&[
        "remote",
        "add",
        "origin",
        "https://ann:opensesame@example.com/team/app.git",
    ])
    .await;
    rig.git(&["commit", "-qm", "Start", "--allow-empty"]).await;
    let key = format!("ghp_{}", "q7Lm2Vx9Rb4Tz8Kc1W".repeat(2));
    rig.write(
        "AGENTS.md",
        format!("\u{feff}{BLOCK}Use tabs.\r\n{key}\r\n"),
    );
    rig.write("CLAUDE.md", "Use spaces.\n");
    let page = first_page(&rig, &["Why?", "--type", "debug_analysis"]).await;
    assert_has(page["goodAnswer"].as_str().unwrap(), "likely causes");
    assert_eq!(
        [&page["repository"], &page["branch"]],
        ["example.com/team/app", "trunk"]
    );
    assert_eq!(page["commit"].as_str().unwrap().len(), 40);
    let expected = json!({ "path": "AGENTS.md", "text": "Use tabs.\r\n[REDACTED]" });
    assert_eq!(page["projectInstructions"], expected);

    let id = page["taskId"].as_str().unwrap();
    rig.run(&["cancel", id]).await.ok();
    let again = rig.json(&["retry", id]).await;
    let whole = rig
        .run(&["paste", again["taskId"].as_str().unwrap(), "--whole"])
        .await
        .ok();
    for part in [
        "likely causes",
        "example.com/team/app, branch trunk",
        "Use tabs.",
    ] {
        assert_has(&whole.stdout, part);
    }

    // A file that holds only Handoff's block is passed over, and a long one leaves room for a small file.
    rig.write("AGENTS.md", BLOCK);
    rig.write("CLAUDE.md", "A \"rule\".\n".repeat(9_000));
    rig.write("a.rs", "let value = 1;\n".repeat(150));
    let ide = rig.mcp(Era::Discover).await;
    let untyped = json!({ "prompt": "How?", "files": ["a.rs"] });
    let created = ide.call("handoff_create_task", untyped).await.unwrap();
    let page = rig
        .connector()
        .await
        .fetch(created["taskId"].as_str().unwrap())
        .await;
    assert_eq!([page.get("goodAnswer"), page.get("nextPage")], [None, None]);
    assert_eq!(page["projectInstructions"]["path"], "CLAUDE.md");
    assert_eq!(page["projectInstructions"]["truncated"], true);
    let page = first_page(&rig, &["When?", "-f", "a.rs", "-f", "!*.md"]).await;
    assert_eq!(page.get("projectInstructions"), None);
}

#[cfg(unix)]
#[tokio::test]
async fn instructions_are_not_read_through_a_link_to_what_may_not_be_sent() {
    let rig = Rig::new();
    rig.set("chat.deny", vec!["payroll"]);
    let outside = rig.folder("elsewhere").join("notes.md");
    std::fs::write(&outside, "Private.").unwrap();
    for path in [".env", "payroll/notes.md", "docs/notes.md"] {
        rig.write(path, "Private.");
    }
    let link = rig.workspace.join("AGENTS.md");
    for target in [
        outside.to_str().unwrap(),
        ".env",
        "payroll/notes.md",
        "AGENTS.md",
        "docs/notes.md",
    ] {
        std::os::unix::fs::symlink(target, &link).unwrap();
        let page = first_page(&rig, &[&format!("What of {target}?")]).await;
        let is_sent = page.to_string().contains("Private.");
        assert_eq!(is_sent, target == "docs/notes.md", "{target}");
        std::fs::remove_file(&link).unwrap();
    }
}
