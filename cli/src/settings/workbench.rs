//! Reads the lists under `[workbench]`.

use std::path::{Path, PathBuf};

use handoff_protocol::settings::Right;

use super::{
    expand_tilde,
    value::{self, Given, Input, Problem},
};

fn entries<'a>(input: &Input<'a>) -> Vec<&'a str> {
    match input.given {
        Given::One(text) => handoff_protocol::deny::entries(text),
        Given::Many(entries) => entries
            .iter()
            .map(String::as_str)
            .filter(|entry| !entry.is_empty())
            .collect(),
    }
}

pub(super) fn folders(input: &Input) -> Result<Vec<PathBuf>, Problem> {
    let folder = |entry| {
        expand_tilde(Path::new(entry))
            .filter(|path| path.is_absolute())
            .map(|path| path.components().collect())
    };
    let folders = entries(input)
        .into_iter()
        .map(folder)
        .collect::<Option<_>>();
    folders.ok_or_else(|| "must list whole paths, as in [\"~/project\"]".into())
}

pub(super) fn roots(input: &Input) -> Result<Vec<PathBuf>, Problem> {
    let mut roots = folders(input)?;
    roots.dedup();
    handoff_workbench::check_roots(&roots).map(|()| roots)
}

pub(super) fn rights(input: &Input) -> Result<Vec<Right>, Problem> {
    let right = |entry: &str| {
        value::choice(&Input {
            given: &Given::One(entry.into()),
            ..*input
        })
    };
    let mut rights = entries(input)
        .into_iter()
        .map(right)
        .collect::<Result<Vec<Right>, _>>()?;
    rights.sort();
    rights.dedup();
    Ok(rights)
}

pub(super) fn globs(input: &Input) -> Result<Vec<String>, Problem> {
    let glob = |entry: &str| globset::Glob::new(entry).map(|_| entry.to_owned());
    let globs = entries(input)
        .into_iter()
        .map(glob)
        .collect::<Result<_, _>>();
    globs.map_err(|error| {
        format!(
            "must list globs, as in [\"tests/*.pem\"] ({})",
            error.kind()
        )
    })
}

pub(super) fn variables(input: &Input) -> Result<Vec<String>, Problem> {
    let is_name = |entry: &&str| {
        entry
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    match entries(input) {
        names if names.iter().all(is_name) => Ok(names.into_iter().map(String::from).collect()),
        _ => Err("must list names of variables, without their values".into()),
    }
}
