//! Runs git in the daemon on a repository's git folder alone, to find and hide its secrets.

use std::{
    env, fs,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use crate::command::sandbox::trusted_program;

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Git {
    program: PathBuf,
    /// An empty folder used as the work tree, so that no filter has a file to run on.
    empty: PathBuf,
}

pub struct Printed {
    pub records: Vec<Vec<u8>>,
    pub is_success: bool,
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
        let inherited = "HOME PATH XDG_CONFIG_HOME GIT_CONFIG_GLOBAL DEVELOPER_DIR".split(' ');
        let mut command = Command::new(&self.program);
        command
            .env_clear()
            .envs(inherited.filter_map(|name| Some((name, env::var_os(name)?))))
            .env("GIT_DIR", git_folder)
            .env("GIT_WORK_TREE", &self.empty)
            // A partial clone would fetch what it lacks.
            .envs([("GIT_ALLOW_PROTOCOL", ""), ("GIT_NO_LAZY_FETCH", "1")])
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .current_dir(&self.empty);
        for setting in [
            "core.fsmonitor=",
            "core.hooksPath=/dev/null",
            "core.fsync=none",
        ] {
            command.args(["-c", setting]);
        }
        command.args(arguments);
        command
    }

    /// Splits the output at `separator`, and keeps the records that are `wanted`. If git fails or
    /// runs out of time, those that it had printed are returned.
    pub fn read(
        &self,
        mut command: Command,
        input: &[u8],
        separator: u8,
        wanted: fn(&[u8]) -> bool,
    ) -> io::Result<Printed> {
        let input_file = self.empty.with_file_name("git-input");
        fs::write(&input_file, input)?;
        let mut child = command
            .stdin(fs::File::open(input_file)?)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (reading, closed) = mpsc::channel::<()>();
        let reader = thread::Builder::new().spawn(move || {
            let _reading = reading;
            let records = BufReader::new(output)
                .split(separator)
                .map_while(Result::ok);
            records.filter(|record| wanted(record)).collect()
        })?;
        if closed.recv_timeout(DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
            let _ = child.kill();
        }
        Ok(Printed {
            is_success: child.wait()?.success(),
            records: reader.join().unwrap_or_default(),
        })
    }

    /// Fails if git does.
    pub fn run(&self, command: Command, input: &[u8]) -> io::Result<String> {
        let printed = self.read(command, input, 0, |_| true)?;
        match printed.is_success {
            true => Ok(String::from_utf8_lossy(&printed.records.concat()).into()),
            false => Err(io::Error::other("git failed on this repository")),
        }
    }
}
