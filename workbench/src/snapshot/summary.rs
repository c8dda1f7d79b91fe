//! The net change of some steps, as a list of files and as a patch.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::Path,
};

use handoff_protocol::{
    changes::{Change, FileChange, Lines},
    limits::CHANGE_PATCH_BYTES,
};

use super::{
    git::{Repository, check, unexpected},
    history::{Delta, History, Reverted, revert},
    ignored::Ignored,
    layout::{Blob, Mode, Name, parents, shown},
};
use crate::files::size_in_words;

type Net = BTreeMap<Name, Delta<Blob>>;

fn ends<T: Clone>(deltas: &[Delta<T>]) -> Delta<T> {
    Delta {
        before: deltas.first().and_then(|delta| delta.before.clone()),
        after: deltas.last().and_then(|delta| delta.after.clone()),
    }
}

/// Pairs each file as the steps left it with the same file as it would be without them.
fn net(repository: &Repository, history: &History) -> io::Result<Net> {
    let is_unsaved = |name: &[u8]| {
        let deltas = history.modes.get(name);
        deltas.is_some_and(|deltas| matches!(ends(deltas).after, Some(Mode::Unsaved(_))))
    };
    let mut net = Net::new();
    for (name, deltas) in &history.contents {
        // Such a file has not been deleted. The snapshot just has no copy of it.
        if is_unsaved(name) || parents(name).any(is_unsaved) {
            continue;
        }
        let mut delta = ends(deltas);
        // If someone else's edit cannot be separated, it is shown as part of the change.
        if let Reverted::To(before) = revert(repository, delta.after.clone(), deltas)? {
            delta.before = before;
        }
        if delta.before != delta.after {
            net.insert(name.clone(), delta);
        }
    }
    Ok(net)
}

/// Two trees that hold only the changed files.
fn trees(repository: &Repository, prefix: &str, net: &Net) -> io::Result<[String; 2]> {
    repository.import(|import| {
        let mut tree = |side: fn(&Delta<Blob>) -> &Option<Blob>| {
            import.begin(None)?;
            for (name, delta) in net {
                if let Some(blob) = side(delta) {
                    let path = [prefix.as_bytes(), name].concat();
                    import.put_stored(&path, blob.git_mode, &blob.id)?;
                }
            }
            import.end(false)
        };
        Ok([tree(|delta| &delta.before)?, tree(|delta| &delta.after)?])
    })
}

/// The lines added and removed in each file, or `None` for a binary file.
fn count_lines(repository: &Repository, net: &Net) -> io::Result<BTreeMap<Name, Option<Lines>>> {
    if net.is_empty() {
        return Ok(BTreeMap::new());
    }
    let [before, after] = trees(repository, "", net)?;
    let arguments = [
        "diff-tree",
        "-r",
        "-z",
        "--no-renames",
        "--numstat",
        &before,
        &after,
    ];
    let output = repository.run(&arguments, b"")?;
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse().ok();
    let parse = |row: &[u8]| match row.splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..] {
        [added, removed, name] => {
            let lines = number(added).zip(number(removed));
            Ok((
                name.to_vec(),
                lines.map(|(added, removed)| Lines { added, removed }),
            ))
        }
        _ => Err(unexpected()),
    };
    let rows = output.split(|byte| *byte == 0);
    rows.filter(|row| !row.is_empty()).map(parse).collect()
}

fn kind<T>(delta: &Delta<T>) -> Change {
    match (&delta.before, &delta.after) {
        (None, _) => Change::Added,
        (_, None) => Change::Deleted,
        _ => Change::Changed,
    }
}

pub fn list(
    repository: &Repository,
    folder: &Path,
    prefix: &str,
    history: &History,
) -> io::Result<Vec<FileChange>> {
    let net = net(repository, history)?;
    let counts = count_lines(repository, &net)?;
    let mut ignored = Ignored::in_folder(folder);
    let mut row = |name: &Name, is_folder: bool, change, lines, has_copy| FileChange {
        path: format!(
            "{prefix}{}{}",
            shown(name),
            if is_folder { "/" } else { "" }
        ),
        change,
        lines,
        ignored: ignored.has(name, is_folder),
        has_copy,
    };
    let mut rows = Vec::new();
    for (name, delta) in &net {
        let lines = counts.get(name).copied().flatten();
        rows.push(row(name, false, kind(delta), lines, true));
    }
    for (name, deltas) in (history.modes.iter()).filter(|(name, _)| !net.contains_key(*name)) {
        let delta = ends(deltas);
        match (delta.before, delta.after) {
            (before, after) if before == after => {}
            (Some(Mode::File(_)), Some(Mode::File(_))) => {
                rows.push(row(
                    name,
                    false,
                    Change::Changed,
                    Some(Lines::default()),
                    true,
                ));
            }
            (before, after) if before.into_iter().chain(after).any(Mode::has_no_copy) => {
                let is_folder = [before, after].contains(&Some(Mode::LeftOut));
                rows.push(row(name, is_folder, kind(&delta), None, false));
            }
            _ => {}
        }
    }
    Ok(rows)
}

pub fn patch(repository: &Repository, prefix: &str, history: &History) -> io::Result<Vec<u8>> {
    let net = net(repository, history)?;
    if net.is_empty() {
        return Ok(Vec::new());
    }
    let [before, after] = trees(repository, prefix, &net)?;
    let arguments = [
        "diff-tree",
        "-r",
        "--no-renames",
        "--patch",
        "--binary",
        &before,
        &after,
    ];
    let mut git = repository.command(&arguments).spawn()?;
    let mut patch = Vec::new();
    let output = git.stdout.take().ok_or_else(unexpected)?;
    let read = output.take(CHANGE_PATCH_BYTES + 1).read_to_end(&mut patch);
    let ended = git.wait_with_output()?;
    if read? as u64 > CHANGE_PATCH_BYTES {
        return Err(io::Error::other(format!(
            "the patch is over {}. `--stat` lists its files",
            size_in_words(CHANGE_PATCH_BYTES)
        )));
    }
    check(&ended).map(|()| patch)
}
