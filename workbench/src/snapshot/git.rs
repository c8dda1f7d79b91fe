//! Runs git's plumbing commands on one of Handoff's own snapshot repositories.

use std::{
    collections::HashSet,
    fs,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::PathBuf,
    process::{Child, ChildStdin, ChildStdout, Command, Output, Stdio},
};

use crate::files::{self, Place};

const SNAPSHOT_REFS: &str = "refs/snapshots";
const CONFIG: [&str; 7] = [
    "core.fsync=all",
    "core.compression=1",
    // Larger files are streamed, and count as binary.
    "core.bigFileThreshold=16m",
    "core.ignoreCase=false",
    "core.protectHFS=false",
    "core.protectNTFS=false",
    // Always write a pack, which needs one fsync where loose objects need one each.
    "fastimport.unpackLimit=0",
];

pub struct Repository {
    pub path: PathBuf,
    pub git: PathBuf,
}

impl Repository {
    pub fn at(path: PathBuf, git: PathBuf) -> Self {
        Self { path, git }
    }

    pub fn create(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.path)?;
        self.clear_leftovers();
        self.run(&["init", "--quiet", "--bare", "--template="], b"")?;
        // Git does not fsync these, and it does not recognise a repository whose HEAD is empty.
        for name in ["HEAD", "config"] {
            (fs::File::options().write(true).open(self.path.join(name)))?.sync_all()?;
        }
        ["objects", "refs", ".", "..", "../.."]
            .iter()
            .for_each(|folder| self.flush(folder));
        Ok(())
    }

    fn flush(&self, folder: &str) {
        if let Ok(folder) = Place::at(self.path.join(folder)).open_folder() {
            files::flush(&folder);
        }
    }

    /// A git command with a clean environment, because the user's variables and configuration could
    /// redirect git or make it run programs.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.git);
        let needed = ["PATH", "SYSTEMROOT", "DEVELOPER_DIR"].into_iter();
        command
            .env_clear()
            .envs(needed.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_ATTR_NOSYSTEM", "1")])
            .env("GIT_DIR", ".")
            .current_dir(&self.path)
            .args(CONFIG.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut child = self.command(arguments).spawn()?;
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // If git stops reading, its exit status says why.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })?;
        check(&output).map(|()| output.stdout)
    }

    /// Runs `talk` with a git command's input and output.
    fn converse<T>(
        &self,
        arguments: &[&str],
        talk: impl FnOnce(Pipes) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut child = self.command(arguments).spawn()?;
        let talked = Pipes::of(&mut child).and_then(talk);
        let ended = check(&child.wait_with_output()?);
        match talked {
            Err(error) if is_hang_up(&error) => Err(ended.err().unwrap_or(error)),
            Err(error) => Err(error),
            Ok(value) => ended.map(|()| value),
        }
    }

    /// Runs `git fast-import`, and returns once everything that `write` sent is durable.
    pub fn import<T>(&self, write: impl FnOnce(&mut Import) -> io::Result<T>) -> io::Result<T> {
        let arguments = ["fast-import", "--quiet", "--done", "--force", "--depth=0"];
        let imported = self.converse(&arguments, |pipes| {
            let mut import = Import(pipes);
            let value = write(&mut import)?;
            import.0.input.write_all(b"done\n")?;
            import.0.input.flush().map(|()| value)
        });
        match imported {
            Ok(_) => ["objects/pack", SNAPSHOT_REFS, "refs"]
                .iter()
                .for_each(|folder| self.flush(folder)),
            Err(_) => self.clear_leftovers(),
        }
        imported
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut Blobs) -> io::Result<T>) -> io::Result<T> {
        self.converse(&["cat-file", "--batch"], |pipes| read(&mut Blobs(pipes)))
    }

    /// Removes what a failed or killed git leaves behind: partial packs, locks and crash reports.
    fn clear_leftovers(&self) {
        for folder in [".", "objects/pack", SNAPSHOT_REFS] {
            for entry in (fs::read_dir(self.path.join(folder)).into_iter())
                .flatten()
                .flatten()
            {
                let name = entry.file_name().to_string_lossy().into_owned();
                let starts = ["tmp_", ".tmp", "fast_import_crash"];
                if starts.iter().any(|start| name.starts_with(start))
                    || name.ends_with(".lock")
                    || name.ends_with(".keep")
                {
                    let _ = fs::remove_file(entry.path());
                }
            }
        }
    }

    /// Deletes the snapshots that are not `wanted`, and frees their space.
    pub fn retain(&self, wanted: &HashSet<String>, compact: bool) -> io::Result<()> {
        self.clear_leftovers();
        let mut has_lost_one = false;
        // Delete the ref files directly, which works on a full disk. The refs are never packed.
        for entry in (fs::read_dir(self.path.join(SNAPSHOT_REFS)).into_iter())
            .flatten()
            .flatten()
        {
            if !wanted.contains(&*entry.file_name().to_string_lossy()) {
                fs::remove_file(entry.path())?;
                has_lost_one = true;
            }
        }
        let packs = fs::read_dir(self.path.join("objects/pack"))?.flatten();
        let packs = packs.filter(|pack| pack.path().extension().is_some_and(|end| end == "pack"));
        if has_lost_one || compact && packs.count() > 1 {
            let repack = "repack -a -d -q -n --window=0 --no-write-bitmap-index";
            let repacked = self.run(&repack.split(' ').collect::<Vec<_>>(), b"");
            self.clear_leftovers();
            repacked?;
            self.run(&["prune", "--expire=now"], b"")?;
        }
        Ok(())
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | UnexpectedEof)
}

