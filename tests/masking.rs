//! One mask on all that a chat is given: the task, and what each tool returns.

use serde_json::json;

use crate::support::{Rig, assert_has};

const VALUE: &str = "Vq7mZt2xLr9w";

#[tokio::test]
async fn a_value_masked_in_the_question_is_masked_in_every_tool_even_after_a_restart() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command"]);
    rig.write("db.yml", format!("password: {VALUE}\n"));
    rig.write("notes.txt", format!("use {VALUE}\nor Jc5uNf8gAx1Ko\n"));
    rig.write("price.py", b"price = '\xa35'\n");
    let question = "Why does password=Jc5uNf8gAx1Ko fail?";
    let asked = rig
        .run(&[
            "ask", question, "-f", "db.yml", "-f", "price.py", "--write", "--detach",
        ])
        .await
        .ok();
    assert_has(&asked.stderr, "Encoding guessed: price.py: not UTF-8");
    let chat = rig.chat("one").await;
    let task = chat.fetch(asked.stdout.trim()).await;
    assert_has(
        &task["context"]["guessedEncodings"][0].to_string(),
        "price.py: not UTF-8",
    );

    assert_has(
        &chat.read("notes.txt").await.unwrap(),
        "1\tuse [REDACTED]\n2\tor [REDACTED]",
    );
    assert_eq!(
        chat.run("cat notes.txt").await.1,
        "use [REDACTED]\nor [REDACTED]\n"
    );
    let rewrite = json!({ "cmd": "echo 'password: [REDACTED]' > db.yml" });
    assert_has(
        &chat.call("exec_command", rewrite).await.unwrap_err(),
        "was not run",
    );

    rig.run(&["stop"]).await.ok();
    rig.start_daemon().await;
    let chat = rig.chat("one").await;
    assert_has(
        &chat.read("notes.txt:1-1").await.unwrap(),
        "1\tuse [REDACTED]",
    );
}

#[tokio::test]
async fn a_jobs_check_and_its_output_are_masked() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command"]);
    rig.write("db.yml", "password: Jc5uNf8gAx1Ko\n");
    let check = format!("DB_PASSWORD={VALUE} cat db.yml missing");
    rig.run(&["work", "Mend it.", "--check", &check, "--detach"])
        .await
        .ok();
    let chat = rig.chat("one").await;
    let first = rig.queued("Turn 1").await.task_id;
    assert_has(
        &chat.fetch(&first).await.to_string(),
        "DB_PASSWORD=[REDACTED] cat",
    );
    chat.submit(first, "Done.").await;
    let second = chat
        .fetch(rig.queued("Turn 2").await.task_id)
        .await
        .to_string();
    assert_has(&second, "password: [REDACTED]");
    assert!(!second.contains(VALUE), "{second}");
}
