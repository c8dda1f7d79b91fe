//! The `session` tool, with which a chat searches and reads the record.

use std::{path::PathBuf, sync::PoisonError};

use handoff_protocol::{
    Error, SessionId, limits, paging,
    sessions::{Access, Entry, EntryKind, EntryQuery, Outcome},
    settings::Right,
    tools::Output,
};
use handoff_workbench::Grant;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cursor::{self, Cursor};
use crate::{
    Result, Sessions,
    binding::Caller,
    store::{entries, sessions, sessions::Session},
};

const SCANNED: u32 = 100;
const ROWS: usize = 30;
const PAGE: usize = 20_000;
const BATCH: u32 = 200;
const EVERYTHING: i64 = 0b11111;
const KEPT_SEARCHES: usize = 256;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Search,
    Read,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Include {
    User,
    Assistant,
    Tools,
    Errors,
    Agents,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What to do.
    action: Action,
    /// From an earlier result. It carries that call's filters.
    cursor: Option<String>,
    /// For search: words that one message or call must hold. Leave it out for the newest sessions.
    #[schemars(length(max = 500))]
    query: Option<String>,
    /// For read.
    #[schemars(length(min = 8, max = 64))]
    session_id: Option<String>,
    /// For read: which kinds of entry; all unless given.
    include: Option<Vec<Include>>,
    /// For read: one entry in full, such as T2F.
    tool_call: Option<String>,
}

fn is_included(entry: &Entry, include: i64) -> bool {
    let has = |kind: Include| include >> kind as i64 & 1 == 1;
    match entry.kind {
        EntryKind::User => has(Include::User),
        EntryKind::Assistant => has(Include::Assistant),
        EntryKind::Agent | EntryKind::Event => has(Include::Agents),
        EntryKind::Tool if entry.tool.as_deref() == Some(super::SESSION) => false,
        EntryKind::Tool => {
            has(Include::Tools) || has(Include::Errors) && entry.outcome != Some(Outcome::Ok)
        }
    }
}

fn row(entry: &Entry) -> String {
    let name = format!("T{:X}", entry.number);
    match (entry.outcome, paging::fitting(&entry.text, PAGE / 2)) {
        (Some(outcome), _) => format!("{name} {} [{outcome}]", entry.headline),
        (None, text) if text.len() < entry.text.len() => format!(
            "{name} {}:\n{text}\n[cut; tool_call {name} has all of it]",
            entry.kind
        ),
        (None, text) => format!("{name} {}:\n{text}", entry.kind),
    }
}

impl Sessions {
    pub(crate) async fn session_tool(
        &self,
        caller: &Caller,
        grant: &Grant,
        input: Input,
    ) -> Result<Output> {
        handoff_workbench::allows(&self.settings().workbench, Right::Read)?;
        let given = [
            ("query", input.query.is_some()),
            ("session_id", input.session_id.is_some()),
            ("include", input.include.is_some()),
            ("tool_call", input.tool_call.is_some()),
        ];
        let cursor = input.cursor.as_deref().map(Cursor::read).transpose()?;
        let approved = self.deps.workbench.reach(grant);
        let may_see = |other: &Session| self.may_see(caller, grant, &approved, other);
        if input.action == Action::Search {
            super::check_fields("search", &given, &["query"])?;
            return Ok(self.search(input.query, cursor, may_see).await?.into());
        }
        super::check_fields("read", &given, &["session_id", "include", "tool_call"])?;
        let named = input
            .session_id
            .as_deref()
            .map(str::parse::<SessionId>)
            .transpose()?;
        let mut db = self.store.read().await?;
        let session = match (cursor, &named) {
            (
                Some(
                    Cursor::Older { session, .. }
                    | Cursor::Newer { session, .. }
                    | Cursor::Rest { session, .. },
                ),
                _,
            ) => {
                let found = sessions::numbered(&mut db, session).await?;
                found
                    .filter(|found| {
                        may_see(found) && named.is_none_or(|named| named == found.view.id)
                    })
                    .ok_or_else(cursor::damaged)?
            }
            (Some(_), _) => return Err(cursor::damaged()),
            (None, Some(id)) => Some(sessions::get(&mut db, id).await?)
                .filter(|found| may_see(found))
                .ok_or_else(|| sessions::not_found(id))?,
            (None, None) => {
                return Err(Error::invalid(
                    "Action read needs session_id or a cursor; search gives both.",
                ));
            }
        };
        drop(db);
        let include = input.include.map_or(EVERYTHING, |kinds| {
            kinds.iter().fold(0, |bits, kind| bits | 1 << *kind as i64)
        });
        let text = match (cursor, input.tool_call) {
            (Some(Cursor::Rest { entry, offset, .. }), _) => {
                self.one_entry(&session, entry, offset as usize).await?
            }
            (_, Some(name)) => {
                let number = name
                    .strip_prefix(['T', 't'])
                    .and_then(|digits| u32::from_str_radix(digits, 16).ok());
                self.one_entry(&session, number.unwrap_or(0).into(), 0)
                    .await?
            }
            (Some(Cursor::Newer { include, entry, .. }), _) => {
                self.page(&session, include, None, Some(entry)).await?
            }
            (Some(Cursor::Older { include, entry, .. }), _) => {
                self.page(
                    &session,
                    include,
                    Some(entry).filter(|entry| *entry > 0),
                    None,
                )
                .await?
            }
            _ => self.page(&session, include, None, None).await?,
        };
        Ok(text.into())
    }

