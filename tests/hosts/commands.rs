//! The commands in hosts' files, run as the hosts run them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use serde_json::{Value, json};
use tokio::process::Command;

use super::{ALL, json_file, rig, setup, text, tree, uninstall};
use crate::{
    hooks::agents::{after_create, after_tool, at_stop, resumption},
    support::{Era, Finished, Mcp, Rig, Running, assert_has},
};

/// A host, its user's and project's hook files, and its entries after a tool and at a stop.
const HOOKS: [[&str; 5]; 6] = [
    [
        "cursor",
        ".cursor/hooks.json",
        ".cursor/hooks.json",
        "postToolUse/0",
        "stop/0",
    ],
    [
        "claude",
        ".claude/settings.json",
        ".claude/settings.local.json",
        "PostToolUse/0/hooks/0",
        "Stop/0/hooks/0",
    ],
    [
        "codex",
        ".codex/hooks.json",
        ".codex/hooks.json",
        "PostToolUse/0/hooks/0",
        "Stop/0/hooks/0",
    ],
    [
        "gemini",
        ".gemini/settings.json",
        ".gemini/settings.json",
        "AfterTool/0/hooks/0",
        "AfterAgent/0/hooks/0",
    ],
    [
        "copilot",
        ".copilot/hooks/handoff.json",
        ".github/hooks/handoff.json",
        "postToolUse/0",
        "agentStop/0",
    ],
    [
        "vscode",
        ".copilot/hooks/handoff-vscode.json",
        ".github/hooks/handoff-vscode.json",
        "PostToolUse/0",
        "Stop/0",
    ],
];

fn entry(file: &Path, place: &str) -> Value {
    json_file(file)["hooks"]
        .pointer(&format!("/{place}"))
        .unwrap()
        .clone()
}

/// With none of the variables that would tell Handoff its home.
fn bare(rig: &Rig, program: &str) -> Command {
    let mut command = rig.program(Path::new(program));
    command.env_clear().env("HOME", rig.user_home());
    command
}

async fn run(rig: &Rig, hook: &Value, payload: &Value) -> Finished {
    let mut shell =
        Running::start(bare(rig, "/bin/sh").args(["-c", hook["command"].as_str().unwrap()]));
    shell.write(payload.to_string()).await;
    shell.finish().await
}

async fn stop(rig: &Rig, host: &str, hook: &Value) -> Option<String> {
    let finished = run(rig, hook, &at_stop(host, host)).await;
    if hook["asyncRewake"] == true {
        return (finished.code == Some(2)).then_some(finished.stderr);
    }
    resumption(host, &finished.ok().json())
}

async fn cursors_server(rig: &Rig) -> Mcp {
    let server = &json_file(rig.user_home().join(".cursor/mcp.json"))["mcpServers"]["chatgpt-mcp"];
    let args = server["args"]
        .as_array()
        .unwrap()
        .iter()
        .map(|arg| arg.as_str().unwrap());
    let mut command = bare(rig, server["command"].as_str().unwrap());
    command
        .args(args)
        .env("HANDOFF_WORKSPACE_ROOT", "${workspaceFolder}");
    Mcp::start(&mut command, Era::Discover).await
}

#[tokio::test]
async fn h14_with_user_and_project_hooks_and_a_bare_environment_each_host_is_resumed_once() {
    let mut rig = rig();
    let awkward = rig.folder("it's a \"$home\" nhà").join("link");
    symlink(rig.home.root(), &awkward).unwrap();
    rig.env.insert("CHATGPT_MCP_HOME", awkward.into());
    setup(&rig, &["--host", ALL]).await.ok();
    setup(&rig, &["--host", ALL, "--project"]).await.ok();
    let (ide, chatgpt) = (cursors_server(&rig).await, rig.connector().await);
    for [host, of_user, of_project, after_tool, at_stop] in HOOKS {
        let files = [
            rig.user_home().join(of_user),
            rig.workspace.join(of_project),
        ];
        let id = ide.create(host, json!({})).await;
        let mut notes = 0;
        for file in &files {
            let reply = run(
                &rig,
                &entry(file, after_tool),
                &after_create(host, host, &id),
            )
            .await;
            notes += reply.ok().stdout.matches("end your turn").count();
        }
        chatgpt.answer(&id, "answer").await;
        let [first, second] = files.map(|file| entry(&file, at_stop));
        let (first, second) = tokio::join!(stop(&rig, host, &first), stop(&rig, host, &second));
        let messages: Vec<_> = first.into_iter().chain(second).collect();
        assert_eq!((notes, messages.len()), (1, 1), "{host}");
        assert_has(&messages[0], &id);
    }
}

