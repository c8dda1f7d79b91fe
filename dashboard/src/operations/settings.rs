//! The settings and keys that the page shows and changes.

use std::{fmt::Display, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use axum::{Json, extract::State};
use handoff_protocol::{
    keys::KeyName,
    settings::{BackendKind, Right, TunnelKind},
};
use handoff_secrets as secrets;
use handoff_settings::{self as settings, Fallback, Home, ReplyMode, Unbound, edit};
use handoff_setup::permissions;
use handoff_workbench::named_roots;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Handlers, Reply, asking::whole_path, blocking};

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
        ("chat.app", Text),
        ("chat.model", Text),
        ("chat.workers", Text),
        ("api.base_url", Text),
        ("api.model", Text),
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

/// The values of single settings are in the daemon's status.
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
    /// An empty value unsets it.
    Set {
        key: String,
        value: String,
    },
    Allow {
        right: Right,
        on: bool,
    },
    AddRoot {
        folder: PathBuf,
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

/// Returns once the daemon has taken the change up, with what the user should know of it.
pub async fn change(
    State(handlers): State<Arc<Handlers>>,
    Json(change): Json<Change>,
) -> Reply<Vec<String>> {
    let client = handlers.client()?;
    let notes = blocking(move || {
        let _alone = handlers.editing.blocking_lock();
        apply(&handlers.home, change)
    });
    let notes = notes.await?;
    client.status().await?;
    Ok(Json(notes))
}

fn apply(home: &Home, change: Change) -> anyhow::Result<Vec<String>> {
    let now = || settings::load(home).map(|resolved| resolved.settings);
    let key_name = |name: &str| {
        name.parse::<KeyName>()
            .context("There is no such key; load the page again")
    };
    match change {
        Change::Set { key, value } => {
            let is_offered = offered().iter().any(|(offered, _)| *offered == key);
            ensure!(
                is_offered,
                "The dashboard does not change {key}; use `handoff config set`"
            );
            let value = Some(value.trim().to_owned()).filter(|value| !value.is_empty());
            save(home, &key, value.map(|value| edit::typed(&[value])))
        }
        Change::Allow { right, on } => {
            let had = now()?.workbench.allow;
            let rights = Right::iter().filter(|each| {
                if *each == right {
                    on
                } else {
                    had.contains(each)
                }
            });
            save(
                home,
                "workbench.allow",
                Some(rights.map(|right| right.to_string()).collect()),
            )
        }
        Change::AddRoot { folder } => {
            let mut roots = now()?.workbench.roots;
            let real = permissions::approve(home, &mut roots, &whole_path(&folder)?)?;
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
    let texts = roots.iter().map(|root| {
        root.to_str()
            .context("That folder's name is not UTF-8; rename it")
    });
    save(
        home,
        "workbench.roots",
        Some(texts.collect::<anyhow::Result<_>>()?),
    )
}

fn save(home: &Home, key: &str, value: Option<toml_edit::Value>) -> anyhow::Result<Vec<String>> {
    let change = edit::change(home, &[(key, value)])?;
    let had_tools = settings::load(home).is_ok_and(|before| before.settings.workbench.is_in_use());
    change.apply()?;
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
    if workbench.is_in_use() && !had_tools {
        notes.push(
            "if ChatGPT has the app already, open it at chatgpt.com/plugins and press Refresh"
                .into(),
        );
    }
    // Skip the sandbox check for the kill switch, which must not wait.
    if key.starts_with("workbench.") && key != "workbench.read_only" {
        notes.extend(permissions::warnings(workbench));
    }
    Ok(notes)
}