    /// Whether the caller may read a session's record. A record contains file contents, so it is
    /// hidden once any folder that its chat could reach is no longer approved.
    fn may_see(
        &self,
        caller: &Caller,
        grant: &Grant,
        ours: &[PathBuf],
        Session { view, reach, .. }: &Session,
    ) -> bool {
        let prime = &caller.prime.view.id;
        let approved = match (&view.workspace, grant) {
            _ if view.id == *prime || view.prime.as_ref() == Some(prime) => return true,
            (Some(theirs), Grant::Workspace(ours)) if theirs.repository != ours.repository => {
                return false;
            }
            (Some(theirs), _) => self.deps.workbench.reach(&Grant::Workspace(theirs.clone())),
            (None, Grant::AllRoots) if view.access != Access::Unattributed => ours.to_vec(),
            (None, _) => return false,
        };
        !approved.is_empty()
            && reach
                .iter()
                .all(|had| approved.iter().any(|folder| had.starts_with(folder)))
    }

    async fn search(
        &self,
        query: Option<String>,
        cursor: Option<Cursor>,
        may_see: impl Fn(&Session) -> bool,
    ) -> Result<String> {
        limits::check_length("query", query.as_deref().unwrap_or_default(), 500)?;
        let (query, below) = {
            let mut searches = self.searches.lock().unwrap_or_else(PoisonError::into_inner);
            match cursor {
                None => {
                    searches.truncate(KEPT_SEARCHES);
                    searches.push_front(query.clone().unwrap_or_default());
                    (query.unwrap_or_default(), i64::MAX)
                }
                Some(Cursor::Search {
                    below,
                    query: digest,
                }) => {
                    let is_it = |known: &&String| cursor::digest(known) == digest;
                    let known = match &query {
                        Some(given) => Some(given).filter(is_it),
                        None => searches.iter().find(is_it),
                    };
                    (known.ok_or_else(cursor::damaged)?.clone(), below)
                }
                Some(_) => return Err(cursor::damaged()),
            }
        };
        let filter = sessions::Filter {
            words: Some(&query),
            repository: None,
            below: Some(below),
            limit: SCANNED,
        };
        let found = sessions::list(&mut *self.store.read().await?, filter).await?;
        let (mut rows, mut scanned) = (Vec::new(), 0);
        for session @ Session { number, view, .. } in &found {
            if rows.len() == ROWS {
                break;
            }
            scanned += 1;
            if may_see(session) {
                let cursor = Cursor::Older {
                    session: *number,
                    include: EVERYTHING,
                    entry: 0,
                }
                .write();
                rows.push(format!(
                    "{} {} {:?} calls: {}, errors: {}, read_cursor: {cursor}",
                    view.id,
                    view.updated_at,
                    paging::shortened(&view.title, 120),
                    view.calls,
                    view.errors
                ));
            }
        }
        let is_complete = scanned == found.len() && scanned < SCANNED as usize;
        let mut text = format!(
            "{} sessions\n{}\n\nsearch_complete: {is_complete}",
            rows.len(),
            rows.join("\n")
        );
        if let Some(last) = found[..scanned].last().filter(|_| !is_complete) {
            text += &format!(
                "\nnext_cursor: {}",
                Cursor::Search {
                    below: last.number,
                    query: cursor::digest(&query)
                }
                .write()
            );
        }
        Ok(text)
    }

