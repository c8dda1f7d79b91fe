//! Each host as data: which files it reads, what goes in them, and what only the user can do.

use std::path::PathBuf;

use handoff_settings::Home;
use serde_json::{Value, json};

use super::{
    HostFile, Install, NAME, Scope, command,
    json_hooks::Hooks,
    markdown,
    part::{Part, Server},
    script::{self, Script},
};
use crate::{Event, Host, created_task};

/// The stop hook's timeout in every host's file: twice the longest job. It does not follow
/// `timeouts.hook`, because Codex asks for trust again when the file changes.
const STOP_TIMEOUT_SECONDS: u64 = 2 * handoff_protocol::limits::JOB_SECONDS as u64;
// A host written in JavaScript would fire a longer timer at once.
const _: () = assert!(STOP_TIMEOUT_SECONDS * 1000 < i32::MAX as u64);
/// The variables that Codex must pass on, as it starts servers with almost none. A daemon started
/// from the server needs the display and the proxy, and the server must see read-only mode.
pub(super) const FORWARDED_VARIABLES: [&str; 12] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    handoff_settings::READ_ONLY_VARIABLE,
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

struct Paths {
    server: PathBuf,
    hooks: PathBuf,
    rule: Option<PathBuf>,
    /// The parent of the `skills` folder. Hosts that read `.agents` share one copy, because some
    /// warn about a duplicate.
    skills: PathBuf,
}

impl Install {
    fn paths(&self) -> Paths {
        use {Host::*, Scope::*};
        const INSTRUCTIONS: &str = "instructions/chatgpt-mcp.instructions.md";
        let (base, hooks, rule) = match (self.host, &self.scope) {
            (Cursor, User(of)) => (of.user.join(".cursor"), "hooks.json", None),
            (Cursor, Project(root)) => (
                root.join(".cursor"),
                "hooks.json",
                Some("rules/chatgpt-mcp.mdc"),
            ),
            (Claude, User(of)) => (of.claude.clone(), "settings.json", Some("CLAUDE.md")),
            (Claude, Project(root)) => (
                root.clone(),
                ".claude/settings.local.json",
                Some("CLAUDE.md"),
            ),
            (Codex, User(of)) => (of.codex.clone(), "hooks.json", Some("AGENTS.md")),
            (Codex, Project(root)) => (root.clone(), ".codex/hooks.json", Some("AGENTS.md")),
            (Gemini, User(of)) => (
                of.gemini_parent.join(".gemini"),
                "settings.json",
                Some("GEMINI.md"),
            ),
            (Gemini, Project(root)) => (root.clone(), ".gemini/settings.json", Some("GEMINI.md")),
            (Copilot, User(of)) => (of.copilot.clone(), "hooks/handoff.json", Some(INSTRUCTIONS)),
            (Copilot, Project(root)) => (
                root.join(".github"),
                "hooks/handoff.json",
                Some(INSTRUCTIONS),
            ),
            (Vscode, User(of)) => (
                of.user.join(".copilot"),
                "hooks/handoff-vscode.json",
                Some(INSTRUCTIONS),
            ),
            (Vscode, Project(root)) => (
                root.join(".github"),
                "hooks/handoff-vscode.json",
                Some(INSTRUCTIONS),
            ),
            // Their scripts carry the rule, because a new AGENTS.md would make them ignore the
            // user's CLAUDE.md.
            (Opencode, User(of)) => (of.opencode.clone(), "plugins/handoff.js", None),
            (Opencode, Project(root)) => (root.join(".opencode"), "plugins/handoff.js", None),
            (Pi, User(of)) => (of.pi.clone(), "extensions/handoff.js", None),
            (Pi, Project(root)) => (root.join(".pi"), "extensions/handoff.js", None),
        };
        let server = match (self.host, &self.scope) {
            (Cursor | Pi, _) => base.join("mcp.json"),
            // OpenCode merges this with an `opencode.jsonc` beside it.
            (Opencode, _) => base.join("opencode.json"),
            (Claude, User(of)) => of.claude_state.join(".claude.json"),
            (Claude | Copilot, Project(root)) => root.join(".mcp.json"),
            (Codex, User(_)) => base.join("config.toml"),
            (Codex, Project(root)) => root.join(".codex/config.toml"),
            (Gemini, _) => base.join(hooks),
            (Copilot, User(_)) => base.join("mcp-config.json"),
            (Vscode, User(of)) => of.vscode_profile.join("mcp.json"),
            (Vscode, Project(root)) => root.join(".vscode/mcp.json"),
        };
        let skills = match (self.host, &self.scope) {
            (Cursor, _) | (Claude, User(_)) => base.clone(),
            (Claude, Project(root)) => root.join(".claude"),
            (Gemini, User(of)) => of.gemini_parent.join(".agents"),
            (_, User(of)) => of.user.join(".agents"),
            (_, Project(root)) => root.join(".agents"),
        };
        Paths {
            server,
            hooks: base.join(hooks),
            rule: rule.map(|rule| base.join(rule)),
            skills,
        }
    }

