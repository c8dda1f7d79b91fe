//! Selectors and labels, with the user's overrides, and the page script that works from them.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::{Arc, LazyLock},
};

use handoff_protocol::{Problem, Reason};
use serde::Deserialize;
use toml::Spanned;

pub const BUILT_IN_SELECTORS: &str = include_str!("../selectors.toml");

const PAGE_SCRIPTS: &[&str] = &[
    include_str!("../page/dom.js"),
    include_str!("../page/turns.js"),
    include_str!("../page/obstacles.js"),
    include_str!("../page/guard.js"),
    include_str!("../page/composer.js"),
    include_str!("../page/mentions.js"),
    include_str!("../page/menus.js"),
    include_str!("../page/picker.js"),
    include_str!("../page/messages.js"),
    include_str!("../page/history.js"),
    include_str!("../page/outline.js"),
    include_str!("../page/observer.js"),
];

type Tables = BTreeMap<String, BTreeMap<String, Vec<String>>>;

static BUILT_IN: LazyLock<Arc<Tables>> = LazyLock::new(|| {
    Arc::new(toml::from_str(BUILT_IN_SELECTORS).expect("the built-in selectors are tested"))
});

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Values {
    One(String),
    Many(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selectors(Arc<Tables>);

impl Selectors {
    pub fn load(overrides: &Path) -> Result<Self, Problem> {
        let invalid = |cause: String| {
            Problem::with_note(
                Reason::SelectorsInvalid,
                format!("{}: {cause}", overrides.display()),
            )
        };
        match handoff_settings::read_settings(overrides) {
            Ok(bytes) => {
                Self::with_overrides(&handoff_protocol::text::decode(&bytes).text).map_err(invalid)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self(BUILT_IN.clone())),
            Err(error) => Err(invalid(error.to_string())),
        }
    }

    fn with_overrides(text: &str) -> Result<Self, String> {
        let at = |offset: usize, cause: &str| {
            format!(
                "line {}: {cause}",
                text.bytes()
                    .take(offset)
                    .filter(|byte| *byte == b'\n')
                    .count()
                    + 1
            )
        };
        let overrides: BTreeMap<Spanned<String>, BTreeMap<Spanned<String>, Values>> =
            toml::from_str(text)
                .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;
        let mut tables = Tables::clone(&BUILT_IN);
        for (table_name, entries) in overrides {
            let table = entry(&mut tables, table_name.get_ref())
                .map_err(|cause| at(table_name.span().start, &cause))?;
            for (name, values) in entries {
                let list =
                    entry(table, name.get_ref()).map_err(|cause| at(name.span().start, &cause))?;
                let values = match values {
                    Values::One(value) => vec![value],
                    Values::Many(values) => values,
                };
                // Empty values are dropped, as an empty phrase would match every text.
                let (removed, added): (Vec<_>, Vec<_>) = values
                    .into_iter()
                    .filter(|value| !value.trim().is_empty())
                    .partition(|value| value.starts_with('!'));
                for value in removed.iter().map(|value| &value[1..]) {
                    let index = list
                        .iter()
                        .position(|known| known == value)
                        .ok_or_else(|| {
                            at(
                                name.span().start,
                                &format!("`{name}` has no built-in entry `{value}` to remove"),
                            )
                        })?;
                    list.remove(index);
                }
                list.splice(..0, added);
            }
        }
        Ok(Self(Arc::new(tables)))
    }

    pub fn list(&self, table: &str, name: &str) -> &[String] {
        self.0
            .get(table)
            .and_then(|table| table.get(name))
            .map_or(&[], Vec::as_slice)
    }

    pub fn page_script(&self) -> String {
        format!(
            "(() => {{ if (window !== top) return; globalThis.handoffSelectors = {};\n{}}})()",
            serde_json::json!(*self.0),
            PAGE_SCRIPTS.concat()
        )
    }
}

fn entry<'a, T>(map: &'a mut BTreeMap<String, T>, name: &str) -> Result<&'a mut T, String> {
    let wanted = name.trim().to_lowercase().replace('-', "_");
    let nearest = map
        .keys()
        .min_by_key(|known| strsim::levenshtein(known, &wanted))
        .cloned()
        .unwrap_or_default();
    map.get_mut(&wanted)
        .ok_or_else(|| format!("`{name}` is not known; did you mean `{nearest}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(bytes: &[u8]) -> Result<Selectors, Problem> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        Selectors::load(file.path())
    }

    #[test]
    fn an_override_comes_first_however_the_file_was_saved() {
        let text = "\u{feff}# mine\r\n\r\n[Selectors]\r\nEditor = '#mine'\r\n";
        for bytes in [
            text.as_bytes().to_vec(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            let selectors = load(&bytes).unwrap();
            assert_eq!(selectors.list("selectors", "editor")[0], "#mine");
            assert_eq!(
                selectors.list("selectors", "editor")[1..],
                BUILT_IN["selectors"]["editor"]
            );
        }
    }

    #[test]
    fn a_built_in_entry_can_be_taken_out() {
        let selectors =
            load(b"[phrases]\nusage_limit = ['!plan limit for', 'Limit erreicht']").unwrap();
        assert_eq!(
            selectors.list("phrases", "usage_limit"),
            ["Limit erreicht", "Responses will use another model"]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let detail = |text: &str| load(text.as_bytes()).unwrap_err().detail;
        assert!(
            detail("[selectors]\n\neditr = 'x'")
                .contains("line 3: `editr` is not known; did you mean `editor`?")
        );
        assert!(
            detail("[labels]\nstop = 3").contains("line 2: expected a string or a list of strings")
        );
    }
}
