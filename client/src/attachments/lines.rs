//! Line ranges, as in `a.py:100-200`.

use std::ops::Range;

use handoff_protocol::LineRange;

/// Takes the range off `a.py:100-200`, `a.py:100`, `a.py:100-`, a compiler's `a.py:100:5` or
/// GitHub's `a.py#L100-L200`. The range may be empty or begin at 0.
pub(super) fn split(text: &str) -> Option<(&str, LineRange)> {
    let number = |text: &str| text.strip_prefix('L').unwrap_or(text).parse::<u32>().ok();
    let (path, range) = text.rsplit_once([':', '#'])?;
    let (first, last) = match range.split_once('-') {
        Some((first, "")) => (number(first)?, u32::MAX),
        Some((first, last)) => (number(first)?, number(last)?),
        None => (number(range)?, number(range)?),
    };
    let before_column =
        (path.rsplit_once(':')).and_then(|(path, line)| Some((path, number(line)?)));
    Some(match before_column {
        Some((path, line)) if first == last => (
            path,
            LineRange {
                first: line,
                last: line,
            },
        ),
        _ => (path, LineRange { first, last }),
    })
}

/// Where the wanted lines are in `text`, and which of them it has. `None`: it has none of them.
pub(super) fn find(text: &str, wanted: LineRange) -> Option<(Range<usize>, LineRange)> {
    let (mut start, mut end, mut last) = (0, 0, 0);
    for (number, line) in (1..=wanted.last).zip(text.split_inclusive('\n')) {
        if number == wanted.first {
            start = end;
        }
        (end, last) = (end + line.len(), number);
    }
    (last >= wanted.first).then_some((start..end, LineRange { last, ..wanted }))
}
