//! `handoff key`, with a real Secret Service and with none.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::{Rig, assert_has};

#[tokio::test]
async fn a_key_is_read_from_stdin_kept_private_and_never_shown() {
    let mut rig = Rig::new();
    let file = rig.home.root().join("api-key");
    let set = ["key", "set", "API"];
    rig.run_with_stdin(&set, "\u{feff} private-key\r\n")
        .await
        .ok();
    for (input, cause) in [
        ("\n".into(), "is empty"),
        (
            "ngrok config add-authtoken private-other".into(),
            "one word",
        ),
        ("private-".repeat(600), "too long"),
        ("private-".repeat(9000), "too long"),
    ] {
        let refused = rig
            .run_with_stdin(&set, input as String)
            .await
            .fails(1, cause);
        assert!(!refused.stderr.contains("private-"));
    }
    let refused = rig.run(&["key", "set", "api", "private-other"]).await;
    assert!(
        !refused
            .fails(2, "never an argument")
            .stderr
            .contains("private-")
    );
    rig.run(&["key", "set", "grok"]).await.fails(2, "ngrok");
    assert_eq!(fs::read_to_string(&file).unwrap(), "private-key");
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );

    rig.env.insert("NGROK_AUTHTOKEN", "private-variable".into());
    let shadowed = rig
        .run_with_stdin(&["key", "set", "ngrok"], "private-key")
        .await;
    assert_has(&shadowed.ok().stderr, "NGROK_AUTHTOKEN is set, and wins");
    assert_eq!(
        rig.run(&["key", "list"]).await.ok().stdout,
        "KEY            FROM\nopenai-tunnel  not set\ncloudflared    not set\nngrok          NGROK_AUTHTOKEN\napi            file\nbearer         not set\n"
    );
    for said in ["Removed", "No api key"] {
        assert_has(&rig.run(&["key", "remove", "api"]).await.ok().stdout, said);
    }
    assert!(!file.exists() && rig.daemon().is_none());
}

/// Elsewhere the only keyring is the user's own.
mod secret_service {
    use std::path::Path;

    use super::*;
    use crate::{
        support::{Running, eventually},
        tunnels::{SyntheticTunnel, down, ready},
    };

    const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";

    async fn output(rig: &Rig, command: &str) -> String {
        let mut words = command.split_whitespace();
        let mut program = rig.program(Path::new(words.next().unwrap()));
        Running::start(program.args(words)).finish().await.stdout
    }

    /// A bus and an unlocked GNOME Keyring in the rig's own home. Both end when dropped.
    async fn desktop(rig: &mut Rig) -> [Running; 2] {
        let runtime = rig.folder("runtime");
        fs::set_permissions(&runtime, fs::Permissions::from_mode(0o700)).unwrap();
        rig.env.insert("XDG_RUNTIME_DIR", runtime.into());
        let mut session = rig.program(Path::new("dbus-run-session"));
        session.args([
            "--",
            "sh",
            "-c",
            &format!("echo \"bus ${BUS}\" >&2; exec cat"),
        ]);
        // It ends its bus when its stdin closes, which it could not do if it were killed.
        let mut session = Running::start(session.kill_on_drop(false));
        let said = session.says("bus unix:").await;
        let address = said
            .split_whitespace()
            .find(|word| word.starts_with("unix:"));
        rig.env.insert(BUS, address.unwrap().into());

        let mut keyring = rig.program(Path::new("gnome-keyring-daemon"));
        let mut keyring =
            Running::start(keyring.args(["--foreground", "--unlock", "--components=secrets"]));
        keyring.write("password").await;
        keyring.close_stdin();
        let names =
            "dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.ListNames";
        let serves = async || {
            output(rig, names)
                .await
                .contains("org.freedesktop.secrets")
                .then_some(())
        };
        eventually("the keyring to serve", serves).await;
        [keyring, session]
    }

    async fn entries(rig: &Rig) -> Vec<String> {
        let found = output(rig, "secret-tool search --all service handoff-connector").await;
        let secrets = found
            .lines()
            .filter_map(|line| line.strip_prefix("secret = "));
        secrets.map(Into::into).collect()
    }

    #[cfg_attr(not(target_os = "linux"), ignore = "it needs a Secret Service")]
    #[tokio::test]
    async fn secrets_are_in_the_keyring_and_in_no_file() {
        let mut rig = Rig::new();
        let _desktop = desktop(&mut rig).await;
        rig.set("daemon.keyring", true);
        let tunnel = SyntheticTunnel::configured(&rig, "ngrok");
        tunnel.give_key(&rig, "private-wrong").await;
        rig.start_daemon().await;
        down(&rig, "ERR_NGROK_107").await;
        tunnel.give_key(&rig, SyntheticTunnel::KEY).await;
        ready(&rig).await;
        let urls = rig.json(&["rotate-secret"]).await;
        let secret = urls["local"].as_str().unwrap().split('/').nth(3).unwrap();

        let mut kept = entries(&rig).await;
        kept.sort();
        assert_eq!(kept, [secret, SyntheticTunnel::KEY]);
        let files = output(&rig, &format!("grep -rl -e {secret} -e private- ../home")).await;
        assert_eq!(files, "");
        rig.run(&["key", "remove", "ngrok"]).await.ok();
        assert_eq!(entries(&rig).await, [secret]);
        down(&rig, "ERR_NGROK_4018").await;

        rig.run(&["stop"]).await.ok();
        let lock = "dbus-send --print-reply --dest=org.freedesktop.secrets /org/freedesktop/secrets \
            org.freedesktop.Secret.Service.Lock array:objpath:/org/freedesktop/secrets/collection/login";
        assert_has(&output(&rig, lock).await, "collection/login");
        rig.run(&["connector-url"])
            .await
            .fails(1, "Unlock the keyring");
    }

    #[cfg_attr(not(target_os = "linux"), ignore = "it needs a Secret Service")]
    #[tokio::test]
    async fn with_no_keyring_a_key_goes_in_a_file_and_the_user_is_told() {
        let mut rig = Rig::new();
        let nowhere = format!("unix:path={}/none", rig.folder("bus").display());
        rig.env.insert(BUS, nowhere.into());
        rig.set("daemon.keyring", true);
        let _tunnel = SyntheticTunnel::configured(&rig, "ngrok");
        let stored = rig
            .run_with_stdin(&["key", "set", "ngrok"], SyntheticTunnel::KEY)
            .await;
        assert_has(
            &stored.ok().stdout,
            "ngrok-key, as no OS keyring would take it",
        );
        rig.run(&["tunnel"]).await.ok();
    }
}
