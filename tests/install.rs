//! What an install brings, and what an upgrade must not break.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use handoff_protocol::api::VERSION;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{
    Era, Finished, Mcp, Rig, Running, assert_has, post_tool_payload, stop_payload,
};

#[derive(Clone, Copy)]
enum Layout {
    /// As `cargo install` does it: a new file is moved over the old.
    InPlace,
    /// As Homebrew does it: a link moves to the new version's folder, and the old one is deleted.
    Linked,
    /// As `Linked`, but in npm's folder, which may be deleted at any time.
    Npm,
}

struct Installation {
    layout: Layout,
    program: PathBuf,
    cellar: PathBuf,
    rig: Rig,
}

/// As long as ours, so that it fits in its place in the binary.
fn older_version() -> String {
    VERSION.replace(|digit: char| digit.is_ascii_digit(), "0")
}

impl Installation {
    async fn of(version: &str, layout: Layout) -> Self {
        let mut rig = Rig::new();
        let bin = rig.folder("my tools");
        let path = format!("{}:{}", bin.display(), rig.env["PATH"].display());
        rig.env.insert("PATH", path.into());
        let installation = Self {
            layout,
            program: bin.join("handoff"),
            cellar: rig.folder(match layout {
                Layout::Npm => "node_modules",
                _ => "cellar",
            }),
            rig,
        };
        installation.install(version).await;
        installation
    }

    /// Another version is this binary with its version number overwritten. A child writes it, as
    /// a file that this process has open for writing can be held busy by another test's fork.
    async fn install(&self, version: &str) {
        let earlier: Vec<_> = fs::read_dir(&self.cellar).unwrap().collect();
        let folder = tempfile::tempdir_in(&self.cellar).unwrap().keep();
        let file = folder.join("handoff");
        let script = r#"perl -0777 -pe "s/\Q$2\E/$3/g" "$0" > "$1" && chmod +x "$1" &&
            if [ "$(uname)" = Darwin ]; then codesign --force --sign - "$1"; fi"#;
        let mut shell = self.rig.program(Path::new("sh"));
        shell.args(["-c", script, env!("CARGO_BIN_EXE_handoff")]);
        shell.arg(&file).args([VERSION, version]);
        Running::start(&mut shell).finish().await.ok();
        let arriving = match self.layout {
            Layout::InPlace => file,
            Layout::Linked | Layout::Npm => {
                symlink(&file, folder.join("link")).unwrap();
                folder.join("link")
            }
        };
        fs::rename(arriving, &self.program).unwrap();
        for folder in earlier {
            fs::remove_dir_all(folder.unwrap().path()).unwrap();
        }
    }

    /// By its bare name, as from a terminal.
    async fn run(&self, args: &[&str]) -> Finished {
        let mut command = self.rig.program(Path::new("handoff"));
        Running::start(command.args(args)).finish().await.ok()
    }

