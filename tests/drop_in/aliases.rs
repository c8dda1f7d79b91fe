//! The old command names. Each test names a port, so that none listens on the old default.

use std::os::unix::fs::symlink;

use crate::support::{Port, Rig, Running, assert_has, eventually, http};

const SERVING: &str = "does the work";

async fn is_healthy(port: &Port) -> bool {
    let health = http().get(format!("http://127.0.0.1:{}/health", port.number));
    health.send().await.is_ok_and(|reply| reply.status() == 200)
}

#[tokio::test]
async fn all_names_run_side_by_side_on_one_daemon_until_it_is_stopped() {
    let (mut rig, port) = (Rig::new(), Port::reserve());
    rig.env
        .insert("HANDOFF_HTTP_PORT", port.number.to_string().into());
    let old_name = rig.folder("bin").join("chatgpt-mcp");
    symlink(env!("CARGO_BIN_EXE_handoff"), &old_name).unwrap();
    let names = [
        "worker",
        "all",
        "http",
        "status-api",
        "remote-mcp",
        "browser-worker",
        "browser-broker",
    ];
    let mut running = Vec::from(names.map(|name| rig.spawn(&[name])));
    running.push(Running::start(&mut rig.program(&old_name)));
    for command in &mut running {
        let said = command.says(SERVING).await;
        assert_has(&said, &format!("(pid {})", rig.daemon().unwrap().pid));
        assert!(!said.contains("warning"), "{said}");
    }
    assert!(is_healthy(&port).await);
    rig.run(&["stop"]).await.ok();
    for command in running {
        command.finish().await.ok();
    }
    assert_eq!(rig.daemon(), None);
}

#[tokio::test]
async fn a_daemon_that_is_already_running_is_reached_on_the_hooks_port() {
    let (mut rig, port) = (Rig::new(), Port::reserve());
    let daemon = rig.start_daemon().await;
    rig.env
        .insert("HANDOFF_HTTP_PORT", port.number.to_string().into());
    rig.env.insert("HANDOFF_MAX_TASKS_PER_CHAT", "3".into());
    let mut worker = rig.spawn(&["worker"]);
    assert_has(
        &worker.says(SERVING).await,
        "HANDOFF_MAX_TASKS_PER_CHAT has no effect",
    );
    assert!(is_healthy(&port).await);
    assert_eq!(rig.daemon(), Some(daemon));

    rig.kill_daemon().await;
    rig.daemon_started().await;
    eventually("the port to answer again", async || {
        is_healthy(&port).await.then_some(())
    })
    .await;
}
