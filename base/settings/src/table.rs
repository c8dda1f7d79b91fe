//! Every setting, once. An entry gives the setting's field in [`Settings`], its key in
//! `config.toml`, its variables, and its row in `docs/settings.md`:
//!
//! ```text
//! /// The text for the manual. The dashboard shows it up to the first `.`, `:` or `;`
//! name: Type = default, parse parse::function,
//!     variables ["FIRST", "SECOND"] in SECONDS, read AT_START;
//! ```
//!
//! Everything after the parser is optional. `in SECONDS` is the unit of a bare number in a variable.
//! `read AT_START` marks a setting that a running daemon does not take up.

use std::{path::PathBuf, time::Duration};

use handoff_protocol::{
    Effort,
    settings::{BackendKind, Right, TunnelKind},
};

use crate::{
    choices::*,
    parse::{self, Show},
    row::{AT_START, Row, settings},
};

const MILLISECONDS: Duration = Duration::from_millis(1);
const SECONDS: Duration = Duration::from_secs(1);

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn minutes(count: u64) -> Duration {
    seconds(count * 60)
}

settings! {
    chat: ChatSettings {
        /// How tasks reach ChatGPT: `browser`, [`macos`](macos.md), [`api`](api.md),
        /// [`codex`](codex.md), or `manual` to paste them yourself
        backend: BackendKind = BackendKind::Browser, parse parse::choice::<BackendKind>;

        /// Where a task goes that asks for Pro or deep research, if `chat.backend` has neither
        pro_backend: Option<BackendKind> = None, parse parse::choice::<BackendKind>;

        /// Where an unsent task goes while ChatGPT is limited or logged out: `none`, or `api`
        fallback: Fallback = Fallback::None, parse parse::choice::<Fallback>;

        /// The ChatGPT app to mention on every message
        app: Option<String> = None, parse parse::name;

        /// How answers come back: `mcp` (the connector), `page` (read off the page), or `auto` (the
        /// page when the connector cannot work)
        reply: ReplyMode = ReplyMode::Mcp, parse parse::choice::<ReplyMode>;

        /// Whether tasks share a chat: `never`, or `workspace` for one chat per workspace
        reuse: Reuse = Reuse::Never, parse parse::choice::<Reuse>;

        /// How many chats work at once, 1 to 8
        workers: usize = 2, parse parse::count::<usize, 1, 8>;

        /// The least time between two messages, across all chats
        min_send_gap: Duration = seconds(5), parse parse::duration;

        /// The model for a task that names none. Unset: as the page has it
        model: Option<String> = None, parse parse::name;

        /// The effort for a task that names none: `instant`, `medium`, `high`, `extra_high` or
        /// `pro`
        effort: Option<Effort> = None, parse parse::choice::<Effort>;

        /// The most Pro messages that Handoff sends in any 7 days, 0 to 10,000; see [the
        /// allowance](asking.md#the-pro-allowance)
        pro_per_week: Option<u32> = None, parse parse::count::<u32, 0, 10_000>;

        /// Where new chats start: ChatGPT's home, a Project or a custom GPT
        url: String = "https://chatgpt.com/".into(), parse parse::page_url,
            variables ["CHATGPT_URL"];

        /// A saved chat that all tasks share, one at a time. The address holds `/c/<id>`
        worker_url: Option<String> = None, parse parse::chat_url,
            variables ["CHATGPT_WORKER_URL"];

        /// How many tasks a reused chat takes before a new one begins, 1 to 10,000
        max_tasks_per_chat: u32 = 20, parse parse::count::<u32, 1, 10_000>,
            variables ["HANDOFF_MAX_TASKS_PER_CHAT"];

        /// The pause after the first, second and each later throttle. In the variable, commas
        /// separate them
        backoff: Vec<Duration> = vec![minutes(5), minutes(15), minutes(30)], parse parse::durations,
            variables ["RATE_LIMIT_BACKOFF_MS"] in MILLISECONDS;

        /// Repositories that are never sent, as a list of whole paths or names of folders
        deny: Vec<String> = Vec::new(), parse parse::repositories;
    } + {
        /// No setting says how tasks are to reach a model, so `backend` is only the default.
        is_unchosen: bool,
    }

    #[derive(Copy)]
    timeouts: Timeouts {
        /// How long ChatGPT's page may take to list the app; see [the
        /// app](connecting.md#the-app-and-approvals)
        app_list: Duration = seconds(20), parse parse::deadline;

        /// From the click to the message showing in the chat
        receipt: Duration = seconds(10), parse parse::deadline;

        /// How long ChatGPT may take to save a message. Only then does a reload prove it absent
        save: Duration = minutes(1), parse parse::deadline;

        /// From the send to ChatGPT fetching the task
        fetch: Duration = minutes(15), parse parse::deadline,
            variables ["DISPATCH_APPROVAL_TIMEOUT_MS"] in MILLISECONDS;

        /// From the fetch to the answer; also the longest wait for an approval
        answer: Duration = minutes(180), parse parse::deadline,
            variables ["DISPATCH_HARD_TIMEOUT_MS"] in MILLISECONDS;

        /// How long a finished turn must stay finished to be believed
        turn_end: Duration = seconds(4), parse parse::duration;

        /// How long a chat's tab stays open after its last task
        idle_tab: Duration = minutes(1), parse parse::duration;

        /// How long a Chrome that Handoff starts stays open unused by a task or a person
        idle_browser: Duration = minutes(15), parse parse::deadline;

        /// How long a stop hook waits. Unset: as long as its host allows, which setup makes 14 days
        hook: Option<Duration> = None, parse parse::duration,
            variables ["HANDOFF_WAIT_TIMEOUT"] in SECONDS;
    }

    browser: BrowserSettings {
        /// Which Chrome to use: `launch` (on a profile of its own), `everyday` (yours, through its
        /// consent toggle), or an `http://` or `ws://` debugging address
        endpoint: BrowserEndpoint = BrowserEndpoint::Launch, parse parse::endpoint,
            variables ["CHATGPT_CDP_ENDPOINT"];

        /// The Chrome program to start. Unset: the first of Chrome, Chromium, Edge and Brave that
        /// is installed
        path: Option<PathBuf> = None, parse parse::program,
            variables ["CHATGPT_MCP_CHROME_PATH", "CHROME_BIN"];

        /// Chrome's profile folder. Unset: `chrome-profile` in the home, a folder under `~/snap`
        /// for a snap, or Chrome's own for `everyday`
        profile: Option<PathBuf> = None, parse parse::path,
            variables ["CHATGPT_CDP_USER_DATA_DIR"];

        /// The debugging port of a Chrome that Handoff starts. Unset or 0: a free one
        port: Option<u16> = None, parse parse::fixed_port,
            variables ["CHATGPT_CDP_PORT"];

        /// More flags for a Chrome that Handoff starts, as a list
        args: Vec<String> = Vec::new(), parse parse::flags;

        /// Have a Chrome that Handoff starts ask you before it lets a program in. Unset: [where
        /// other people have accounts](browser.md#on-a-shared-machine)
        consent: Option<bool> = None, parse parse::switch;
    }

    connector: ConnectorSettings {
        /// The port that your tunnel forwards to. 0: a free one
        port: u16 = 8790, parse parse::port,
            variables ["HANDOFF_REMOTE_MCP_PORT"], read AT_START;

        /// Your tunnel's address, with no path
        public_url: Option<String> = None, parse parse::origin;
    }

    tunnel: TunnelSettings {
        /// The tunnel that the daemon keeps running: `none`, `openai`, `cloudflared`,
        /// `cloudflared-quick` or `ngrok`. See [Tunnels](tunnels.md)
        kind: TunnelKind = TunnelKind::None, parse parse::choice::<TunnelKind>;

        /// The tunnel's program. Unset: its usual name, on `PATH`
        program: Option<PathBuf> = None, parse parse::program;

        /// The id of your OpenAI tunnel
        id: Option<String> = None, parse parse::tunnel_id,
            variables ["CONTROL_PLANE_TUNNEL_ID"];

        /// Have cloudflared use TCP, for a network that blocks UDP
        http2: bool = false, parse parse::switch;
    }

    macos: MacosSettings {
        /// Which desktop app to use: `auto`, `current` or `classic`
        app: DesktopApp = DesktopApp::Auto, parse parse::choice::<DesktopApp>;
    }

    api: ApiSettings {
        /// The address of an OpenAI-compatible API
        base_url: String = "https://openrouter.ai/api/v1".into(), parse parse::base_url;

        /// The API's model for a task that names none
        model: Option<String> = None, parse parse::name;

        /// Offer the model the connector's tools
        tools: bool = true, parse parse::switch;

        /// How often the model may call tools for one task, 1 to 1,000
        max_tool_rounds: u32 = 50, parse parse::count::<u32, 1, 1_000>;

        /// How long a reply may send nothing at all
        stall: Duration = minutes(5), parse parse::deadline;
    }

    codex: CodexSettings {
        /// The Codex program, if it is not on the daemon's `PATH`
        path: Option<PathBuf> = None, parse parse::program;

        /// Codex's own folder, if it is neither `CODEX_HOME` nor `~/.codex`
        home: Option<PathBuf> = None, parse parse::path;

        /// Codex's model for a task that names none, if not its usual one
        model: Option<String> = None, parse parse::name;

        /// Codex's effort for a task that names none, if not its usual one
        effort: Option<Effort> = None, parse parse::choice::<Effort>;
    }

    workbench: WorkbenchSettings {
        /// The folders that chats may use, as a list of up to 32 whole paths. See [Project
        /// access](workbench.md)
        roots: Vec<PathBuf> = Vec::new(), parse parse::roots;

        /// What chats may do, as a list: `read`, `write`, `command`, `network`, `download`,
        /// `agents`, `screen`, `control`, `clipboard`
        allow: Vec<Right> = vec![Right::Read], parse parse::rights;

        /// What a chat gets that you began by hand: `ask`, `allow` (all roots) or `deny`
        unbound: Unbound = Unbound::Ask, parse parse::choice::<Unbound>;

        /// Let chats change nothing, and end their commands. Either source turns it on
        read_only: bool = false, parse parse::switch,
            variables ["HANDOFF_READ_ONLY"];

        /// Confine commands
        sandbox: bool = true, parse parse::switch;

        /// Key and environment files that are not hidden, as a list of globs such as `tests/*.pem`
        reveal: Vec<String> = Vec::new(), parse parse::globs;

        /// More folders that confined commands may read, or single files
        readable: Vec<PathBuf> = Vec::new(), parse parse::folders;

        /// More variables that commands inherit, by name. Handoff's own keys never are
        env: Vec<String> = Vec::new(), parse parse::variables;

        /// The most that a chat may save as one file, or return with one answer, in MiB, 1 to 256
        download_mb: u32 = 20, parse parse::count::<u32, 1, 256>;
    } + {
        /// The daemon's own variable turned `read_only` on. New tasks store this, because the next
        /// daemon may not have the variable.
        read_only_by_variable: bool,
        /// `config.toml` has a mistake, so what the user allows is unknown.
        unreadable: bool,
    }

    #[derive(Copy)]
    record: RecordSettings {
        /// How long a session is kept after its last use, up to 3,650. 0: for good
        days: u32 = 30, parse parse::count::<u32, 0, 3_650>;

        /// The most that is kept of one session, in MiB
        session_mb: u32 = 192, parse parse::count::<u32, 1, 1_000_000>;

        /// The most that is kept of all sessions, in MiB
        total_mb: u32 = 2048, parse parse::count::<u32, 1, 1_000_000>;
    }

    #[derive(Copy)]
    work: WorkSettings {
        /// How many worker chats may be awake at once, 1 to 8. See [Worker
        /// chats](work.md#worker-chats)
        agents: usize = 2, parse parse::count::<usize, 1, 8>;

        /// The estimated tokens at which work moves to a fresh chat, 10,000 to 4,000,000
        compact_at: u32 = 400_000, parse parse::count::<u32, 10_000, 4_000_000>;

        /// How long a move to a fresh chat may take. Unset: 20 minutes if you asked for it, else 6
        /// hours
        move_time: Option<Duration> = None, parse parse::deadline;

        /// The most turns of a job that names no number, 1 to 1,000
        turns: u32 = 20, parse parse::count::<u32, 1, 1_000>;

        /// The most time of a job that names none
        time: Duration = minutes(240), parse parse::deadline;

        /// Who judges a goal that has no check: another `chat`, or the `api`
        judge: Judge = Judge::Chat, parse parse::choice::<Judge>;

        /// How long a goal's check may run
        check_time: Duration = minutes(15), parse parse::deadline;
    }

    daemon: DaemonSettings {
        /// The local API's port. 0: a free one
        port: u16 = 0, parse parse::port,
            variables ["HANDOFF_HTTP_PORT"], read AT_START;

        /// Show a desktop notification when you are needed, or an answer lands with nobody waiting
        notifications: bool = true, parse parse::switch;

        /// Hold off idle sleep while a task runs
        keep_awake: bool = true, parse parse::switch;

        /// Keep secrets in the OS keyring; [not on a Mac](#secrets)
        keyring: bool = true, parse parse::switch,
            variables ["HANDOFF_KEYRING"], read AT_START;

        /// The folder of the daemon's log. Unset, or if it cannot be written: `logs` in the home
        log_dir: Option<PathBuf> = None, parse parse::path,
            variables ["LOG_DIR"], read AT_START;

        /// Write the log to standard error too
        log_stderr: bool = false, parse parse::switch,
            variables ["HANDOFF_LOG_STDERR"], read AT_START;
    }
}

impl WorkbenchSettings {
    /// Whether the connector lists the local tools. It lists all or none, as ChatGPT keeps the list.
    pub fn is_in_use(&self) -> bool {
        !self.roots.is_empty() || self.allow.contains(&Right::Agents)
    }
}
