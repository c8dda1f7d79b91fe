//! Task, file and session ids: a prefix and a ULID.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_LENGTH: usize = 64;

/// ChatGPT's editor escapes punctuation, so a model may hand back `ho\_01…`.
fn parse(text: &str, prefix: &str, kind: &str) -> Result<String, Error> {
    let id = text.trim().replace('\\', "");
    let well_formed = id.len() <= MAX_LENGTH
        && id
            .split_at_checked(prefix.len())
            .is_some_and(|(head, tail)| {
                head.eq_ignore_ascii_case(prefix)
                    && !tail.is_empty()
                    && tail.bytes().all(|byte| byte.is_ascii_alphanumeric())
            });
    if well_formed {
        return Ok(id);
    }
    let shown: String = text.chars().take(MAX_LENGTH).collect();
    Err(Error::invalid(format!(
        "{shown:?} is not a {kind} id; pass the whole id, which looks like {prefix}01JABCDEFGHJKMNPQRSTVWXYZ0"
    )))
}

macro_rules! id {
    ($name:ident, $prefix:literal, $kind:literal) => {
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn generate() -> Self {
                Self(format!("{}{}", $prefix, ulid::Ulid::new()))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                parse(text, $prefix, $kind).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(text: String) -> Result<Self, Error> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            // The schema has no pattern, because a client that checks it would refuse the escaped
            // form.
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "maxLength": MAX_LENGTH })
            }
        }
    };
}

id!(TaskId, "ho_", "task");
id!(FileId, "f_", "file");
id!(SessionId, "s_", "session");

impl TaskId {
    /// The length of an id from [`TaskId::generate`].
    pub const GENERATED_LENGTH: usize = 29;
    pub const SHORT_LENGTH: usize = 8;

    /// The end of the id, which is its random part. Narrow lists show it in place of the whole.
    pub fn short(&self) -> &str {
        let id = self.as_str();
        (id.get(id.len().saturating_sub(Self::SHORT_LENGTH)..)).unwrap_or(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_id_is_the_same_id() {
        let id = TaskId::generate();
        assert_eq!(id.as_str().len(), TaskId::GENERATED_LENGTH);
        assert_eq!(id.as_str().replace('_', "\\_").parse(), Ok(id));
    }

    #[test]
    fn other_text_is_refused() {
        for text in [
            "",
            "ho_",
            "f_01",
            "ho_a/b",
            "hồ_1",
            "ho_1 OR 1",
            &format!("ho_{}", "A".repeat(62)),
        ] {
            assert!(text.parse::<TaskId>().is_err(), "{text}");
        }
    }
}
