//! A throw-away home and workspace, and the daemon that belongs to them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use handoff_client::Client;
use handoff_protocol::api::DaemonInfo;
use handoff_settings::{Home, write_private};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::{Finished, Running, eventually, signal};

/// A loopback port that stays free until its owner listens on it, and again after.
pub struct Port {
    pub number: u16,
    /// The UDP port of the same number tells other tests, in any process, that this one is taken.
    _claim: UdpSocket,
}

impl Port {
    /// Choose a port below the range from which the system assigns them.
    pub fn reserve() -> Self {
        let claim = |number| {
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim })
        };
        let mut tries = std::iter::repeat_with(|| rand::random_range(20_000..32_000)).take(1_000);
        tries.find_map(claim).expect("a free port")
    }
}

pub struct Rig {
    pub home: Home,
    /// Where commands run. It is no repository until [`Rig::git`] makes it one.
    pub workspace: PathBuf,
    pub connector_port: Port,
    /// The whole environment of every command.
    pub env: BTreeMap<&'static str, OsString>,
    /// Where `chat.url` points until a test serves a page: nothing listens there.
    _no_page: Port,
    folder: TempDir,
}

impl Rig {
    /// With the manual backend, so tasks stay queued until the test plays ChatGPT. Starts nothing.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("handoff-")
            .tempdir()
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [user, home, workspace] = ["user", "home", "workspace"].map(|name| root.join(name));
        for folder in [&user, &home, &workspace] {
            fs::create_dir(folder).unwrap();
        }
        let rig = Self {
            env: BTreeMap::from([
                ("HOME", user.into()),
                ("CHATGPT_MCP_HOME", home.clone().into()),
                ("PATH", std::env::var_os("PATH").unwrap_or_default()),
            ]),
            home: Home::new(home),
            workspace,
            connector_port: Port::reserve(),
            _no_page: Port::reserve(),
            folder,
        };
        rig.set("chat.backend", "manual");
        rig.set(
            "chat.url",
            format!("http://127.0.0.1:{}/", rig._no_page.number),
        );
        rig.set("chat.min_send_gap", "0s");
        rig.set("connector.port", i64::from(rig.connector_port.number));
        for switch in ["keyring", "notifications", "keep_awake"] {
            rig.set(&format!("daemon.{switch}"), false);
        }
        rig
    }

    /// Writes one setting, such as `chat.workers`, to config.toml.
    pub fn set(&self, key: &str, value: impl Into<toml::Value>) {
        self.change(key, Some(value.into()));
    }

    pub fn unset(&self, key: &str) {
        self.change(key, None);
    }

    fn change(&self, key: &str, value: Option<toml::Value>) {
        let text = fs::read_to_string(self.home.config()).unwrap_or_default();
        let mut config: toml::Table = text.parse().unwrap();
        let (section, name) = key.split_once('.').unwrap();
        let section = config.entry(section).or_insert(toml::Table::new().into());
        let section = section.as_table_mut().unwrap();
        match value {
            Some(value) => section.insert(name.into(), value),
            None => section.remove(name),
        };
        write_private(&self.home.config(), config.to_string().as_bytes()).unwrap();
    }

    /// Switches to the browser backend with no browser, so that tasks stay queued.
    pub fn use_missing_browser(&self) {
        let missing = self.folder.path().join("no-chrome");
        self.set("browser.path", missing.to_str().unwrap());
        self.set("chat.backend", "browser");
    }

    /// A new folder beside the workspace.
    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        fs::create_dir_all(&folder).unwrap();
        folder.canonicalize().unwrap()
    }

    /// Puts a shell script first on `PATH`.
    pub fn install_script(&mut self, name: &str, script: &str) {
        let path = self.folder("scripts").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        self.put_on_path(path.parent().unwrap());
    }

    pub fn put_on_path(&mut self, folder: &Path) {
        let rest = std::env::split_paths(&self.env["PATH"]);
        let all = std::env::join_paths([folder.into()].into_iter().chain(rest));
        self.env.insert("PATH", all.unwrap());
    }

    pub fn user_home(&self) -> PathBuf {
        self.env["HOME"].clone().into()
    }

    /// Writes a file in the workspace.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub async fn git(&self, args: &[&str]) {
        let mut git = self.program(Path::new("git"));
        git.args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ]);
        Running::start(git.args(args)).finish().await.ok();
    }

    /// `handoff` with these arguments, for a test that changes more before [`Running::start`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(Path::new(env!("CARGO_BIN_EXE_handoff")));
        command.args(args);
        command
    }

    /// As [`Rig::command`], under these options of `ulimit`. A daemon that it starts has them too.
    pub fn capped(&self, caps: &[&str], args: &[&str]) -> Command {
        let mut script = String::new();
        for cap in caps {
            match cap.starts_with("-d") && !cfg!(target_os = "linux") {
                true => super::say_skipped("the cap on memory, which only Linux enforces"),
                false => script += &format!("ulimit {cap}; "),
            }
        }
        let mut shell = self.program(Path::new("/bin/sh"));
        shell.args([
            "-c",
            &(script + r#"exec "$0" "$@""#),
            env!("CARGO_BIN_EXE_handoff"),
        ]);
        shell.args(args);
        shell
    }

    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.workspace)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    /// Its stdin stays open, but for `ask` and `work`, which would wait for input on it.
    pub fn spawn(&self, args: &[&str]) -> Running {
        let mut running = Running::start(&mut self.command(args));
        if matches!(args.first(), Some(&("ask" | "work"))) {
            running.close_stdin();
        }
        running
    }

    pub async fn run(&self, args: &[&str]) -> Finished {
        self.run_with_stdin(args, "").await
    }

    pub async fn run_with_stdin(&self, args: &[&str], input: impl AsRef<[u8]>) -> Finished {
        let mut running = Running::start(&mut self.command(args));
        running.write(input).await;
        running.close_stdin();
        running.finish().await
    }

    /// Runs a command with `--json`, and expects it to succeed.
    pub async fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).await.ok().json()
    }

    /// Asks without waiting, and returns the task's id.
    pub async fn ask(&self, prompt: &str) -> String {
        let asked = self.run_with_stdin(&["ask", "--detach"], prompt).await;
        asked.ok().stdout.trim().into()
    }

    /// The daemon that is listening now.
    pub fn daemon(&self) -> Option<DaemonInfo> {
        let recorded = fs::read(self.home.daemon_info()).ok()?;
        serde_json::from_slice(&recorded)
            .ok()
            .filter(|_| self.daemon_lives())
    }

    fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.home.logs().join("handoff.log")).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    fn daemon_lives(&self) -> bool {
        File::open(self.home.daemon_lock())
            .is_ok_and(|lock| lock.try_lock_shared().map(|()| lock.unlock()).is_err())
    }

    /// Starts the daemon unless it is running.
    pub async fn start_daemon(&self) -> DaemonInfo {
        self.run(&["list"]).await.ok();
        self.daemon().expect("a daemon")
    }

    /// `kill -9`. Returns the pid once that daemon is gone; a waiter may already have started the next.
    pub async fn kill_daemon(&self) -> u32 {
        let pid = self.daemon().expect("a daemon to kill").pid;
        signal(pid as i32, libc::SIGKILL);
        let gone = async || {
            self.daemon()
                .is_none_or(|now| now.pid != pid)
                .then_some(pid)
        };
        eventually("the daemon to die", gone).await
    }

    /// Waits for someone else to start a daemon.
    pub async fn daemon_started(&self) -> DaemonInfo {
        eventually("a daemon to start", async || self.daemon()).await
    }

    /// The running daemon's URL and token.
    pub fn api_address(&self) -> (String, String) {
        let port = self.daemon().expect("a daemon").port;
        let token = fs::read_to_string(self.home.token()).unwrap();
        (format!("http://127.0.0.1:{port}"), token.trim().into())
    }

    /// For a queue that runs in this process. It lets every task through.
    pub fn link_without_tunnel(&self) -> handoff_tunnel::Link {
        let status = tokio::sync::watch::channel(Default::default()).1;
        let tunnel = handoff_tunnel::Tunnel::unsupervised(status);
        handoff_tunnel::Link::new(self.home.clone(), tunnel, 0)
    }

    /// Typed calls to the running daemon, from this process. It does not follow a restart.
    pub fn api(&self) -> Client {
        let (url, token) = self.api_address();
        Client::remote(&url, &token).unwrap()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The daemon's log ends:\n{}", self.log_tail());
        }
        if self.daemon_lives() {
            let mut stop = self.command(&["stop"]);
            let _ = stop.env_remove("HANDOFF_URL").as_std_mut().output();
        }
        if let Some(stuck) = self
            .daemon()
            .filter(|daemon| daemon.pid != std::process::id())
        {
            signal(stuck.pid as i32, libc::SIGKILL);
        }
    }
}
