//! The checked settings that the rooms work from. The binary resolves them; the daemon reloads them.

mod workbench;

use std::{path::PathBuf, sync::Arc, time::Duration};

use handoff_protocol::{
    Effort,
    settings::{BackendKind, TunnelKind},
};
use strum::{Display, EnumIter, EnumString};

pub use self::workbench::*;

/// Always holds the last settings that were valid.
pub type LiveSettings = tokio::sync::watch::Receiver<Arc<Settings>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub chat: ChatSettings,
    pub timeouts: Timeouts,
    pub browser: BrowserSettings,
    pub connector: ConnectorSettings,
    pub tunnel: TunnelSettings,
    pub macos: MacosSettings,
    pub api: ApiSettings,
    pub workbench: WorkbenchSettings,
    pub record: RecordSettings,
    pub work: WorkSettings,
    pub daemon: DaemonSettings,
}

/// Where an unsent task goes while ChatGPT is limited or logged out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Fallback {
    None,
    Api,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ReplyMode {
    Mcp,
    Page,
    Auto,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Reuse {
    Never,
    Workspace,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ChatSettings {
    pub backend: BackendKind,
    pub fallback: Fallback,
    /// The ChatGPT app to mention on every message.
    pub app: Option<String>,
    pub reply: ReplyMode,
    pub reuse: Reuse,
    /// 1 to 8.
    pub workers: usize,
    pub min_send_gap: Duration,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// The most Pro messages that are sent in any 7 days.
    pub pro_per_week: Option<u32>,
    /// Where new chats start: ChatGPT's home, a Project or a custom GPT.
    pub url: String,
    /// A saved conversation that all tasks share.
    pub worker_url: Option<String>,
    pub max_tasks_per_chat: u32,
    /// The pause after the first, second and each later throttle. Never empty.
    pub backoff: Vec<Duration>,
    /// Repositories that are never sent: whole paths, or names of folders.
    pub deny: Vec<String>,
}

const fn minutes(count: u64) -> Duration {
    Duration::from_secs(count * 60)
}

impl Default for ChatSettings {
    fn default() -> Self {
        Self {
            backend: BackendKind::Browser,
            fallback: Fallback::None,
            app: None,
            reply: ReplyMode::Mcp,
            reuse: Reuse::Never,
            workers: 2,
            min_send_gap: Duration::from_secs(5),
            model: None,
            effort: None,
            pro_per_week: None,
            url: "https://chatgpt.com/".into(),
            worker_url: None,
            max_tasks_per_chat: 20,
            backoff: vec![minutes(5), minutes(15), minutes(30)],
            deny: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timeouts {
    /// How long ChatGPT's page may take to list the app.
    pub app_list: Duration,
    /// From the click to the message showing in the chat.
    pub receipt: Duration,
    /// How long ChatGPT may take to save a message; only then does a reload prove it absent.
    pub save: Duration,
    /// From the send to `handoff_get_task`.
    pub fetch: Duration,
    /// From the fetch to the answer; also the longest wait for an approval.
    pub answer: Duration,
    /// How long a finished turn must stay finished to be believed.
    pub turn_end: Duration,
    /// How long a chat's tab stays open after its last task.
    pub idle_tab: Duration,
    /// How long a browser that we start stays open after a task or a person last used it.
    pub idle_browser: Duration,
    /// How long a stop hook waits. Unset: as long as its host lets it.
    pub hook: Option<Duration>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            app_list: Duration::from_secs(20),
            receipt: Duration::from_secs(10),
            save: minutes(1),
            fetch: minutes(15),
            answer: minutes(180),
            turn_end: Duration::from_secs(4),
            idle_tab: minutes(1),
            idle_browser: minutes(15),
            hook: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum BrowserEndpoint {
    /// Start the installed Chrome on a profile of its own.
    #[default]
    Launch,
    /// Attach to the user's everyday Chrome through its consent toggle.
    Everyday,
    /// Attach to this `http://` or `ws://` debugging address.
    Url(String),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct BrowserSettings {
    pub endpoint: BrowserEndpoint,
    /// Unset: found by platform.
    pub path: Option<PathBuf>,
    /// Unset: `chrome-profile` in the home, or Chrome's own folder for the everyday browser.
    pub profile: Option<PathBuf>,
    /// The debugging port of a browser that we start. Unset: a free one.
    pub port: Option<u16>,
    /// More flags for a browser that we start.
    pub args: Vec<String>,
    /// Whether a browser that we start asks the user before it lets a program in. Unset: where
    /// other people have accounts.
    pub consent: Option<bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ConnectorSettings {
    /// 0: a free one.
    pub port: u16,
    /// The origin of the user's tunnel, without a trailing slash.
    pub public_url: Option<String>,
}

impl Default for ConnectorSettings {
    fn default() -> Self {
        Self {
            port: 8790,
            public_url: None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TunnelSettings {
    pub kind: TunnelKind,
    /// Unset: the kind's usual program, on `PATH`.
    pub program: Option<PathBuf>,
    /// OpenAI's name for the tunnel.
    pub id: Option<String>,
    /// Has cloudflared use TCP, for a network that blocks UDP.
    pub http2: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum DesktopApp {
    /// Whichever is running or installed, the current app first.
    #[default]
    Auto,
    Current,
    Classic,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct MacosSettings {
    pub app: DesktopApp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ApiSettings {
    /// What `/chat/completions` is added to.
    pub base_url: String,
    pub model: Option<String>,
    /// Whether the model is offered the connector's tools.
    pub tools: bool,
    pub max_tool_rounds: u32,
    /// How long a reply may send nothing at all.
    pub stall: Duration,
}

impl Default for ApiSettings {
    fn default() -> Self {
        Self {
            base_url: "https://openrouter.ai/api/v1".into(),
            model: None,
            tools: true,
            max_tool_rounds: 50,
            stall: minutes(5),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct DaemonSettings {
    /// The local API's port. 0: a free one.
    pub port: u16,
    pub notifications: bool,
    pub keep_awake: bool,
    /// Off: secrets go in a private file in the home.
    pub keyring: bool,
    /// Unset: `logs` in the home.
    pub log_dir: Option<PathBuf>,
    pub log_stderr: bool,
}

impl Default for DaemonSettings {
    fn default() -> Self {
        Self {
            port: 0,
            notifications: true,
            keep_awake: true,
            keyring: true,
            log_dir: None,
            log_stderr: false,
        }
    }
}
