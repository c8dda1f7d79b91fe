//! `handoff demo`: what it shows, and that it leaves nothing behind.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{Pty, Rig, Running, assert_has, chrome, eventually, signal, within};

/// A user whose own settings would all break the demo.
struct User {
    rig: Rig,
    /// Their `TMPDIR`. The demo would pass over a long one, such as macOS gives.
    scratch: TempDir,
}

impl User {
    fn with_browser(browser: PathBuf) -> Self {
        let (mut rig, scratch) = (Rig::new(), TempDir::new_in("/tmp").unwrap());
        let nowhere = format!("http://127.0.0.1:{}", rig.connector_port.number);
        fs::write(rig.home.config(), "not TOML").unwrap();
        rig.env.extend([
            ("CHATGPT_MCP_CHROME_PATH", browser.into()),
            ("TMPDIR", scratch.path().into()),
            ("HANDOFF_URL", nowhere.clone().into()),
            ("CHATGPT_CDP_ENDPOINT", nowhere.into()),
            ("HANDOFF_REMOTE_MCP_PORT", "not a port".into()),
        ]);
        Self { rig, scratch }
    }

    /// One whose browser is this shell script.
    fn with_script(script: &str) -> Self {
        let mut user = Self::with_browser(PathBuf::new());
        let path = user.rig.folder("bin").join("browser");
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        user.rig.env.insert("CHATGPT_MCP_CHROME_PATH", path.into());
        user
    }

    /// How many processes run in the demo's folder.
    fn processes(&self) -> usize {
        let scratch = self.scratch.path();
        let Ok(entries) = fs::read_dir("/proc") else {
            // macOS lists no working folders, but their variables name the folder too.
            let ps = std::process::Command::new("ps").arg("-AEww").output();
            let listing = String::from_utf8_lossy(&ps.unwrap().stdout).into_owned();
            let home = format!("HOME={}", scratch.display());
            return listing.lines().filter(|line| line.contains(&home)).count();
        };
        let folders =
            entries.filter_map(|entry| fs::read_link(entry.ok()?.path().join("cwd")).ok());
        folders.filter(|folder| folder.starts_with(scratch)).count()
    }

    async fn assert_nothing_is_left(&self) {
        let gone = async || (self.processes() == 0).then_some(());
        eventually("the demo's processes to end", gone).await;
        let names = |folder: &Path| -> Vec<_> {
            let entries = fs::read_dir(folder).unwrap();
            entries.map(|entry| entry.unwrap().file_name()).collect()
        };
        let home = Path::new(&self.rig.env["HOME"]);
        for folder in [self.scratch.path(), &self.rig.workspace, home] {
            assert_eq!(names(folder), [""; 0], "in {}", folder.display());
        }
        assert_eq!(names(self.rig.home.root()), ["config.toml"]);
    }
}

#[tokio::test]
async fn it_shows_a_whole_handoff_and_says_that_chatgpt_is_simulated() {
    let user = User::with_browser(chrome::program());
    let finished = user.rig.run(&["demo"]).await.ok();
    let mut rest = finished.stdout.as_str();
    for part in [
        "ChatGPT is simulated",
        " ms  daemon   started a headless browser",
        "handoff_create_task",
        "TASK_ID=ho_",
        "post-tool tied the task",
        "handoff_submit_result",
        "completed. Call handoff_get_result",
        "This answer is simulated",
        "`transfer.rs`",
    ] {
        assert_has(rest, part);
        rest = rest.split_once(part).unwrap().1;
    }
    assert_eq!(finished.stderr, "");
    user.assert_nothing_is_left().await;
}

#[tokio::test]
async fn setup_is_rehearsed_without_touching_the_users_files() {
    let user = User::with_browser(chrome::program());
    let said = user.rig.run(&["demo", "--setup"]).await.ok().stdout;
    for part in [
        "~/.cursor/hooks.json",
        "Handoff works.",
        "Nothing is broken.",
    ] {
        assert_has(&said, part);
    }
    user.assert_nothing_is_left().await;
}

#[tokio::test]
async fn on_a_terminal_the_rehearsal_asks_and_can_read_the_page() {
    let user = User::with_browser(chrome::program());
    let mut demo = Pty::start(user.rig.command(&["demo", "--setup"]));
    // Enter takes each default, however many coding agents this machine has.
    demo.answers("Choose [1]:", &format!("2{}", "\n".repeat(12)))
        .await;
    let screen = demo.shows("That was a rehearsal").await;
    assert_has(
        &screen,
        "the greater risk to your account.\r\n\r\nRepositories",
    );
    assert_has(&screen, "read off the page");
    assert_eq!(demo.exits().await, Some(0));
}

#[tokio::test]
async fn ctrl_c_with_a_task_under_way_leaves_nothing() {
    let user = User::with_browser(chrome::program());
    let mut demo = user.rig.command(&["demo"]).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    while let Some(line) = within("a step", lines.next_line()).await.unwrap() {
        if line.contains("called handoff_create_task") {
            signal(demo.id().unwrap() as i32, libc::SIGINT);
        }
    }
    // On a busy machine the demo may finish before the signal is sent.
    let code = demo.wait().await.unwrap().code();
    assert!(matches!(code, Some(130 | 0)), "{code:?}");
    user.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_signal_ends_a_browser_that_is_still_starting() {
    let user = User::with_script(r#"touch "$HOME/started"; sleep 600"#);
    let demo = Running::start(&mut user.rig.command(&["demo"]));
    eventually("the browser to start", async || {
        let sandbox = fs::read_dir(user.scratch.path()).ok()?.next()?.ok()?;
        sandbox.path().join("started").exists().then_some(())
    })
    .await;
    assert!(user.processes() >= 2, "the daemon and the browser");
    signal(demo.pid, libc::SIGTERM);
    demo.finish().await.fails(143, "Interrupted");
    user.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_broken_browser_is_quoted_and_leaves_nothing() {
    let user = User::with_script("echo 'libnss3.so is missing' >&2; exit 127");
    let finished = user.rig.run(&["demo"]).await;
    finished.fails(1, "libnss3.so is missing");
    user.assert_nothing_is_left().await;
}

#[tokio::test]
async fn a_missing_browser_is_an_error_before_any_step() {
    let user = User::with_browser("/no/such/chrome".into());
    let finished = user.rig.run(&["demo"]).await;
    let finished = finished.fails(1, "/no/such/chrome is not a program");
    assert_has(&finished.stderr, "Install Chrome or Chromium");
    assert_eq!(finished.stdout, "");
    user.assert_nothing_is_left().await;
}