    async fn page(
        &self,
        session: &Session,
        include: i64,
        before: Option<i64>,
        after: Option<i64>,
    ) -> Result<String> {
        let (id, number) = (&session.view.id, session.number);
        let query = EntryQuery {
            before,
            after,
            limit: Some(BATCH),
            wait_ms: None,
        };
        let mut batch = entries::list(&mut *self.store.read().await?, id, &query).await?;
        let (newest, mut has_more) = (
            batch.last().map_or(0, |entry| entry.number),
            batch.len() == BATCH as usize,
        );
        if after.is_none() {
            batch.reverse();
        }
        let (mut rows, mut used, mut reached) = (Vec::new(), 0, after.unwrap_or(0));
        for entry in &batch {
            if is_included(entry, include) {
                let row = row(entry);
                used += paging::weight(&row) + 3;
                if used > PAGE {
                    has_more = true;
                    break;
                }
                rows.push(row);
            }
            reached = entry.number;
        }
        let mut text = format!(
            "Session {id} {:?}\n",
            paging::shortened(&session.view.title, 120)
        );
        let newer = |entry| {
            format!(
                "update_cursor: {}\n",
                Cursor::Newer {
                    session: number,
                    include,
                    entry
                }
                .write()
            )
        };
        if after.is_some() {
            text += &newer(reached);
            text += if has_more {
                "There is more; read again with update_cursor.\n"
            } else {
                ""
            };
        } else {
            rows.reverse();
            text.extend(has_more.then(|| {
                format!(
                    "next_cursor: {} (older entries)\n",
                    Cursor::Older {
                        session: number,
                        include,
                        entry: reached
                    }
                    .write()
                )
            }));
            text.extend(before.is_none().then(|| newer(newest)));
        }
        Ok(format!(
            "{text}\n{}",
            if rows.is_empty() {
                "No entries.".into()
            } else {
                rows.join("\n")
            }
        ))
    }

    async fn one_entry(&self, session: &Session, number: i64, offset: usize) -> Result<String> {
        let query = EntryQuery {
            after: Some(number.saturating_sub(1)),
            before: Some(number.saturating_add(1)),
            limit: Some(1),
            wait_ms: None,
        };
        let found = entries::list(&mut *self.store.read().await?, &session.view.id, &query)
            .await?
            .pop();
        let entry = found.ok_or_else(|| {
            Error::invalid(
                "This session has no such entry. Pass a name from its listing, such as T2F.",
            )
        })?;
        let whole = match &entry.arguments {
            Some(arguments) => format!("Arguments: {arguments}\nResult:\n{}", entry.text),
            None => entry.text.clone(),
        };
        let part = paging::fitting(whole.get(offset..).ok_or_else(cursor::damaged)?, PAGE);
        let end = offset + part.len();
        let rest = Cursor::Rest {
            session: session.number,
            entry: number,
            offset: end as i64,
        }
        .write();
        let more = if end < whole.len() {
            format!("next_cursor: {rest}\n")
        } else {
            String::new()
        };
        Ok(format!(
            "T{number:X} {} {}\n{more}\n{part}",
            entry.at,
            entry.tool.unwrap_or(entry.kind.to_string())
        ))
    }
}
