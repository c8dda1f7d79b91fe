//! A task of any size comes in pages that ChatGPT does not cut, and that join exactly.

use handoff_protocol::{Attachment, NewTask, TaskContext, limits};
use serde_json::{Value, json};

use super::{call_measured, create};
use crate::support::{Connector, Rig};

/// `pattern`, repeated to exactly `units` UTF-16 units.
fn filled(pattern: &str, units: usize) -> String {
    let length = pattern.encode_utf16().count();
    pattern.repeat(units / length) + &".".repeat(units % length)
}

fn largest_task(pattern: &str) -> NewTask {
    let text = |units| Some(filled(pattern, units));
    let numbered = |count, units: usize| {
        (0..count).map(move |number| format!("{number:03}{}", filled(pattern, units - 3)))
    };
    NewTask {
        prompt: filled(pattern, limits::PROMPT),
        context: TaskContext {
            diff_source: None,
            objective: text(limits::OBJECTIVE),
            current_approach: text(limits::CURRENT_APPROACH),
            constraints: Some(numbered(limits::CONSTRAINTS, limits::CONSTRAINT).collect()),
            relevant_files: Some(numbered(limits::RELEVANT_FILES, limits::PATH).collect()),
            git_diff: text(limits::GIT_DIFF),
            guessed_encodings: None,
        },
        // A few names at the limit, and the rest about as long as a file system allows.
        files: numbered(10, limits::PATH)
            .chain(numbered(limits::FILES - 10, 100))
            .map(file)
            .collect(),
        ..NewTask::default()
    }
}

fn file(relative_path: String) -> Attachment {
    Attachment {
        relative_path,
        size: limits::FILE_BYTES / limits::FILES as u64,
        sha256: "0".repeat(64),
        content: String::new(),
        ..Attachment::default()
    }
}

/// Text continues, and lists are appended to.
fn join(whole: &mut Value, part: Value) {
    match (whole, part) {
        (_, Value::Null) => {}
        (Value::String(whole), Value::String(part)) => whole.push_str(&part),
        (Value::Array(whole), Value::Array(part)) => whole.extend(part),
        (whole, Value::Object(part)) if whole.is_object() => {
            for (name, part) in part {
                join(&mut whole[name], part);
            }
        }
        (whole, part) => *whole = part,
    }
}

/// Returns the number of pages.
async fn assert_comes_whole(rig: &Rig, chatgpt: &Connector, task: &NewTask) -> u64 {
    let id = create(rig, task).await;
    let (mut whole, mut number) = (json!({}), 1);
    loop {
        let arguments = json!({ "taskId": id, "page": number });
        let page = call_measured(chatgpt, "handoff_get_task", arguments).await;
        let mut page = page.unwrap();
        for field in ["prompt", "context", "files"] {
            join(&mut whole[field], page[field].take());
        }
        if page["pages"].as_u64().unwrap_or(1) == number {
            assert_eq!(page.get("nextPage"), None);
            break;
        }
        number += 1;
        let first_field = page.as_object().unwrap().iter().next();
        assert_eq!(first_field, Some((&"nextPage".into(), &json!(number))));
    }
    assert!(whole["prompt"] == task.prompt);
    assert!(whole["context"] == json!(task.context));
    let listed = whole["files"].as_array().unwrap().iter();
    let paths = listed.map(|file| file["relativePath"].as_str().unwrap());
    assert!(paths.eq(task.files.iter().map(|file| &*file.relative_path)));

    for beyond in [0, number + 1] {
        let arguments = json!({ "taskId": id, "page": beyond });
        let expected = format!("There is no page {beyond}; this task has pages 1 to {number}.");
        assert_eq!(
            chatgpt.call("handoff_get_task", arguments).await,
            Err(expected)
        );
    }
    number
}

#[tokio::test]
async fn the_largest_task_comes_whole() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let task = largest_task("\0\u{1}\u{7f}\"\\\r\n\t日本語のファイル שלום🙂e\u{301}\u{2028}");
    assert_comes_whole(&rig, &chatgpt, &task).await;
}

/// Text outside ASCII is given extra room, which would hide an overrun.
#[tokio::test]
async fn pages_of_ascii_at_its_most_costly_still_fit() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    for pattern in ["a", "\0", "\"\\\n"] {
        let mut task = largest_task(pattern);
        task.prompt = filled(pattern, 30_000);
        task.context.git_diff = None;
        task.context.constraints.as_mut().unwrap().truncate(4);
        task.context.relevant_files = Some(vec![pattern.into(); limits::RELEVANT_FILES]);
        task.files.truncate(4);
        task.files
            .extend((0..200).map(|name| file(name.to_string())));
        assert_comes_whole(&rig, &chatgpt, &task).await;
    }
}

#[tokio::test]
async fn empty_fields_come_back_empty_on_one_page() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let task = NewTask {
        prompt: "question".into(),
        context: TaskContext {
            objective: Some(String::new()),
            constraints: Some(Vec::new()),
            relevant_files: Some(vec![String::new()]),
            ..TaskContext::default()
        },
        ..NewTask::default()
    };
    assert_eq!(assert_comes_whole(&rig, &chatgpt, &task).await, 1);
}
