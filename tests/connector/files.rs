//! Reading attached files.

use handoff_protocol::{Attachment, NewTask};
use serde_json::{Value, json};

use super::{call_measured, create};
use crate::support::{Connector, Rig, ToolResult, assert_has, awkward_text};

/// Characters of one to four bytes, which start at 0, 1, 3, 6, 10 and 11.
const MIXED: &str = "aé日🙂\0🙂";

struct Attached {
    chatgpt: Connector,
    task: String,
    file: Value,
}

impl Attached {
    async fn new(rig: &Rig, path: &str, content: &str) -> Self {
        let chatgpt = rig.connector().await;
        let task = NewTask {
            prompt: "question".into(),
            files: vec![Attachment {
                relative_path: path.into(),
                size: content.len() as u64,
                sha256: "0".repeat(64),
                content: content.into(),
                ..Attachment::default()
            }],
            ..NewTask::default()
        };
        Self::of(chatgpt, create(rig, &task).await).await
    }

    async fn of(chatgpt: Connector, task: String) -> Self {
        let file = chatgpt.fetch(&task).await["files"][0].take();
        Self {
            chatgpt,
            task,
            file,
        }
    }

    async fn read(&self, mut arguments: Value) -> ToolResult {
        arguments["taskId"] = self.task.as_str().into();
        arguments["fileId"] = self.file["fileId"].clone();
        call_measured(&self.chatgpt, "handoff_read_file", arguments).await
    }

    async fn read_all(&self, max_bytes: Option<u32>) -> String {
        let mut text = String::new();
        loop {
            let range = json!({ "offset": text.len(), "maxBytes": max_bytes });
            let part = self.read(range).await.unwrap();
            text += part["content"].as_str().unwrap();
            if part["eof"] == true {
                assert_eq!(part["totalBytes"], text.len());
                return text;
            }
            assert_eq!(part["nextOffset"], text.len());
            let first_field = part.as_object().unwrap().keys().next();
            assert_eq!(first_field.unwrap(), "nextOffset");
        }
    }
}

#[tokio::test]
async fn every_range_gives_whole_characters_and_moves_on() {
    let rig = Rig::new();
    let attached = Attached::new(&rig, "mixed.txt", MIXED).await;
    let total = MIXED.len();
    let far = [1 << 31, (1 << 31) + 9, (1 << 32) - 1, 1 << 32, usize::MAX];
    for offset in (0..total + 6).chain(far) {
        for max_bytes in [1, 3, 4, 7, 262_144] {
            let start = MIXED.floor_char_boundary(offset);
            let at_least = MIXED.ceil_char_boundary(start + 1);
            let end = MIXED.floor_char_boundary(start + max_bytes).max(at_least);
            let range = json!({ "offset": offset, "maxBytes": max_bytes });
            let part = attached.read(range.clone()).await.unwrap();
            let fields = ["offset", "content", "returnedBytes", "eof", "nextOffset"];
            let next = (end < total).then_some(end);
            assert_eq!(
                json!(fields.map(|field| &part[field])),
                json!([start, MIXED[start..end], end - start, end == total, next]),
                "{range}"
            );
        }
    }
    for (range, named) in [
        (json!({ "maxBytes": 0 }), "maxBytes must be from 1"),
        (json!({ "maxBytes": 262_145 }), "maxBytes must be from 1"),
        (json!({ "offset": -1 }), "offset"),
        (json!({ "offset": "start" }), "offset"),
    ] {
        assert_has(&attached.read(range).await.unwrap_err(), named);
    }
}

#[tokio::test]
async fn a_file_of_any_kind_comes_whole_in_parts_that_fit() {
    let rig = Rig::new();
    for (path, content) in [
        ("empty".to_owned(), String::new()),
        ("plain".to_owned(), "a".repeat(70_000)),
        ("\u{1}".repeat(1_000), "\0\"\\\n".repeat(3_000)),
        ("名".repeat(1_000), awkward_text(40_000)),
    ] {
        let attached = Attached::new(&rig, &path, &content).await;
        for max_bytes in [None, Some(262_144), Some(9_999)] {
            assert!(attached.read_all(max_bytes).await == content, "{path:?}");
        }
    }
}

#[tokio::test]
async fn a_file_stays_as_it_was_when_the_task_was_created() {
    let rig = Rig::new();
    rig.write("src/a.rs", "abc");
    let asked = rig
        .run(&["ask", "--detach", "why?", "-f", "src/a.rs"])
        .await;
    rig.write("src/a.rs", "edited since");
    let attached = Attached::of(rig.connector().await, asked.ok().stdout.trim().into()).await;
    let expected = json!({
        "eof": true,
        "fileId": attached.file["fileId"],
        "displayName": "a.rs",
        "relativePath": "src/a.rs",
        "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "offset": 0,
        "returnedBytes": 3,
        "totalBytes": 3,
        "content": "abc",
    });
    assert_eq!(attached.read(json!({})).await, Ok(expected));
}

#[tokio::test]
async fn a_file_is_given_only_with_its_own_task_while_that_is_wanted() {
    let rig = Rig::new();
    let own = Attached::new(&rig, "own", "mine").await;
    let other = Attached::new(&rig, "other", "theirs").await;
    for (task, file) in [
        (&*own.task, &other.file["fileId"]),
        (&*own.task, &json!("f_0")),
        ("ho_0", &own.file["fileId"]),
    ] {
        let arguments = json!({ "taskId": task, "fileId": file });
        let refused = own.chatgpt.call("handoff_read_file", arguments).await;
        assert_eq!(refused, Err("FILE_NOT_ON_TASK".into()));
    }
    rig.run(&["cancel", &own.task]).await.ok();
    assert_has(&own.read(json!({})).await.unwrap_err(), "CANCELLED");
    rig.run(&["rm", &own.task]).await.ok();
    assert_eq!(own.read(json!({})).await, Err("FILE_NOT_ON_TASK".into()));
    assert_eq!(other.read_all(None).await, "theirs");
}
