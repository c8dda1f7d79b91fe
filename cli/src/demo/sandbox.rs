//! The demo's throw-away folder, and the processes that live in it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use handoff_client::Client;
use handoff_protocol::api::DaemonInfo;
use handoff_settings::{Home, Kept};
use handoff_stand_in::QUIET_FLAGS;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
    time::{sleep, timeout},
};

/// Chromium puts a socket in the folder, and a socket's whole path may have only about 100 bytes.
const LONGEST_PARENT: usize = 36;
/// What it takes to find and load the browser. Every other variable is dropped.
const INHERITED: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "SystemRoot"];
/// Where programs put their files, on Unix and on Windows.
const PLACES: [&str; 5] = ["HOME", "TMPDIR", "USERPROFILE", "TEMP", "TMP"];
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
const STOP_DEADLINE: Duration = Duration::from_secs(10);
const KILL_DEADLINE: Duration = Duration::from_secs(3);

pub struct Sandbox {
    home: Home,
    program: PathBuf,
    daemon: Option<Child>,
    folder: TempDir,
}

impl Sandbox {
    pub fn create(browser: &Path, chat_url: &str) -> anyhow::Result<Self> {
        let mut parent = std::path::absolute(env::temp_dir()).unwrap_or_else(|_| "/tmp".into());
        if cfg!(unix) && parent.as_os_str().len() > LONGEST_PARENT {
            parent = "/tmp".into();
        }
        let unwritable = || {
            let parent = parent.display();
            format!("Cannot write in {parent}; set TMPDIR to a folder that has room")
        };
        let folder = TempDir::with_prefix_in("handoff-demo-", &parent).with_context(unwritable)?;
        let sandbox = Self {
            home: Home::new(folder.path().join("home")),
            program: env::current_exe().context("Cannot find Handoff's own program")?,
            daemon: None,
            folder,
        };
        sandbox.home.create().with_context(unwritable)?;
        fs::create_dir(sandbox.workspace()).with_context(unwritable)?;
        if cfg!(windows) {
            // Chrome opens no debugging port unless it can tell where its default profile would be.
            fs::create_dir_all(sandbox.user_home().join("AppData/Local"))
                .with_context(unwritable)?;
        }
        fs::write(sandbox.home.config(), config(browser, chat_url)).with_context(unwritable)?;
        Ok(sandbox)
    }

    pub fn workspace(&self) -> PathBuf {
        self.folder.path().join("workspace")
    }

    pub fn user_home(&self) -> &Path {
        self.folder.path()
    }

    /// A command that Ctrl-C does not reach. The demo catches that itself, and then ends its
    /// processes in order.
    pub fn handoff(&self, arguments: &[&str]) -> Command {
        let mut command = self.in_foreground(arguments);
        #[cfg(unix)]
        command.process_group(0);
        #[cfg(windows)]
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
        command
    }

    /// A `handoff` command that sees only the sandbox's folders.
    pub fn in_foreground(&self, arguments: &[&str]) -> Command {
        let inherited = INHERITED.map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .env("CHATGPT_MCP_HOME", self.home.root())
            .envs(PLACES.map(|name| (name, self.user_home())))
            .current_dir(self.workspace())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    /// The client never starts another daemon, which would have the user's variables.
    pub async fn start_daemon(&mut self) -> anyhow::Result<Client> {
        let daemon = self.handoff(&["serve", "--background"]).spawn();
        let daemon = self.daemon.insert(daemon.context("Cannot run the daemon")?);
        let pipes = daemon.stdout.take().zip(daemon.stderr.take());
        let (stdout, mut stderr) = pipes.context("The daemon has no pipes")?;
        if BufReader::new(stdout).lines().next_line().await?.is_none() {
            let mut complaint = String::new();
            stderr.read_to_string(&mut complaint).await?;
            let complaint = complaint.trim().trim_start_matches("error: ");
            bail!("The daemon cannot start: {complaint}");
        }
        let info: DaemonInfo = serde_json::from_slice(&fs::read(self.home.daemon_info())?)?;
        let token = fs::read_to_string(self.home.token())?;
        let url = format!("http://127.0.0.1:{}", info.port);
        Ok(Client::remote(&url, token.trim())?)
    }

    /// The last lines that the browser wrote, as its log goes with the sandbox.
    pub fn browser_output(&self) -> String {
        let log = fs::read(self.home.path(Kept::BrowserLog)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    /// Ends every process, then deletes every file.
    pub async fn remove(mut self) -> anyhow::Result<()> {
        // Find the daemon by its home, because a hook starts a new one if ours has died.
        if let Ok(client) = Client::local(self.home.clone()) {
            let _ = timeout(STOP_DEADLINE, client.stop()).await;
        }
        if let Some(daemon) = &mut self.daemon {
            // One that has stopped may still be writing out its log.
            if self.home.stopped_marker().exists() {
                let _ = timeout(KILL_DEADLINE, daemon.wait()).await;
            }
            let _ = daemon.kill().await;
        }
        // A daemon leaves its browser open while a chat is in use.
        for group in self.started_browsers() {
            let _ = timeout(KILL_DEADLINE, async {
                while kill_group(group) {
                    sleep(Duration::from_millis(10)).await;
                }
            })
            .await;
        }
        let path = self.folder.path().display().to_string();
        let removed = self.folder.close();
        removed.with_context(|| format!("Cannot delete {path}; delete it yourself"))
    }

    /// The daemon logs the pid of each browser that it starts, which leads a process group.
    fn started_browsers(&self) -> Vec<i32> {
        let log = fs::read_to_string(self.home.logs().join("handoff.log")).unwrap_or_default();
        let browser = |line| {
            let entry: serde_json::Value = serde_json::from_str(line).ok()?;
            i32::try_from(entry["browser"].as_u64()?).ok()
        };
        log.lines().filter_map(browser).collect()
    }
}

fn config(browser: &Path, chat_url: &str) -> String {
    let (browser, flags) = (browser.to_string_lossy().into_owned(), QUIET_FLAGS.to_vec());
    let config = toml::toml! {
        [chat]
        url = chat_url
        min_send_gap = "0s"

        [browser]
        path = browser
        args = flags
        consent = false

        [connector]
        port = 0

        [daemon]
        keyring = false
        notifications = false
        keep_awake = false
    };
    config.to_string()
}

/// Whether the group still had a member.
#[cfg(unix)]
#[allow(unsafe_code)]
fn kill_group(group: i32) -> bool {
    // SAFETY: `killpg` takes two numbers and touches no memory.
    group > 1 && unsafe { libc::killpg(group, libc::SIGKILL) == 0 }
}

#[cfg(windows)]
fn kill_group(leader: i32) -> bool {
    let mut taskkill = std::process::Command::new("taskkill");
    let tree = taskkill.args(["/F", "/T", "/PID", &leader.to_string()]);
    tree.output().is_ok_and(|output| output.status.success())
}
