//! However work ends, its commands end and its chats can change nothing more.

use serde_json::{Value, json};

use super::{answer, lapsed_job, rig, start_job, take};
use crate::support::{Chat, Rig, assert_has, word_after};

async fn long_command(chat: &Chat) -> Value {
    chat.start("echo ready; sleep 600", false).await
}

async fn assert_killed(chat: &Chat, command: Value) {
    let reply = json!({ "session_id": command, "output": "" });
    assert_eq!(chat.follow(reply, None).await["exit_code"], 137);
}

async fn assert_changes_nothing(rig: &Rig, chat: &Chat) {
    let patched = chat.add_file("late", "x").await;
    let ran = chat.call("exec_command", json!({ "cmd": "touch late" }));
    for refusal in [patched, ran.await] {
        assert_has(&refusal.unwrap_err(), "NO_OPEN_TASK");
    }
    assert!(!rig.workspace.join("late").exists());
}

async fn spawn_worker(prime: &Chat) -> Result<String, String> {
    let spawn = json!({ "action": "spawn", "workers": [{ "task": "Help." }] });
    prime.call("agents", spawn).await
}

#[tokio::test]
async fn a_tasks_end_is_the_end_of_its_commands_its_workers_and_its_rights() {
    let rig = rig();
    let mut chats = Vec::new();
    for end in ["cancelled", "answered", "pasted", "removed"] {
        let (chat, task) = rig.bound_chat(end).await;
        spawn_worker(&chat).await.unwrap();
        let worker = rig.chat(&format!("worker of {end}")).await;
        take(&rig, &worker, "worker-1").await;
        let (own, workers) = (long_command(&chat).await, long_command(&worker).await);
        match end {
            "answered" => chat.submit(&task, "Done.").await,
            "pasted" => drop(rig.run_with_stdin(&["answer", &task], "Done.").await.ok()),
            _ => drop(rig.run(&["cancel", &task]).await.ok()),
        }
        assert_killed(&chat, own).await;
        assert_killed(&worker, workers).await;
        assert_has(&spawn_worker(&chat).await.unwrap_err(), "NO_OPEN_TASK");
        assert_changes_nothing(&rig, &worker).await;
        assert_changes_nothing(&rig, &chat).await;
        if end == "removed" {
            rig.run(&["rm", &task]).await.ok();
        }
        chats.extend([chat, worker]);
    }
    rig.kill_daemon().await;
    rig.start_daemon().await;
    for chat in chats {
        chat.add_file("late", "x").await.unwrap_err();
    }
}

#[tokio::test]
async fn a_command_ends_with_its_task_though_the_chat_makes_no_call() {
    let rig = rig();
    // The task was pasted again, into a second chat.
    let ((_, task), chat) = (rig.bound_chat("one").await, rig.chat("two").await);
    chat.fetch(&task).await;
    // macOS has no flock(1).
    let holder = "echo ready; perl -e 'open F, q(>held); flock F, 2; sleep 600'";
    chat.start(holder, false).await;
    let is_held = || {
        let file = std::fs::File::open(rig.workspace.join("held"));
        file.is_ok_and(|file| file.try_lock().is_err())
    };
    crate::support::eventually("the lock", async || is_held().then_some(())).await;
    rig.run_with_stdin(&["answer", &task], "Done.").await.ok();
    crate::support::eventually("its release", async || (!is_held()).then_some(())).await;
}

#[tokio::test]
async fn a_task_that_timed_out_takes_its_answer_and_gives_no_rights_back() {
    let rig = rig();
    rig.set("timeouts.answer", "300ms");
    let (chat, task) = rig.bound_chat("one").await;
    rig.run(&["wait", &task]).await.fails(1, "NOT_SUBMITTED");
    rig.unset("timeouts.answer");
    chat.fetch(&task).await;
    assert_changes_nothing(&rig, &chat).await;
    chat.read(".").await.unwrap();
    chat.submit(&task, "Late.").await;
    assert_eq!(rig.run(&["wait", &task]).await.ok().stdout, "Late.");

    // Its next task gives them, and so does the user.
    let next = rig.run(&["ask", "Go on.", "--write", "--detach"]).await;
    let next = next.ok().stdout.trim().to_owned();
    chat.fetch(&next).await;
    chat.add_file("next", "x").await.unwrap();
    chat.submit(&next, "Done.").await;
    rig.run(&["sessions", "say", &next, "One more."]).await.ok();
    assert_has(&chat.add_file("more", "x").await.unwrap(), "One more.");
    let finished = chat.call("session_finish", json!({ "summary": "Added." }));
    assert_has(&finished.await.unwrap(), "RELEASED");
    let refusal = chat.add_file("mine", "x").await.unwrap_err();
    let session = word_after(&refusal, "handoff chats admit ");
    rig.run(&["chats", "admit", &session]).await.ok();
    chat.add_file("mine", "x").await.unwrap();
}

