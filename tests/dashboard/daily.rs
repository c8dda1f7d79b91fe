//! Everyday use: failures, asking with files, finding a task again, and clearing up.

use std::fs;

use handoff_protocol::{Problem, Reason};
use serde_json::json;
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
use strum::IntoEnumIterator;

use super::page::Page;
use crate::support::{Rig, assert_has};

const QUESTION: &str = "Why do __init__.py, a*b*c and C:\\Users\\me\\.config differ?\n\n\
    def f():\n    if x:\n\treturn <b>1</b>\n# not a heading";
const CALM: &str = "No task or chat is waiting for you";

/// Ends each task with its status and reason while the daemon is stopped.
async fn fail(rig: &Rig, failures: &[(&str, &str, Reason)]) {
    rig.run(&["stop"]).await.ok();
    let database = SqliteConnectOptions::new().filename(rig.home.database());
    let mut db = database.connect().await.unwrap();
    for (task, status, reason) in failures {
        let sql = "UPDATE tasks SET status = ?, problem = ?, finished_at = created_at, outcome = 1 WHERE id = ?";
        let problem = json!(Problem::from(*reason)).to_string();
        let query = sqlx::query(sql).bind(*status).bind(problem).bind(*task);
        query.execute(&mut db).await.unwrap();
    }
    db.close().await.unwrap();
    rig.start_daemon().await;
}

#[tokio::test]
async fn a_failure_needs_the_user_until_it_is_dealt_with() {
    let rig = Rig::new();
    let mut tasks = Vec::new();
    for title in ["Silent", "Broken", "Ignored", "Old", "Older"] {
        tasks.push(rig.ask(title).await);
    }
    let failures = [
        (&*tasks[0], "TIMED_OUT", Reason::ReplyUnreadable),
        (&*tasks[1], "FAILED", Reason::TurnFailed),
        (&*tasks[2], "TIMED_OUT", Reason::NotSubmitted),
        (&*tasks[3], "FAILED", Reason::ApiFailed),
        (&*tasks[4], "FAILED", Reason::ApiFailed),
    ];
    fail(&rig, &failures).await;
    let mut page = Page::open(&rig).await;
    page.until("all('.need').length === 5 && control('Recover the reply') && $('.passing')")
        .await;
    page.drops(CALM).await;
    page.drops("handoff retry").await;
    page.audit("failures").await;

    // A remedy names a terminal command only if the page has no control for it.
    let actions: Vec<_> = Reason::iter().map(Reason::action).collect();
    let commands = format!(
        "import('/format.js').then(({{ sentence }}) => [...new Set({}.flatMap(sentence).flat(9)\
         .filter((part) => part?.tagName === 'CODE' && part.textContent.startsWith('handoff '))\
         .map((part) => part.textContent.split(' ').slice(0, 2).join(' ')))].sort())",
        json!(actions)
    );
    assert_eq!(
        page.value(&commands).await,
        json!(["handoff doctor", "handoff setup", "handoff stop"])
    );

    page.click("Paste the answer").await;
    page.fill("answer", "Copied by hand.").await;
    page.confirm("Save").await;
    page.click("Dismiss Ignored").await;
    page.until("all('.need').length === 3").await;
    // A retry from the terminal counts, even if the new task is then removed.
    let retry = rig
        .api()
        .retry(&tasks[1].parse().unwrap(), Default::default())
        .await;
    let retry = retry.unwrap().task.task_id;
    page.go(&format!("/tasks/{retry}")).await;
    page.until("all('.thread .row').length === 2 && $('.thread [aria-current]').innerText.includes('Retry')")
        .await;
    page.click("Copy the whole task").await;
    page.has_copied("Broken").await;
    page.click("Cancel").await;
    page.click("Delete").await;
    page.shows("cannot be undone").await;
    page.confirm("Go back").await;
    assert!(rig.api().task(&retry).await.is_ok());
    page.click("Delete").await;
    page.confirm("Delete").await;
    page.until("location.hash === '#/tasks' && all('.row').length === 5")
        .await;
    assert!(rig.api().task(&retry).await.is_err());

    rig.kill_daemon().await;
    page.shows("The daemon is not running").await;
    rig.start_daemon().await;
    page.go("/").await;
    page.until("all('.need').length === 2").await;
    page.click("Dismiss all 2 failures").await;
    page.shows(CALM).await;

    // The figures follow the queue and agree with Health, whose passing checks are one line.
    page.until(
        "$('.passing')?.open === false && /\\d+ checks pass/.test($('.passing')?.innerText)",
    )
    .await;
    page.value("$('.passing').open = true").await;
    page.shows("0 queued, 0 running").await;
    rig.ask("Waiting").await;
    rig.reading_chat("Being answered").await;
    page.until("$('.passing')?.innerText.includes('1 queued, 1 running') && all('.figure strong').slice(0, 2).every((each) => each.innerText === '1')").await;
    rig.use_missing_browser();
    page.shows("taken on trust").await;
    page.until("$('.figures').innerText.includes('your own tunnel')")
        .await;
}

