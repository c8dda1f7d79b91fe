//! Answers without the connector, which the user has to choose.

use std::time::Duration;

use handoff_protocol::{Reason, Status, TaskId, Via};
use handoff_stand_in::{Behaviour, CodeBlocks, Layout, QUOTED_NOTICES, Question, ToolAccess};

use crate::{
    on_both_layouts,
    support::{Scene, assert_has, awkward_text, samples},
};

on_both_layouts!(
    a_reply_comes_back_as_the_markdown_that_was_written,
    a_long_task_goes_in_whole_as_an_upload,
    auto_learns_which_model_needs_the_page,
    auto_rescues_an_answer_that_was_written_but_not_submitted,
    the_page_is_read_only_when_the_user_asks_to_recover,
);

fn rich_answer() -> String {
    let long_code: String = (0..120)
        .map(|line| format!("let x{line} = {line};\n"))
        .collect();
    format!(
        "## Verdict\n\nUse **WAL**, see [the docs](https://example.org/wal) and `snake_case`. שלום 🙂\n\n\
         1. First\n   - nested\n2. Second\n\n\
         | Mode | Readers |\n| --- | ---: |\n| WAL | many |\n\n\
         ```rust\nfn main() {{\n\n    println!(\"`hi`\");\n}}\n{long_code}```\n\n\
         Inline $a^2$ and:\n\n$$\n\\frac{{1}}{{2}}\n$$\n\n{QUOTED_NOTICES}"
    )
}

/// Equal for texts that render alike.
fn rendered(markdown: &str) -> String {
    let mut html = String::new();
    let events = pulldown_cmark::Parser::new_ext(
        markdown,
        pulldown_cmark::Options::ENABLE_TABLES | pulldown_cmark::Options::ENABLE_MATH,
    );
    pulldown_cmark::html::push_html(
        &mut html,
        events.map(|event| match event {
            pulldown_cmark::Event::DisplayMath(tex) => {
                pulldown_cmark::Event::DisplayMath(tex.trim().to_owned().into())
            }
            event => event,
        }),
    );
    html
}

async fn via(scene: &Scene, id: &TaskId) -> Option<Via> {
    scene.connect().await.task(id).await.unwrap().via
}

async fn a_reply_comes_back_as_the_markdown_that_was_written(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.chunk_delay) = (layout, Duration::from_millis(150)))
            .await;
    scene.set("chat.reply", "page");
    scene.chatgpt.answer_with(|_: &Question| rich_answer());
    for (code_blocks, newer) in [
        (CodeBlocks::Plain, false),
        (CodeBlocks::Editor, true),
        (CodeBlocks::WindowedEditor, false),
    ] {
        scene.chatgpt.configure(|page| {
            (
                page.code_blocks,
                page.math_source_attribute,
                page.component_replies,
            ) = (code_blocks, newer, newer)
        });
        let prompt = "Which *mode*_is_ best?\n  Mind `this`.";
        let id = scene.create(prompt).await;
        assert_eq!(
            rendered(&scene.answer(&id).await),
            rendered(&rich_answer()),
            "{code_blocks:?}"
        );
        assert_eq!(via(&scene, &id).await, Some(Via::Page));
        scene.assert_sent(&id, 1);
        let message = scene.chatgpt.record().messages.last().unwrap().clone();
        assert!(
            message.text.ends_with(prompt) && message.uploads.is_empty(),
            "{message:?}"
        );
    }
    assert!(scene.chatgpt.record().tool_calls.is_empty());
}

