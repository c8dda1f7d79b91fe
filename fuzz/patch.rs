//! The input is a patch, a NUL, and the bytes of the file that it updates.

#![no_main]
#![allow(dead_code, reason = "it takes whole modules for a part of each")]

extern crate self as handoff_protocol;

#[path = "../workbench/src/patch/edit.rs"]
mod edit;
#[path = "../workbench/src/patch/grammar.rs"]
mod grammar;
#[path = "../protocol/src/paging.rs"]
mod paging;

use grammar::{Operation, Sign};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let patch = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let file = parts.next().unwrap_or_default();
    let wrapped = format!("*** Begin Patch\n*** Update File: a\n{patch}\n*** End Patch");
    for operation in [&*patch, &wrapped]
        .into_iter()
        .flat_map(grammar::parse)
        .flatten()
    {
        if let Operation::Update { chunks, .. } = operation
            && let Ok(edited) = edit::update(file, &chunks, "a")
            && chunks
                .iter()
                .flat_map(|chunk| &chunk.lines)
                .all(|(sign, _)| *sign == Sign::Keep)
        {
            assert_eq!(edited, file, "context alone changed the file");
        }
    }
});
