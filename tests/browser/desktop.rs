//! Notifications and staying awake, with stand-ins for the system's programs.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use handoff_protocol::{Reason, Status};
use handoff_stand_in::Access;

use crate::support::{Scene, eventually};

/// Puts programs of these names first on the daemon's PATH. Each notes its arguments in the file
/// that is returned, and notes `ended` when its stdin closes.
fn fake(scene: &mut Scene, names: [&str; 2]) -> PathBuf {
    let folder = scene.folder("bin");
    let notes = folder.join("notes");
    for name in names {
        fs::write(
            folder.join(name),
            format!(
                "#!/bin/sh\necho \"$*\" >>'{0}'\ncat >/dev/null\necho ended >>'{0}'\n",
                notes.display()
            ),
        )
        .unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = std::env::join_paths(
        [folder]
            .into_iter()
            .chain(std::env::split_paths(&scene.env["PATH"])),
    )
    .unwrap();
    scene.rig.env.insert("PATH", path);
    notes
}

async fn noted(notes: &PathBuf, text: &str) -> String {
    eventually(text, async || {
        fs::read_to_string(notes)
            .ok()
            .filter(|all| all.contains(text))
    })
    .await
}

#[tokio::test]
async fn a_person_is_called_when_needed_and_when_an_answer_has_nobody_waiting() {
    let mut scene = Scene::start(|page| page.access = Access::Guest).await;
    let notes = fake(&mut scene, ["notify-send", "osascript"]);
    scene.set("daemon.notifications", true);
    scene.connect().await;
    let mut asking = scene.spawn(&["ask", "awaited"]);
    scene
        .reports(
            &asking.task_id().await.parse().unwrap(),
            Status::Queued,
            Reason::SessionNotReady,
        )
        .await;
    noted(&notes, "Log in to ChatGPT").await;
    scene
        .chatgpt
        .configure(|page| page.access = Access::SignedIn);
    asking.finish().await.ok();

    let id = scene.hand_off("unattended").await;
    let all = noted(&notes, id.as_str()).await;
    assert_eq!(
        (
            all.matches("Handoff needs you").count(),
            all.matches("ChatGPT has answered").count()
        ),
        (1, 1),
        "{all}"
    );
}

#[cfg_attr(not(target_os = "linux"), ignore = "it is about systemd-inhibit")]
#[tokio::test]
async fn the_machine_is_kept_awake_while_a_task_runs_and_not_by_a_dead_daemon() {
    use handoff_stand_in::{Behaviour, Stage};

    let mut scene =
        Scene::start(|page| page.behaviour = Behaviour::Hold(Stage::BeforeSubmit)).await;
    let notes = fake(&mut scene, ["systemd-inhibit", "caffeinate"]);
    scene.set("daemon.keep_awake", true);
    scene.connect().await;
    assert!(!notes.exists());
    let id = scene.create("long").await;
    scene
        .reaches(&id, |task| task.status == Status::Processing)
        .await;
    assert!(!noted(&notes, "idle").await.contains("ended"));
    scene.kill_daemon().await;
    noted(&notes, "ended").await;
}
