//! How soon each of the dashboard's views appears, on a large store.

#[allow(dead_code)]
#[path = "../dashboard/page.rs"]
mod page;

use std::{path::Path, time::Duration};

use handoff_protocol::{Kept, Timestamp};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use self::page::Page;
use crate::{
    report::Table,
    support::{Rig, run_size},
};

const GOAL: Duration = Duration::from_millis(200);

/// In each statement `?1` is how many to make, and `?2` the present time.
macro_rules! for_each_number {
    ($insert:literal) => {
        concat!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1) ", $insert)
    };
}

/// All lie within the plot's 30 days, which is the most work for it.
const TASKS: [&str; 3] = [
    for_each_number!(
        "INSERT INTO tasks (seq, id, type, title, workspace, repository, requested, fingerprint, asker, manual, \
                            created_at, status, outcome, finished_at) \
         SELECT n, 'ho_' || n, 'code_review', 'Review change ' || n || ' to the retry logic of the uploader', \
                json_object('root', '/projects/uploader', 'repository', '/projects/uploader', 'branch', 'main', 'commit', hex(randomblob(20))), \
                '/projects/uploader', '{}', hex(randomblob(32)), '', 0, at, 'COMPLETED', 1, at + 60000 + n % 600 * 1000 \
         FROM (SELECT n, ?2 - (?1 - n) * (28 * 86400000 / ?1) AS at FROM numbers)"
    ),
    "INSERT INTO questions SELECT id, title || replace(hex(zeroblob(20)), '00', ' Is it safe under load?'), '{}' \
     FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
    "INSERT INTO answers SELECT id, 'mcp', NULL, replace(hex(zeroblob(20)), '00', \
         'It is **safe**.' || char(10) || '```rust' || char(10) || 'let tries = 3;' || char(10) || '```' || char(10)) \
     FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
];

const SESSION: [&str; 2] = [
    "INSERT INTO sessions (id, title, access, calls, tokens, created_at, updated_at) \
     VALUES ('s_1', 'A long session', 'admitted', ?1, 120000, ?2, ?2)",
    for_each_number!(
        "INSERT INTO entries (session, at, kind, headline, tool, outcome, bytes, arguments, text) \
         SELECT 's_1', ?2, 'tool', 'read src/part' || n || '.rs', 'read', 'ok', 700, json_object('paths', json_array('src/part' || n || '.rs')), \
                replace(hex(zeroblob(20)), '00', 'let delay = base << tries;' || char(10)) FROM numbers"
    ),
];

async fn seed(database: &Path, statements: &[&'static str], count: usize) {
    let mut db = SqliteConnectOptions::new()
        .filename(database)
        .connect()
        .await
        .unwrap();
    let now = Timestamp::now().0;
    for statement in statements {
        let query = sqlx::query(*statement).bind(count as i64).bind(now);
        query.execute(&mut db).await.unwrap();
    }
    db.close().await.unwrap();
}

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
    // Nothing matches, so every title is read.
    let mut times = Vec::new();
    for _ in 0..samples {
        page.fill("Search tasks", "").await;
        page.until("$('.row')").await;
        let search = "const box = input('Search tasks'); box.value = 'zebra'; box.dispatchEvent(new Event('input', { bubbles: true }))";
        times.push(time(&mut page, search, "$('.empty')").await);
    }
    table.row("a search of all titles", times);
}
