//! How soon each of the dashboard's views appears, on a large store.

#[allow(dead_code)]
#[path = "../dashboard/page.rs"]
mod page;

use std::time::Duration;

use handoff_settings::Kept;

use self::page::Page;
use crate::{
    report::Table,
    seeding::{TASKS, for_each_number, seed},
    support::{Rig, run_size},
};

const GOAL: Duration = Duration::from_millis(200);

const SESSION: [&str; 2] = [
    "INSERT INTO sessions (id, title, access, calls, tokens, created_at, updated_at) \
     VALUES ('s_1', 'A long session', 'admitted', ?1, 120000, ?2, ?2)",
    for_each_number!(
        "INSERT INTO entries (session, at, kind, headline, tool, outcome, bytes, arguments, text) \
         SELECT 's_1', ?2, 'tool', 'read src/part' || n || '.rs', 'read', 'ok', 700, json_object('paths', json_array('src/part' || n || '.rs')), \
                replace(hex(zeroblob(20)), '00', 'let delay = base << tries;' || char(10)) FROM numbers"
    ),
];

/// By the page's own clock, from `action` to the frame that has drawn `shown`.
async fn time(page: &mut Page, action: &str, shown: &str) -> Duration {
    let script = format!(
        "new Promise((done) => {{
            const began = performance.now();
            {action};
            const look = () => ({shown}) ? setTimeout(() => done(performance.now() - began)) : requestAnimationFrame(look);
            requestAnimationFrame(look);
        }})"
    );
    Duration::from_secs_f64(page.value(&script).await.as_f64().unwrap() / 1000.0)
}

pub async fn views(samples: usize) {
    let tasks = run_size("HANDOFF_BENCH_STORED_TASKS", 100_000);
    let calls = run_size("HANDOFF_BENCH_STORED_CALLS", 50_000);
    let rig = Rig::new();
    rig.start_daemon().await;
    rig.run(&["stop"]).await.ok();
    seed(&rig.home.database(), &TASKS, tasks).await;
    seed(
        &rig.home.path(Kept::Sessions).join("sessions.sqlite"),
        &SESSION,
        calls,
    )
    .await;
    crate::search::index(&rig).await;
    let mut page = Page::open(&rig).await;

    let table = Table::start(
        &format!("dashboard, with {tasks} tasks and a session of {calls} calls"),
        GOAL,
    );
    for (name, place, shown) in [
        ("Now", "/", "$('.figure') && $('.row')"),
        ("Tasks, with the plots", "/tasks", "$('.bars') && $('.row')"),
        ("one task", "/tasks/ho_1", "$('.markdown .keyword')"),
        ("Sessions", "/sessions", "$('a.row[href*=s_1]')"),
        (
            "one session",
            "/sessions/s_1",
            "$('.call') && $('progress')",
        ),
        ("Settings", "/settings", "$('.setting')"),
    ] {
        let mut times = Vec::new();
        for _ in 0..samples {
            page.go(if place == "/settings" {
                "/sessions"
            } else {
                "/settings"
            })
            .await;
            times.push(time(&mut page, &format!("location.hash = '#{place}'"), shown).await);
        }
        table.row(name, times);
    }

    page.go("/tasks").await;
    table.row(
        "a search of all prompts and answers",
        searches(&mut page, samples).await,
    );
}

async fn searches(page: &mut Page, samples: usize) -> Vec<Duration> {
    let mut times = Vec::new();
    for _ in 0..samples {
        page.fill("Search tasks", "").await;
        page.until("$('.row')").await;
        let search = "const box = input('Search tasks'); box.value = 'zebra'; box.dispatchEvent(new Event('input', { bubbles: true }))";
        times.push(time(page, search, "$('.empty')").await);
    }
    times
}
