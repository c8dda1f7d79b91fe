//! HTML parsing within the size and depth limits.

use html5ever::tendril::TendrilSink;
use html5ever::{QualName, local_name, ns};
use scraper::{Html, HtmlTreeSink};

use super::{Error, MAX_BYTES, MAX_DEPTH};

/// The parser is quadratic in depth, so limits are checked after each piece.
const PIECE_BYTES: usize = 4096;
/// Closed tags stay under this; the parser's repair of unclosed ones can copy
/// hundreds of elements for every few bytes.
const MAX_NODES: usize = MAX_BYTES / 2;

pub fn fragment(html: &str) -> Result<Html, Error> {
    if html.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let mut parser = html5ever::parse_fragment(
        HtmlTreeSink::new(Html::new_fragment()),
        Default::default(),
        QualName::new(None, ns!(html), local_name!("body")),
        Vec::new(),
        false,
    );
    let mut rest = html;
    while !rest.is_empty() {
        let (piece, tail) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        check_so_far(&parser.tokenizer.sink.sink.0.borrow())?;
        rest = tail;
    }
    let document = parser.finish();
    check_depth(&document)?;
    Ok(document)
}

fn check_so_far(document: &Html) -> Result<(), Error> {
    if document.tree.values().len() > MAX_NODES {
        return Err(Error::TooLarge);
    }
    // The margin covers the parser's own root nodes; `check_depth` is exact.
    let newest = document.tree.nodes().next_back();
    match newest.and_then(|node| node.ancestors().nth(MAX_DEPTH + 3)) {
        Some(_) => Err(Error::TooDeep),
        None => Ok(()),
    }
}

/// Limits the depth, because reading is recursive and must not overflow the stack.
fn check_depth(document: &Html) -> Result<(), Error> {
    let mut pending = vec![(document.root_element(), 0)];
    while let Some((element, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        pending.extend(element.child_elements().map(|child| (child, depth + 1)));
    }
    Ok(())
}