    fn cursor_file(&self, name: &str) -> Value {
        let path = Path::new(&self.rig.env["HOME"]).join(".cursor").join(name);
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    /// Runs a hook from the command line that setup wrote.
    async fn hook(&self, event: &str, payload: &Value) -> Running {
        let hooks = self.cursor_file("hooks.json");
        let line = hooks["hooks"][event][0]["command"].as_str().unwrap();
        let mut shell = self.rig.program(Path::new("sh"));
        let mut hook = Running::start(shell.args(["-c", line]));
        hook.write(payload.to_string()).await;
        hook
    }

    /// Starts the server from the entry that setup wrote.
    async fn mcp(&self) -> Mcp {
        let servers = self.cursor_file("mcp.json");
        let mut servers = servers["mcpServers"].as_object().unwrap().values();
        let server = servers.next().unwrap();
        let args: Vec<String> = serde_json::from_value(server["args"].clone()).unwrap();
        let program = Path::new(server["command"].as_str().unwrap());
        Mcp::start(self.rig.program(program).args(args), Era::Initialize).await
    }

    /// Of two stop hooks, the one that has displaced the other is known to be waiting.
    async fn waiting_hook(&self, id: &str) -> Running {
        let (created, stop) = (post_tool_payload("chat", id), stop_payload("chat"));
        self.hook("postToolUse", &created).await.hook_reply().await;
        let mut first = self.hook("stop", &stop).await;
        let mut second = self.hook("stop", &stop).await;
        tokio::select! {
            _ = first.exits() => second,
            _ = second.exits() => first,
        }
    }
}

async fn upgrade_in_the_middle_of_a_handoff(layout: Layout) {
    let installed = Installation::of(&older_version(), layout).await;
    let rig = &installed.rig;
    let setup = ["setup", "--hosts-only", "--yes", "--host", "cursor"];
    installed.run(&setup).await;
    let old_server = installed.mcp().await;
    let id = old_server.create("before", json!({})).await;
    let old_hook = installed.waiting_hook(&id).await;
    let urls = installed.run(&["connector-url", "--json"]).await.json();
    let chatgpt = crate::support::Connector {
        url: urls["local"].as_str().unwrap().into(),
        era: Era::Discover,
    };
    chatgpt.fetch(&id).await;
    assert_eq!(rig.daemon().unwrap().version, older_version());

    installed.install(VERSION).await;
    let task = installed.run(&["show", &id, "--json"]).await.json();
    assert_eq!(task["status"], "PROCESSING");
    let daemon = rig.daemon().unwrap();
    assert_eq!(daemon.version, VERSION);
    chatgpt.submit(&id, "across versions").await.unwrap();
    assert_has(&old_hook.followup().await.unwrap(), &id);
    assert_eq!(old_server.answer(&id).await, "across versions");
    assert_eq!(rig.daemon(), Some(daemon));

    // The old server's own file is gone, so the daemon that it starts is the new one.
    rig.kill_daemon().await;
    let id = old_server.create("after", json!({})).await;
    assert_eq!(rig.daemon().unwrap().version, VERSION);
    let new_hook = installed.waiting_hook(&id).await;
    chatgpt.answer(&id, "same entries").await;
    assert_has(&new_hook.followup().await.unwrap(), &id);
    assert_eq!(installed.mcp().await.answer(&id).await, "same entries");
}

#[tokio::test]
async fn an_upgrade_in_place_loses_nothing() {
    upgrade_in_the_middle_of_a_handoff(Layout::InPlace).await;
}

#[tokio::test]
async fn an_upgrade_that_moves_a_link_loses_nothing() {
    upgrade_in_the_middle_of_a_handoff(Layout::Linked).await;
}

#[tokio::test]
async fn an_upgrade_from_npm_loses_nothing() {
    upgrade_in_the_middle_of_a_handoff(Layout::Npm).await;
}

#[tokio::test]
async fn the_copy_from_npm_serves_the_login_service_and_is_not_downgraded() {
    let mut installed = Installation::of(VERSION, Layout::Npm).await;
    for manager in ["systemctl", "launchctl"] {
        installed
            .rig
            .install_script(manager, crate::setup::service::MANAGER);
    }
    let copy = installed.rig.home.root().join("data/bin/handoff");
    installed.run(&["service", "install"]).await;
    let status = installed.run(&["service", "status", "--json"]).await.json();
    let unit = fs::read_to_string(status["service"]["path"].as_str().unwrap()).unwrap();
    assert_has(&unit, copy.to_str().unwrap());

    // As after switching to a Node.js version that has an older Handoff.
    installed.install(&older_version()).await;
    installed.run(&["uninstall", "--yes"]).await;
    let version = Running::start(installed.rig.program(&copy).arg("--version"));
    assert_has(&version.finish().await.ok().stdout, VERSION);

    installed.run(&["uninstall", "--yes", "--purge"]).await;
    assert!(!copy.exists());
}

#[tokio::test]
async fn a_new_build_under_the_same_version_replaces_the_daemon_once() {
    let installed = Installation::of(VERSION, Layout::InPlace).await;
    let serving = async || {
        installed.run(&["list"]).await;
        installed.rig.daemon().unwrap().pid
    };
    let first = serving().await;
    assert_eq!(serving().await, first);
    installed.install(VERSION).await;
    let second = serving().await;
    assert_ne!(second, first);
    assert_eq!(serving().await, second);

    let tomorrow = SystemTime::now() + Duration::from_secs(24 * 60 * 60);
    let program = File::open(&installed.program).unwrap();
    program.set_modified(tomorrow).unwrap();
    assert_eq!(serving().await, second);
}

/// The names in the groups of `--help`.
async fn commands(rig: &Rig) -> Vec<String> {
    let help = rig.run(&["--help"]).await.ok().stdout;
    let listed = help.lines().skip_while(|line| *line != "Everyday:");
    let names: Vec<String> = listed
        .take_while(|line| *line != "Options:")
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect();
    assert!(names.contains(&"ask".into()), "{help}");
    names
}

#[tokio::test]
async fn the_man_page_describes_every_command() {
    let rig = Rig::new();
    let page = rig.run(&["man"]).await.ok().stdout.replace("\\-", "-");
    assert_has(&page, ".TH HANDOFF 1");
    for name in commands(&rig).await {
        assert_has(&page, &format!("\\fBhandoff {name}"));
    }
    assert_has(&page, "-f, --file <GLOB>");
    assert_has(&page, "second_opinion");
    assert!(!page.contains("--background"));
    assert_eq!(rig.daemon(), None);
}

#[tokio::test]
async fn bash_completes_commands_flags_and_choices() {
    let rig = Rig::new();
    let script = rig.run(&["completions", "bash"]).await.ok().stdout;
    rig.write("handoff.bash", script);
    let complete = r#". ./handoff.bash; COMP_WORDS=(handoff "$@"); COMP_CWORD=$#
        _handoff handoff "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        (&["canc"][..], "cancel"),
        (&["ask", "--fol"], "--follow-up"),
        (&["ask", "--type", "code"], "code_review"),
    ] {
        let mut bash = rig.program(Path::new("bash"));
        bash.args(["-c", complete, "bash"]).args(typed);
        let reply = Running::start(&mut bash).finish().await.ok();
        assert_eq!(reply.stdout.trim(), offered);
    }
}

