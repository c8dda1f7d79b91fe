//! The arguments of `handoff_submit_result`. A mistake in an optional field must not lose the
//! answer.

use handoff_protocol::{
    Answer, Confidence, ResultMetadata, TaskId,
    findings::{self, Finding},
    limits,
    returned_files::ChatFile,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// The schema says what is wanted, and the types what is taken.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    /// The task that this answers.
    pub task_id: TaskId,
    /// The complete answer, in Markdown.
    #[schemars(with = "String", length(min = 1))]
    result: Value,
    /// A summary and your confidence.
    #[schemars(with = "Option<ResultMetadata>")]
    metadata: Option<Value>,
    /// For a code review: each defect that you found. Handoff checks each quote against the code.
    #[schemars(with = "Option<Vec<Finding>>", length(max = limits::FINDINGS))]
    findings: Option<Value>,
    /// Files that you made in this chat for the user, such as a chart or a table.
    #[schemars(with = "Option<Vec<ChatFile>>", length(max = limits::RETURNED_FILES))]
    files: Option<Value>,
    #[serde(flatten)]
    #[schemars(skip)]
    others: Map<String, Value>,
}

impl Submission {
    pub fn into_answer(self) -> (Answer, Vec<ChatFile>) {
        let result = match self.result {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => format!("{other:#}"),
        };
        let mut fields = self.others;
        // Some models pass an object as a string of JSON.
        let given = self.metadata.map(|given| match &given {
            Value::String(text) => serde_json::from_str(text).unwrap_or(given),
            _ => given,
        });
        match given {
            Some(Value::Object(inner)) => fields.extend(inner),
            other => fields.extend(other.map(|other| ("metadata".into(), other))),
        }
        let given = self.findings.or_else(|| fields.remove("findings"));
        let (findings, unread) = findings::read_list(given.unwrap_or_default());
        fields.extend(unread.map(|unread| ("findings".into(), unread)));
        let entries = match self.files {
            Some(Value::Array(entries)) => entries,
            other => Vec::from_iter(other),
        };
        let files: Vec<_> = entries.iter().map(chat_file).collect();
        // An entry with no address may hold what the model meant to return.
        let strays =
            (entries.into_iter().zip(&files)).filter(|(_, file)| file.download_url.is_empty());
        let strays: Vec<_> = strays.map(|(entry, _)| entry).collect();
        if !strays.is_empty() {
            fields.insert("files".into(), strays.into());
        }
        fields.retain(|_, value| !value.is_null());
        let answer = Answer {
            metadata: (!fields.is_empty()).then(|| metadata(fields)),
            findings,
            ..Answer::from(result)
        };
        (answer, files)
    }
}

/// Where ChatGPT has not filled in a file, the entry is the model's own path or address.
fn chat_file(entry: &Value) -> ChatFile {
    let text = |name: &str| {
        entry[name]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(String::from)
    };
    let bare = entry.as_str();
    let address = bare.filter(|it| it.contains("://")).map(String::from);
    ChatFile {
        download_url: text("download_url").or(address).unwrap_or_default(),
        file_id: text("file_id").unwrap_or_default(),
        file_name: text("file_name").or(bare.and_then(|it| it.split('?').next()).map(String::from)),
        name: text("name"),
        size: entry["size"].as_u64(),
        ..ChatFile::default()
    }
}

fn metadata(mut fields: Map<String, Value>) -> ResultMetadata {
    let text = |name| fields.get(name).and_then(Value::as_str);
    let summary = text("summary").map(String::from);
    let confidence = text("confidence")
        .and_then(|word| Confidence::deserialize(Value::from(word.trim().to_lowercase())).ok());
    fields.retain(|name, _| match name.as_str() {
        "summary" => summary.is_none(),
        "confidence" => confidence.is_none(),
        _ => true,
    });
    ResultMetadata {
        summary,
        confidence,
        other: (!fields.is_empty()).then(|| fields.into()),
    }
}
