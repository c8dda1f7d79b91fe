//! Approving a folder or allowing a right, with the checks and warnings, for the terminal and the dashboard.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use handoff_protocol::settings::Right;
use handoff_settings::{self as settings, Home, Settings, WorkbenchSettings, edit};
use handoff_workbench::sandbox_problem;
use strum::IntoEnumIterator;
use toml_edit::Value;

/// Saves one setting. The note is for a change that gives ChatGPT the local tools for the first time.
pub fn save(
    home: &Home,
    key: &str,
    value: Option<Value>,
) -> anyhow::Result<(edit::Change, Option<&'static str>)> {
    let change = edit::change(home, &[(key, value)])?;
    let had_tools = settings::load(home).is_ok_and(|before| before.settings.workbench.is_in_use());
    change.apply()?;
    let Settings {
        chat, workbench, ..
    } = &change.resolved().settings;
    let uses_chatgpt = chat.backend.capabilities().chatgpt || chat.pro_backend.is_some();
    let gains_tools = uses_chatgpt && workbench.is_in_use() && !had_tools;
    let note = "ChatGPT keeps its list of tools. If you have added the app already, open it at chatgpt.com/plugins and press Refresh.";
    Ok((change, gains_tools.then_some(note)))
}

/// The value of `workbench.roots`.
pub fn roots_value(roots: &[PathBuf]) -> anyhow::Result<Value> {
    let texts = roots.iter().map(|root| root.to_str());
    (texts.collect::<Option<Value>>()).context("That folder's name is not UTF-8; rename it")
}

/// The value of `workbench.allow` once the rights in `changed` are turned on or off.
pub fn rights_value(settings: &WorkbenchSettings, changed: &[Right], on: bool) -> Value {
    let is_on = |right: &Right| match changed.contains(right) {
        true => on,
        false => settings.allow.contains(right),
    };
    Right::iter()
        .filter(is_on)
        .map(|right| right.to_string())
        .collect()
}

/// Adds `folder` to `roots`, and gives its real path.
pub fn approve(home: &Home, roots: &mut Vec<PathBuf>, folder: &Path) -> anyhow::Result<PathBuf> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    let real = real
        .with_context(|| format!("{} is not a folder; name one that exists", folder.display()))?;
    ensure!(
        !home
            .root()
            .canonicalize()
            .is_ok_and(|own| real.starts_with(own)),
        "{} is Handoff's own; name a project's folder",
        real.display()
    );
    // This also approves again a folder that has become a link.
    let known = roots
        .iter_mut()
        .find(|root| root.canonicalize().is_ok_and(|root| root == real));
    match known {
        Some(root) => root.clone_from(&real),
        None => roots.push(real.clone()),
    }
    Ok(real)
}

pub fn too_wide(root: &Path) -> Option<&'static str> {
    let user = std::env::home_dir()?.canonicalize().ok()?;
    user.starts_with(root).then_some("that holds your whole home. With `write`, a chat could change what your shell runs; a project's folder is safer")
}

/// What may surprise the user about these rights.
pub fn warnings(settings: &WorkbenchSettings) -> Vec<String> {
    let has = |right| settings.allow.contains(&right);
    let confined = has(Right::Command) && settings.sandbox;
    let warnings = [
        (settings.roots.is_empty()
            && [Right::Write, Right::Command, Right::Download]
                .into_iter()
                .any(has))
        .then(|| "no folder is approved yet; run `handoff roots add`".into()),
        settings
            .read_only
            .then(|| "read-only mode is on; `handoff read-only off` ends it".into()),
        (confined && !has(Right::Write)).then(|| {
            "without `write`, commands cannot write in your folders, which most builds must".into()
        }),
        (has(Right::Command) && !settings.sandbox)
            .then(|| "the sandbox is off, so a command can do all that you can".into()),
        confined
            .then(|| sandbox_problem(&settings.roots, has(Right::Network)))
            .flatten(),
    ];
    warnings.into_iter().flatten().collect()
}