pub fn check(output: &Output) -> io::Result<()> {
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let signs = ["No space left", "Out of diskspace", "quota exceeded"];
    if signs.iter().any(|sign| said.contains(sign)) {
        return Err(io::Error::new(
            io::ErrorKind::StorageFull,
            "the disk is full",
        ));
    }
    Err(io::Error::other(match said.lines().next() {
        Some(line) => format!("git says \"{line}\""),
        None => format!("git ended with {}", output.status),
    }))
}

pub fn unexpected() -> io::Error {
    io::Error::other("a snapshot is damaged, or git's answer was not understood")
}

struct Pipes {
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Pipes {
    fn of(child: &mut Child) -> io::Result<Self> {
        Ok(Self {
            input: BufWriter::with_capacity(1 << 16, child.stdin.take().ok_or_else(unexpected)?),
            output: BufReader::new(child.stdout.take().ok_or_else(unexpected)?),
        })
    }

    /// Sends a line, and returns the third word of the reply.
    fn ask(&mut self, request: &str) -> io::Result<String> {
        writeln!(self.input, "{request}")?;
        self.input.flush()?;
        let mut line = String::new();
        if self.output.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let word = line.split_whitespace().nth(2);
        word.map(Into::into).ok_or_else(unexpected)
    }
}

/// A running `git cat-file --batch`.
pub struct Blobs(Pipes);

impl Blobs {
    pub fn copy(&mut self, id: &str, to: &mut impl Write) -> io::Result<()> {
        let size: u64 = self.0.ask(id)?.parse().map_err(|_| unexpected())?;
        io::copy(&mut (&mut self.0.output).take(size), to)?;
        // Read the newline after the blob. It is missing if the blob was truncated.
        self.0.output.read_exact(&mut [0])
    }

    pub fn bytes(&mut self, id: &str) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(id, &mut bytes).map(|()| bytes)
    }
}

/// A running `git fast-import`.
pub struct Import(Pipes);

impl Import {
    /// Starts a tree, as a copy of `base` or empty. Its commit has no parent and no date, so that
    /// each snapshot can be deleted alone, and equal ones are stored once.
    pub fn begin(&mut self, base: Option<&str>) -> io::Result<()> {
        let header = "commit refs/import\nmark :1\ncommitter Handoff <> 0 +0000\ndata 0\n";
        writeln!(self.0.input, "{header}")?;
        base.map_or(Ok(()), |base| self.put_stored(b"", 0o40_000, base))
    }

    /// Ends the tree and returns its id. Unless it is `kept`, the next cleanup deletes it.
    pub fn end(&mut self, kept: bool) -> io::Result<String> {
        let id = self.0.ask("\nls :1 \"\"")?;
        if kept {
            writeln!(self.0.input, "reset {SNAPSHOT_REFS}/{id}\nfrom :1\n")?;
        }
        writeln!(self.0.input, "reset refs/import\n").map(|()| id)
    }

    fn line(&mut self, start: &str, path: &[u8]) -> io::Result<()> {
        let input = &mut self.0.input;
        write!(input, "{start} \"")?;
        for byte in path {
            match byte {
                b'"' | b'\\' | ..b' ' | 0x7f.. => write!(input, "\\{byte:03o}")?,
                _ => input.write_all(&[*byte])?,
            }
        }
        input.write_all(b"\"\n")
    }

    pub fn delete(&mut self, path: &[u8]) -> io::Result<()> {
        self.line("D", path)
    }

    pub fn put_stored(&mut self, path: &[u8], git_mode: u32, id: &str) -> io::Result<()> {
        self.line(&format!("M {git_mode:06o} {id}"), path)
    }

    pub fn put(&mut self, path: &[u8], git_mode: u32, bytes: &[u8]) -> io::Result<()> {
        self.put_stream(path, git_mode, bytes.len() as u64, bytes)
    }

    pub fn put_stream(
        &mut self,
        path: &[u8],
        git_mode: u32,
        size: u64,
        source: impl Read,
    ) -> io::Result<()> {
        self.line(&format!("M {git_mode:06o} inline"), path)?;
        writeln!(self.0.input, "data {size}")?;
        if io::copy(&mut source.take(size), &mut self.0.input)? < size {
            return Err(io::Error::other(
                "a large file shrank while it was being saved; try again",
            ));
        }
        writeln!(self.0.input)
    }
}