#[tokio::test]
async fn every_shell_is_told_of_every_command() {
    let rig = Rig::new();
    let commands = commands(&rig).await;
    for shell in ["zsh", "fish", "PowerShell", "elvish"] {
        let script = rig.run(&["completions", shell]).await.ok().stdout;
        for name in &commands {
            assert_has(&script, name);
        }
    }
    rig.run(&["completions", "tcsh"]).await.fails(2, "bash");
}

#[tokio::test]
async fn the_formula_pairs_each_archive_with_its_own_checksum() {
    let rig = Rig::new();
    let formula = async |repository: &str| {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../packaging/formula");
        let mut command = rig.program(&script);
        Running::start(command.args([repository, "1.2.3", "."]))
            .finish()
            .await
    };
    let repository = "https://forge.example/a/b";
    let archives = [
        "aarch64-apple-darwin",
        "x86_64-apple-darwin",
        "aarch64-unknown-linux-gnu",
        "x86_64-unknown-linux-gnu",
    ]
    .map(|target| format!("handoff-1.2.3-{target}.tar.gz"));
    for archive in &archives {
        assert_eq!(formula(repository).await.fails(1, archive).stdout, "");
        rig.write(archive, archive);
    }
    let ruby = formula(repository).await.ok().stdout;
    for archive in &archives {
        let sum = hex::encode(Sha256::digest(archive));
        let url = format!("{repository}/releases/download/v1.2.3/{archive}");
        assert_has(&ruby, &format!("url \"{url}\"\n      sha256 \"{sum}\""));
    }
    formula("https://forge.example/#{1}").await.fails(2, "URL");
}
