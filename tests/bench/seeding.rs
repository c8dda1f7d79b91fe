//! Fills a store with synthetic history, far faster than handoffs would.

use std::path::Path;

use handoff_protocol::Timestamp;
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

/// In each statement `?1` is how many to make, and `?2` the present time.
macro_rules! for_each_number {
    ($insert:literal) => {
        concat!("WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1) ", $insert)
    };
}
pub(crate) use for_each_number;

/// All lie within the plot's 30 days, which is the most work for it.
pub const TASKS: [&str; 3] = [
    for_each_number!(
        "INSERT INTO tasks (seq, id, type, title, workspace, repository, requested, fingerprint, asker, manual, \
                            created_at, status, outcome, finished_at) \
         SELECT n, 'ho_' || n, 'code_review', 'Review change ' || n || ' to the retry logic of the uploader', \
                json_object('root', '/projects/uploader', 'repository', '/projects/uploader', 'branch', 'main', 'commit', hex(randomblob(20))), \
                '/projects/uploader', '{}', hex(randomblob(32)), '', 0, at, 'COMPLETED', 1, at + 60000 + n % 600 * 1000 \
         FROM (SELECT n, ?2 - (?1 - n) * (28 * 86400000 / ?1) AS at FROM numbers)"
    ),
    "INSERT INTO questions (task, prompt, context) SELECT id, title || replace(hex(zeroblob(20)), '00', ' Is it safe under load?'), '{}' \
     FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
    "INSERT INTO answers (task, via, metadata, result) SELECT id, 'mcp', NULL, replace(hex(zeroblob(20)), '00', \
         'It is **safe**.' || char(10) || '```rust' || char(10) || 'let tries = 3;' || char(10) || '```' || char(10)) \
     FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
];

/// All else that a handoff leaves: its chat, its message, its request's key and its conversation.
pub const TRACES: [&str; 6] = [
    // Or else the daemon would be indexing them while it is timed.
    "DELETE FROM search_backlog WHERE seq <= ?1 AND ?2 > 0",
    "INSERT INTO chats (id, url, tasks) SELECT seq, 'http://127.0.0.1/c/' || id, 1 FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
    "UPDATE tasks SET chat = seq, fetched_outcome = 1 WHERE seq <= ?1 AND created_at <= ?2",
    "INSERT INTO messages SELECT seq, id, seq, 'dispatch', 0, '{}', 'sent', created_at FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
    "INSERT INTO request_keys SELECT hex(randomblob(13)), id, 0 FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
    "INSERT INTO bindings (conversation, task, by_hook, done) SELECT iif(seq % 100 = 0, 'conversation', 'c' || seq), id, 1, 1 \
     FROM tasks WHERE seq <= ?1 AND created_at <= ?2",
];

pub async fn seed(database: &Path, statements: &[&'static str], count: usize) {
    let mut db = SqliteConnectOptions::new()
        .filename(database)
        .pragma("cache_size", "-1000000")
        .pragma("synchronous", "OFF")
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