    pub(super) fn is_in_same_place(&self, other: &Self) -> bool {
        self.host == other.host && self.paths().hooks == other.paths().hooks
    }

    pub fn files(&self, home: &Home) -> Vec<HostFile> {
        let (paths, home) = (self.paths(), command::path_text(home.root()));
        let rule = match self.host {
            Host::Cursor => Part::Document("rule", markdown::rule_file("alwaysApply: true")),
            Host::Copilot | Host::Vscode => {
                Part::Document("rule", markdown::rule_file("applyTo: \"**\""))
            }
            _ => Part::RuleBlock,
        };
        let skill = paths.skills.join("skills").join(NAME).join("SKILL.md");
        let parts = [
            Some((paths.server, self.server(&home))),
            Some((paths.hooks, self.hooks(home))),
            paths.rule.map(|path| (path, rule)),
            Some((skill, Part::Document("skill", markdown::skill_file()))),
        ];
        let mut files: Vec<HostFile> = Vec::new();
        for (path, part) in parts.into_iter().flatten() {
            match files.iter_mut().find(|file| file.path == path) {
                Some(file) => file.parts.push(part),
                None => files.push(HostFile {
                    path,
                    parts: vec![part],
                }),
            }
        }
        files
    }

    fn server(&self, home: &str) -> Part {
        let in_workspace =
            json!({ "type": "stdio", "env": { "HANDOFF_WORKSPACE_ROOT": "${workspaceFolder}" } });
        let (table, defaults) = match self.host {
            Host::Cursor => ("mcpServers", in_workspace),
            Host::Claude => ("mcpServers", json!({ "type": "stdio", "alwaysLoad": true })),
            Host::Codex => ("mcp_servers", json!({ "env_vars": FORWARDED_VARIABLES })),
            Host::Gemini => ("mcpServers", json!({})),
            // `tools` offers them to the model; Copilot still asks before each is run.
            Host::Copilot => ("mcpServers", json!({ "type": "stdio", "tools": ["*"] })),
            Host::Vscode if self.project().is_some() => ("servers", in_workspace),
            // With no folder open, VS Code would refuse an entry that names one.
            Host::Vscode => ("servers", json!({ "type": "stdio" })),
            Host::Opencode => ("mcp", json!({ "type": "local" })),
            // By default Pi offers a server's tools only to scripts.
            Host::Pi => ("mcpServers", json!({ "exposure": "direct" })),
        };
        let server = Server {
            table,
            program: command::path_text(&self.program),
            home: home.into(),
            command_is_list: self.host == Host::Opencode,
            defaults,
        };
        match self.host {
            Host::Codex => Part::TomlServer(server),
            _ => Part::JsonServer(server),
        }
    }

    fn hook_command(&self, home: &str, event: Event) -> Vec<String> {
        let program = command::path_text(&self.program);
        let (host, name) = (self.host.to_string(), event.to_string());
        let timeout = STOP_TIMEOUT_SECONDS.to_string();
        let mut words = vec![&*program, "--home", home, "hook", &host, &name];
        if event == Event::Stop {
            words.extend(["--timeout", &timeout]);
            words.extend((self.host == Host::Claude).then_some("--wake"));
        }
        words.extend(self.project().map(|_| "--in-project"));
        words.into_iter().map(String::from).collect()
    }