#[tokio::test]
async fn a_jobs_commands_outlive_a_turn_but_not_the_job() {
    let rig = rig();
    for end in ["passes", "cancelled", "spent"] {
        let chat = rig.chat(end).await;
        let check = format!("test -e {end}");
        let job = start_job(&rig, &["--check", &check, "--turns", "2"]).await;
        let (turn, _) = take(&rig, &chat, "Turn 1").await;
        let command = long_command(&chat).await;
        chat.submit(turn, "Begun.").await;
        assert_changes_nothing(&rig, &chat).await;
        let (turn, _) = take(&rig, &chat, "Turn 2").await;
        assert!(!chat.read(".").await.unwrap().contains("has exited"));
        match end {
            "cancelled" => {
                rig.run(&["sessions", "say", &job, "More."]).await.ok();
                rig.run(&["cancel", "last"]).await.ok();
            }
            _ => {
                chat.add_file(if end == "passes" { end } else { "x" }, "x")
                    .await
                    .unwrap();
                chat.submit(turn, "Done.").await;
            }
        }
        let code = rig.run(&["wait", &job]).await.code;
        assert_eq!(code, Some(i32::from(end != "passes")));
        assert_killed(&chat, command).await;
        assert_changes_nothing(&rig, &chat).await;
        assert_eq!(rig.json(&["list", "--status", "queued"]).await, json!([]));
    }
}

#[tokio::test]
async fn a_worker_that_has_reported_changes_nothing_until_it_is_woken() {
    let rig = rig();
    let ((prime, _), worker) = (rig.bound_chat("prime").await, rig.chat("worker").await);
    spawn_worker(&prime).await.unwrap();
    let (task, _) = take(&rig, &worker, "worker-1").await;
    let command = long_command(&worker).await;
    worker.submit(task, "Done.").await;
    assert_killed(&worker, command).await;
    assert_changes_nothing(&rig, &worker).await;
    let wake = json!({ "action": "message", "to": "worker-1", "text": "More." });
    prime.call("agents", wake).await.unwrap();
    take(&rig, &worker, "worker-1").await;
    worker.add_file("more", "x").await.unwrap();
}

#[tokio::test]
async fn an_admitted_chat_keeps_its_rights_after_a_goal_unless_that_was_cancelled() {
    let rig = rig();
    let chat = rig.chat("mine").await;
    chat.read(".").await.unwrap_err();
    rig.run(&["chats", "admit"]).await.ok();
    let goal = [
        "sessions", "goal", "last", "Tidy.", "--check", "true", "--detach",
    ];
    rig.run(&goal).await.ok();
    answer(&rig, &chat, "Turn 1", "Tidied.").await;
    rig.run(&["wait", "last"]).await.ok();
    chat.add_file("mine", "x").await.unwrap();

    rig.run(&goal).await.ok();
    take(&rig, &chat, "Turn 1").await;
    rig.run(&["cancel", "last"]).await.ok();
    assert_changes_nothing(&rig, &chat).await;
    rig.run(&["sessions", "resume", "last"]).await.ok();
    chat.add_file("again", "x").await.unwrap();
}

#[tokio::test]
async fn a_full_chat_whose_work_has_ended_is_not_moved_to_carry_on() {
    let rig = rig();
    rig.set("work.compact_at", 10_000);
    rig.write("big.txt", "a line of text\n".repeat(2_000));
    let chat = rig.chat("one").await;
    lapsed_job(&rig, &chat, &[]).await;
    for _ in 0..5 {
        chat.read("big.txt").await.unwrap();
    }
    assert_changes_nothing(&rig, &chat).await;
}
