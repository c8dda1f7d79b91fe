//! The databases that each release made, which every later one must open whole.

use std::{
    fs,
    path::{Path, PathBuf},
};

use handoff_client::Client;
use handoff_protocol::{
    Attachment, NewTask, Reason, Status, TaskId, Workspace,
    api::{ListQuery, VERSION},
    sessions::{EntryQuery, SessionQuery},
};
use handoff_stand_in::{Behaviour, SafetyWording, Stage, Wait};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha384};

use super::{CONVERSATION, connect, databases, doctor_says, execute};
use crate::support::{Rig, Scene, assert_has, awkward_text};

const CONTENTS: &str = "contents.json";
const MIGRATIONS: [&str; 2] = ["migrations", "migrations/sessions"];

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn fixtures() -> PathBuf {
    checkout().join("tests/storage/releases")
}

fn sorted_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries.collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

fn migrations_in(folder: &str) -> Vec<PathBuf> {
    let mut files = sorted_files(&checkout().join(folder));
    files.retain(|file| file.is_file());
    files
}

fn home_of(release: &Path) -> Rig {
    let rig = Rig::new();
    rig.use_missing_browser();
    rig.set("record.days", 0);
    // The tasks under way are to stay as they were found.
    for timeout in ["save", "fetch"] {
        rig.set(&format!("timeouts.{timeout}"), "1h");
    }
    rig.home.create().unwrap();
    for path in databases(&rig) {
        fs::copy(release.join(path.file_name().unwrap()), path).unwrap();
    }
    rig
}

/// All that the daemon gives out, less what it works out anew for an open task.
async fn contents(client: &Client) -> Value {
    let mut tasks = Vec::new();
    for task in client.list(&ListQuery::default()).await.unwrap() {
        let mut progress = client.progress(&task.task_id).await.unwrap();
        if task.status.is_open() {
            (progress.task.problem, progress.task.queue_position) = (None, None);
        }
        let question = client.question(&task.task_id).await.unwrap();
        tasks.push(json!({ "progress": progress, "question": question }));
    }
    let mut sessions = Vec::new();
    for session in client.sessions(&SessionQuery::default()).await.unwrap() {
        let entries = client
            .entries(session.id.as_str(), &EntryQuery::default())
            .await;
        sessions
            .push(json!({ "id": session.id, "title": session.title, "entries": entries.unwrap() }));
    }
    json!({ "tasks": tasks, "sessions": sessions })
}

