//! Maps a file's masked text, as the model saw it, back to the credentials that the markers
//! replace.

use std::ops::Range;

use handoff_protocol::paging::shortened;
use handoff_secrets::masking::{MARKER, with_markers};

/// One line of a file with its ending.
pub struct MaskedLine<'a> {
    pub shown: String,
    /// The offset of each marker in `shown`, with the file's real text there. A marker that the
    /// file really contains maps to itself.
    values: Vec<(usize, &'a str)>,
}

/// Splits `text` into masked lines. `spans` are its credentials, in order, each within one line.
pub fn lines<'a>(text: &'a str, mut spans: &[Range<usize>]) -> Vec<MaskedLine<'a>> {
    let mut start = 0;
    let line = |line: &str| {
        let whole = start..start + line.len();
        start = whole.end;
        let own;
        (own, spans) = spans.split_at(spans.partition_point(|span| span.start < whole.end));
        let shown = with_markers(text, whole.clone(), own);
        let (mut own, mut shown_end, mut real_end) = (own.iter().peekable(), 0, whole.start);
        let value = |(at, _)| {
            let real = real_end + at - shown_end;
            let span = own.next_if(|span| span.start == real).cloned();
            let span = span.unwrap_or(real..real + MARKER.len());
            (shown_end, real_end) = (at + MARKER.len(), span.end);
            (at, &text[span])
        };
        let values = shown.match_indices(MARKER).map(value).collect();
        MaskedLine { shown, values }
    };
    text.split_inclusive('\n').map(line).collect()
}

/// Restores the credentials in an added line. Each marker becomes the value that followed the same
/// text in one of the `removed` lines. So a masked line can be moved, indented or changed after its
/// credential, but a credential never moves to another name.
pub fn restore(line: &str, removed: &[&MaskedLine], file: &str) -> Result<String, String> {
    let (mut restored, mut done) = (String::new(), 0);
    for (at, _) in line.match_indices(MARKER) {
        let mut values = removed.iter().flat_map(|old| {
            let follows = |(start, _): &&(usize, &str)| {
                old.shown[..*start].trim_start() == line[..at].trim_start()
            };
            old.values.iter().filter(follows).map(|(_, value)| *value)
        });
        let first = values.next();
        let only = first.filter(|first| values.all(|other| other == *first));
        restored += &line[done..at];
        restored += only.ok_or_else(|| refusal(line, file))?;
        done = at + MARKER.len();
    }
    Ok(restored + &line[done..])
}

pub fn refusal(line: &str, file: &str) -> String {
    format!(
        "this line would write {MARKER} into {file}:\n{}\nThat marker stands for a credential that you were not shown. \
         Update the file, and keep such a line as context, or change only what follows its marker. \
         If you mean the text itself, spell it another way",
        shortened(line, 300)
    )
}
