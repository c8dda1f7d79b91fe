//! Files as people keep them.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::json;

use super::{ALL, json_file, put, rig, setup, text, tree, uninstall};
use crate::support::assert_has;

const KEPT: [(&str, &str); 6] = [
    (
        ".cursor/mcp.json",
        "// mine\n{\n\t\"mcpServers\": {\n\t\t\"z\": { \"command\": \"z\", \"env\": { \"K\": \"SECRET\" } }, // why\n\t},\n\t\"a\": 1.0\n}\n",
    ),
    (
        ".claude/settings.json",
        "{\n    \"hooks\": {\n        \"Stop\": [\n            { \"hooks\": [{ \"type\": \"command\", \"command\": \"say SECRET\" }] }\n        ]\n    },\n    \"model\": \"m\"\n}\n",
    ),
    (".claude/CLAUDE.md", "# Mine\n\nSECRET\n"),
    (
        ".codex/config.toml",
        "# mine\nmodel = 'm'  # why\n\n[mcp_servers.z]\ncommand = \"SECRET\"\n\n[tui]\ntheme = \"x\"\n",
    ),
    (
        ".gemini/settings.json",
        "{\n  /* SECRET */\n  \"theme\": \"x\"\n}\n",
    ),
    (
        ".copilot/mcp-config.json",
        "{\n  \"mcpServers\": {\n    \"z\": { \"url\": \"SECRET\" }\n  }\n}\n",
    ),
];

#[tokio::test]
async fn h20_setup_only_adds_lines_and_uninstall_restores_every_byte() {
    for (mark, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let rig = rig();
        let user = rig.user_home();
        let saved = |content: &str| format!("{mark}{}", content.replace('\n', line_end));
        KEPT.iter()
            .for_each(|(name, content)| put(&user.join(name), saved(content)));
        put(
            &user.join(".claude.json"),
            r#"{"key":"SECRET","mcpServers":{}}"#,
        );
        put(&user.join(".codex/hooks.json"), "");
        put(&user.join(".gemini/GEMINI.md"), "no line end");
        let before = tree(&user);

        let preview = setup(&rig, &["--host", ALL, "--dry-run"]).await.ok().stdout;
        assert_has(&preview, "+   [mcp_servers.chatgpt-mcp]");
        assert!(!preview.contains("SECRET"), "{preview}");
        assert_eq!(tree(&user), before);
        assert_eq!(tree(rig.home.root()).len(), 1, "only config.toml");

        setup(&rig, &["--host", ALL]).await.ok();
        for (name, content) in KEPT {
            let now = text(user.join(name));
            assert!(now.contains("handoff") && now.starts_with(mark), "{now}");
            assert_eq!(
                now.matches('\n').count(),
                now.matches(line_end).count(),
                "{now:?}"
            );
            let mut lines = now[mark.len()..].lines();
            for kept in content.lines() {
                assert!(
                    lines.any(|line| line == kept || line == format!("{kept},")),
                    "{kept:?} in {now}"
                );
            }
        }
        assert_has(&text(user.join(".cursor/mcp.json")), "\n\t\t\t\"command\"");
        let installed = tree(&user);
        let again = setup(&rig, &["--host", ALL]).await.ok().stdout;
        assert_eq!(again.matches("already set up").count(), 8);
        assert!(
            !uninstall(&rig, &["--dry-run"])
                .await
                .ok()
                .stdout
                .contains("SECRET")
        );
        assert_eq!(tree(&user), installed);

        uninstall(&rig, &[]).await.ok();
        assert_eq!(tree(&user), before);
    }
}

#[tokio::test]
async fn what_the_user_changes_after_setup_outlives_setup_and_uninstall() {
    let rig = rig();
    let user = rig.user_home();
    KEPT.iter()
        .for_each(|(name, content)| put(&user.join(name), content));
    setup(&rig, &["--host", ALL]).await.ok();
    let codex = user.join(".codex/config.toml");
    put(
        &codex,
        text(&codex).replace("env_vars", "tool_timeout_sec = 9\nenv_vars"),
    );
    setup(&rig, &["--host", ALL]).await.ok();
    assert_has(&text(&codex), "tool_timeout_sec = 9");

    for (name, _) in KEPT {
        put(
            &user.join(name),
            text(user.join(name)).replace("SECRET", "changed"),
        );
    }
    uninstall(&rig, &[]).await.ok();
    for (name, content) in KEPT {
        assert_eq!(text(user.join(name)), content.replace("SECRET", "changed"));
    }
}

#[tokio::test]
async fn setup_adds_the_read_only_variable_to_codexs_earlier_list() {
    let rig = rig();
    let codex = rig.user_home().join(".codex/config.toml");
    setup(&rig, &["--host", "codex"]).await.ok();
    put(&codex, text(&codex).replace("HANDOFF_READ_ONLY", "MINE"));
    setup(&rig, &["--host", "codex"]).await.ok();
    for name in ["HANDOFF_READ_ONLY", "MINE", "XAUTHORITY"] {
        assert_eq!(text(&codex).matches(name).count(), 1, "{name}");
    }
}

