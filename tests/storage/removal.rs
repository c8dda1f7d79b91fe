//! `handoff rm` leaves nothing of a task in any file of the home, and takes nothing else.

use std::{
    fs,
    path::{Path, PathBuf},
};

use handoff_protocol::{Attachment, NewTask};
use serde_json::json;

use crate::support::{Api, Rig, assert_has};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let of_entry = |entry: fs::DirEntry| match entry.file_type().unwrap().is_dir() {
        true => files_in(&entry.path()),
        false => vec![entry.path()],
    };
    entries
        .flat_map(of_entry)
        .filter(|path| path.is_file())
        .collect()
}

/// The files of the home that hold any of `words`, with that word.
fn traces(rig: &Rig, words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for path in files_in(rig.home.root()) {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        let held = words.iter().filter(|word| text.contains(*word));
        found.extend(held.map(|word| format!("{word} in {}", path.display())));
    }
    found
}

fn size_of_home(rig: &Rig) -> u64 {
    let files = files_in(rig.home.root()).into_iter();
    files
        .filter_map(|path| Some(path.metadata().ok()?.len()))
        .sum()
}

#[tokio::test]
async fn a_job_goes_with_its_turns_workers_record_and_patches() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "agents"]);
    let (bystander, kept) = rig.bound_chat("walrus").await;
    bystander.submit(&kept, "walrus").await;
    rig.write("notes.txt", "okapi attached\n");
    let job = rig
        .run(&["work", "okapi asked", "-f", "notes.txt", "--detach"])
        .await;
    let job = job.ok().stdout.trim().to_owned();
    rig.bind("agent", &job).await;
    let (prime, worker) = (rig.chat("prime").await, rig.chat("worker").await);
    let turn = rig.queued("Turn 1").await.task_id.to_string();
    prime.fetch(&turn).await;
    prime.read("notes.txt").await.unwrap();
    prime.add_file("notes.txt", "okapi patched").await.unwrap();
    let hire =
        json!({ "action": "spawn", "workers": [{ "task": "okapi hired", "label": "okapi" }] });
    prime.call("agents", hire).await.unwrap();
    let hired = rig.queued("worker-1").await.task_id.to_string();
    worker.fetch(&hired).await;
    worker.submit(&hired, "okapi reported").await;
    prime
        .call("agents", json!({ "action": "status" }))
        .await
        .unwrap();
    rig.run(&["rm", &hired]).await.fails(1, "still at work");
    rig.run(&["cancel", &job]).await.ok();
    assert_ne!(traces(&rig, &["okapi"]), [""; 0]);
    assert_has(&rig.run(&["list", "okapi"]).await.ok().stdout, &job);

    assert_eq!(rig.json(&["rm", &job]).await["parts"], json!([turn, hired]));
    let late = json!({ "taskId": turn, "result": "okapi late" });
    assert_has(
        &prime.call("handoff_submit_result", late).await.unwrap_err(),
        "not found",
    );
    assert_eq!(traces(&rig, &["okapi", &job, &turn, &hired]), [""; 0]);
    assert!(!rig.home.pending_marker("agent").exists());
    assert_eq!(rig.json(&["list"]).await.as_array().unwrap().len(), 1);
    assert_has(
        &rig.run(&["sessions", "export", &kept]).await.ok().stdout,
        "walrus",
    );
    assert_has(
        &fs::read_to_string(rig.workspace.join("notes.txt")).unwrap(),
        "okapi patched",
    );
}

#[tokio::test]
async fn a_job_takes_what_was_said_to_it_before_any_fetch_and_leaves_the_next_jobs() {
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    let start = async |args: &[&str]| rig.run(args).await.ok().stdout.trim().to_owned();
    let first = start(&["work", "One", "--detach"]).await;
    rig.queued("Turn 1").await;
    rig.run(&["sessions", "say", &first, "okapi"]).await.ok();
    rig.run(&["cancel", &first]).await.ok();
    let second = start(&["sessions", "goal", &first, "Two", "--detach"]).await;
    rig.queued("Turn 1").await;
    rig.run(&["sessions", "say", &second, "walrus"]).await.ok();
    rig.run(&["cancel", &second]).await.ok();

    rig.run(&["rm", &first]).await.ok();
    assert_eq!(traces(&rig, &["okapi"]), [""; 0]);
    assert_ne!(traces(&rig, &["walrus"]), [""; 0]);
    rig.run(&["rm", &second]).await.ok();
    assert_eq!(traces(&rig, &["walrus"]), [""; 0]);
}

#[tokio::test]
async fn of_the_tasks_in_one_chat_only_the_one_named_goes() {
    let rig = Rig::new();
    rig.approve(&["read"]);
    let (chat, mut tasks) = (rig.chat("one").await, Vec::new());
    for word in ["okapi", "walrus", "gecko"] {
        rig.write("notes.txt", format!("{word} read"));
        let task = rig.ask(&format!("{word} asked")).await;
        chat.fetch(&task).await;
        chat.read("notes.txt").await.unwrap();
        chat.submit(&task, &format!("{word} answered")).await;
        chat.submit(&task, &format!("{word} added")).await;
        tasks.push(task);
    }
    for (task, word) in [(&tasks[0], "okapi"), (&tasks[2], "gecko")] {
        rig.run(&["rm", task]).await.ok();
        assert_eq!(traces(&rig, &[word]), [""; 0]);
    }
    let record = rig
        .run(&["sessions", "export", &tasks[1]])
        .await
        .ok()
        .stdout;
    for words in ["walrus asked", "walrus read", "walrus answered"] {
        assert_has(&record, words);
    }
}

#[tokio::test]
async fn a_task_leaves_the_apis_transcripts() {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let _api = Api::start(&rig).await;
    let task = rig.json(&["ask", "okapi"]).await;
    let (id, chat) = (
        task["taskId"].as_str().unwrap(),
        task["chatUrl"].as_str().unwrap(),
    );
    assert_has(&traces(&rig, &["okapi"]).concat(), "api-chats");
    rig.run(&["rm", id]).await.ok();
    assert_eq!(traces(&rig, &["okapi", id, chat]), [""; 0]);
}

#[tokio::test]
async fn retries_take_no_more_room_and_the_room_comes_back() {
    const BYTES: u64 = 2_000_000;
    let rig = Rig::new();
    rig.start_daemon().await;
    let (api, before) = (rig.api(), size_of_home(&rig));
    let task = NewTask {
        prompt: "Why?".into(),
        files: vec![Attachment {
            relative_path: "big.txt".into(),
            size: BYTES,
            sha256: String::new(),
            content: "a".repeat(BYTES as usize),
            ..Attachment::default()
        }],
        ..NewTask::default()
    };
    let mut ids = vec![api.create(&task).await.unwrap().task.task_id];
    for last in 0..5 {
        api.cancel(&ids[last]).await.unwrap();
        let retry = api.retry(&ids[last], Default::default()).await;
        ids.push(retry.unwrap().task.task_id);
    }
    api.cancel(&ids[5]).await.unwrap();
    assert!((BYTES..2 * BYTES).contains(&(size_of_home(&rig) - before)));
    for id in &ids {
        api.remove(id).await.unwrap();
    }
    assert!(size_of_home(&rig) < before + BYTES / 20);
}
