//! The main job, when nothing goes wrong.

use base64::{Engine, prelude::BASE64_STANDARD};
use handoff_protocol::{Status, limits};
use handoff_stand_in::{ChipNeeded, Editor, Layout, Question, Seed};
use serde_json::json;

use crate::{
    on_both_layouts,
    support::{Era, Scene, answer_to, assert_has, awkward_text, run_size},
};

on_both_layouts!(
    many_in_a_row_come_back_exactly_with_one_message_each,
    the_stop_hook_resumes_the_agent_that_asked,
    a_pinned_chat_takes_every_task_each_with_the_app
);

async fn many_in_a_row_come_back_exactly_with_one_message_each(layout: Layout) {
    let count = run_size("HANDOFFS_IN_A_ROW", 100);
    let scene = Scene::start(|page| page.layout = layout).await;
    let answer = |prompt: &str| {
        if prompt.starts_with("10 ") {
            awkward_text(205_000)
        } else {
            answer_to(prompt)
        }
    };
    scene
        .chatgpt
        .answer_with(move |question: &Question| answer(question.prompt()));
    scene.connect().await;
    let ide = scene.mcp(Era::Discover).await;
    for number in 0..count {
        let prompt = if number == 5 {
            awkward_text(limits::PROMPT)
        } else {
            format!("{number} {}", awkward_text(70 * (number % 4)))
        };
        let id = ide.create(&prompt, json!({})).await;
        assert!(
            ide.answer(&id).await == answer(&prompt),
            "answer {number} differs"
        );
        let record = scene.chatgpt.record();
        assert!(
            record.task(&id).unwrap().prompt == prompt,
            "prompt {number} differs"
        );
        assert_eq!(record.messages_for(&id).len(), 1);
    }
    let record = scene.chatgpt.record();
    let chats: std::collections::BTreeSet<_> = record
        .messages
        .iter()
        .map(|message| &message.conversation_id)
        .collect();
    assert_eq!((record.messages.len(), chats.len()), (count, count));
    assert!(
        record
            .messages
            .iter()
            .all(|message| message.editor == Editor::ProseMirror)
    );
    assert!(
        record
            .tool_calls
            .iter()
            .all(|call| !call.cut && call.outcome.is_ok())
    );
    assert_eq!(record.wrong_inputs, []);
}

async fn the_stop_hook_resumes_the_agent_that_asked(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.chatgpt.script([handoff_stand_in::Behaviour::Hold(
        handoff_stand_in::Stage::BeforeSubmit,
    )]);
    scene.write("src/lib.rs", awkward_text(60_000));
    scene.connect().await;
    let ide = scene.mcp(Era::Initialize).await;
    let id = ide
        .create("Review this.", json!({ "files": ["src"] }))
        .await;
    scene.bind("conversation", &id).await;
    let hook = scene.waiting_stop_hook("conversation").await;
    let task_id = id.parse().unwrap();
    scene
        .reaches(&task_id, |task| task.status == Status::Processing)
        .await;
    let chat_url = scene.chat_url(&task_id).await;
    scene.release().await;

    assert_has(
        &hook.followup().await.unwrap(),
        &format!("External ChatGPT handoff {id} completed."),
    );
    assert_eq!(ide.answer(&id).await, answer_to("Review this."));
    assert_eq!(scene.stop_hook("conversation").await, None);
    let record = scene.chatgpt.record();
    assert!(record.task(&id).unwrap().files[0].content == awkward_text(60_000));
    assert_eq!(
        chat_url,
        format!(
            "{}/c/{}",
            scene.chatgpt.url(),
            record.messages[0].conversation_id
        )
    );
    assert_has(&scene.run(&["show", &id]).await.ok().stdout, &chat_url);
}

async fn a_pinned_chat_takes_every_task_each_with_the_app(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.chip_needed) = (layout, ChipNeeded::EveryMessage))
            .await;
    let chat = scene.pin(Seed::with_turns(2));
    let mut ids = Vec::new();
    for prompt in ["one", "two", "three"] {
        ids.push((scene.create(prompt).await, prompt));
    }
    for (id, prompt) in &ids {
        scene.completes(id, prompt).await;
    }
    let record = scene.chatgpt.record();
    assert!(
        record
            .messages
            .iter()
            .all(|message| message.conversation_id == chat.id && message.apps == ["Handoff"])
    );
    assert_eq!((record.peak_running_turns, record.page_loads), (1, 1));
}

#[tokio::test]
async fn pdfs_are_uploaded_and_images_and_long_files_come_in_pages() {
    use crate::support::samples::{pdf, png};

    let scene = Scene::start(|_| {}).await;
    scene.write("scan.pdf", pdf(""));
    scene.write("spec.pdf", pdf("Five attempts"));
    scene.write("long.txt", awkward_text(60_000));
    for width in 1..=6 {
        scene.write(&format!("shot{width}.png"), png(width, 3));
    }
    scene.connect().await;
    let ask = ["ask", "What does it say?", "-f", "*.{pdf,png,txt}"];
    assert_has(&scene.run(&ask).await.ok().stderr, "fetched 9 of 9 files.");
    let record = scene.chatgpt.record();
    let message = &record.messages[0];
    assert!(message.text.contains("TASK_ID="), "{}", message.text);
    assert!(message.uploads.len() == 2 && message.uploads[0].bytes == pdf(""));
    let id = scene.json(&["show", "last"]).await["taskId"].take();
    let task = record.task(id.as_str().unwrap()).unwrap();
    assert!(task.pages > 3 && task.files[0].content == awkward_text(60_000));
    let width = |data: &String| {
        let bytes = BASE64_STANDARD.decode(data).unwrap();
        image::load_from_memory(&bytes).unwrap().width()
    };
    let images = task.files.iter().filter_map(|file| file.image.as_ref());
    assert_eq!(Vec::from_iter(images.map(width)), [1, 2, 3, 4, 5, 6]);
}