/// Gives the open dialog a file, as a drop or a paste does.
async fn give(page: &mut Page, event: &str, name: &str, content: &str) {
    let event = match event {
        "drop" => "new DragEvent('drop', { dataTransfer: data, bubbles: true })",
        _ => "new ClipboardEvent('paste', { clipboardData: data, bubbles: true })",
    };
    page.value(&format!(
        "[new File([{content}], '{name}')].map((file) => {{ const data = new DataTransfer(); \
         data.items.add(file); return input('prompt').dispatchEvent({event}); }})"
    ))
    .await;
    page.until(&format!("control('Remove {name}')")).await;
}

#[tokio::test]
async fn a_question_is_asked_with_files_shown_as_typed_and_found_again() {
    let rig = Rig::new();
    for name in ["src/retry.rs", "src/gone.rs", "src/same.rs"] {
        rig.write(name, "fn one() {}\n");
    }
    let root = rig.workspace.to_str().unwrap();
    let mut page = Page::open(&rig).await;
    page.go("/tasks").await;
    page.click("New task").await;
    page.fill("prompt", QUESTION).await;
    page.fill("folder", "~/elsewhere").await;
    give(&mut page, "drop", "kept.txt", "'kept'").await;
    page.value("history.back()").await;
    page.until("!$('dialog') && $('h1').innerText === 'Now'")
        .await;
    page.click("New task").await;
    page.until(&format!("input('prompt')?.value === {}", json!(QUESTION)))
        .await;
    assert_eq!(page.value("input('folder').value").await, "~/elsewhere");
    page.click("Remove kept.txt").await;

    page.fill("folder", &root[..root.len() - 3]).await;
    page.until(&format!(
        "all('datalist option').some((each) => each.value === '{root}/')"
    ))
    .await;
    page.fill("folder", &format!(" {root} ")).await;
    page.fill("patterns", "src/gone.rs\nsrc/same.rs\nsrc/RE")
        .await;
    page.click("src/retry.rs").await;
    let token = format!("ghp_{}", "a1B2c3D4e".repeat(4));
    give(
        &mut page,
        "drop",
        "run.log",
        &format!("'pushed with {token}'"),
    )
    .await;
    let picture = "await new Promise((done) => document.createElement('canvas').toBlob(done))";
    give(&mut page, "paste", "image.png", picture).await;
    give(&mut page, "drop", ".env", "'A=1'").await;
    page.click("Ask").await;
    page.shows("Cannot attach .env").await;
    page.audit("attaching").await;
    page.click("Remove .env").await;
    page.confirm("Ask").await;

    page.until(&format!("$('.typed')?.innerText === {}", json!(QUESTION)))
        .await;
    let task = rig.queued("Why do").await.task_id;
    let files = rig.api().question(&task).await.unwrap().files;
    let names: Vec<_> = files.iter().map(|file| &*file.relative_path).collect();
    assert_eq!(
        names.join(" "),
        "src/gone.rs src/retry.rs src/same.rs uploaded/run.log uploaded/image.png"
    );
    assert!(files[4].media_type.is_image());
    page.click("uploaded/run.log").await;
    page.shows("pushed with").await;
    page.drops(&token).await;

    let chat = rig.chat("chat").await;
    chat.fetch(&task).await;
    rig.write("src/retry.rs", "fn two() {}\n");
    fs::remove_file(rig.workspace.join("src/gone.rs")).unwrap();
    chat.submit(&task, "Your Résumé parser reads them as globs.")
        .await;
    page.until("$('.drift')?.innerText.replace(/\\s+/g, ' ') === 'changed src/retry.rs deleted src/gone.rs'").await;
    page.audit("drift").await;

    rig.ask("Another question").await;
    page.go("/tasks").await;
    page.fill("Search tasks", "RESUME").await;
    page.fill("Status", "COMPLETED").await;
    page.until("$('.excerpt mark')?.innerText === 'Résumé'")
        .await;
    page.reload().await;
    page.until("input('Search tasks')?.value === 'RESUME' && input('Status').value === 'COMPLETED' && all('.row').length === 1").await;
    page.audit("search").await;
    page.value("$('.row').click()").await;
    page.shows("Where the time went").await;
    page.value("history.back()").await;
    page.until("input('Search tasks')?.value === 'RESUME' && all('.row').length === 1")
        .await;

    // A diff is compared too, each time that the user comes back to the window.
    for command in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        rig.git(command).await;
    }
    rig.write("src/same.rs", "fn three() {}\n");
    let review = rig.run(&["ask", "Review", "--detach", "--diff"]).await.ok();
    let review = review.stdout.trim();
    page.go(&format!("/tasks/{review}")).await;
    let drift = format!("import('/api.js').then((api) => api.get('/page/drift/{review}'))");
    assert_eq!(page.value(&drift).await["diffChanged"], false);
    rig.write("src/same.rs", "fn four() {}\n");
    page.value("dispatchEvent(new Event('focus'))").await;
    page.until("$('.drift')?.innerText.includes('The diff')")
        .await;
    assert_has(
        &rig.run(&["show", review]).await.ok().stdout,
        "  the diff\n",
    );

    // Another browser signs everybody out.
    let other = super::entry::Visitor::enter(&super::page::new_link(&rig).await).await;
    other.unwrap().sign_all_out().await;
    page.shows("Signed out").await;
    page.drops("The diff").await;
}

