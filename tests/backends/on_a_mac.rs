//! The binary's commands and tools, through the real queue and local API, on the simulated app.
//! The daemon's rooms run in this process, as the binary itself has no simulated app.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use futures::future::join_all;
use handoff_macos_ax::{AppKind, simulated::SimulatedApp};
use handoff_protocol::{
    Answer, Timestamp, Via,
    api::{API_VERSION, DaemonInfo, VERSION},
    settings::BackendKind,
};
use handoff_queue::{Dependencies, Queue};
use handoff_secrets::KeyStore;
use handoff_server::{connector::Connector, local};
use handoff_sessions::Sessions;
use handoff_settings::{ReplyMode, SettingsWatcher, log_files::LogFiles};
use handoff_workbench::Workbench;
use serde_json::json;
use tokio::net::TcpListener;

use super::worlds::{Remote, World};
use crate::{
    conversations::{ASK, LIST, READ, call},
    support::{Era, Rig, assert_has},
};

const BOTH: [AppKind; 2] = [AppKind::Current, AppKind::Classic];

struct Mac {
    world: World,
    app: SimulatedApp,
    queue: Queue,
    /// Its commands use this process as their daemon.
    user: Rig,
}

impl Mac {
    async fn start(kind: AppKind) -> Self {
        let world = World::macos(kind);
        world.change(|settings| {
            settings.chat.backend = BackendKind::Macos;
            settings.chat.workers = 4;
            settings.chat.min_send_gap = Duration::ZERO;
            settings.timeouts.turn_end = Duration::from_millis(400);
        });
        let Remote::App(app, rig) = &world.remote else {
            unreachable!()
        };
        let watcher = Arc::new(SettingsWatcher::unwatched(
            rig.home.clone(),
            world.settings(),
        ));
        let queue = Queue::open(Dependencies {
            home: rig.home.clone(),
            settings: world.settings(),
            backends: vec![world.backend()],
            link: rig.link_without_tunnel(),
            clock: Arc::new(Timestamp::now),
        });
        let queue = queue.await.unwrap();
        let dispatching = queue.clone();
        tokio::spawn(async move { dispatching.dispatch().await.unwrap() });

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let workbench = Workbench::open(handoff_workbench::Dependencies {
            home: rig.home.clone(),
            user_home: None,
            settings: world.settings(),
            ports: Default::default(),
            secrets: Default::default(),
            agents: handoff_hooks::files::guarded(),
            download_hosts: |_| false,
        });
        let sessions = Sessions::open(handoff_sessions::Dependencies {
            home: rig.home.clone(),
            settings: world.settings(),
            watcher: watcher.clone(),
            queue: queue.clone(),
            workbench,
            clock: Arc::new(Timestamp::now),
        });
        // The connector is never started: these tests hand answers to the queue itself.
        let keys = Arc::new(KeyStore::new(rig.home.clone(), false));
        let connector = Connector::new(
            rig.home.clone(),
            world.settings(),
            keys,
            Default::default(),
            rig.link_without_tunnel(),
        );
        let daemon = local::Daemon {
            info: DaemonInfo {
                pid: std::process::id(),
                port: 0,
                version: VERSION.into(),
                api: API_VERSION,
                started_at: Timestamp::now(),
            },
            home: rig.home.clone(),
            watcher,
            connector,
            stop: Default::default(),
            replaced: Default::default(),
            log: LogFiles::new(&rig.home, &Default::default()).0,
            log_warning: None,
        };
        let router = local::router(
            queue.clone(),
            sessions.await.unwrap(),
            Arc::new(daemon),
            "token".into(),
        );
        tokio::spawn(handoff_server::serve(listener, router, Default::default()));
        let mut user = Rig::new();
        user.env.extend([
            ("HANDOFF_URL", url.into()),
            ("HANDOFF_TOKEN", "token".into()),
        ]);
        let app = app.clone();
        Self {
            world,
            app,
            queue,
            user,
        }
    }
}

