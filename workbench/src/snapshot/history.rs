//! The history of each path over some steps, and the three-way merge that reverts it.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    fs, io,
    path::Path,
};

use handoff_secrets::secret_files::folded;

use super::{
    Step,
    git::{Repository, check, unexpected},
    layout::{Blob, Key, Mode, Name, is_below, parents, shown},
};

#[derive(Debug, Clone)]
pub struct Delta<T> {
    pub before: Option<T>,
    pub after: Option<T>,
}

/// Each path's changes in order. Consecutive changes are merged, unless someone else changed the
/// path between them.
type Deltas<T> = BTreeMap<Name, Vec<Delta<T>>>;

#[derive(Default)]
pub struct History {
    pub contents: Deltas<Blob>,
    pub modes: Deltas<Mode>,
}

fn push<T: PartialEq>(all: &mut Deltas<T>, name: Name, mut delta: Delta<T>) {
    let deltas = all.entry(name.clone()).or_default();
    if let Some(last) = deltas.pop_if(|last| last.after == delta.before) {
        delta.before = last.before;
    }
    if delta.before != delta.after {
        deltas.push(delta);
    }
    if deltas.is_empty() {
        all.remove(&name);
    }
}

/// The paths and their parent folders, case-folded, because a patch may use a different letter case
/// from the disk.
fn folded_with_parents(paths: &[String]) -> HashSet<String> {
    let names = paths.iter().map(String::as_bytes);
    let names = names.flat_map(|name| parents(name).chain([name]));
    names.map(fold).collect()
}

fn fold(name: &[u8]) -> String {
    folded(Path::new(&shown(name)))
}

impl Step {
    /// A predicate for the changes that belong to this step. It takes a path and whether the step
    /// added it.
    fn filter(&self) -> impl Fn(&[u8], bool) -> bool {
        let only = self.only.as_deref().map(folded_with_parents);
        let named = folded_with_parents(&self.named);
        let except: HashSet<_> = self.except.iter().map(String::as_bytes).collect();
        move |name, is_new| {
            let shown = shown(name);
            let name = shown.as_bytes();
            // A path in a folder that was left out only looks new: it may have existed all along.
            let was_unseen = || {
                (self.before.left_out.iter()).any(|left| is_below(name, left.path.as_bytes()))
                    && !named.contains(&fold(name))
            };
            let is_excepted = (parents(name).chain([name, &[]])).any(|path| except.contains(path));
            only.as_ref().is_none_or(|only| only.contains(&fold(name)))
                && !(is_excepted || is_new && was_unseen())
        }
    }
}

impl History {
    pub fn of(repository: &Repository, steps: &[Step]) -> io::Result<Self> {
        let steps: Vec<_> = (steps.iter().filter(|step| step.before.id != step.after)).collect();
        let mut history = Self::default();
        if steps.is_empty() {
            return Ok(history);
        }
        let mut modes = Modes::default();
        for (step, changes) in steps.iter().zip(compare(repository, &steps)?) {
            let counts = step.filter();
            for (key, delta) in changes {
                let is_new = delta.before.is_none();
                match key {
                    Key::Content(name) if counts(&name, is_new) => {
                        push(&mut history.contents, name, delta);
                    }
                    Key::Mode(name) if counts(&name, is_new) => {
                        let mut read = |blob: Option<Blob>| {
                            blob.map(|blob| modes.read(repository, blob.id)).transpose()
                        };
                        let (before, after) = (read(delta.before)?, read(delta.after)?);
                        push(&mut history.modes, name, Delta { before, after });
                    }
                    _ => {}
                }
            }
        }
        Ok(history)
    }

    /// Each path that changed, folders too, with whether it was a regular file at first.
    pub fn paths(&self) -> BTreeMap<&Name, bool> {
        let modes = self.modes.iter().map(|(name, deltas)| {
            let before = deltas.first().and_then(|delta| delta.before);
            (name, matches!(before, Some(Mode::File(_))))
        });
        let contents = self.contents.iter().map(|(name, deltas)| {
            let before = deltas.first().and_then(|delta| delta.before.as_ref());
            (name, before.is_some_and(|blob| !blob.is_link()))
        });
        modes.chain(contents).collect()
    }
}

/// A cache of the few distinct blobs under `modes/`.
#[derive(Default)]
struct Modes(HashMap<String, Mode>);

impl Modes {
    fn read(&mut self, repository: &Repository, id: String) -> io::Result<Mode> {
        Ok(match self.0.entry(id) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let text = repository.read(|blobs| blobs.bytes(new.key()))?;
                *new.insert(Mode::parse(&String::from_utf8_lossy(&text)).ok_or_else(unexpected)?)
            }
        })
    }
}