    fn script(&self, module: &str, home: String) -> Part {
        let commands = json!({
            "post-tool": self.hook_command(&home, Event::PostTool),
            "stop": self.hook_command(&home, Event::Stop),
        });
        Part::Script(Script::new(module, home, &commands, &created_task::TOOLS))
    }

    fn hooks(&self, home: String) -> Part {
        let (host, seconds) = (self.host, STOP_TIMEOUT_SECONDS);
        let command = |event: Event| {
            let words = self.hook_command(&home, event);
            command::line(host, &Vec::from_iter(words.iter().map(String::as_str)))
        };
        let (post, stop) = (command(Event::PostTool), command(Event::Stop));
        let tools = format!(".*({})", created_task::TOOLS.join("|"));
        let grouped = |after_tool, at_stop, stop: Value| {
            vec![
                (
                    after_tool,
                    json!({ "matcher": tools, "hooks": [{ "type": "command", "command": post }] }),
                ),
                (at_stop, json!({ "hooks": [stop] })),
            ]
        };
        let stop_within =
            |timeout: u64| json!({ "type": "command", "command": stop, "timeout": timeout });
        let entries = match host {
            Host::Cursor => vec![
                (
                    "preToolUse",
                    json!({ "command": command(Event::PreTool), "matcher": format!("MCP:{tools}") }),
                ),
                (
                    "postToolUse",
                    json!({ "command": post, "matcher": format!("MCP:{tools}") }),
                ),
                (
                    "stop",
                    json!({ "command": stop, "timeout": seconds, "loop_limit": null }),
                ),
            ],
            Host::Claude => {
                let mut in_background = stop_within(seconds);
                in_background["asyncRewake"] = true.into();
                grouped("PostToolUse", "Stop", in_background)
            }
            Host::Codex => grouped("PostToolUse", "Stop", stop_within(seconds)),
            Host::Gemini => grouped("AfterTool", "AfterAgent", stop_within(seconds * 1000)),
            Host::Copilot => vec![
                ("postToolUse", json!({ "type": "command", "command": post })),
                (
                    "agentStop",
                    json!({ "type": "command", "command": stop, "timeoutSec": seconds }),
                ),
            ],
            Host::Vscode => vec![
                ("PostToolUse", json!({ "type": "command", "command": post })),
                ("Stop", stop_within(seconds)),
            ],
            Host::Opencode => return self.script(script::OPENCODE, home),
            Host::Pi => return self.script(script::PI, home),
        };
        let versioned = matches!(host, Host::Cursor | Host::Copilot);
        Part::Hooks(Hooks {
            host,
            home,
            versioned,
            entries,
        })
    }

    /// The steps that only the user can take, such as trusting a hook.
    pub fn manual_steps(&self) -> Vec<&'static str> {
        let in_project = self.project().is_some();
        let step = match self.host {
            Host::Cursor if in_project => Some("Turn on chatgpt-mcp in Cursor's MCP settings."),
            Host::Cursor => Some(
                "Cursor keeps user rules in its settings, not in a file. To have it hand off unasked, add under Settings > Rules: \"When stuck or facing a costly decision, use the chatgpt-mcp skill.\"",
            ),
            Host::Claude => in_project
                .then_some("Approve the project's chatgpt-mcp server when Claude Code asks."),
            Host::Codex => Some(
                "Run /hooks in Codex and trust Handoff's two hooks. Until then Codex skips them, and is not resumed.",
            ),
            Host::Gemini => {
                Some("Gemini CLI starts MCP servers only in folders that you have trusted.")
            }
            Host::Copilot | Host::Opencode | Host::Pi => None,
            Host::Vscode => Some(
                "Trust the chatgpt-mcp server when VS Code asks. This is for its Local harness; the host `copilot` is for its Copilot harness.",
            ),
        };
        let trust = (in_project && matches!(self.host, Host::Codex | Host::Copilot | Host::Pi))
            .then_some("The project's files are read only once you have trusted the project.");
        step.into_iter().chain(trust).collect()
    }
}
