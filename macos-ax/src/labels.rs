//! The labels by which the app's controls and notices are recognised, with the user's additions.

use std::{collections::BTreeMap, io, path::Path, sync::LazyLock};

use handoff_protocol::{Problem, Reason};
use serde::Deserialize;
use strum::IntoEnumIterator;
use toml::Spanned;

use crate::{problems, tree::Node};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[strum(serialize_all = "snake_case")]
pub enum Label {
    ChatComposer,
    WorkComposer,
    WorkMode,
    Send,
    Stop,
    Copy,
    NewChat,
    UserHeading,
    AssistantHeading,
    ShowMore,
    LogIn,
    ModelPicker,
    ModelMenu,
    EffortInstant,
    EffortMedium,
    EffortHigh,
    EffortExtraHigh,
    EffortPro,
    ChatsMenu,
    IdleModel,
    IdleVoice,
    NotSent,
    Approval,
    Throttle,
    AccountWarning,
    ToolsRefused,
    SafetyBlock,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Words {
    One(String),
    Many(Vec<String>),
}

/// The phrases for each label, in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Labels(BTreeMap<Label, Vec<String>>);

static BUILT_IN: LazyLock<Labels> = LazyLock::new(|| {
    Labels::default()
        .with(include_str!("../labels.toml"))
        .expect("the built-in labels are tested")
});

fn folded(text: &str) -> String {
    text.trim().to_lowercase().replace('’', "'")
}

impl Labels {
    pub fn built_in() -> Self {
        BUILT_IN.clone()
    }

    pub fn load(overrides: &Path) -> Result<Self, Problem> {
        match handoff_settings::read_settings(overrides) {
            Ok(bytes) => Self::built_in().with(&handoff_protocol::text::decode(&bytes).text),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::built_in()),
            Err(error) => Err(error.to_string()),
        }
        .map_err(|cause| {
            problems::worded(
                Reason::SelectorsInvalid,
                format!("Your labels for ChatGPT's app cannot be used ({cause})."),
                format!("Correct or remove {}.", overrides.display()),
            )
        })
    }

    fn with(mut self, text: &str) -> Result<Self, String> {
        let at = |offset: usize, cause: &str| {
            let breaks = text.bytes().take(offset).filter(|byte| *byte == b'\n');
            format!("line {}: {cause}", breaks.count() + 1)
        };
        let entries: BTreeMap<Spanned<String>, Words> = toml::from_str(text)
            .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        for (name, words) in entries {
            let (offset, name) = (name.span().start, name.into_inner());
            let label = folded(&name).replace('-', "_").parse().map_err(|_| {
                let known: Vec<_> = Label::iter().map(|label| label.to_string()).collect();
                at(offset, &format!("`{name}` is none of {}", known.join(", ")))
            })?;
            let list = self.0.entry(label).or_default();
            let words = match words {
                Words::One(word) => vec![word],
                Words::Many(words) => words,
            };
            // An empty phrase would be found in every text.
            for word in words
                .iter()
                .map(|word| folded(word))
                .filter(|word| !word.is_empty())
            {
                match word.strip_prefix('!') {
                    None => list.push(word),
                    Some(gone) if list.iter().any(|known| known == gone) => {
                        list.retain(|known| known != gone)
                    }
                    Some(gone) => {
                        return Err(at(offset, &format!("`{name}` has no `{gone}` to remove")));
                    }
                }
            }
        }
        Ok(self)
    }

    pub fn words(&self, label: Label) -> &[String] {
        self.0.get(&label).map_or(&[], Vec::as_slice)
    }

    pub fn is(&self, label: Label, text: &str) -> bool {
        !text.is_empty() && self.words(label).contains(&folded(text))
    }

    pub fn names(&self, label: Label, node: &Node) -> bool {
        self.is(label, &node.description) || self.is(label, &node.title)
    }

    /// The phrase of `label` that `text` contains.
    pub fn phrase_in(&self, label: Label, text: &str) -> Option<&str> {
        let text = folded(text);
        self.words(label)
            .iter()
            .map(String::as_str)
            .find(|phrase| text.contains(phrase))
    }

    pub fn occurs(&self, label: Label, text: &str) -> bool {
        self.phrase_in(label, text).is_some()
    }

    pub fn knows(&self, text: &str) -> bool {
        Label::iter().any(|label| self.is(label, text))
    }
}
