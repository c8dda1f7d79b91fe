//! The backup before a migration, and the record under a clock that has leapt.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use handoff_settings::Kept;
use sqlx::{
    Connection, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{assert_all_say, connect, databases, execute, stop, used_home};
use crate::support::{assert_has, eventually};

const FIRST_MIGRATIONS: [&str; 2] = [
    include_str!("../../migrations/0001_queue.sql"),
    include_str!("../../migrations/sessions/0001_sessions.sql"),
];

async fn replace_with_first_format(path: &Path, sql: &'static str) {
    fs::remove_file(path).unwrap();
    let first = Migration::new(
        1,
        "".into(),
        MigrationType::Simple,
        sql.into_sql_str(),
        false,
    );
    let mut db = connect(path).await;
    sqlx::query("PRAGMA journal_mode = WAL")
        .execute(&mut db)
        .await
        .unwrap();
    Migrator::with_migrations(vec![first])
        .run(&mut db)
        .await
        .unwrap();
    db.close().await.unwrap();
}

#[tokio::test]
async fn no_migration_runs_without_a_private_backup_and_purge_removes_it() {
    let (rig, _) = used_home().await;
    for (path, sql) in databases(&rig).iter().zip(FIRST_MIGRATIONS) {
        replace_with_first_format(path, sql).await;
    }
    let (folder, before) = (
        rig.home.path(Kept::Backups),
        fs::read(rig.home.database()).unwrap(),
    );
    fs::write(&folder, "in the way").unwrap();
    assert_all_say(
        &rig,
        &["not upgraded without a backup", folder.to_str().unwrap()],
    )
    .await;
    assert!(fs::read(rig.home.database()).unwrap() == before);

    fs::remove_file(&folder).unwrap();
    rig.ask("after the upgrade").await;
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    for name in ["broker-1.sqlite", "sessions-1.sqlite"] {
        let mode = fs::metadata(folder.join(name))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }

    // Putting a copy back, as the manual says.
    stop(&rig).await;
    fs::copy(folder.join("broker-1.sqlite"), rig.home.database()).unwrap();
    assert!(
        !rig.run(&["list"])
            .await
            .ok()
            .stdout
            .contains("after the upgrade")
    );

    rig.run(&["uninstall", "--purge", "--yes"]).await.ok();
    assert!(!rig.home.root().exists());
}

#[tokio::test]
async fn a_clock_that_leaps_a_year_does_not_wipe_the_record() {
    let (rig, task) = used_home().await;
    let (_, stale) = rig.bound_chat("stale").await;
    stop(&rig).await;
    let leap = "UPDATE sweep SET at = at - 365 * 86400000; \
                UPDATE sessions SET updated_at = updated_at - iif(title = 'stale', 400, 365) * 86400000";
    execute(&rig.home.sessions_database(), leap).await;

    rig.start_daemon().await;
    let client = rig.api();
    eventually("the sweep", async || client.session(&stale).await.err()).await;
    assert_has(
        &rig.run(&["sessions", "export", &task]).await.ok().stdout,
        "answer",
    );
}
