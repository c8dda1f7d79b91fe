//! The input is a patch, a NUL, and the bytes of the file that it updates.

#![no_main]

#[path = "../../../workbench/src/patch/edit.rs"]
mod edit;
#[path = "../../../workbench/src/patch/grammar.rs"]
mod grammar;
#[path = "../../../workbench/src/patch/masked.rs"]
mod masked;

use grammar::{Chunk, Operation, Sign};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let patch = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let file = parts.next().unwrap_or_default();
    for operation in [&*patch, &wrapped(&patch)]
        .into_iter()
        .flat_map(grammar::parse)
        .flatten()
    {
        if let Operation::Update { chunks, .. } = operation
            && let Ok((edited, _)) = edit::update(file, &chunks, "a", &Default::default())
        {
            changes_only_what_it_says(file, &chunks, &edited);
        }
    }
    replaces_every_line(&String::from_utf8_lossy(file), &patch);
});

fn wrapped(chunks: &str) -> String {
    format!("*** Begin Patch\n*** Update File: a\n{chunks}\n*** End Patch")
}

fn changes_only_what_it_says(file: &[u8], chunks: &[Chunk], edited: &[u8]) {
    let lines = chunks.iter().flat_map(|chunk| &chunk.lines);
    let count = |wanted| lines.clone().filter(|(sign, _)| *sign == wanted).count();
    let (added, removed) = (count(Sign::Add), count(Sign::Remove));
    if added + removed == 0 {
        assert_eq!(edited, file, "context alone changed the file");
    }
    // An added line may begin with what reads as a byte order mark.
    let (encoding, mark) = encoding_rs::Encoding::for_bom(file).unwrap_or((encoding_rs::UTF_8, 0));
    assert_eq!(edited[..mark], file[..mark]);
    let length = |bytes: &[u8]| {
        encoding
            .decode_without_bom_handling(&bytes[mark..])
            .0
            .lines()
            .count()
    };
    assert_eq!(length(edited) + removed, length(file) + added);
}

fn replaces_every_line(old: &str, new: &str) {
    if [old, new].iter().any(|text| {
        text.is_empty() || text.contains(['\r', '\u{feff}']) || text.contains("[REDACTED]")
    }) {
        return;
    }
    let signed = |sign, text: &str| -> String {
        text.lines().map(|line| format!("\n{sign}{line}")).collect()
    };
    let patch = wrapped(&format!("@@{}{}", signed('-', old), signed('+', new)));
    let operations = grammar::parse(&patch).expect("a patch");
    let [Operation::Update { chunks, .. }] = &operations[..] else {
        panic!("a line of the file was read as a header");
    };
    let (edited, _) =
        edit::update(old.as_bytes(), chunks, "a", &Default::default()).expect("its own lines");
    assert!(String::from_utf8_lossy(&edited).lines().eq(new.lines()));
}
