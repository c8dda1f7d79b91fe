//! Writes the files that came with an answer into a folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use handoff_protocol::{
    Error, TaskId,
    returned_files::{ReturnedFile, safe_name},
};

use crate::{Client, disk::read_start};

/// How many numbered names are tried for one file.
const MAX_NAMES: u32 = 1_000;

impl Client {
    /// Returns where each stored file now is. Nothing in `folder` is replaced or followed.
    pub async fn save_returned_files(
        &self,
        id: &TaskId,
        files: &[&ReturnedFile],
        folder: &Path,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut paths = Vec::new();
        for file in files {
            let Some(sha256) = &file.sha256 else { continue };
            let data = self.returned_file(id, sha256).await?.data;
            // The daemon may be another machine's, so its word for the name is not taken.
            let name = safe_name(&file.name);
            let path = save(folder, &name, &data).map_err(|error| {
                Error::invalid(format!(
                    "Cannot save {name} in {}: {error}; choose another folder",
                    folder.display()
                ))
            })?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }
}

/// A name that is taken gets a number, unless that file already has these bytes.
fn save(folder: &Path, name: &str, data: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    for number in 1..=MAX_NAMES {
        let path = match number {
            1 => folder.join(name),
            _ => folder.join(format!("{stem}-{number}{extension}")),
        };
        match File::create_new(&path) {
            Ok(mut file) => {
                let written = file.write_all(data);
                written.inspect_err(|_| drop(fs::remove_file(&path)))?;
                return Ok(path);
            }
            Err(_) if path.symlink_metadata().is_ok() => {
                let there = || read_start(&path, data.len() as u64 + 1);
                if !path.is_symlink() && there().is_ok_and(|there| there == data) {
                    return Ok(path);
                }
            }
            Err(error) => return Err(error),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
