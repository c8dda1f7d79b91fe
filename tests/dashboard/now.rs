//! What needs the user, with the simulated ChatGPT behind it.

use handoff_protocol::{Problem, Reason, Timestamp};
use handoff_stand_in::Access;
use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use super::page::Page;
use crate::support::{Rig, Scene, answer_to, eventually, http};

/// Chrome lists its tabs by when they were last in front.
async fn is_in_front(scene: &Scene, address: &str) -> Option<()> {
    let list = http().get(format!("{}/json/list", scene.chrome.endpoint()));
    let targets: Vec<Value> = list.send().await.unwrap().json().await.unwrap();
    let front = targets.iter().find(|target| target["type"] == "page")?;
    front["url"].as_str()?.starts_with(address).then_some(())
}

#[tokio::test]
async fn a_login_is_asked_for_at_the_top_and_its_tab_is_brought_forward() {
    let scene = Scene::start(|page| page.access = Access::Guest).await;
    let task = scene.create("Review the plan for the cache").await;
    scene
        .reaches(&task, |task| {
            task.problem.as_ref().map(|problem| problem.reason) == Some(Reason::SessionNotReady)
        })
        .await;
    let mut page = Page::open(&scene).await;
    page.until("$('.attention')?.innerText.includes('Log in to ChatGPT in the tab')")
        .await;
    page.until("all('.check').some((hop) => hop.innerText.includes('SESSION_NOT_READY'))")
        .await;
    page.shows("Not working: Queue").await;
    page.audit("now").await;

    let other = json!({ "targetId": scene.chrome.open_tab("about:blank#other").await });
    eventually("another tab to be in front", async || {
        scene
            .chrome
            .call("Target.activateTarget", other.clone())
            .await;
        is_in_front(&scene, "about:blank#other").await
    })
    .await;
    page.click("Show its tab").await;
    eventually("ChatGPT's tab to be in front", async || {
        is_in_front(&scene, scene.chatgpt.url()).await
    })
    .await;

    scene
        .chatgpt
        .configure(|page| page.access = Access::SignedIn);
    scene.chatgpt.sync().await.unwrap();
    scene.answer(&task).await;
    page.shows("No task or chat is waiting for you").await;
    page.until("$('.row .badge')?.textContent === 'Completed' && $('.checked')")
        .await;
    let checked = page.value("$('.checked time')?.dateTime").await;
    page.click("Check again").await;
    page.until(&format!(
        "$('.checked time') && $('.checked time').dateTime !== {checked}"
    ))
    .await;

    page.click("Review the plan for the cache").await;
    page.click("Follow up").await;
    page.fill("prompt", "And its size?").await;
    page.confirm("Ask").await;
    page.shows("Earlier question").await;
    page.shows(answer_to("And its size?").lines().next().unwrap())
        .await;
}

#[tokio::test]
async fn a_warning_a_back_off_and_an_unknown_delivery_wait_for_the_user() {
    let rig = Rig::new();
    rig.ask("Was this sent?").await;
    let mut page = Page::open(&rig).await;
    rig.run(&["stop"]).await.ok();
    page.shows("The daemon is not running").await;

    let database = SqliteConnectOptions::new().filename(rig.home.database());
    let mut db = database.connect().await.unwrap();
    let unknown = json!(Problem::from(Reason::DeliveryUnknown)).to_string();
    let timed_out =
        sqlx::query("UPDATE tasks SET status = 'TIMED_OUT', finished_at = created_at, problem = ?");
    timed_out.bind(unknown).execute(&mut db).await.unwrap();
    let paused =
        sqlx::query("UPDATE account SET warned = 1, throttles = 1, throttled_until = ? + 3600000");
    paused
        .bind(Timestamp::now().0)
        .execute(&mut db)
        .await
        .unwrap();
    db.close().await.unwrap();
    rig.start_daemon().await;

    page.shows("is when sending resumes").await;
    page.click("Resume sending").await;
    page.until("!control('Resume sending') && all('.need').length === 1")
        .await;
    page.shows(Reason::DeliveryUnknown.sentence()).await;
    page.click("Show its tab").await;
    page.shows("Handoff has no tab open for this task").await;
    page.click("Retry").await;
    page.shows("First try").await;
    page.go("/").await;
    page.shows(Reason::AwaitingPaste.sentence()).await;
    assert_eq!(page.value("all('.need').length").await, 1);
}
