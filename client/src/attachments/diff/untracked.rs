//! Puts new files in the copy of the index, so that git shows them like any other change.

use std::collections::BTreeMap;

use handoff_protocol::{Error, text};

use super::repository::Repository;
use crate::{
    attachments::{Skipped, policy::Refusal},
    disk::read_start,
    workspace::git,
};

/// Past these, untracked files are data or dependencies that nobody has put in `.gitignore`.
const LARGEST_FILE: u64 = 1 << 20;
const MAX_FILES: usize = 1_000;
const MAX_BYTES: u64 = 10 << 20;

/// Returns how many new files lie outside the workspace.
pub(super) fn add(repository: &Repository, left_out: &mut Vec<Skipped>) -> Result<usize, Error> {
    let list = ["ls-files", "-z", "--others", "--exclude-standard"];
    let listed = repository.run(&list, &[])?;
    let (inside, outside): (Vec<_>, Vec<_>) =
        git::fields(&listed).partition(|path| repository.name_of(path).is_some());
    let mut leave_out = |path: &[u8], why: String| {
        let path = repository.name_of(path).unwrap_or_default();
        left_out.push(Skipped { path, why });
    };

    let mut by_folder: BTreeMap<&[u8], Vec<&[u8]>> = BTreeMap::new();
    for path in inside {
        if let Some(folder) = repository.excluded_folder(path) {
            leave_out(folder, Refusal::Excluded.to_string());
            continue;
        }
        let folder = first_part(repository, path);
        by_folder.entry(folder).or_default().push(path);
    }
    // Small groups go first, so that a flood in one folder does not crowd out the others.
    let mut groups = Vec::from_iter(by_folder);
    groups.sort_by_key(|(_, paths)| paths.len());
    let (mut entries, mut files, mut bytes) = (Vec::new(), 0, 0);
    let blob = repository.empty("blob")?;
    for (folder, paths) in groups {
        if files + paths.len() > MAX_FILES {
            let count = paths.len();
            leave_out(
                folder,
                format!("too many untracked files ({count}); `git add` those that belong"),
            );
            continue;
        }
        for path in paths {
            match judge(repository, path) {
                Err(why) => leave_out(path, why),
                Ok(size) if bytes + size > MAX_BYTES => {
                    leave_out(
                        path,
                        format!("past {} MiB of untracked files", MAX_BYTES >> 20),
                    );
                }
                Ok(size) => {
                    (files, bytes) = (files + 1, bytes + size);
                    // With no size or time in its entry, git reads the file and not this blob.
                    entries.extend([b"100644 ", blob.as_bytes(), b"\t", path, b"\0"].concat());
                }
            }
        }
    }
    if !entries.is_empty() {
        repository.run(&["update-index", "-z", "--index-info"], &entries)?;
    }
    Ok(outside.len())
}

/// The path up to the end of its first name in the workspace.
fn first_part<'a>(repository: &Repository, path: &'a [u8]) -> &'a [u8] {
    let mut ends = (1..path.len()).filter(|end| path[end - 1] == b'/');
    let is_below =
        |end: &usize| (repository.name_of(&path[..*end])).is_some_and(|name| !name.is_empty());
    ends.find(is_below).map_or(path, |end| &path[..end])
}

/// The file's size, or why it is left out.
fn judge(repository: &Repository, path: &[u8]) -> Result<u64, String> {
    if path.ends_with(b"/") {
        return Err("a git repository of its own".into());
    }
    let name = repository.name_of(path).unwrap_or_default();
    let file = repository.top.join(git::os_string(path));
    let size = || -> Result<u64, Refusal> {
        repository.check_name(&name)?;
        let metadata = file.symlink_metadata()?;
        if !metadata.is_symlink()
            && text::is_binary(&read_start(&file, text::SNIFFED_BYTES as u64)?)
        {
            return Err(Refusal::Binary);
        }
        Ok(metadata.len())
    };
    match size().map_err(|refusal| refusal.to_string())? {
        size @ ..=LARGEST_FILE => Ok(size),
        _ => Err(format!(
            "untracked and over {} MiB; attach it by name",
            LARGEST_FILE >> 20
        )),
    }
}
