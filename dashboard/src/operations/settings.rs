//! The settings and keys that the page shows and changes.

use std::{fmt::Display, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use axum::{Json, extract::State};
use handoff_protocol::{
    keys::KeyName,
    settings::{BackendKind, Right, TunnelKind},
};
use handoff_secrets as secrets;
use handoff_settings::{self as settings, Fallback, Home, ReplyMode, Reuse, Unbound, edit};
use handoff_setup::permissions;
use handoff_workbench::named_roots;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Handlers, Reply, blocking, paths};

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Control {
    Switch,
    Text,
    Choice(Vec<String>),
}

fn choice<T: IntoEnumIterator + Display>() -> Control {
    Control::Choice(T::iter().map(|choice| choice.to_string()).collect())
}

/// The settings that the page may change. None of them names a program to run.
fn offered() -> Vec<(&'static str, Control)> {
    use Control::{Switch, Text};
    vec![
        ("workbench.read_only", Switch),
        ("workbench.sandbox", Switch),
        ("workbench.unbound", choice::<Unbound>()),
        ("chat.backend", choice::<BackendKind>()),
        ("chat.fallback", choice::<Fallback>()),
        ("chat.reply", choice::<ReplyMode>()),
        ("chat.reuse", choice::<Reuse>()),
        ("chat.app", Text),
        ("chat.model", Text),
        ("chat.workers", Text),
        ("api.base_url", Text),
        ("api.model", Text),
        ("api.tools", Switch),
        ("tunnel.kind", choice::<TunnelKind>()),
        ("tunnel.id", Text),
        ("connector.public_url", Text),
        ("record.days", Text),
        ("record.session_mb", Text),
        ("record.total_mb", Text),
        ("daemon.notifications", Switch),
        ("daemon.keep_awake", Switch),
    ]
}

/// Describes the controls. The page takes the settings' values from the daemon's status.
pub async fn show(State(handlers): State<Arc<Handlers>>) -> Reply<Value> {
    Ok(Json(blocking(move || describe(&handlers.home)).await?))
}

fn describe(home: &Home) -> anyhow::Result<Value> {
    let workbench = settings::load(home)?.settings.workbench;
    let fields = offered().into_iter().map(|(key, control)| {
        json!({ "key": key, "about": settings::description(key), "control": control })
    });
    let roots = named_roots(&workbench.roots).into_iter().map(|root| {
        json!({ "name": format!("/{}", root.name), "path": root.path.to_string_lossy(), "problem": root.locate().err() })
    });
    let rights = Right::iter().map(|right| {
        let held = workbench.read_only && right.changes_things();
        json!({ "name": right, "about": right.meaning(), "on": workbench.allow.contains(&right), "held": held })
    });
    let mut keys = Vec::new();
    for name in KeyName::iter() {
        let stored = secrets::key_place(home, name)?.map(|place| place.to_string());
        let variable = secrets::key_in_environment(name).map(|_| name.variable());
        keys.push(json!({ "name": name.to_string(), "stored": stored, "variable": variable }));
    }
    Ok(json!({
        "fields": Value::from_iter(fields),
        "roots": Value::from_iter(roots),
        "rights": Value::from_iter(rights),
        "keys": keys,
    }))
}