async fn a_long_task_goes_in_whole_as_an_upload(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.upload_delay, page.rename_uploads) =
            (layout, Duration::from_millis(500), true)
    })
    .await;
    scene.set("chat.reply", "page");
    scene.chatgpt.answer_with(|_: &Question| "Read.".into());
    let (prompt, file) = (awkward_text(50_000), awkward_text(300_000));
    scene.write("notes.txt", &file);
    scene.write("shot.png", samples::png(40, 30));
    scene.write("spec.pdf", samples::pdf("Five attempts"));
    scene.connect().await;
    assert_eq!(
        scene
            .run_with_stdin(
                &["ask", "-", "-f", "notes.txt", "-f", "*.{png,pdf}"],
                &prompt
            )
            .await
            .ok()
            .stdout
            .trim_end(),
        "Read."
    );
    let uploads = scene.chatgpt.record().messages[0].uploads.clone();
    let upload = str::from_utf8(&uploads[0].bytes).unwrap();
    let numbered = handoff_protocol::task_pages::numbered(&file, Some(1));
    assert!(upload.starts_with(&prompt) && upload.contains(&numbered));
    assert_has(
        upload,
        "## File: shot.png\n\nAttached to this message as ho_",
    );
    assert_eq!(
        image::load_from_memory(&uploads[1].bytes).unwrap().width(),
        40
    );
    assert!(uploads.len() == 3 && uploads[2].bytes == samples::pdf("Five attempts"));

    // Short, but with blank lines that an editor may drop: it arrives exactly, one way or the other.
    let spaced = "one\n\n\ntwo\r\n\tthree";
    scene.answer(&scene.create(spaced).await).await;
    let message = scene.chatgpt.record().messages[1].clone();
    assert!(
        message.text.ends_with(spaced) || message.uploads[0].bytes == spaced.as_bytes(),
        "{message:?}"
    );
}

async fn auto_learns_which_model_needs_the_page(layout: Layout) {
    let scene = Scene::start(|page| {
        page.layout = layout;
        page.model_mut("gpt-5-5-pro").unwrap().tools = ToolAccess::None;
    })
    .await;
    scene.set("chat.reply", "auto");
    scene.chatgpt.answer_with(|question: &Question| {
        if question.prompt().ends_with("the question") {
            "The answer."
        } else {
            "I have no such tool."
        }
        .into()
    });
    for (model, messages, way) in [
        ("GPT-5.5 Pro", 2, Via::Page),
        ("GPT-5.5 Pro", 1, Via::Page),
        ("o3", 1, Via::Mcp),
    ] {
        let id = scene
            .create_with("the question", |task| {
                task.choice.model = Some(model.into())
            })
            .await;
        assert_eq!(scene.answer(&id).await.trim_end(), "The answer.");
        assert_eq!(via(&scene, &id).await, Some(way));
        scene.assert_sent(&id, messages);
    }
}

async fn auto_rescues_an_answer_that_was_written_but_not_submitted(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.set("chat.reply", "auto");
    scene.chatgpt.answer_with(|_: &Question| rich_answer());
    scene.chatgpt.script([
        Behaviour::NeverSubmit,
        Behaviour::Say(handoff_stand_in::Stage::BeforeSubmit, "It is above.".into()),
    ]);
    let id = scene.create("write it").await;
    assert_eq!(rendered(&scene.answer(&id).await), rendered(&rich_answer()));
    assert_eq!(via(&scene, &id).await, Some(Via::Page));
    scene.assert_sent(&id, 2);

    // The model is marked now, but a job needs its tools.
    assert_has(
        &scene.run(&["status"]).await.ok().stdout,
        "skip the connector",
    );
    scene.approve(&["read", "write"]);
    assert_eq!(scene.json(&["work", "do it"]).await["via"], "mcp");
    scene.run(&["resume", "--connector"]).await.ok();
    assert!(scene.json(&["status"]).await["pageOnly"].is_null());
    assert_eq!(scene.json(&["ask", "again"]).await["via"], "mcp");
}

async fn the_page_is_read_only_when_the_user_asks_to_recover(layout: Layout) {
    let mut scene =
        Scene::start(|page| (page.layout, page.behaviour) = (layout, Behaviour::NeverSubmit)).await;
    scene
        .chatgpt
        .answer_with(|_: &Question| "Only on the page: xylophone.".into());
    let id = scene.create("write it").await;
    let task = scene
        .reports(&id, Status::TimedOut, Reason::NotSubmitted)
        .await;
    assert_has(
        &task.problem.unwrap().action,
        &format!("handoff recover {id}"),
    );
    scene.run(&["stop"]).await.ok();
    for file in [scene.home.database(), scene.home.logs().join("handoff.log")] {
        assert!(!String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("xylophone"));
    }
    scene.chrome.kill().await;
    scene.chrome.start().await;
    assert_eq!(
        scene
            .run(&["recover", id.as_str()])
            .await
            .ok()
            .stdout
            .trim_end(),
        "Only on the page: xylophone."
    );
    assert_eq!(via(&scene, &id).await, Some(Via::Page));
    scene.assert_sent(&id, 2);
}