type Changes = Vec<(Key, Delta<Blob>)>;

/// Lists each step's changes, using a single `git diff-tree`.
fn compare(repository: &Repository, steps: &[&Step]) -> io::Result<Vec<Changes>> {
    let pair = |step: &&Step| format!("{} {}\n", step.before.id, step.after);
    let pairs: Vec<String> = steps.iter().map(pair).collect();
    let arguments = ["diff-tree", "--stdin", "-r", "-z", "--no-renames"];
    let output = repository.run(&arguments, pairs.concat().as_bytes())?;
    let mut rest = &output[..];
    let mut all = Vec::new();
    for pair in pairs {
        // Git silently skips a tree that it cannot read, so check that each pair is echoed.
        rest = rest.strip_prefix(pair.as_bytes()).ok_or_else(unexpected)?;
        let mut changes = Vec::new();
        while let Some(entry) = rest.strip_prefix(b":") {
            let fields: Vec<_> = entry.splitn(3, |byte| *byte == 0).collect();
            let [summary, path, more] = fields[..] else {
                return Err(unexpected());
            };
            let summary = String::from_utf8_lossy(summary);
            let [old_mode, new_mode, old, new, _] = summary.split(' ').collect::<Vec<_>>()[..]
            else {
                return Err(unexpected());
            };
            let (before, after) = (blob(old_mode, old), blob(new_mode, new));
            changes.extend(Key::of(path).map(|key| (key, Delta { before, after })));
            rest = more;
        }
        all.push(changes);
    }
    Ok(all)
}

/// Parses one side of a diff. Returns `None` for the zero mode, which means that the file is
/// absent.
pub fn blob(git_mode: &str, id: &str) -> Option<Blob> {
    let git_mode = u32::from_str_radix(git_mode, 8).ok()?;
    (git_mode != 0).then(|| Blob {
        id: id.into(),
        git_mode,
    })
}

pub enum Reverted {
    To(Option<Blob>),
    Conflict,
}

/// Reverts `deltas` in `current`, keeping any other changes made to it.
pub fn revert(
    repository: &Repository,
    mut current: Option<Blob>,
    deltas: &[Delta<Blob>],
) -> io::Result<Reverted> {
    let content = |blob: &Option<Blob>| blob.as_ref().map(|blob| (blob.is_link(), blob.id.clone()));
    for Delta { before, after } in deltas.iter().rev() {
        let [now, old, new] = [&current, before, after].map(content);
        current = match (&current, before, after) {
            _ if current == *after => before.clone(),
            _ if now == old || old == new => current,
            _ if now == new => before.clone(),
            (Some(ours), Some(before), Some(after))
                if !(ours.is_link() || before.is_link() || after.is_link()) =>
            {
                match merge(repository, [ours, after, before])? {
                    Some(id) => Some(Blob { id, ..ours.clone() }),
                    None => return Ok(Reverted::Conflict),
                }
            }
            _ => return Ok(Reverted::Conflict),
        };
    }
    Ok(Reverted::To(current))
}

/// Merges `[ours, base, theirs]`, and returns the new blob's id. Returns `None` if they conflict or
/// are not text.
fn merge(repository: &Repository, sides: [&Blob; 3]) -> io::Result<Option<String>> {
    let names = ["tmp_ours", "tmp_base", "tmp_theirs"];
    let merge = || {
        repository.read(|blobs| {
            names.iter().zip(sides).try_for_each(|(name, side)| {
                blobs.copy(&side.id, &mut fs::File::create(repository.path.join(name))?)
            })
        })?;
        let arguments = [&["merge-file"][..], &names].concat();
        let output = repository.command(&arguments).output()?;
        let is_binary = String::from_utf8_lossy(&output.stderr).contains("binary files");
        if is_binary || matches!(output.status.code(), Some(1..=127)) {
            return Ok(None);
        }
        check(&output)?;
        let id = repository.run(&["hash-object", "-w", "--no-filters", names[0]], b"")?;
        Ok(Some(String::from_utf8_lossy(&id).trim().into()))
    };
    let merged = merge();
    for name in names {
        let _ = fs::remove_file(repository.path.join(name));
    }
    merged
}

/// Reverts changes of mode, but keeps a mode that someone else has set since.
pub fn revert_mode(current: Option<Mode>, deltas: &[Delta<Mode>]) -> Option<Mode> {
    (deltas.iter().rev()).fold(current, |current, delta| match current == delta.after {
        true => delta.before,
        false => current,
    })
}
