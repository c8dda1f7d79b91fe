//! A database's format, which is the list of migrations that made it.

use sqlx::{
    Connection, SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{Db, fault::Trouble};

pub struct Format(Migrator);

/// The checksum of each migration, in order. `None`: the tables are not ours.
pub type Recorded = Option<Vec<Vec<u8>>>;

impl Format {
    pub fn of(migrations: &[&'static str]) -> Self {
        let migration = |(number, sql): (i64, &&'static str)| {
            let sql = sql.into_sql_str();
            Migration::new(number, "".into(), MigrationType::Simple, sql, false)
        };
        let numbered = (1..).zip(migrations).map(migration);
        Self(Migrator::with_migrations(numbered.collect()))
    }

    pub fn number(&self) -> usize {
        self.0.iter().count()
    }

    pub async fn recorded_in(db: &mut Db) -> sqlx::Result<Recorded> {
        let sql =
            "SELECT count(*), count(*) FILTER (WHERE name = '_sqlx_migrations') FROM sqlite_schema";
        let counts: (i64, i64) = sqlx::query_as(sql).fetch_one(&mut *db).await?;
        match counts {
            (0, _) => Ok(Some(Vec::new())),
            (_, 0) => Ok(None),
            _ => sqlx::query_scalar("SELECT checksum FROM _sqlx_migrations ORDER BY version")
                .fetch_all(db)
                .await
                .map(Some),
        }
    }

    /// The number of the recorded format, which must be this one or an earlier one.
    pub fn compare(&self, recorded: Recorded) -> Result<usize, Trouble> {
        let recorded = recorded.ok_or(Trouble::Foreign)?;
        if recorded.len() > self.number() {
            return Err(Trouble::Newer);
        }
        let mut pairs = self.0.iter().zip(&recorded);
        match pairs.find(|(ours, theirs)| *ours.checksum != ***theirs) {
            Some((ours, _)) => Err(Trouble::OtherBuild(ours.version)),
            None => Ok(recorded.len()),
        }
    }

    /// In one transaction, so that the earlier release can still open what a failure leaves.
    pub async fn migrate(&self, db: &mut Db) -> Result<(), Trouble> {
        let mut transaction = db.begin().await?;
        // With `run`, the future would not be `Send`.
        let ran = self.0.run_direct(None, &mut *transaction, false).await;
        ran.map_err(|error| match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            error => Trouble::Other(error.to_string()),
        })?;
        Ok(transaction.commit().await?)
    }
}
