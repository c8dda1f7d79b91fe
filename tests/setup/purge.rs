//! `uninstall --purge` removes all that Handoff made, and nothing else.

use std::fs;

use crate::{
    support::{Api, Rig, Scene, assert_has, chrome},
    tunnels::SyntheticTunnel,
};

#[tokio::test]
async fn after_every_part_has_run_nothing_is_left() {
    let scene = Scene::without_browser(|_| {});
    scene.set("browser.endpoint", "launch");
    scene.set("browser.path", chrome::program().to_str().unwrap());
    scene.set("browser.args", chrome::QUIET_FLAGS.to_vec());
    let _api = Api::start(&scene).await;
    let _tunnel = SyntheticTunnel::working(&scene, "cloudflared").await;
    for project in [&["--project"][..], &[]] {
        let setup = ["setup", "--hosts-only", "--yes", "--host", "cursor"];
        scene.run(&[&setup, project].concat()).await.ok();
    }
    scene.hand_off("in the browser").await;
    scene
        .run(&["ask", "--backend", "api", "on the API"])
        .await
        .ok();

    let planned = scene
        .run(&["uninstall", "--purge", "--dry-run"])
        .await
        .ok()
        .stdout;
    assert_has(&planned, "chrome-profile");
    assert!(scene.daemon().is_some());
    scene.run(&["uninstall", "--purge", "--yes"]).await.ok();
    let left = scene
        .program("find".as_ref())
        .arg(scene.home.root())
        .output()
        .await;
    assert_eq!(String::from_utf8_lossy(&left.unwrap().stdout), "");
    assert!(!scene.user_home().join(".cursor/mcp.json").exists());
}

#[tokio::test]
async fn other_programs_files_in_the_home_stay() {
    let rig = Rig::new();
    let theirs = [
        "notes.txt",
        "data/handoff.sqlite",
        "chrome-profile/Cookies",
        "logs/http.log",
    ];
    let theirs = theirs.map(|name| rig.home.root().join(name));
    for path in &theirs {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "theirs").unwrap();
    }
    rig.ask("Mine").await;
    rig.run(&["uninstall", "--yes"]).await.ok();
    assert!(rig.home.database().exists());

    let said = rig
        .run(&["uninstall", "--purge", "--yes"])
        .await
        .ok()
        .stdout;
    assert_has(&said, "that Handoff did not make");
    assert!(!rig.home.database().exists() && !rig.home.token().exists());
    for path in theirs {
        assert_eq!(fs::read_to_string(path).unwrap(), "theirs");
    }
}
