//! What becomes of each variable of chatgpt-mcp 0.5.

pub enum Fate {
    /// The variable works here too. `shipped` is the value that an untouched `.env` has.
    Setting {
        key: &'static str,
        form: Form,
        shipped: &'static str,
    },
    Token,
    /// The variable only says where the other files are.
    Signpost,
    /// The variable has no effect now. The text says what replaces it.
    Gone(&'static str),
}

/// How the variable's text becomes a value in `config.toml`.
#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    Path,
    Program,
    /// Numbers of this unit, with commas between them.
    Durations(&'static str),
}

/// `None`: the old tool did not know it either.
pub fn fate(variable: &str) -> Option<Fate> {
    use Form::*;
    let setting = |key, form, shipped| Fate::Setting { key, form, shipped };
    Some(match variable {
        "CHATGPT_URL" => setting("chat.url", Plain, "https://chatgpt.com"),
        "CHATGPT_WORKER_URL" => setting(
            "chat.worker_url",
            Plain,
            "https://chatgpt.com/c/REPLACE_WITH_WORKER_CHAT_ID",
        ),
        "HANDOFF_MAX_TASKS_PER_CHAT" => setting("chat.max_tasks_per_chat", Plain, "20"),
        "RATE_LIMIT_BACKOFF_MS" => {
            setting("chat.backoff", Durations("ms"), "300000,900000,1800000")
        }
        "DISPATCH_APPROVAL_TIMEOUT_MS" => setting("timeouts.fetch", Durations("ms"), "120000"),
        "DISPATCH_HARD_TIMEOUT_MS" => setting("timeouts.answer", Durations("ms"), "900000"),
        "HANDOFF_WAIT_TIMEOUT" => setting("timeouts.hook", Durations("s"), "960"),
        "CHATGPT_CDP_ENDPOINT" => setting("browser.endpoint", Plain, "http://127.0.0.1:9222"),
        "CHATGPT_CDP_PORT" => setting("browser.port", Plain, "9222"),
        "CHATGPT_CDP_USER_DATA_DIR" => setting("browser.profile", Path, ""),
        "CHATGPT_MCP_CHROME_PATH" | "CHROME_BIN" => setting("browser.path", Program, ""),
        "HANDOFF_REMOTE_MCP_PORT" => setting("connector.port", Plain, "8790"),
        "HANDOFF_HTTP_PORT" => setting("daemon.port", Plain, "8787"),
        "LOG_DIR" => setting("daemon.log_dir", Path, ""),
        "HANDOFF_LOG_STDERR" => setting("daemon.log_stderr", Plain, "0"),
        "HANDOFF_REMOTE_MCP_TOKEN" => Fate::Token,
        "CHATGPT_MCP_HOME" | "HANDOFF_DB_PATH" | "HANDOFF_WORKERS_FILE" => Fate::Signpost,
        "HANDOFF_WORKSPACE_ROOT" => {
            Fate::Gone("the workspace is now that of each call; the variable still overrides it")
        }
        "HANDOFF_REMOTE_MCP_DISABLE_AUTH" => Fate::Gone(
            "the connector is never without a secret; give ChatGPT the address from `handoff connector-url`",
        ),
        "DISPATCH_POLL_INTERVAL_MS" | "HANDOFF_POLL_INTERVAL" | "HANDOFF_WAIT_TICK_MS" => {
            Fate::Gone("nothing polls")
        }
        "HANDOFF_LEASE_MS" | "HANDOFF_WORKER_STALE_MS" | "HANDOFF_REAPER_INTERVAL_MS" => {
            Fate::Gone("one daemon owns the tasks, so there are no leases")
        }
        "HANDOFF_WORKER_ID" => {
            Fate::Gone("workers have no names; chat.workers says how many there are")
        }
        "CREATE_WORKER_CANARY_MS" => {
            Fate::Gone("chats need no priming; `handoff canary` tests the round trip")
        }
        "HANDOFF_DASHBOARD_TASK_CONTENT" => {
            Fate::Gone("a task's text needs the local token; `handoff show` prints it")
        }
        "HANDOFF_REFERENCE_PRICING"
        | "HANDOFF_REFERENCE_SCENARIO"
        | "HANDOFF_TOKEN_UNCERTAINTY_PCT" => NO_COSTS,
        cost if cost.starts_with("HANDOFF_COST_") => NO_COSTS,
        _ => return None,
    })
}

const NO_COSTS: Fate =
    Fate::Gone("there are no price estimates; `handoff ask --dry-run` counts tokens");
