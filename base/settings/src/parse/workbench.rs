//! Reads the lists under `[workbench]`.

use std::path::{Component, Path, PathBuf, Prefix};

use handoff_protocol::settings::Right;

use super::{Given, Input, Problem, choice};
use crate::expand_tilde;

const MAX_ROOTS: usize = 32;

fn entries<'a>(input: &Input<'a>) -> Vec<&'a str> {
    match input.given {
        Given::One(text) => crate::deny::entries(text),
        Given::Many(entries) => entries
            .iter()
            .map(String::as_str)
            .filter(|entry| !entry.is_empty())
            .collect(),
    }
}

pub(crate) fn folders(input: &Input) -> Result<Vec<PathBuf>, Problem> {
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

pub(crate) fn roots(input: &Input) -> Result<Vec<PathBuf>, Problem> {
    let mut roots = folders(input)?;
    roots.dedup();
    check_roots(&roots).map(|()| roots)
}

pub(crate) fn rights(input: &Input) -> Result<Vec<Right>, Problem> {
    let right = |entry: &str| {
        choice(&Input {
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

pub(crate) fn globs(input: &Input) -> Result<Vec<String>, Problem> {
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

pub(crate) fn variables(input: &Input) -> Result<Vec<String>, Problem> {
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

/// Validates the list of roots. The error completes a sentence that starts with the setting's name.
fn check_roots(paths: &[PathBuf]) -> Result<(), String> {
    if paths.len() > MAX_ROOTS {
        return Err(format!(
            "may list at most {MAX_ROOTS} folders; approve one that holds several"
        ));
    }
    for (index, path) in paths.iter().enumerate() {
        let shown = path.display();
        if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
            return Err(format!(
                "must list whole paths without `..`, which {shown} is not"
            ));
        }
        let is_share = matches!(path.components().next(), Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)));
        if path.parent().is_none() || is_share {
            return Err(format!(
                "cannot hold {shown}, a whole drive or a share; name a project's folder"
            ));
        }
        let overlaps = |other: &&PathBuf| path.starts_with(other) || other.starts_with(path);
        if let Some(other) = paths[..index].iter().find(overlaps) {
            return Err(format!(
                "cannot hold both {} and {shown}, as they overlap; keep one",
                other.display()
            ));
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_drive_a_relative_path_and_an_overlap_are_refused() {
        let check =
            |paths: &[&str]| check_roots(&paths.iter().map(PathBuf::from).collect::<Vec<_>>());
        assert_eq!(check(&["/a/b", "/a/bc"]), Ok(()));
        for paths in [
            &["/"][..],
            &["a"],
            &["/a/.."],
            &["/a", "/a/b"],
            &["/a/b", "/a"],
        ] {
            assert!(check(paths).is_err(), "{paths:?}");
        }
    }
}
