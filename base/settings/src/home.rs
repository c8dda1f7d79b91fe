//! The paths in Handoff's home folder.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use handoff_protocol::keys::KeyName;
use sha2::{Digest, Sha256};
use strum::EnumIter;

/// The files and folders that only one crate uses. They are listed here so that `uninstall --purge`
/// finds them.
#[derive(Debug, Clone, Copy, EnumIter)]
pub enum Kept {
    ApiChats,
    /// The databases as they were before a migration.
    Backups,
    BrowserLog,
    ChatGptVisits,
    CloudflaredConfig,
    CodexChats,
    /// A second login of Codex, for a user whose first one is in the keyring.
    CodexLogin,
    /// The private home of each running Codex.
    CodexRuns,
    /// The browsers that are signed in to the dashboard, and its port.
    Dashboard,
    HookClaims,
    /// Exists once chatgpt-mcp has been imported.
    Imported,
    MacosChats,
    MacosLabels,
    /// What each patch replaced.
    Patches,
    /// The user's own model and effort, while a task's are in their place.
    Picker,
    /// The copy of the binary that an install from npm keeps, and its version.
    ProgramCopy,
    /// Protected names that appeared while a command ran.
    Quarantine,
    RemoteDaemon,
    /// Reserved disk space, which is released so that work can still be stopped on a full disk.
    Reserve,
    /// The records needed to clean up after commands if the daemon is killed.
    Scratch,
    Sessions,
    /// A git repository for each folder that chats have changed.
    Snapshots,
    StartLock,
    Tabs,
    TunnelClientUrl,
    /// The settings' variables of the last daemon, for the next one after a crash or an upgrade.
    Variables,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// `root` is absolute, as the daemon does not share its client's working folder.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self(root.into())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    /// Creates the folders that are missing, for their owner alone.
    pub fn create(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(true);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        [
            self.path(Kept::Sessions),
            self.path(Kept::Patches),
            self.logs(),
            self.pending_markers(),
        ]
        .iter()
        .try_for_each(|folder| builder.create(folder))
    }

    pub fn path(&self, kept: Kept) -> PathBuf {
        self.0.join(match kept {
            Kept::ApiChats => "data/api-chats",
            Kept::Backups => "data/backups",
            Kept::BrowserLog => "run/browser.log",
            Kept::ChatGptVisits => "data/chatgpt-visits.json",
            Kept::CloudflaredConfig => "run/cloudflared.yml",
            Kept::CodexChats => "data/codex-chats",
            Kept::CodexLogin => "data/codex-login",
            Kept::CodexRuns => "run/codex",
            Kept::Dashboard => "data/dashboard.json",
            Kept::HookClaims => "hook-claims",
            Kept::Imported => "data/imported",
            Kept::MacosChats => "data/macos-chats.json",
            Kept::MacosLabels => "macos-labels.toml",
            Kept::Patches => "data/patches",
            Kept::Picker => "data/picker.json",
            Kept::ProgramCopy => "data/bin",
            Kept::Quarantine => "data/quarantine",
            Kept::RemoteDaemon => "remote.json",
            Kept::Reserve => "data/reserve",
            Kept::Scratch => "run/scratch",
            Kept::Sessions => "data/sessions",
            Kept::Snapshots => "data/snapshots",
            Kept::StartLock => "run/start.lock",
            Kept::Tabs => "run/tabs",
            Kept::TunnelClientUrl => "run/tunnel-client.url",
            Kept::Variables => "run/variables.json",
        })
    }

    /// Chrome's profile folder, unless the settings name another.
    pub fn browser_profile(&self) -> PathBuf {
        self.0.join("chrome-profile")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn selectors(&self) -> PathBuf {
        self.0.join("selectors.toml")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("data/broker.sqlite")
    }

    pub fn sessions_database(&self) -> PathBuf {
        self.path(Kept::Sessions).join("sessions.sqlite")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// The local API's bearer token.
    pub fn token(&self) -> PathBuf {
        self.0.join("token")
    }

    /// The file of a stored key. Its content changes whenever the key does, even if the key itself is in the keyring.
    pub fn key_file(&self, name: KeyName) -> PathBuf {
        self.0.join(format!("{name}-key"))
    }

    /// The folder for locks and other files that matter only while programs run.
    pub fn run(&self) -> PathBuf {
        self.0.join("run")
    }

    /// Locked by the daemon for as long as it lives.
    pub fn daemon_lock(&self) -> PathBuf {
        self.run().join("daemon.lock")
    }

    /// Holds a [`handoff_protocol::api::DaemonInfo`] once the daemon is listening. A crash leaves it behind.
    pub fn daemon_info(&self) -> PathBuf {
        self.run().join("daemon.json")
    }

    /// Exists from `handoff stop` until the next start, so that waiters do not undo the stop.
    pub fn stopped_marker(&self) -> PathBuf {
        self.run().join("stopped")
    }

    pub fn pending_markers(&self) -> PathBuf {
        self.run().join("pending")
    }

    /// Exists while a coding agent's conversation has work pending, so that its hook knows without a daemon.
    pub fn pending_marker(&self, conversation: &str) -> PathBuf {
        self.pending_markers()
            .join(hex::encode(Sha256::digest(conversation)))
    }
}

/// Replaces a file in one durable step, readable by its owner alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
