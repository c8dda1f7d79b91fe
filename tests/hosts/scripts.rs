//! OpenCode and Pi, whose hooks are a JavaScript file. `scripts/interop` runs them for real.

use serde_json::json;

use super::{json_file, put, rig, setup, text, tree, uninstall};
use crate::support::assert_has;

const BOTH: [&str; 2] = ["--host", "opencode,pi"];

#[tokio::test]
async fn the_users_files_come_back_whole_and_no_rule_file_hides_their_own() {
    let rig = rig();
    let (opencode, pi) = (
        rig.user_home().join(".config/opencode/opencode.json"),
        rig.user_home().join(".pi/agent/mcp.json"),
    );
    let old = json!({ "type": "local", "command": ["npx", "-y", "chatgpt-mcp@0.5.0", "mcp"] });
    let other = json!({ "type": "local", "command": ["other"] });
    let config = json!({ "mcp": { "old": old, "other": other } });
    put(&opencode, format!("{config:#}").replace('\n', "\r\n"));
    put(&pi, "\u{feff}{ \"autoEnableCodemode\": false }");
    let before = tree(&rig.user_home());

    setup(&rig, &BOTH).await.ok();
    let home = rig.home.root().to_str().unwrap();
    let command = [env!("CARGO_BIN_EXE_handoff"), "--home", home, "mcp"];
    assert_eq!(
        json_file(&opencode)["mcp"],
        json!({ "other": other, "chatgpt-mcp": { "type": "local", "command": command } })
    );
    assert_has(&text(&pi), r#""exposure": "direct""#);
    let installed = tree(&rig.user_home());
    assert!(!installed.keys().any(|path| path.ends_with("AGENTS.md")));
    setup(&rig, &BOTH).await.ok();
    assert_eq!(tree(&rig.user_home()), installed);

    uninstall(&rig, &[]).await.ok();
    assert_eq!(tree(&rig.user_home()), before);
}

#[tokio::test]
async fn another_script_of_the_same_name_is_kept_and_doctor_sees_what_is_wrong() {
    let rig = rig();
    let theirs = rig.user_home().join(".pi/agent/extensions/handoff.js");
    put(&theirs, "export default () => {};");
    setup(&rig, &BOTH).await.fails(1, "is not Handoff's");
    let config = rig.user_home().join(".config/opencode/opencode.json");
    let disabled = text(&config).replace("\"type\"", "\"enabled\": false, \"type\"");
    put(&config, disabled);
    let script = rig.user_home().join(".config/opencode/plugins/handoff.js");
    put(&script, text(&script) + "// edited");

    let report = rig.run(&["doctor"]).await.stdout;
    for part in [
        "is not Handoff's",
        "\"enabled\": false",
        "hooks and rule in ~/.config/opencode/plugins/handoff.js",
    ] {
        assert_has(&report, part);
    }
    uninstall(&rig, &[]).await.ok();
    assert_eq!(text(theirs), "export default () => {};");
    assert!(!script.exists());
}