#[derive(Deserialize)]
#[serde(tag = "change", rename_all = "camelCase")]
pub enum Change {
    /// An empty value restores the default.
    Set {
        key: String,
        value: String,
        /// The user has agreed to whatever the new value deletes.
        #[serde(default)]
        confirmed: bool,
    },
    Allow {
        right: Right,
        on: bool,
    },
    AddRoot {
        folder: String,
    },
    RemoveRoot {
        folder: PathBuf,
    },
    SetKey {
        name: String,
        key: String,
    },
    RemoveKey {
        name: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// The change is saved. These are the notes to show with it.
    Saved(Vec<String>),
    /// Nothing is saved until the user agrees to this deletion.
    WouldDelete(String),
}

/// Returns once the daemon uses the new settings.
pub async fn change(
    State(handlers): State<Arc<Handlers>>,
    Json(change): Json<Change>,
) -> Reply<Outcome> {
    let client = handlers.client()?;
    let outcome = blocking(move || {
        let _alone = handlers.editing.blocking_lock();
        match unconfirmed_deletion(&handlers.home, &change)? {
            Some(deletion) => Ok(Outcome::WouldDelete(deletion)),
            None => apply(&handlers.home, change).map(Outcome::Saved),
        }
    });
    let outcome = outcome.await?;
    client.status().await?;
    Ok(Json(outcome))
}

fn typed(value: &str) -> Option<toml_edit::Value> {
    let value = value.trim();
    (!value.is_empty()).then(|| edit::typed(&[value.to_owned()]))
}

/// Describes what the change would delete, if it lowers a limit on the sessions' record.
fn unconfirmed_deletion(home: &Home, change: &Change) -> anyhow::Result<Option<String>> {
    let (key, value) = match change {
        Change::Set {
            key,
            value,
            confirmed: false,
        } if key.starts_with("record.") => (key.as_str(), typed(value)),
        _ => return Ok(None),
    };
    let old = settings::load(home)?.settings.record;
    let planned = edit::change(home, &[(key, value)])?;
    let new = planned.resolved().settings.record;
    let (days, each, total) = (new.days, new.session_mb, new.total_mb);
    Ok(if days != 0 && (old.days == 0 || days < old.days) {
        let unit = if days == 1 { "day" } else { "days" };
        Some(format!(
            "Every session that has not been used for {days} {unit} will be deleted, with its snapshots for undo."
        ))
    } else if each < old.session_mb {
        Some(format!(
            "A session that holds more than {each} MiB will lose its oldest entries."
        ))
    } else if total < old.total_mb {
        Some(format!(
            "The oldest entries will be deleted whenever all sessions hold more than {total} MiB."
        ))
    } else {
        None
    })
}

fn apply(home: &Home, change: Change) -> anyhow::Result<Vec<String>> {
    let now = || settings::load(home).map(|resolved| resolved.settings);
    let key_name = |name: &str| {
        name.parse::<KeyName>()
            .context("There is no such key; load the page again")
    };
    match change {
        Change::Set { key, value, .. } => {
            let is_offered = offered().iter().any(|(offered, _)| *offered == key);
            ensure!(
                is_offered,
                "The dashboard does not change {key}; use `handoff config set`"
            );
            save(home, &key, typed(&value))
        }
        Change::Allow { right, on } => {
            let value = permissions::rights_value(&now()?.workbench, &[right], on);
            save(home, "workbench.allow", Some(value))
        }
        Change::AddRoot { folder } => {
            let mut roots = now()?.workbench.roots;
            let real = permissions::approve(home, &mut roots, &paths::folder(&folder)?)?;
            let mut notes = save_roots(home, &roots)?;
            notes.extend(permissions::too_wide(&real).map(String::from));
            Ok(notes)
        }
        Change::RemoveRoot { folder } => {
            let mut roots = now()?.workbench.roots;
            roots.retain(|root| *root != folder);
            save_roots(home, &roots)
        }
        Change::SetKey { name, key } => {
            secrets::set_key(home, now()?.daemon.keyring, key_name(&name)?, &key)
                .map(|_| Vec::new())
        }
        Change::RemoveKey { name } => {
            secrets::remove_key(home, key_name(&name)?).map(|_| Vec::new())
        }
    }
}

fn save_roots(home: &Home, roots: &[PathBuf]) -> anyhow::Result<Vec<String>> {
    save(
        home,
        "workbench.roots",
        Some(permissions::roots_value(roots)?),
    )
}

fn save(home: &Home, key: &str, value: Option<toml_edit::Value>) -> anyhow::Result<Vec<String>> {
    let (change, refresh) = permissions::save(home, key, value)?;
    let workbench = &change.resolved().settings.workbench;
    let mut notes = Vec::new();
    if let Some(setting) = change
        .setting(key)
        .filter(|setting| setting.is_from_variable())
    {
        let (variable, value) = (&setting.source, &setting.value);
        notes.push(format!(
            "{variable} wins over the file, so {key} is {value}; unset it, and run `handoff stop`"
        ));
    }
    if change.needs_restart() {
        notes.push("the daemon keeps the old value until `handoff stop`".into());
    }
    notes.extend(refresh.map(String::from));
    // Skip the sandbox check for the kill switch, which must not wait.
    if key.starts_with("workbench.") && key != "workbench.read_only" {
        notes.extend(permissions::warnings(workbench));
    }
    Ok(notes)
}
