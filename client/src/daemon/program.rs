//! Where Handoff is installed.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
};

use handoff_settings::Home;

use crate::program_copy::ProgramCopy;

/// The path to write in files that start Handoff later. After an install from npm it is that of
/// the copy in the home, which the caller must make with [`ProgramCopy::install`].
pub fn installed_program(home: &Home) -> io::Result<PathBuf> {
    match ProgramCopy::is_needed() {
        true => Ok(ProgramCopy::of(home).path()),
        false => running_program(),
    }
}

/// The program to start the daemon from. Before setup has run, an install from npm has no copy.
pub fn daemon_program(home: &Home) -> io::Result<PathBuf> {
    match installed_program(home) {
        Ok(program) if program.exists() => Ok(program),
        _ => running_program(),
    }
}

/// A path to this binary that stays valid after an upgrade.
///
/// A package manager points a link at each new version's folder and deletes the old folder. So a
/// link to this binary, either the one that was called or one on `PATH`, is preferred to the file
/// itself.
fn running_program() -> io::Result<PathBuf> {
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