#[tokio::test]
async fn h2_h15_timeouts_are_in_each_hosts_unit_and_no_setting_changes_a_command() {
    let rig = rig();
    setup(&rig, &["--host", ALL]).await.ok();
    for [host, file, _, _, at_stop] in HOOKS {
        let file = rig.user_home().join(file);
        let hook = entry(&file, at_stop);
        let seconds = match host {
            "gemini" => hook["timeout"].as_u64().unwrap() / 1000,
            "copilot" => hook["timeoutSec"].as_u64().unwrap(),
            _ => hook["timeout"].as_u64().unwrap(),
        };
        assert!(seconds > u64::from(handoff_protocol::limits::JOB_SECONDS));
        assert_has(
            &format!("{} ", hook["command"].as_str().unwrap()),
            &format!(" --timeout {seconds} "),
        );
        assert_eq!(
            json_file(file)["version"] == 1,
            ["cursor", "copilot"].contains(&host)
        );
    }
    let before = tree(&rig.user_home());
    rig.set("timeouts.hook", "30h");
    setup(&rig, &["--host", ALL]).await.ok();
    assert_eq!(tree(&rig.user_home()), before);
}

#[tokio::test]
async fn h19_matchers_cover_the_tools_that_open_tasks_under_each_hosts_prefix() {
    let rig = rig();
    setup(&rig, &["--host", ALL]).await.ok();
    for [host, file, _, place, _] in &HOOKS[..4] {
        let matcher = entry(
            &rig.user_home().join(file),
            place.trim_end_matches("/hooks/0"),
        )["matcher"]
            .take();
        let tools = [
            "handoff_create_task",
            "handoff_review",
            "ask_chatgpt_tool",
            "get_chatgpt_response_tool",
            "handoff_list_tasks",
        ];
        let names = tools.map(|tool| {
            after_tool(host, "", tool, "")["tool_name"]
                .as_str()
                .unwrap()
                .to_owned()
        });
        let mut grep = Running::start(bare(&rig, "/usr/bin/env").args([
            "grep",
            "-Ex",
            matcher.as_str().unwrap(),
        ]));
        grep.write(names.join("\n")).await;
        grep.close_stdin();
        assert!(
            grep.finish().await.ok().stdout.lines().eq(&names[..4]),
            "{host}"
        );
    }
}

#[tokio::test]
async fn commands_name_the_link_that_an_upgrade_moves_and_replace_older_ones() {
    let rig = rig();
    setup(&rig, &["--host", "codex"]).await.ok();
    let link = rig.folder("bin").join("handoff");
    symlink(env!("CARGO_BIN_EXE_handoff"), &link).unwrap();
    setup(&rig, &["--host", "codex"]).await.ok();
    for (file, commands) in [(".codex/hooks.json", 2), (".codex/config.toml", 1)] {
        let content = text(rig.user_home().join(file));
        assert_eq!(content.matches(link.to_str().unwrap()).count(), commands);
        assert_eq!(content.matches("--home").count(), commands);
    }
    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&rig.user_home()), [].into());
}

#[tokio::test]
async fn an_ide_on_another_machine_works_with_the_token_in_its_home_alone() {
    let (server, devbox) = (rig(), rig());
    let chatgpt = server.connector().await;
    let (url, token) = server.api_address();
    let command = [
        "setup",
        "--hosts-only",
        "--yes",
        "--host",
        "cursor",
        "--remote",
        &url,
    ];
    devbox
        .run_with_stdin(&command, "wrong\n")
        .await
        .fails(1, "refused");
    devbox.run(&command).await.fails(1, "No token");
    let said = devbox
        .run_with_stdin(&command, format!("{token}\r\n"))
        .await
        .ok();
    assert!(!said.stdout.contains(&token));
    assert!(
        tree(&devbox.user_home())
            .values()
            .all(|content| !content.contains(&token))
    );
    let saved = devbox.home.root().join("remote.json");
    assert_eq!(
        fs::metadata(&saved).unwrap().permissions().mode() & 0o777,
        0o600
    );

    let id = cursors_server(&devbox)
        .await
        .create("question", json!({}))
        .await;
    let hooks = devbox.user_home().join(".cursor/hooks.json");
    run(
        &devbox,
        &entry(&hooks, "postToolUse/0"),
        &after_create("cursor", "cursor", &id),
    )
    .await
    .ok();
    chatgpt.answer(&id, "answer").await;
    assert_has(
        &stop(&devbox, "cursor", &entry(&hooks, "stop/0"))
            .await
            .unwrap(),
        &id,
    );
    assert_eq!(devbox.daemon(), None);

    uninstall(&devbox, &[]).await.ok();
    assert!(!saved.exists() && server.daemon().is_some());
}