#[tokio::test]
async fn h20_a_file_that_cannot_be_parsed_is_left_alone_and_named_with_its_line() {
    let rig = rig();
    let broken: [(&str, &[u8], &str); 6] = [
        (".cursor/mcp.json", b"{\n\"a\": 1\n\"b\": 2\n}", "line 2"),
        (
            ".claude/settings.json",
            b"{\n\"a\": 1,\n\"hooks\": {\n\"Stop\": 7 }\n}",
            "line 4",
        ),
        (
            ".claude/CLAUDE.md",
            b"mine\n<!-- handoff:begin -->\nmine too\n",
            "line 2",
        ),
        (".codex/config.toml", b"a = 1\n\nb = = 2\n", "line 3"),
        (".gemini/settings.json", b"\xff\xfe{\0}\0", "line 1"),
        (".copilot/mcp-config.json", b"[]", "line 1"),
    ];
    broken
        .iter()
        .for_each(|(name, content, _)| put(&rig.user_home().join(name), content));
    let refused = setup(&rig, &["--host", ALL])
        .await
        .fails(1, "left as it was");
    for (name, content, line) in broken {
        assert_has(&refused.stderr, &format!("{name}, {line}:"));
        assert_eq!(fs::read(rig.user_home().join(name)).unwrap(), content);
    }
    assert!(rig.user_home().join(".codex/hooks.json").exists());
}

#[tokio::test]
async fn links_and_modes_stay_and_a_shared_file_goes_with_its_last_user() {
    let rig = rig();
    let (user, dotfiles) = (rig.user_home(), rig.folder("dotfiles"));
    let (rules, state) = (dotfiles.join("rules.md"), dotfiles.join("not-yet.json"));
    put(&rules, "mine\n");
    fs::set_permissions(&rules, fs::Permissions::from_mode(0o640)).unwrap();
    let links = [
        (".claude/CLAUDE.md", &rules),
        (".codex/AGENTS.md", &rules),
        (".claude.json", &state),
    ];
    for (name, target) in links {
        fs::create_dir_all(user.join(name).parent().unwrap()).unwrap();
        symlink(target, user.join(name)).unwrap();
    }
    setup(&rig, &["--host", "claude,codex,gemini"]).await.ok();
    assert_eq!(text(&rules).matches("handoff:begin").count(), 1);
    assert_has(&text(&state), "chatgpt-mcp");

    uninstall(&rig, &["--host", "codex"]).await.ok();
    assert_has(&text(&rules), "handoff:begin");
    assert!(user.join(".agents/skills/chatgpt-mcp/SKILL.md").exists());
    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&dotfiles), [(rules.clone(), "mine\n".into())].into());
    assert_eq!(
        fs::metadata(&rules).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert!(links.iter().all(|(name, _)| user.join(name).is_symlink()));

    fs::set_permissions(&rules, fs::Permissions::from_mode(0o444)).unwrap();
    setup(&rig, &["--host", "claude"])
        .await
        .fails(1, "read-only");
    assert_eq!(text(&rules), "mine\n");
}

#[tokio::test]
async fn the_old_tools_entries_are_replaced_and_come_back_on_uninstall() {
    let rig = rig();
    let cursor = rig.user_home().join(".cursor");
    let old = json!({ "command": "node", "args": ["/src/chatgpt-mcp/dist/index.js", "mcp"], "cwd": "/src", "env": { "K": "SECRET" } });
    put(
        &cursor.join("mcp.json"),
        json!({ "mcpServers": { "chatgpt-mcp": old, "renamed": old, "z": {} } }).to_string(),
    );
    let hooks = json!({
        "preToolUse": [{ "matcher": "handoff_create_task", "command": "python3 cursor/inject-session.py" }],
        "stop": [{ "command": "mine" }, { "command": "K=SECRET python3 cursor/wait-handoff.py", "loop_limit": 1 }],
    });
    put(
        &cursor.join("hooks.json"),
        json!({ "version": 1, "hooks": hooks }).to_string(),
    );
    put(
        &cursor.join("skills/chatgpt-mcp/SKILL.md"),
        "Call handoff_create_task. SECRET",
    );
    let before = tree(&cursor);

    let preview = setup(&rig, &["--dry-run"]).await.ok().stdout;
    assert!(
        preview.contains("wait-handoff.py") && !preview.contains("SECRET"),
        "{preview}"
    );
    setup(&rig, &[]).await.ok();
    let servers = json_file(cursor.join("mcp.json"))["mcpServers"].take();
    assert!(servers.as_object().unwrap().keys().eq(["chatgpt-mcp", "z"]));
    let ours = &servers["chatgpt-mcp"];
    assert_eq!(
        (&ours["args"][2], &ours["env"]["K"], ours.get("cwd")),
        (&json!("mcp"), &json!("SECRET"), None)
    );
    assert!(!text(cursor.join("hooks.json")).contains(".py"));
    let stop = json_file(cursor.join("hooks.json"))["hooks"]["stop"].take();
    assert_eq!(
        (&stop[0]["command"], stop.as_array().unwrap().len()),
        (&json!("mine"), 2)
    );

    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&cursor), before);
}
