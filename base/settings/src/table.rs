//! Every setting, once. The defaults are those of [`Settings`].

use std::time::Duration;

use handoff_protocol::{
    Effort,
    settings::{BackendKind, TunnelKind},
};

use super::{
    value::{self, Input, Problem, Show},
    workbench,
};
use crate::{DesktopApp, Fallback, Judge, ReplyMode, Reuse, Settings, Unbound};

pub(super) struct Row {
    pub key: &'static str,
    /// The first that is set wins.
    pub variables: &'static [&'static str],
    /// What a bare number counts in a variable that holds a duration.
    pub variable_unit: Option<Duration>,
    pub description: &'static str,
    pub apply: fn(&mut Settings, &Input) -> Result<(), Problem>,
    pub show: fn(&Settings) -> String,
}

const MILLISECONDS: Duration = Duration::from_millis(1);
const SECONDS: Duration = Duration::from_secs(1);

macro_rules! rows {
    (@unit) => { None };
    (@unit $unit:ident) => { Some($unit) };
    ($($table:ident.$name:ident $variables:tt $(in $unit:ident)?: $parse:expr, $description:literal;)*) => {
        pub(super) const ROWS: &[Row] = &[$(Row {
            key: concat!(stringify!($table), ".", stringify!($name)),
            variables: &$variables,
            variable_unit: rows!(@unit $($unit)?),
            description: $description,
            apply: |settings, input| {
                settings.$table.$name = $parse(input)?.into();
                Ok(())
            },
            show: |settings| settings.$table.$name.show(),
        }),*];
    };
}

