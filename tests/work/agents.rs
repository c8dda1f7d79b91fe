//! Worker chats.

use serde_json::{Value, json};

use super::{answer, rig, take};
use crate::support::{Chat, assert_has, word_after};

async fn spawn(prime: &Chat, tasks: &[&str]) -> Result<String, String> {
    let workers: Vec<_> = tasks
        .iter()
        .map(|task| json!({ "task": task, "model": "GPT-6", "reasoning_effort": "xhigh" }))
        .collect();
    prime
        .call(
            "agents",
            json!({ "action": "spawn", "context": "Shared.", "workers": workers }),
        )
        .await
}

async fn message(chat: &Chat, to: &str, text: &str) -> Result<String, String> {
    chat.call(
        "agents",
        json!({ "action": "message", "to": to, "text": text }),
    )
    .await
}

async fn status(chat: &Chat) -> (String, Value) {
    let mut result = chat.result("agents", json!({ "action": "status" })).await;
    (
        result["content"][0]["text"].as_str().unwrap().into(),
        result["structuredContent"]["agents"].take(),
    )
}

#[tokio::test]
async fn workers_report_sleep_and_wake_and_messages_come_once_and_in_order() {
    let rig = rig();
    let (prime, _) = rig.bound_chat("prime").await;
    let (one, two) = (rig.chat("one").await, rig.chat("two").await);
    assert_has(
        &spawn(&prime, &["a", "b", "c"]).await.unwrap_err(),
        "NO_FREE_WORKER_SLOT",
    );
    for _repeated in 0..2 {
        assert_has(
            &spawn(&prime, &["a", "b"]).await.unwrap(),
            "Started worker-1, worker-2.",
        );
    }
    let requested = rig.queued("worker-1").await.requested;
    assert_eq!(
        json!(requested),
        json!({ "model": "GPT-6", "effort": "extra_high" })
    );
    let (first, prompt) = take(&rig, &one, "worker-1").await;
    assert!(prompt.starts_with("Shared.\n\na\n"), "{prompt}");
    take(&rig, &two, "worker-2").await;
    assert_has(
        &spawn(&rig.bound_chat("rival").await.0, &["x"])
            .await
            .unwrap_err(),
        "AGENTS_BUSY",
    );
    assert_has(
        &spawn(&one, &["x"]).await.unwrap_err(),
        "A worker cannot spawn",
    );
    assert_has(
        &message(&one, "worker-2", "psst").await.unwrap_err(),
        "only `prime`",
    );
    assert_has(
        &one.call("session_finish", json!({ "summary": "x" }))
            .await
            .unwrap_err(),
        "A worker finishes",
    );

    let both = json!({ "action": "message", "messages": [{ "to": "worker-1", "text": "never" }, { "to": "worker-9", "text": "x" }] });
    assert_has(
        &prime.call("agents", both).await.unwrap_err(),
        "UNKNOWN_AGENT",
    );
    for text in ["first", "second"] {
        message(&prime, "worker-1", text).await.unwrap();
    }
    assert!(
        one.read(".")
            .await
            .unwrap()
            .ends_with("Message 1 from prime:\nfirst\n\nMessage 2 from prime:\nsecond")
    );
    let recap = one.read(".").await.unwrap();
    assert_has(&recap, "was lost, it carried message 2 from prime: second");
    assert!(!recap.contains("Message"));
    assert!(!one.read(".").await.unwrap().contains("From Handoff"));
    one.submit(first, "report one").await;
    for repeat in [false, true] {
        let finished = two
            .result(
                "agents",
                json!({ "action": "finish", "result": "report two" }),
            )
            .await;
        assert_eq!(
            finished["structuredContent"],
            json!({ "self": "worker-2", "state": "sleeping", "repeat": repeat })
        );
    }
    let (text, agents) = status(&prime).await;
    assert!(
        text.ends_with(
            "from worker-1:\nReport: report one\n\nMessage 4 from worker-2:\nReport: report two"
        ),
        "{text}"
    );
    assert_eq!(
        (&agents[1]["state"], &agents[1]["revivable"]),
        (&json!("sleeping"), &json!(true))
    );
    let history = prime
        .call(
            "session",
            json!({ "action": "read", "session_id": agents[1]["recording"] }),
        )
        .await
        .unwrap();
    assert!(
        history.contains("read . [ok]") && !history.contains("Message 4"),
        "{history}"
    );

    assert_has(
        &message(&prime, "worker-1", "again").await.unwrap(),
        "Waking worker-1",
    );
    assert_has(
        &answer(&rig, &one, "worker-1", "report three").await,
        "from prime:\nagain",
    );
    assert_has(
        &prime
            .call("session_finish", json!({ "summary": "so far" }))
            .await
            .unwrap(),
        "HELD: Do what follows",
    );
    assert_has(
        &prime
            .call("session_finish", json!({ "summary": "all" }))
            .await
            .unwrap(),
        "RELEASED:",
    );

    rig.run(&["chats", "block", &word_after(&text, "prime: recording ")])
        .await
        .ok();
    assert_has(&one.read(".").await.unwrap_err(), "CHAT_BLOCKED");
}