#[tokio::test]
async fn stopping_and_deleting_a_session_ask_first() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command"]);
    rig.set("workbench.sandbox", false);
    let (_, task) = rig.reading_chat(QUESTION).await;
    let mut page = Page::open(&rig).await;
    page.go("/sessions").await;
    page.until("$('.row .badge')?.innerText === 'At work' && !$('.row').click()")
        .await;
    page.until(&format!(
        "$('.typed')?.innerText.includes({}) && $('.badge')?.innerText === 'At work'",
        json!(QUESTION)
    ))
    .await;
    page.click("Stop").await;
    page.until("$('dialog')?.innerText.includes('cancels the task “Why do __init__.py')")
        .await;
    page.audit("stop").await;
    page.confirm("Go back").await;
    let status = async || rig.api().task(&task.parse().unwrap()).await.unwrap().status;
    assert!(status().await.is_open());
    page.click("Stop").await;
    page.confirm("Stop").await;
    page.shows("Idle").await;
    assert!(!status().await.is_open());
    page.click("Delete").await;
    page.confirm("Delete").await;
    page.shows("No sessions yet").await;

    // A check's output is not Markdown.
    let check = "printf '__init__.py\\n    a*b*c\\n'; false";
    let job = rig
        .run(&["work", "--detach", "--check", check, "Pass"])
        .await;
    job.ok();
    let (chat, turn) = (rig.chat("job").await, rig.queued("Turn 1").await.task_id);
    chat.fetch(&turn).await;
    chat.submit(&turn, "Done.").await;
    let turn = rig.queued("Turn 2").await.task_id;
    page.go(&format!("/tasks/{turn}")).await;
    page.until("$('.typed') && all('.thread .row').length === 3")
        .await;
    page.audit("thread").await;
    let shown = page.value("$('.typed').innerText").await;
    assert_has(shown.as_str().unwrap(), "__init__.py\n    a*b*c");
}
