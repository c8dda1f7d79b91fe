//! Runs git in the daemon on a repository's git folder alone, to find and hide its secrets.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    files::trusted_program,
    user_git::{self, Printed},
};

const DEADLINE: Duration = Duration::from_secs(10);
const INHERITED: [&str; 5] = [
    "HOME",
    "PATH",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "DEVELOPER_DIR",
];

pub struct Git {
    program: PathBuf,
    /// An empty folder used as the work tree, so that no filter has a file to run on.
    empty: PathBuf,
}

impl Git {
    pub fn find(roots: &[PathBuf], own_folder: &Path) -> io::Result<Option<Self>> {
        let empty = own_folder.join("work-tree");
        fs::create_dir_all(&empty)?;
        Ok(trusted_program("git", roots).map(|program| Self { program, empty }))
    }

    /// A git command outside any repository, with the user's own settings.
    pub fn outside(&self) -> Command {
        self.at(&self.empty, &[])
    }

    pub fn at(&self, git_folder: &Path, arguments: &[&str]) -> Command {
        let mut command = user_git::command(&self.program, |name| {
            INHERITED.iter().any(|known| name == *known)
        });
        command
            .env("GIT_DIR", git_folder)
            .env("GIT_WORK_TREE", &self.empty)
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .current_dir(&self.empty)
            .args(["-c", "core.fsync=none"])
            .args(arguments);
        command
    }

    /// [`user_git::read`], with `input` as git's standard input.
    pub fn read(
        &self,
        mut command: Command,
        input: &[u8],
        separator: u8,
        wanted: fn(&[u8]) -> bool,
    ) -> io::Result<Printed> {
        let input_file = self.empty.with_file_name("git-input");
        fs::write(&input_file, input)?;
        command.stdin(fs::File::open(input_file)?);
        user_git::read(&mut command, DEADLINE, separator, wanted)
    }

    /// Runs git and returns its output. Fails if git does.
    pub fn run(&self, command: Command, input: &[u8]) -> io::Result<String> {
        let printed = self.read(command, input, 0, |_| true)?;
        match printed.is_success {
            true => Ok(String::from_utf8_lossy(&printed.records.concat()).into()),
            false => Err(io::Error::other("git failed on this repository")),
        }
    }
}
