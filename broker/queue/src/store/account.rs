//! What is remembered about the ChatGPT account.

use handoff_protocol::Timestamp;

use super::{Db, Result};
use crate::account::Account;

pub async fn load(db: &mut Db) -> Result<Account> {
    let (until, throttles, warned) =
        sqlx::query_as("SELECT throttled_until, throttles, warned FROM account")
            .fetch_one(db)
            .await?;
    Ok(Account {
        throttled_until: Timestamp(until),
        throttles,
        warned,
    })
}

pub async fn save(db: &mut Db, account: Account) -> Result<()> {
    sqlx::query("UPDATE account SET throttled_until = ?, throttles = ?, warned = ?")
        .bind(account.throttled_until.0)
        .bind(account.throttles)
        .bind(account.warned)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn page_only_since(db: &mut Db, model: &str) -> Result<Option<Timestamp>> {
    let millis = sqlx::query_scalar("SELECT learned_at FROM page_only_models WHERE model = ?")
        .bind(model)
        .fetch_optional(db)
        .await?;
    Ok(millis.map(Timestamp))
}

pub async fn learn_page_only(db: &mut Db, model: &str, now: Timestamp) -> Result<()> {
    sqlx::query("INSERT OR REPLACE INTO page_only_models VALUES (?, ?)")
        .bind(model)
        .bind(now.0)
        .execute(db)
        .await?;
    Ok(())
}

pub async fn page_only_models(db: &mut Db) -> Result<Vec<(String, Timestamp)>> {
    let sql = "SELECT model, learned_at FROM page_only_models ORDER BY model";
    let rows: Vec<(String, i64)> = sqlx::query_as(sql).fetch_all(db).await?;
    let dated = |(model, millis)| (model, Timestamp(millis));
    Ok(rows.into_iter().map(dated).collect())
}

pub async fn forget_page_only(db: &mut Db) -> Result<()> {
    let query = sqlx::query("DELETE FROM page_only_models");
    Ok(query.execute(db).await.map(drop)?)
}
