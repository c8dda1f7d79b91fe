//! The input is a cursor or an id as a model typed it, the numbers of a cursor, and a text to page.

#![no_main]

#[path = "../../../broker/sessions/src/tools/cursor.rs"]
mod cursor;

use cursor::Cursor;
use handoff_protocol::{Error, TaskId, paging};

type Result<T> = std::result::Result<T, Error>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    // The fuzzer would never guess the checksum.
    for typed in [&*text, &format!("{text}.{:06x}", cursor::digest(&text))] {
        if let Ok(cursor) = Cursor::read(typed) {
            assert_eq!(cursor.write(), typed, "a cursor has two spellings");
        }
    }
    if let ([first, second, third, ..], _) = input.as_chunks() {
        every_cursor_reads_back(
            [first, second, third].map(|bytes| i64::from_le_bytes(*bytes) & i64::MAX),
        );
    }
    if let Ok(id) = text.parse::<TaskId>() {
        assert!(
            id.as_str()
                .replacen('_', "", 1)
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric())
        );
        assert_eq!(id.as_str().parse(), Ok(id));
    }
    pages_join_and_fit(&text, 7 + usize::from(input.first().copied().unwrap_or(0)));
});

fn every_cursor_reads_back([session, entry, third]: [i64; 3]) {
    for cursor in [
        Cursor::Search {
            below: session,
            query: third,
        },
        Cursor::Older {
            session,
            include: third,
            entry,
        },
        Cursor::Newer {
            session,
            include: third,
            entry,
        },
        Cursor::Rest {
            session,
            entry,
            offset: third,
        },
    ] {
        assert_eq!(Cursor::read(&cursor.write()), Ok(cursor));
    }
}

fn pages_join_and_fit(text: &str, budget: usize) {
    let on_wire = |text: &str| {
        serde_json::json!(serde_json::json!(text).to_string())
            .to_string()
            .len()
    };
    let pages = paging::split(text, budget);
    assert_eq!(pages.concat(), text);
    let end = paging::fitting_end(text, budget);
    assert!(text.ends_with(end));
    for page in pages.into_iter().chain([end]) {
        assert!(on_wire(page) - on_wire("") <= budget);
    }
}
