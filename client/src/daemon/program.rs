//! Where Handoff is installed.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
};

/// A path to this binary that stays valid after an upgrade.
///
/// A package manager points a link at each new version's folder and deletes the old folder. So a
/// link to this binary, either the one that was called or one on `PATH`, is preferred to the file
/// itself.
pub fn installed_program() -> io::Result<PathBuf> {
    let running = env::current_exe()?;
    let Ok(file) = fs::canonicalize(&running) else {
        return Ok(running);
    };
    let called = env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let search = env::var_os("PATH").unwrap_or_default();
    let name = called.file_name().unwrap_or_default();
    let on_path = env::split_paths(&search).map(|folder| folder.join(name));
    let leads_here =
        |path: &Path| path != file && fs::canonicalize(path).is_ok_and(|target| target == file);
    let link = std::iter::once(called.clone())
        .chain(on_path)
        .filter_map(|path| path::absolute(path).ok())
        .filter(|path| !path.components().any(|part| part.as_os_str() == ".."))
        .find(|path| leads_here(path));
    Ok(link.unwrap_or(running))
}
