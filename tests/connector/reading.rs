//! The pages carry a task's files, in few calls and tokens.

use handoff_protocol::{Attachment, FileDetails, LineRange, Media, MediaType, NewTask};
use serde_json::{Value, json};

use super::create;
use crate::support::{Era, Pages, Rig, assert_has, tokens};

#[tokio::test]
async fn q6_one_small_file_takes_one_call_and_sixty_at_most_twelve() {
    let rig = Rig::new();
    rig.write("small.py", "import os\n\nprint(\"hi\")\n");
    let small = rig
        .run(&["ask", "--detach", "Why?", "-f", "small.py"])
        .await;
    let page = rig.connector().await.fetch(small.ok().stdout.trim()).await;
    assert_eq!(page.get("nextPage"), None);
    assert_eq!(
        page["contents"],
        "==> small.py <==\n1\timport os\n\n3\tprint(\"hi\")\n"
    );

    let sources = rig.write_sixty_sources();
    let estimate = rig
        .json(&["ask", "Review.", "-f", "src", "--dry-run"])
        .await;
    let asked = rig
        .run(&["ask", "--detach", "Review.", "-f", "src"])
        .await
        .ok();
    let pages = Pages::fetch(&rig.chat("reader").await, asked.stdout.trim()).await;
    let (calls, text) = (pages.0.len(), pages.text());
    let source: usize = sources.iter().map(|(_, text)| tokens(text)).sum();
    let shown = tokens(&text);
    let counts = format!(
        "{calls} calls, {shown} tokens for {source}; estimated {}",
        estimate["tokensToRead"]
    );
    println!("{counts}");
    assert!(calls <= 12 && shown * 10 <= source * 13, "{counts}");
    assert_eq!(estimate["calls"], calls);
    let estimated = estimate["tokensToRead"].as_u64().unwrap() as usize;
    assert!(estimated.abs_diff(shown) < shown / 5, "{counts}");

    let mut rest = text.as_str();
    for (path, source) in &sources {
        rest = rest.split_once(&format!("==> {path} <==")).unwrap().1;
        for (number, line) in (1..)
            .zip(source.lines())
            .filter(|(_, line)| !line.is_empty())
        {
            let (_, after) = rest.split_once(&format!("\n{number}\t")).unwrap();
            let found = after.lines().next().unwrap();
            assert!(
                found == line || found.contains("[REDACTED]"),
                "{path}:{number}"
            );
            rest = after;
        }
    }
}

#[tokio::test]
async fn an_image_is_a_block_a_pdf_its_text_and_a_range_keeps_its_numbers() {
    let rig = Rig::new();
    let chat = rig.chat("reader").await;
    let file = |path: &str, content: &str, media_type: Option<MediaType>| Attachment {
        relative_path: path.into(),
        content: content.into(),
        media: media_type.map(|media_type| Media {
            media_type,
            data: [0, 255].into(),
        }),
        details: FileDetails {
            extracted: media_type == Some(MediaType::Pdf),
            lines: media_type.is_none().then_some(LineRange {
                first: 100,
                last: 100,
            }),
            ..FileDetails::default()
        },
        ..Attachment::default()
    };
    let task = NewTask {
        prompt: "Why?".into(),
        files: vec![
            file("a.py", "pass\n", None),
            file("shot.png", "", Some(MediaType::Png)),
            file("spec.pdf", "Scope\n", Some(MediaType::Pdf)),
        ],
        ..NewTask::default()
    };
    let id = create(&rig, &task).await;
    let image = json!({ "type": "image", "data": "AP8=", "mimeType": "image/png" });
    let by_path = |path| json!({ "taskId": id, "path": path, "fileId": "" });
    let read = chat
        .result("handoff_read_file", by_path("./shot.png"))
        .await;
    assert_eq!(read["content"][1], image);
    let missing = chat.call("handoff_read_file", by_path("b.py")).await;
    assert_eq!(missing, Err("FILE_NOT_ON_TASK".into()));

    let Pages(results) = Pages::fetch(&chat, &id).await;
    assert_eq!((results.len(), &results[0]["content"][1]), (1, &image));
    let fields = results[0]["content"][0]["text"].as_str().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(fields).unwrap()["contents"],
        "==> a.py <==\n100\tpass\n==> shot.png (image 1 of this result) <==\n==> spec.pdf <==\n\tScope\n"
    );
}

#[tokio::test]
async fn a_task_that_no_chat_could_read_says_so_first() {
    const WARNING: &str = "No chat can read this task whole";
    let rig = Rig::new();
    rig.write("huge.log", "1\n".repeat(300_000));
    for flag in ["--dry-run", "--detach"] {
        let asked = rig.run(&["ask", "Why?", "-f", "huge.log", flag]).await.ok();
        assert_has(asked.stderr.split("Asked as").next().unwrap(), WARNING);
    }
    let arguments = json!({ "prompt": "How?", "files": ["huge.log"] });
    let ide = rig.mcp(Era::Discover).await;
    let created = ide.call("handoff_create_task", arguments).await.unwrap();
    assert_has(&created["warnings"].to_string(), WARNING);
}

#[tokio::test]
async fn every_page_has_the_fixed_fields_and_an_argument_is_used_or_named() {
    let rig = Rig::new();
    rig.write("a.rs", "let value = 1;\n".repeat(4_000));
    let asked = rig
        .run(&["ask", "--detach", "Why?", "-f", "a.rs"])
        .await
        .ok();
    let (id, chat) = (asked.stdout.trim(), rig.chat("reader").await);
    let arguments = json!({ "task_id": id, "nextPage": 2, "verbose": true });
    let result = chat.result("handoff_get_task", arguments).await;
    let page: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!((&page["page"], &page["nextPage"]), (&json!(2), &json!(3)));
    assert!(page["submitPolicy"].is_object() && page["mustReadAttachedFiles"].is_string());
    assert_has(&page["warnings"].to_string(), "not used: verbose.");

    let arguments = json!({ "taskId": id, "relativePath": "a.rs", "startLine": 40 });
    let part = chat.result("handoff_read_file", arguments).await;
    assert_has(&part.to_string(), "not used: startLine.");
}
