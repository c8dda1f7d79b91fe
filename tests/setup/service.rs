//! The login service, with synthetic managers that only record their calls.

use std::{fs, path::PathBuf};

use crate::support::{Rig, assert_has};

/// The service is on from the call that starts it to the one that takes it off.
pub const MANAGER: &str = r#"
echo "$*" >> "$HOME/calls"
[ ! -e "$HOME/broken" ] || { echo "Failed to connect to bus" >&2; exit 1; }
case "$*" in
*is-active*) exit 3 ;;
*is-enabled*|print*) [ -s "$HOME/on" ] ;;
*reenable*|bootstrap*) echo on > "$HOME/on" ;;
*disable*|bootout*) : > "$HOME/on" ;;
esac"#;

/// With no other manager on `PATH`, and a home whose name needs quoting.
fn with_manager(program: &str) -> Rig {
    let mut rig = Rig::new();
    rig.env.insert("PATH", rig.folder("empty").into());
    rig.install_script(program, MANAGER);
    rig.env.insert(
        "CHATGPT_MCP_HOME",
        rig.folder("a \"home\" <&> 100% $HOME").into(),
    );
    rig
}

async fn installed(rig: &Rig) -> PathBuf {
    rig.run(&["service", "install"]).await.ok();
    let status = rig.json(&["service", "status"]).await;
    status["service"]["path"].as_str().unwrap().into()
}

#[tokio::test]
async fn it_is_installed_once_checked_and_removed() {
    for (program, quoted_home, start) in [
        (
            "systemctl",
            r#"/a \"home\" <&> 100%% $$HOME" serve --service"#,
            "--user start handoff-",
        ),
        (
            "launchctl",
            r#"/a "home" &lt;&amp;&gt; 100% $HOME</string>"#,
            "bootstrap gui/",
        ),
    ] {
        let rig = with_manager(program);
        let file = installed(&rig).await;
        assert_has(&fs::read_to_string(&file).unwrap(), quoted_home);
        assert_eq!(installed(&rig).await, file);
        let calls = fs::read_to_string(rig.user_home().join("calls")).unwrap();
        assert_eq!(calls.matches(start).count(), 1, "{calls}");

        fs::write(rig.user_home().join("on"), "").unwrap();
        rig.run(&["service", "status"])
            .await
            .fails(1, "handoff service install");
        installed(&rig).await;

        rig.run(&["service", "uninstall"]).await.ok();
        assert!(!file.exists());
        assert_eq!(fs::read(rig.user_home().join("on")).unwrap(), b"");
    }
}

#[tokio::test]
async fn a_manager_that_refuses_is_quoted_and_no_file_is_left() {
    let rig = with_manager("systemctl");
    fs::write(rig.user_home().join("broken"), "").unwrap();
    rig.run(&["service", "install"])
        .await
        .fails(1, "Failed to connect to bus");
    assert_eq!(rig.json(&["service", "status"]).await["installed"], false);
}

#[tokio::test]
async fn finding_a_daemon_already_there_is_no_failure_to_retry() {
    let rig = Rig::new();
    let first = rig.start_daemon().await.pid;
    rig.run(&["serve", "--service"]).await.ok();
    assert_eq!(rig.daemon().unwrap().pid, first);
}

/// After `bootout` it lists the service twice more, and then refuses it twice more.
const SLOW_LAUNCHD: &str = r#"
read -r state < "$HOME/state" || state=0
case "$1 $state" in
"print on") ;;
"bootout on") echo 4 > "$HOME/state" ;;
"bootstrap 0") echo on > "$HOME/state" ;;
"print "[34]) echo $((state - 1)) > "$HOME/state" ;;
"bootstrap "[12]) echo $((state - 1)) > "$HOME/state"; echo "Bootstrap failed: 5" >&2; exit 5 ;;
enable*) ;;
*) exit 113 ;;
esac"#;

#[tokio::test]
async fn reinstalling_waits_for_launchd_to_let_go_of_the_old_service() {
    let mut rig = with_manager("launchctl");
    rig.install_script("launchctl", SLOW_LAUNCHD);
    let file = installed(&rig).await;
    fs::write(&file, "of an older version").unwrap();
    installed(&rig).await;
    let state = fs::read_to_string(rig.user_home().join("state"));
    assert_eq!(state.unwrap(), "on\n");
}
