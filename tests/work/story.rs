//! A whole job in real Chromium: workers, two moves, a background command, a check and the hook.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use handoff_protocol::{
    Status,
    sessions::{JobPlan, SessionQuery},
};
use handoff_stand_in::{Hands, Seed, Task};
use serde_json::json;

use crate::support::{Scene, assert_has, eventually, word_after};

const BACKGROUND: &str = "until [ -e go ]; do sleep 0.05; done; echo finished-in-background";

/// Plays every chat, and keeps all that the prime was told.
#[derive(Clone, Default)]
struct Model(Arc<Mutex<String>>);

impl Model {
    async fn call(
        &self,
        hands: &Hands,
        tool: &'static str,
        arguments: serde_json::Value,
    ) -> String {
        let text = hands
            .call(tool, arguments)
            .await
            .unwrap_or_else(|refusal| refusal);
        *self.0.lock().unwrap() += &text;
        text
    }

    async fn wait_for(&self, hands: &Hands, report: &str) {
        while !self
            .0
            .lock()
            .unwrap()
            .contains(&format!("Report: {report}"))
        {
            self.call(
                hands,
                "agents",
                json!({ "action": "status", "wait_seconds": 50 }),
            )
            .await;
        }
    }

    async fn add_file(&self, hands: &Hands, name: &str) {
        self.call(
            hands,
            "apply_patch",
            json!({ "patch": format!("*** Begin Patch\n*** Add File: {name}\n*** End Patch") }),
        )
        .await;
    }

    async fn start_command(&self, hands: &Hands) -> String {
        self.call(
            hands,
            "exec_command",
            json!({ "cmd": BACKGROUND, "yield_time_ms": 250 }),
        )
        .await
    }

    async fn read_until_moved(&self, hands: &Hands, brief: &str) -> Option<String> {
        loop {
            let text = self
                .call(hands, "read", json!({ "paths": ["big.txt"] }))
                .await;
            if text.starts_with("COMPACTION_IN_PROGRESS") {
                let result = format!("{brief} {}", "More detail. ".repeat(100));
                self.call(
                    hands,
                    "handoff_submit_result",
                    json!({ "taskId": word_after(&text, "taskId "), "result": result }),
                )
                .await;
                return None;
            }
        }
    }

    async fn work(self, task: Arc<Task>, hands: Hands) -> Option<String> {
        let (prompt, hands) = (&task.prompt, &hands);
        if prompt.contains("You are worker-") {
            return Some(format!("did {}", word_after(prompt, "part ")));
        }
        if prompt.contains("exited with code") {
            self.add_file(hands, "done").await;
            return Some("All done.".into());
        }
        if prompt.contains("second-brief") {
            self.add_file(hands, "go").await;
            let mut text = format!("session ID {}", word_after(prompt, "command "));
            while !text.contains("finished-in-background") {
                text = match text.starts_with("Unknown session ID") {
                    true => self.start_command(hands).await,
                    false => self.call(hands, "write_stdin", json!({ "session_id": word_after(&text, "session ID ").parse::<u32>().unwrap() })).await,
                };
            }
            return Some("Collected.".into());
        }
        if prompt.contains("first-brief") {
            return self
                .read_until_moved(
                    hands,
                    &format!("second-brief command {}", word_after(prompt, "command ")),
                )
                .await;
        }
        let command = word_after(&self.start_command(hands).await, "session ID ");
        self.call(hands, "agents", json!({ "action": "spawn", "workers": [{ "task": "Do part one." }, { "task": "Do part two." }] })).await;
        self.wait_for(hands, "did one").await;
        self.wait_for(hands, "did two").await;
        self.call(
            hands,
            "agents",
            json!({ "action": "message", "to": "worker-1", "text": "Do part three." }),
        )
        .await;
        self.wait_for(hands, "did three").await;
        self.read_until_moved(hands, &format!("first-brief command {command}"))
            .await
    }
}