/// A later release may add fields.
#[track_caller]
fn assert_holds(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(name, field)| {
            assert_holds(&found[name], field, &format!("{place}.{name}"))
        }),
        (Value::Array(found), Value::Array(expected)) if found.len() == expected.len() => {
            for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                assert_holds(found, expected, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

async fn assert_files_are_whole(rig: &Rig, stored: &Value) {
    let chatgpt = rig.connector().await;
    let mut checked = 0;
    for task in stored["tasks"].as_array().unwrap() {
        let id = &task["progress"]["task"]["taskId"];
        for file in task["question"]["files"].as_array().into_iter().flatten() {
            let mut text = String::new();
            while text.len() < file["size"].as_u64().unwrap() as usize {
                let range = json!({ "taskId": id, "fileId": file["fileId"], "offset": text.len() });
                let part = chatgpt.call("handoff_read_file", range).await.unwrap();
                assert_ne!(part["content"], "");
                text += part["content"].as_str().unwrap();
            }
            assert_eq!(hex::encode(Sha256::digest(text)), file["sha256"]);
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[tokio::test]
async fn the_databases_of_every_release_open_whole() {
    for release in sorted_files(&fixtures()) {
        let rig = home_of(&release);
        rig.start_daemon().await;
        let expected = serde_json::from_slice(&fs::read(release.join(CONTENTS)).unwrap()).unwrap();
        assert_holds(
            &contents(&rig.api()).await,
            &expected,
            release.to_str().unwrap(),
        );
        assert_files_are_whole(&rig, &expected).await;
        // Nothing is claimed about the fetches of a task that is older than their record.
        for task in expected["tasks"].as_array().unwrap() {
            let asked = &task["progress"]["task"];
            if asked.get("coverage").is_none() {
                let now = rig.json(&["show", asked["taskId"].as_str().unwrap()]).await;
                assert_eq!(now.get("coverage"), None);
            }
        }

        assert_has(&rig.stop_hook(CONVERSATION).await.unwrap(), "ho_");
        assert_has(
            &rig.run(&["sessions", "list", "zebra"]).await.ok().stdout,
            "s_",
        );
        assert_has(
            &rig.run(&["list", "--all", "ZEBRA"]).await.ok().stdout,
            "ho_",
        );
        // The databases come before it.
        assert_has(&doctor_says(&rig).await, "BROWSER_UNREACHABLE");
        let (chat, task) = rig.bound_chat("new").await;
        chat.submit(&task, "written").await;
        assert_has(
            &rig.run(&["sessions", "export", &task]).await.ok().stdout,
            "written",
        );
    }
}

#[tokio::test]
async fn rm_names_the_backups_that_an_upgrade_made_of_the_task() {
    let rig = home_of(&fixtures().join("0.1.0-formats-5-2"));
    let tasks = rig.json(&["list", "--all"]).await;
    let id = tasks.as_array().unwrap().last().unwrap()["taskId"]
        .as_str()
        .unwrap();
    assert_has(&rig.run(&["rm", id]).await.ok().stderr, "broker-5.sqlite");
    for path in databases(&rig) {
        assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains("a zebra striped"));
    }
}

#[tokio::test]
async fn no_released_migration_has_been_edited() {
    for release in sorted_files(&fixtures()) {
        let rig = home_of(&release);
        for (path, folder) in databases(&rig).iter().zip(MIGRATIONS) {
            let files = migrations_in(folder);
            let sql = "SELECT checksum FROM _sqlx_migrations ORDER BY version";
            let mut db = connect(path).await;
            let released = sqlx::query_scalar::<_, Vec<u8>>(sql)
                .fetch_all(&mut db)
                .await
                .unwrap();
            assert!((1..=files.len()).contains(&released.len()));
            for (checksum, file) in released.iter().zip(files) {
                assert!(
                    checksum[..] == Sha384::digest(fs::read(&file).unwrap())[..],
                    "{} was released; put the change in a new migration",
                    file.display()
                );
            }
        }
    }
}

async fn ask(scene: &Scene, prompt: &str, change: impl FnOnce(&mut NewTask)) -> TaskId {
    let elsewhere = |task: &mut NewTask| {
        task.workspace = Workspace {
            root: "/project".into(),
            repository: "/project".into(),
            branch: Some("main".into()),
            ..Workspace::default()
        };
        change(task);
    };
    scene.create_with(prompt, elsewhere).await
}

async fn bring_a_task_to_each_status(scene: &Scene) {
    // Longer than a piece of 64 KiB.
    let content = awkward_text(66_000);
    let answered = ask(scene, "Why is a zebra striped?", |task| {
        task.conversation = Some(CONVERSATION.into());
        task.context.objective = Some("Know why".into());
        task.files = vec![Attachment {
            relative_path: "src/awkward.txt".into(),
            size: content.len() as u64,
            sha256: hex::encode(Sha256::digest(&content)),
            content,
            ..Attachment::default()
        }];
    })
    .await;
    scene.answer(&answered).await;
    scene.bind(CONVERSATION, answered.as_str()).await;
    let follow_up = ask(scene, "And a tiger?", |task| {
        task.follow_up_to = Some(answered)
    })
    .await;
    scene.answer(&follow_up).await;
    let blocked = Behaviour::SafetyBlock(Stage::BeforeFetch, SafetyWording::Blocked);
    for (behaviour, status) in [
        (blocked, Status::Failed),
        (Behaviour::NeverFetch, Status::TimedOut),
        (Behaviour::Hold(Stage::BeforeFetch), Status::Dispatched),
        (Behaviour::Hold(Stage::BeforeSubmit), Status::Processing),
        (
            Behaviour::AskApproval(Stage::BeforeSubmit),
            Status::WaitingApproval,
        ),
    ] {
        scene.chatgpt.configure(|page| page.behaviour = behaviour);
        let id = ask(scene, &format!("Be {status}"), |_| {}).await;
        scene.reaches(&id, |task| task.status == status).await;
        scene.chat_url(&id).await;
    }
    let by_hand = |task: &mut NewTask| task.backend = "manual".parse().ok();
    let cancelled = ask(scene, "Be CANCELLED", by_hand).await;
    scene.api().cancel(&cancelled).await.unwrap();
    let queued = ask(scene, "Be QUEUED", by_hand).await;
    scene
        .reports(&queued, Status::Queued, Reason::AwaitingPaste)
        .await;
    scene.chatgpt.configure(|page| {
        (page.optimistic_bubble, page.save_late) = (false, Some(Wait::UntilReleased))
    });
    let id = ask(scene, "Be DISPATCHING", |_| {}).await;
    scene
        .reports(&id, Status::Dispatching, Reason::NoReceipt)
        .await;
}

#[tokio::test]
#[ignore = "it writes the fixture of this version; see docs/dev/formats.md"]
async fn make_the_fixture_of_this_release() {
    let [broker, sessions] = MIGRATIONS.map(|folder| migrations_in(folder).len());
    let release = fixtures().join(format!("{VERSION}-formats-{broker}-{sessions}"));
    assert!(!release.exists(), "these formats have their fixture");
    let scene = Scene::start(|_| {}).await;
    scene.set("chat.workers", 8);
    bring_a_task_to_each_status(&scene).await;
    let contents = format!("{:#}\n", contents(&scene.api()).await);
    scene.kill_daemon().await;

    let own_folder = scene.workspace.parent().unwrap().to_str().unwrap();
    fs::create_dir_all(&release).unwrap();
    for path in databases(&scene) {
        // Closing folds the log in.
        execute(&path, "VACUUM").await;
        let bytes = fs::read(&path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(own_folder));
        fs::write(release.join(path.file_name().unwrap()), bytes).unwrap();
    }
    fs::write(release.join(CONTENTS), contents).unwrap();
}
