//! The arguments of `handoff_submit_result`. A mistake in an optional field must not lose the
//! answer.

use handoff_protocol::{Answer, Confidence, ResultMetadata, TaskId};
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
    #[serde(flatten)]
    #[schemars(skip)]
    others: Map<String, Value>,
}

impl Submission {
    pub fn into_answer(self) -> Answer {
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
        fields.retain(|_, value| !value.is_null());
        Answer {
            result,
            metadata: (!fields.is_empty()).then(|| metadata(fields)),
        }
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
