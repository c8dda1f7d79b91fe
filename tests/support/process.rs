//! A program under test, while it runs and after.

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, Command},
    sync::watch,
    task::JoinHandle,
};

use super::within;

/// As `kill(2)`: a negative `pid` is a process group, and signal 0 only asks whether it exists.
#[allow(unsafe_code)]
pub fn signal(pid: i32, signal: i32) -> bool {
    assert!(pid.abs() > 1);
    // SAFETY: `kill` takes two numbers and touches no memory.
    unsafe { libc::kill(pid, signal) == 0 }
}

/// Killed when dropped.
pub struct Running {
    pub pid: i32,
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: JoinHandle<String>,
    stderr: watch::Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (sender, stderr) = watch::channel(String::new());
        if let Some(pipe) = child.stderr.take() {
            tokio::spawn(async move {
                let mut lines = BufReader::new(pipe).lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    sender.send_modify(|all| *all += &(line + "\n"));
                }
            });
        }
        Self {
            pid: child.id().unwrap() as i32,
            stdin: child.stdin.take(),
            stdout: tokio::spawn(read_all(child.stdout.take())),
            stderr,
            child,
        }
    }

    /// A program may end without reading it all.
    pub async fn write(&mut self, input: impl AsRef<[u8]>) {
        let stdin = self.stdin.as_mut().expect("an open stdin");
        let _ = within("stdin to be read", stdin.write_all(input.as_ref())).await;
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Waits until stderr holds `text`, and returns all of it so far.
    pub async fn says(&mut self, text: &str) -> String {
        let said = self.stderr.wait_for(|all| all.contains(text));
        let found = tokio::time::timeout(super::PATIENCE, said).await;
        let found = found.is_ok_and(|found| found.is_ok());
        let all = self.stderr.borrow().clone();
        assert!(found, "{text:?} never came on stderr:\n{all}");
        all
    }

    /// Ends its input, and waits until stderr names a task.
    pub async fn task_id(&mut self) -> String {
        self.close_stdin();
        let said = self.says("ho_").await;
        said[said.find("ho_").unwrap()..][..handoff_protocol::TaskId::GENERATED_LENGTH].into()
    }

    pub async fn exits(&mut self) -> Option<i32> {
        let status = within("a program to exit", self.child.wait()).await;
        status.unwrap().code()
    }

    /// Waits for the exit, and for both pipes to close.
    pub async fn finish(mut self) -> Finished {
        let code = self.exits().await;
        let stdout = within("stdout to close", &mut self.stdout).await.unwrap();
        let _ = within("stderr to close", self.stderr.wait_for(|_| false)).await;
        Finished {
            code,
            stdout,
            stderr: self.stderr.borrow().clone(),
        }
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut text = String::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_string(&mut text).await.unwrap();
    }
    text
}

#[derive(Debug)]
pub struct Finished {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Expects this exit code, and `text` on stderr.
    #[track_caller]
    pub fn fails(self, code: i32, text: &str) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        super::assert_has(&self.stderr, text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}: {self:?}"),
        }
    }
}
