//! Which hosts are set up, where, and how they are found again.

use std::fs;

use super::{ALL, json_file, put, rig, setup, text, tree, uninstall};
use crate::support::assert_has;

#[tokio::test]
async fn only_hosts_that_are_here_are_set_up_where_their_variables_say() {
    let mut rig = rig();
    assert_has(
        &setup(&rig, &[]).await.ok().stdout,
        "No coding agent was found",
    );
    let moved = [
        ("CLAUDE_CONFIG_DIR", ".claude.json"),
        ("CODEX_HOME", "config.toml"),
        ("COPILOT_HOME", "mcp-config.json"),
        ("GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("PI_CODING_AGENT_DIR", "mcp.json"),
    ];
    rig.folder("moved/XDG_CONFIG_HOME/opencode");
    rig.folder("moved/GEMINI_CLI_HOME/.gemini");
    for (variable, _) in moved {
        rig.env
            .insert(variable, rig.folder(&format!("moved/{variable}")).into());
    }
    let before = tree(&rig.folder("moved"));
    assert_has(&setup(&rig, &[]).await.ok().stdout, "/hooks");
    assert_eq!(
        fs::read_dir(rig.user_home()).unwrap().count(),
        1,
        "only .agents"
    );
    for (variable, file) in moved {
        assert_has(
            &text(rig.folder("moved").join(variable).join(file)),
            "chatgpt-mcp",
        );
        rig.env.remove(variable);
    }
    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&rig.folder("moved")), before);
    assert_eq!(tree(&rig.user_home()), [].into());
}

#[tokio::test]
async fn uninstall_finds_every_project_from_anywhere() {
    let rig = rig();
    let [one, two] = ["one", "two"].map(|name| rig.folder(name));
    for project in [&one, &two] {
        setup(
            &rig,
            &["--host", ALL, "--project", project.to_str().unwrap()],
        )
        .await
        .ok();
    }
    assert_eq!(tree(&rig.user_home()), [].into());
    uninstall(&rig, &["--project", one.to_str().unwrap()])
        .await
        .ok();
    assert_eq!(tree(&one), [].into());
    assert_has(&text(two.join(".mcp.json")), "chatgpt-mcp");
    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&two), [].into());
    setup(&rig, &["--project", "missing"])
        .await
        .fails(1, "is not a folder");
}

#[tokio::test]
async fn without_its_record_uninstall_still_takes_out_this_homes_entries_and_no_others() {
    let rig = rig();
    setup(&rig, &["--host", ALL]).await.ok();
    let installed = tree(&rig.user_home());
    uninstall(&rig, &["--home", rig.folder("other").to_str().unwrap()])
        .await
        .ok();
    assert_eq!(tree(&rig.user_home()), installed);
    fs::remove_file(rig.home.root().join("hosts.json")).unwrap();
    uninstall(&rig, &[]).await.ok();
    for (path, content) in tree(&rig.user_home()) {
        assert!(!content.contains("handoff"), "{}", path.display());
    }
}

#[tokio::test]
async fn agents_are_taught_the_triggers_and_granted_nothing() {
    let rig = rig();
    setup(&rig, &["--host", ALL, "--project"]).await.ok();
    let files = tree(&rig.workspace);
    let is_teaching = |path: &std::path::Path| {
        path.extension()
            .is_some_and(|kind| kind == "md" || kind == "mdc" || kind == "js")
    };
    assert_eq!(files.keys().filter(|path| is_teaching(path)).count(), 10);
    for (path, content) in files {
        if is_teaching(&path) {
            for trigger in [
                "/chatgpt-mcp",
                "ask ChatGPT",
                "handoff sang ChatGPT:",
                "chạy task ChatGPT:",
            ] {
                assert_has(&content, trigger);
            }
        } else {
            assert!(
                !["trust", "approv", "allow"]
                    .iter()
                    .any(|word| content.contains(word)),
                "{content}"
            );
        }
    }
    assert_eq!(
        json_file(rig.workspace.join(".mcp.json"))["mcpServers"]["chatgpt-mcp"]["alwaysLoad"],
        true
    );
}

#[tokio::test]
async fn doctor_names_what_is_missing_or_turned_off_with_its_fix() {
    let rig = rig();
    setup(&rig, &["--host", "claude,codex,gemini"]).await.ok();
    fs::remove_file(rig.user_home().join(".codex/hooks.json")).unwrap();
    let claude = rig.user_home().join(".claude/settings.json");
    put(
        &claude,
        text(&claude).replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    let report = rig.run(&["doctor"]).await;
    assert_eq!(report.code, Some(1));
    for part in [
        "hooks in ~/.codex/hooks.json",
        "--host codex",
        "disableAllHooks",
        "MCP entry, hooks, rule, skill in place",
    ] {
        assert_has(&report.stdout, part);
    }
}