/// Returns what the prime was told. `meddle` runs beside the job.
async fn whole_job(meddle: impl AsyncFnOnce(&Scene)) -> String {
    let scene = Scene::start(|page| {
        page.call_repeats = 2_000;
        page.call_repeat_delay = std::time::Duration::from_millis(50);
    })
    .await;
    scene.approve(&["read", "write", "command", "agents"]);
    scene.set("work.compact_at", 30_000);
    scene.set("chat.workers", 1);
    scene.write("big.txt", "a line of text\n".repeat(2_000));
    let told = Model::default();
    let model = told.clone();
    scene
        .chatgpt
        .work_with(move |task, hands| model.clone().work(task, hands));
    let job = scene.create_with("Reach the goal.", |task| {
        task.conversation = Some("ide".into());
        task.job = Some(JobPlan {
            check: Some("test -e done".into()),
            ..JobPlan::default()
        });
    });
    let job = job.await;
    let hook = scene.waiting_stop_hook("ide").await;
    let meddling = async {
        meddle(&scene).await;
        std::future::pending().await
    };
    let answer = tokio::select! {
        answer = scene.answer(&job) => answer,
        never = meddling => never,
    };
    assert_eq!(answer, "All done.\n\nThe check passed: `test -e done`");
    let resumed = hook.followup().await.unwrap();
    assert!(
        resumed.contains(job.as_str())
            && resumed.matches("ho_").count() == resumed.matches(job.as_str()).count(),
        "{resumed}"
    );
    scene.run(&["wait", job.as_str()]).await.ok();
    assert_eq!(scene.stop_hook("ide").await, None);

    let client = scene.connect().await;
    let sessions = client.sessions(&SessionQuery::default()).await.unwrap();
    assert_eq!(
        (
            sessions.len(),
            sessions
                .iter()
                .filter(|session| session.prime.is_none())
                .count()
        ),
        (3, 1)
    );
    assert_eq!(client.session(job.as_str()).await.unwrap().moves, 2);
    let tasks = client.list(&Default::default()).await.unwrap();
    assert!(
        tasks
            .iter()
            .all(|task| matches!(task.status, Status::Completed | Status::Cancelled)),
        "{tasks:?}"
    );
    // Turn 1, two workers, one wake-up, two resumes and the turn after the failed check.
    let record = scene.chatgpt.record();
    let texts: HashSet<_> = record
        .messages
        .iter()
        .map(|message| &message.text)
        .collect();
    let chats: HashSet<_> = record
        .messages
        .iter()
        .map(|message| &message.conversation_id)
        .collect();
    assert_eq!(
        (record.messages.len(), texts.len(), chats.len()),
        (7, 7, 5),
        "{record}"
    );
    assert_eq!(record.wrong_inputs, []);
    told.0.lock().unwrap().clone()
}

#[tokio::test]
async fn a_goal_with_workers_and_two_moves_ends_in_one_hook() {
    let told = whole_job(async |_| {}).await;
    assert_eq!(told.matches("Report: ").count(), 3);
    assert!(!told.contains("Unknown session ID"));
}

#[tokio::test]
async fn the_same_job_survives_a_kill_after_each_durable_step() {
    let mut kills = 0;
    whole_job(async |scene| {
        let log = scene.home.logs().join("handoff.log");
        let saves = || {
            std::fs::read_to_string(&log)
                .unwrap()
                .matches("run saved")
                .count()
        };
        let mut kills_at: HashMap<usize, u32> = HashMap::new();
        loop {
            let seen = saves();
            eventually("a durable step", async || (saves() > seen).then_some(())).await;
            // A call that is repeated repeats its steps, and must get through in the end.
            let calls = scene.chatgpt.record().tool_calls;
            let answered = calls.iter().filter(|call| call.outcome.is_ok()).count();
            let kills_here = kills_at.entry(answered).or_default();
            *kills_here += 1;
            if *kills_here > 3 {
                continue;
            }
            scene.kill_daemon().await;
            kills += 1;
            scene.start_daemon().await;
        }
    })
    .await;
    assert!(kills >= 8, "{kills}");
}

#[tokio::test]
async fn a_chat_begun_by_hand_is_read_and_spoken_to_once_the_user_points_at_it() {
    let scene = Scene::start(|_| {}).await;
    scene.approve(&["read"]);
    scene.set("workbench.unbound", "allow");
    scene.set("chat.reply", "auto");
    let theirs = scene.chatgpt.seed(Seed::with_turns(2));
    scene.connect().await;
    scene.chat("by hand").await.read(".").await.unwrap();
    let attached = scene
        .json(&["sessions", "attach", "last", &theirs.url])
        .await;
    assert_eq!(attached["tokensAreLowerBound"], false);
    let id = attached["id"].as_str().unwrap();
    assert_eq!(
        scene
            .api()
            .entries(id, &Default::default())
            .await
            .unwrap()
            .len(),
        1 + 4
    );
    let task = scene
        .json(&["sessions", "say", id, "One more thing."])
        .await["task"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert_has(&scene.answer(&task).await, "One more thing.");
    assert_eq!(scene.chat_url(&task).await, theirs.url);
}

#[tokio::test]
async fn a_turn_that_was_never_sent_does_not_cut_a_session_off_from_its_chat() {
    let scene = Scene::start(|_| {}).await;
    scene.approve(&["read", "write"]);
    scene.set("chat.reply", "page");
    let job = scene
        .create_with("Begin.", |task| task.job = Some(JobPlan::default()))
        .await;
    scene.answer(&job).await;
    scene.set("chat.min_send_gap", "1h");
    scene
        .run(&["sessions", "say", job.as_str(), "Never mind."])
        .await
        .ok();
    scene.run(&["sessions", "stop", job.as_str()]).await.ok();
    scene.set("chat.min_send_gap", "0s");
    let said = scene
        .json(&["sessions", "say", job.as_str(), "Go on."])
        .await;
    let task = said["task"].as_str().unwrap().parse().unwrap();
    assert_has(&scene.answer(&task).await, "Go on.");
    // Even where replies are read off the page, a session's chat fetches its tasks, which binds it.
    let fetched = scene.chatgpt.record().tasks;
    assert!(fetched.len() == 2 && fetched[0].conversation_id == fetched[1].conversation_id);
}
