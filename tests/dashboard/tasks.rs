//! The list of tasks, one task, and the page over a restart.

use handoff_protocol::{NewTask, Workspace};

use super::page::Page;
use crate::support::{Rig, assert_has};

const ANSWER: &str = "## The cause\n\nThe delay is **doubled before** it is capped, so it overflows.\n\n\
    ```rust\nfn delay(tries: u32) -> u64 {\n    // Cap the exponent first.\n    100 << tries.min(6)\n}\n```\n\n\
    | Tries | Delay |\n|---|---|\n| 1 | 200 ms |\n| 9 | 6.4 s |\n\n1. Cap `tries`\n2. Add jitter";

#[tokio::test]
async fn a_task_is_asked_followed_found_and_seen_again_after_a_restart() {
    let rig = Rig::new();
    rig.write("src/retry.rs", "pub fn delay() {}\n");
    let mut page = Page::open(&rig).await;
    page.shows("No task or chat is waiting for you").await;
    page.click("Tasks").await;
    page.shows("No tasks yet").await;

    // By keyboard: a new view has its heading focused.
    page.press("Tab", 9).await;
    page.press("Enter", 13).await;
    page.fill("prompt", "Why does the retry delay overflow?")
        .await;
    page.fill("folder", "project").await;
    page.click("Ask").await;
    page.shows("Give the folder's whole path").await;
    page.audit("new-task").await;
    page.fill("folder", rig.workspace.to_str().unwrap()).await;
    page.fill("patterns", "src/*.rs").await;
    page.fill("type", "debug_analysis").await;
    page.fill("effort", "high").await;
    page.confirm("Ask").await;

    page.click("Cancel").await;
    page.click("Retry").await;
    page.shows("First try").await;
    let task = rig.queued("Why does").await;
    assert_eq!(task.requested.effort.unwrap().to_string(), "high");
    page.click("Copy the line to paste").await;
    page.has_copied(task.task_id.as_str()).await;
    page.click("src/retry.rs").await;
    page.shows("pub fn delay() {}").await;

    let chatgpt = rig.connector().await;
    chatgpt.fetch(task.task_id.as_str()).await;
    page.shows("The model at work").await;
    chatgpt.submit(task.task_id.as_str(), ANSWER).await.unwrap();
    page.until("$('.markdown .keyword')?.textContent === 'fn' && $('.markdown th')?.textContent === 'Tries'").await;
    page.shows("The model fetched 1 of 1 file.").await;
    // The update has left open what the reader opened.
    assert_has(
        page.value("document.body.innerText")
            .await
            .as_str()
            .unwrap(),
        "pub fn delay() {}",
    );
    let findings = serde_json::json!({
        "findings": [{ "title": "<b>No cap</b>", "file": "src/retry.rs", "line": 4, "quote": "fn delay()" }],
    });
    let correction = serde_json::json!({
        "taskId": task.task_id, "files": ["/mnt/data/delays.csv"], "findings": findings["findings"],
        "result": format!("Cap it at **five**.\n\n```json\n{findings}\n```"),
    });
    chatgpt
        .call("handoff_submit_result", correction)
        .await
        .unwrap();
    for text in [
        "<b>No cap</b>",
        "src/retry.rs:1",
        "Location corrected",
        "delays.csv",
    ] {
        page.shows(text).await;
    }
    page.shows("Addendum 1").await;
    page.shows("Cap it at five.").await;
    page.drops("\"quote\"").await;
    page.audit("task").await;
    page.click("Copy answer").await;
    page.has_copied(ANSWER).await;
    page.click("Copy question").await;
    page.has_copied("retry delay overflow").await;
    page.click("Copy").await;
    page.until("(await navigator.clipboard.readText()).startsWith('fn delay')")
        .await;

    page.click("Tasks").await;
    page.until("$('.bars')?.ariaLabel.includes('task') && all('.row').length === 2")
        .await;
    page.audit("tasks").await;
    page.fill("Status", "CANCELLED").await;
    page.until("all('.row').length === 1 && $('.row .badge').textContent === 'Cancelled'")
        .await;
    page.fill("Status", "").await;
    page.fill("Search tasks", "JITTER overflow").await;
    page.until("all('.row').length === 1 && $('.row .badge').textContent === 'Completed'")
        .await;
    page.fill("Search tasks", "%").await;
    page.shows("No task matches").await;
    page.fill("Search tasks", "").await;

    rig.kill_daemon().await;
    page.shows("The daemon is not running").await;
    rig.start_daemon().await;
    let (client, root) = (rig.api(), rig.workspace.to_str().unwrap());
    for number in 0..49 {
        let workspace = Workspace {
            root: root.into(),
            repository: root.into(),
            ..Workspace::default()
        };
        let task = NewTask {
            prompt: format!("Question {number}"),
            workspace,
            ..NewTask::default()
        };
        client.create(&task).await.unwrap();
    }
    page.shows("Question 48").await;
    page.drops("The daemon is not running").await;
    page.click("Older").await;
    page.until("all('.row').length === 1 && $('.row .badge').textContent === 'Cancelled'")
        .await;
    page.click("Newer").await;
    page.shows("Question 48").await;
    page.fill("Type", "debug_analysis").await;
    page.until("all('.row').length === 2").await;

    page.go("/tasks/ho_none").await;
    page.shows("Task not found").await;
}

#[tokio::test]
async fn a_tasks_changes_are_listed_undone_and_brought_back() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let (chat, task) = rig.bound_chat("Add the notes").await;
    chat.add_file("<b>notes.md", "Remember.").await.unwrap();
    chat.submit(&task, "Added.").await;
    let mut page = Page::open(&rig).await;
    page.until(&format!("location.hash = '#/tasks/{task}'"))
        .await;
    page.shows("<b>notes.md").await;
    page.until(
        "$('.changes') && !all('summary').find((fold) => fold.innerText === 'Diff').click()",
    )
    .await;
    page.until("$('.diff ins')?.textContent === '+Remember.'")
        .await;
    page.audit("changes").await;
    // An undo that is refused and then succeeds leaves no error behind.
    let written = std::fs::read(rig.workspace.join("<b>notes.md")).unwrap();
    rig.write("<b>notes.md", "My own edit.");
    page.click("Undo all changes").await;
    page.until("$('.notice.bad')").await;
    rig.write("<b>notes.md", written);
    page.click("Undo all changes").await;
    page.shows("Undone").await;
    page.until("$('.notice.good') && !$('.notice.bad')").await;
    assert!(!rig.workspace.join("<b>notes.md").exists());
    page.click("Bring them back").await;
    page.shows("Undo all changes").await;
    assert!(rig.workspace.join("<b>notes.md").exists());
}
