//! JSON as other programs really write it.
//!
//! JavaScript cuts strings between the two halves of an emoji, and writes the half that is left as
//! an escape such as `\ud83d`. JSON's grammar allows that, but Rust's parsers refuse the whole text.

use serde::de::DeserializeOwned;

/// The length of `\uXXXX`.
const ESCAPE: usize = 6;

/// Parses `bytes` after [`repair`].
pub fn parse<Parsed: DeserializeOwned>(bytes: impl AsRef<[u8]>) -> serde_json::Result<Parsed> {
    serde_json::from_str(&repair(bytes.as_ref()))
}

/// Drops leading byte order marks, and puts U+FFFD for each unpaired surrogate and invalid byte.
pub fn repair(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    replace_unpaired_surrogates(text.trim_start_matches('\u{feff}'), |_| r"\ufffd".into())
}

/// `replacement` is given each such escape, with its backslash.
pub fn replace_unpaired_surrogates(json: &str, replacement: impl Fn(&str) -> String) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok();
    let (mut replaced, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find('\\') {
        replaced += &rest[..start];
        rest = &rest[start..];
        let length = match (unit(rest), rest.get(ESCAPE..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE,
            (Some(0xD800..=0xDFFF), _) => {
                replaced += &replacement(&rest[..ESCAPE]);
                rest = &rest[ESCAPE..];
                continue;
            }
            _ if rest.starts_with(r"\\") => 2,
            _ => 1,
        };
        replaced += &rest[..length];
        rest = &rest[length..];
    }
    replaced + rest
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn only_what_a_parser_would_refuse_is_changed() {
        for (json, text) in [
            (&br#""Sent \ud83d""#[..], "Sent \u{fffd}"),
            (br#""\uDE00\uD83D\uD83D\uDE00\n""#, "\u{fffd}\u{fffd}😀\n"),
            (br#""C:\\ud83d \\\ud83d""#, "C:\\ud83d \\\u{fffd}"),
            (b"\xEF\xBB\xBF\xEF\xBB\xBF\"caf\xE9\"", "caf\u{fffd}"),
        ] {
            assert_eq!(parse::<String>(json).unwrap(), text);
        }
        for broken in [r#""\ud8"#, "\"\\", r#""\ué€""#] {
            assert_eq!(repair(broken.as_bytes()), broken);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_javascript_string_reads_as_it_would_be_shown(
            units in prop::collection::vec(prop_oneof![0xD7FE..0xD802u16, 0xDBFE..0xDC02u16, Just(0x5C)], 0..8),
        ) {
            let escapes: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
            let read: String = parse(format!("\"{escapes}\"")).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units));
        }
    }
}