#[tokio::test]
async fn w11_a_full_worker_says_so_beforehand_and_a_wake_that_fails_frees_its_slot() {
    let rig = rig();
    rig.set("work.compact_at", 10_000);
    rig.write("big.txt", "a line of text\n".repeat(2_000));
    let (prime, _) = rig.bound_chat("prime").await;
    let (full, slow) = (rig.chat("full").await, rig.chat("slow").await);
    spawn(&prime, &["a", "b"]).await.unwrap();
    let (task, _) = take(&rig, &full, "worker-1").await;
    for _ in 0..3 {
        full.read("big.txt").await.unwrap();
    }
    assert_eq!(status(&prime).await.1[1]["revivable"], false);
    full.submit(task, "done").await;
    answer(&rig, &slow, "worker-2", "done").await;
    assert_has(
        &message(&prime, "worker-1", "more").await.unwrap_err(),
        "NOT_REVIVABLE",
    );

    rig.set("timeouts.fetch", "1ms");
    for (text, state) in [("wake", "sleeping"), ("wake up", "failed")] {
        let mut told = message(&prime, "worker-2", text).await.unwrap();
        told += &prime
            .call("agents", json!({ "action": "status", "wait_seconds": 50 }))
            .await
            .unwrap();
        assert_has(&told, &format!("it is {state}. NOT_STARTED"));
        assert_has(&told, "Free worker slots: 2");
    }

    rig.set("workbench.unbound", "allow");
    assert_has(
        &spawn(&rig.chat("").await, &["x"]).await.unwrap_err(),
        "UNIDENTIFIED_CALLER",
    );
    rig.run(&["deny", "agents"]).await.ok();
    assert_has(
        &spawn(&prime, &["x"]).await.unwrap_err(),
        "FEATURE_DISABLED",
    );
}

#[tokio::test]
async fn a_workers_correction_is_kept_and_reaches_its_prime() {
    let rig = rig();
    let ((prime, _), worker) = (rig.bound_chat("prime").await, rig.chat("worker").await);
    spawn(&prime, &["Look."]).await.unwrap();
    let (task, _) = take(&rig, &worker, "worker-1").await;
    worker.submit(&task, "Run X.").await;
    worker.submit(&task, "Do not run X.").await;
    let finish = json!({ "action": "finish", "result": "Run Y." });
    worker.call("agents", finish).await.unwrap();
    let (text, _) = status(&prime).await;
    for words in ["Report: Run X.", "report: Do not run X.", "report: Run Y."] {
        assert_has(&text, words);
    }
    let shown = rig.json(&["show", task.as_str()]).await;
    assert_eq!(shown["addenda"][1]["result"], "Run Y.");
}