rows! {
    chat.backend []: value::choice::<BackendKind>,
        "How tasks reach ChatGPT";
    chat.fallback []: value::choice::<Fallback>,
        "Where an unsent task goes while ChatGPT is limited or logged out";
    chat.app []: value::name,
        "The ChatGPT app to mention on every message";
    chat.reply []: value::choice::<ReplyMode>,
        "How answers come back";
    chat.reuse []: value::choice::<Reuse>,
        "Whether tasks share a chat";
    chat.workers []: value::count::<usize, 1, 8>,
        "How many chats work at once";
    chat.min_send_gap []: value::duration,
        "The least time between two messages, across all chats";
    chat.model []: value::name,
        "The model for a task that names none";
    chat.effort []: value::choice::<Effort>,
        "The effort for a task that names none";
    chat.pro_per_week []: value::count::<u32, 0, 10_000>,
        "The most Pro messages that Handoff sends in any 7 days";
    chat.url ["CHATGPT_URL"]: value::page_url,
        "Where new chats start";
    chat.worker_url ["CHATGPT_WORKER_URL"]: value::chat_url,
        "A saved chat that all tasks share, one at a time";
    chat.max_tasks_per_chat ["HANDOFF_MAX_TASKS_PER_CHAT"]: value::count::<u32, 1, 10_000>,
        "How many tasks a reused chat takes before a new one begins";
    chat.backoff ["RATE_LIMIT_BACKOFF_MS"] in MILLISECONDS: value::durations,
        "The pause after the first, second and each later throttle";
    chat.deny []: value::repositories,
        "Repositories that are never sent";

    timeouts.app_list []: value::deadline,
        "How long ChatGPT's page may take to list the app";
    timeouts.receipt []: value::deadline,
        "From the click to the message showing in the chat";
    timeouts.save []: value::deadline,
        "How long ChatGPT may take to save a message";
    timeouts.fetch ["DISPATCH_APPROVAL_TIMEOUT_MS"] in MILLISECONDS: value::deadline,
        "From the send to ChatGPT fetching the task";
    timeouts.answer ["DISPATCH_HARD_TIMEOUT_MS"] in MILLISECONDS: value::deadline,
        "From the fetch to the answer";
    timeouts.turn_end []: value::duration,
        "How long a finished turn must stay finished to be believed";
    timeouts.idle_tab []: value::duration,
        "How long a chat's tab stays open after its last task";
    timeouts.idle_browser []: value::deadline,
        "How long a Chrome that Handoff starts stays open unused";
    timeouts.hook ["HANDOFF_WAIT_TIMEOUT"] in SECONDS: value::duration,
        "How long a stop hook waits";

    browser.endpoint ["CHATGPT_CDP_ENDPOINT"]: value::endpoint,
        "Which Chrome to use";
    browser.path ["CHATGPT_MCP_CHROME_PATH", "CHROME_BIN"]: value::program,
        "The Chrome program to start";
    browser.profile ["CHATGPT_CDP_USER_DATA_DIR"]: value::path,
        "Chrome's profile folder";
    browser.port ["CHATGPT_CDP_PORT"]: value::fixed_port,
        "The debugging port of a Chrome that Handoff starts";
    browser.args []: value::flags,
        "More flags for a Chrome that Handoff starts";
    browser.consent []: value::switch,
        "Have a Chrome that Handoff starts ask you before it lets a program in";

    connector.port ["HANDOFF_REMOTE_MCP_PORT"]: value::port,
        "The port that your tunnel forwards to";
    connector.public_url []: value::origin,
        "Your tunnel's address";

    tunnel.kind []: value::choice::<TunnelKind>,
        "The tunnel that the daemon keeps running";
    tunnel.program []: value::program,
        "The tunnel's program";
    tunnel.id ["CONTROL_PLANE_TUNNEL_ID"]: value::tunnel_id,
        "The id of your OpenAI tunnel";
    tunnel.http2 []: value::switch,
        "Have cloudflared use TCP";

    macos.app []: value::choice::<DesktopApp>,
        "Which desktop app to use";

    api.base_url []: value::base_url,
        "The address of an OpenAI-compatible API";
    api.model []: value::name,
        "The API's model for a task that names none";
    api.tools []: value::switch,
        "Offer the model the connector's tools";
    api.max_tool_rounds []: value::count::<u32, 1, 1_000>,
        "How often the model may call tools for one task";
    api.stall []: value::deadline,
        "How long a reply may send nothing at all";

    workbench.roots []: workbench::roots,
        "The folders that chats may use";
    workbench.allow []: workbench::rights,
        "What chats may do";
    workbench.unbound []: value::choice::<Unbound>,
        "What a chat gets that you began by hand";
    workbench.read_only ["HANDOFF_READ_ONLY"]: value::switch,
        "Let chats change nothing, and end their commands";
    workbench.sandbox []: value::switch,
        "Confine commands";
    workbench.reveal []: workbench::globs,
        "Key and environment files that are not hidden";
    workbench.readable []: workbench::folders,
        "More folders that confined commands may read";
    workbench.env []: workbench::variables,
        "More variables that commands inherit";
    workbench.download_mb []: value::count::<u32, 1, 256>,
        "The largest file that a chat may save, in MiB";

    record.days []: value::count::<u32, 0, 3_650>,
        "How long a session is kept after its last use";
    record.session_mb []: value::count::<u32, 1, 1_000_000>,
        "The most that is kept of one session, in MiB";
    record.total_mb []: value::count::<u32, 1, 1_000_000>,
        "The most that is kept of all sessions, in MiB";

    work.agents []: value::count::<usize, 1, 8>,
        "How many worker chats may be awake at once";
    work.compact_at []: value::count::<u32, 10_000, 4_000_000>,
        "The estimated tokens at which work moves to a fresh chat";
    work.move_time []: value::deadline,
        "How long a move to a fresh chat may take";
    work.turns []: value::count::<u32, 1, 1_000>,
        "The most turns of a job that names no number";
    work.time []: value::deadline,
        "The most time of a job that names none";
    work.judge []: value::choice::<Judge>,
        "Who judges a goal that has no check";
    work.check_time []: value::deadline,
        "How long a goal's check may run";

    daemon.port ["HANDOFF_HTTP_PORT"]: value::port,
        "The local API's port";
    daemon.notifications []: value::switch,
        "Show a desktop notification when you are needed";
    daemon.keep_awake []: value::switch,
        "Hold off idle sleep while a task runs";
    daemon.keyring ["HANDOFF_KEYRING"]: value::switch,
        "Keep secrets in the OS keyring";
    daemon.log_dir ["LOG_DIR"]: value::path,
        "The folder of the daemon's log";
    daemon.log_stderr ["HANDOFF_LOG_STDERR"]: value::switch,
        "Write the log to standard error too";
}

/// Lets `Min-Send-Gap` and `minSendGap` mean `min_send_gap`.
pub(super) fn plain(word: &str) -> String {
    word.replace(['_', '-', ' '], "").to_lowercase()
}

pub(super) fn find(key: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| plain(row.key) == plain(key))
}

/// The setting that was probably meant: misspelt, in the wrong table, or named by its variable.
pub(super) fn nearest(key: &str) -> Option<&'static Row> {
    let split = |key: &str| {
        let (table, name) = key.rsplit_once('.').unwrap_or(("", key));
        (plain(table), plain(name))
    };
    let (table, name) = split(key);
    let likeness = strsim::normalized_damerau_levenshtein;
    let scored = ROWS.iter().filter_map(|row| {
        let (row_table, row_name) = split(row.key);
        let names = (row.variables.iter().map(|variable| plain(variable))).chain([row_name]);
        let by_name = (names.map(|known| likeness(&name, &known))).fold(0.0, f64::max);
        (by_name >= 0.6).then(|| (by_name + likeness(&table, &row_table) / 4.0, row))
    });
    scored
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, row)| row)
}