#[tokio::test]
async fn the_conversation_tools_work_on_both_apps() {
    join_all(BOTH.map(async |kind| {
        let Mac {
            app,
            user,
            world: _world,
            ..
        } = Mac::start(kind).await;
        app.add_chat("Plan, part 2", &["More?", "No."]);
        app.add_chat("Plan", &["What first?", "The tests."]);
        let ide = user.mcp(Era::Discover).await;
        let listed = call(&ide, LIST, json!({})).await.unwrap();
        assert_has(&listed, "1. Plan\n2. Plan, part 2");

        app.reply_with("The code.");
        let asked = json!({ "prompt": "And then?", "conversation": "plan" });
        assert_eq!(call(&ide, ASK, asked).await.as_deref(), Ok("The code."));
        let read = call(&ide, READ, json!({ "conversation": "Plan" }))
            .await
            .unwrap();
        assert_has(read.split_once("The tests.").unwrap().1, "The code.");
        let several = call(&ide, READ, json!({ "conversation": "la" })).await;
        assert_has(&several.unwrap_err(), "2 chats match");
        assert_has(
            &user.run(&["chats", "read", "part 2"]).await.ok().stdout,
            "No.",
        );
        assert_eq!(app.sends(), 1);
    }))
    .await;
}

#[tokio::test]
async fn callers_at_once_take_turns_and_each_has_a_chat_of_its_own() {
    join_all(BOTH.map(async |kind| {
        let mac = Mac::start(kind).await;
        mac.app.reply_with("Yes.");
        let prompts = ["First?", "Second?", "Third?"];
        let asked = join_all(prompts.map(async |prompt| mac.user.json(&["ask", prompt]).await));
        for task in asked.await {
            assert_eq!(
                [&task["result"], &task["answeredBy"]["backend"]],
                ["Yes.", "macos"]
            );
        }
        let chats = mac.app.chats();
        for prompt in prompts {
            let holding: Vec<_> = chats
                .iter()
                .filter(|chat| chat[0].contains(prompt))
                .collect();
            assert!(
                matches!(holding[..], [chat] if chat.len() == 2),
                "{chats:?}"
            );
        }
        assert_eq!(mac.app.sends(), 3);
    }))
    .await;
}

#[tokio::test]
async fn with_the_connector_only_the_id_is_sent_and_the_window_is_not_the_answer() {
    join_all(BOTH.map(async |kind| {
        let mac = Mac::start(kind).await;
        mac.world
            .change(|settings| settings.chat.reply = ReplyMode::Mcp);
        mac.app.reply_with("I submitted it.");
        mac.app.hold();
        let id = mac.user.ask("A private question").await;
        mac.world.has_received(1).await;
        let message = mac.app.sent().borrow()[0].clone();
        assert!(message.starts_with(&format!("TASK_ID={id} ")) && !message.contains("private"));

        let task = id.parse().unwrap();
        mac.queue.fetch(&task).await.unwrap();
        let answer = Answer::from("The answer.".to_owned());
        mac.queue.submit(&task, answer, Via::Mcp).await.unwrap();
        assert_eq!(
            mac.user.run(&["wait", &id]).await.ok().stdout,
            "The answer."
        );

        mac.app.release();
        mac.world
            .change(|settings| settings.chat.reply = ReplyMode::Page);
        mac.user
            .run(&["ask", "Sure?", "--follow-up", &id])
            .await
            .ok();
        // The app takes no uploads, so neither of these adds a message.
        mac.user
            .write("shot.png", crate::support::samples::png(2, 2));
        for more in [&[][..], &["--follow-up", &id]] {
            let refused = mac
                .user
                .run(&[&["ask", "And this?", "-f", "shot.png"], more].concat())
                .await;
            refused.fails(1, "shot.png is an image");
        }
        assert_eq!(
            mac.app.chats().iter().map(Vec::len).collect::<Vec<_>>(),
            [4]
        );
    }))
    .await;
}

#[tokio::test]
async fn a_task_waits_for_the_users_draft_and_a_cancel_stops_its_turn() {
    let mac = Mac::start(AppKind::Current).await;
    mac.app.type_draft("my own words");
    mac.app.hold();
    let mut asking = mac.user.spawn(&["ask", "Later?"]);
    let id = asking.task_id().await;
    asking.says("DRAFT_IN_COMPOSER").await;
    assert_eq!(
        (mac.app.draft().as_str(), mac.app.sends()),
        ("my own words", 0)
    );
    mac.app.type_draft("");
    mac.world.has_received(1).await;
    mac.user.run(&["cancel", &id]).await.ok();
    mac.world.is_stopped().await;
}
