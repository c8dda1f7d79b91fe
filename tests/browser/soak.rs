//! Many handoffs on four chats while the daemon and the browser are killed at random.
//!
//! `scripts/soak` runs it at full size. The seed fixes what is killed and after which send; the
//! machine's timing decides the rest.

use std::{collections::BTreeMap, time::Duration};

use handoff_protocol::{Status, TaskId, message::MessageKind};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::index::sample};

use crate::support::{Scene, answer_to, run_size};

/// How many tasks are kept waiting ahead of the workers.
const BACKLOG: usize = 12;

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_doubled_or_lost() {
    let (handoffs, kills, seed) = (
        run_size("SOAK_HANDOFFS", 40),
        run_size("SOAK_KILLS", 8),
        run_size("SOAK_SEED", 1),
    );
    let mut random = StdRng::seed_from_u64(seed as u64);
    let kill_after = sample(&mut random, handoffs, kills).into_vec();
    let mut scene = Scene::start(|page| page.think = Duration::from_secs(1)).await;
    scene.set("chat.workers", 4);
    scene.set("timeouts.save", "3s");
    scene.set("timeouts.fetch", "20s");
    scene.set("timeouts.answer", "30s");

    let mut ids: Vec<TaskId> = Vec::new();
    let mut browser_kills = 0;
    for number in 0..handoffs {
        while ids.len() < handoffs.min(number + BACKLOG) {
            ids.push(scene.create(&format!("question {}", ids.len())).await);
        }
        scene
            .reaches(&ids[number], |task| {
                task.status != Status::Queued && task.status != Status::Dispatching
            })
            .await;
        if kill_after.contains(&number) {
            // Not a wait for anything: it spreads the kills over every phase of the other chats.
            tokio::time::sleep(Duration::from_millis(random.random_range(0..1500))).await;
            if random.random() {
                browser_kills += 1;
                scene.chrome.kill().await;
                scene.chrome.start().await;
            } else {
                scene.kill_daemon().await;
                scene.connect().await;
            }
        }
    }

    let (mut completed, mut reasons) = (0, BTreeMap::<String, usize>::new());
    for (number, id) in ids.iter().enumerate() {
        let outcome = scene.reaches(id, |task| !task.status.is_open()).await;
        match (outcome.answer, outcome.task.problem) {
            (Some(answer), _) => {
                assert_eq!(answer.result, answer_to(&format!("question {number}")));
                completed += 1;
            }
            (None, problem) => {
                let problem = problem.expect("a reason");
                let sent = scene.chatgpt.record().messages_for(id.as_str()).len();
                println!(
                    "{id}: {} after {sent} messages, in chat {:?}",
                    problem.reason, outcome.task.chat_url
                );
                *reasons.entry(problem.reason.to_string()).or_default() += 1;
                let acknowledged = scene
                    .chatgpt
                    .record()
                    .submits_for(id.as_str())
                    .iter()
                    .any(|submit| submit.outcome.is_ok());
                assert!(!acknowledged, "the result of {id} was lost");
            }
        }
    }
    let record = scene.chatgpt.record();
    let dispatches = |id: &TaskId| {
        record
            .messages_for(id.as_str())
            .iter()
            .filter(|message| message.text.contains(&MessageKind::Dispatch.line(id)))
            .count()
    };
    let doubled = ids.iter().filter(|id| dispatches(id) > 1).count();
    let reminders = record.messages.len() - ids.iter().map(dispatches).sum::<usize>();
    println!(
        "seed {seed}: {handoffs} handoffs, {} daemon and {browser_kills} browser kills: {doubled} doubled, {completed} finished unaided, {reminders} reminders, the rest {reasons:?}",
        kills - browser_kills
    );
    assert_eq!((doubled, &record.wrong_inputs), (0, &Vec::new()));
    // One in a hundred may need a person; in a short run, that rounds up to what a few kills can cost.
    assert!(handoffs - completed <= (handoffs / 100).max(3));
}
