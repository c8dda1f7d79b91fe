//! The input is an answer's text, in which a control character opens or closes a node of the
//! desktop app's tree.

#![no_main]

#[path = "../../../macos-ax/src/view/markdown.rs"]
mod markdown;
mod rendered;
#[path = "../../../macos-ax/src/system.rs"]
mod system;
#[path = "../../../macos-ax/src/tree.rs"]
mod tree;

use pulldown_cmark::Options;
use tree::{Node, Tree};

/// Each is opened by the control character with its number, and closed by the next NUL.
const NODES: [(&str, &str); 14] = [
    ("AXGroup", "AXEmphasisStyleGroup"),
    ("AXGroup", "AXStrongStyleGroup"),
    ("AXGroup", "AXDeleteStyleGroup"),
    ("AXLink", ""),
    ("AXGroup", "AXCodeStyleGroup"),
    ("AXHeading", ""),
    ("AXGroup", ""),
    ("AXList", ""),
    ("AXTable", ""),
    ("AXRow", ""),
    ("AXButton", ""),
    ("AXCheckBox", ""),
    ("AXListMarker", ""),
    ("AXTextArea", ""),
];
/// The nodes before this one lie within a line.
const FIRST_BLOCK: usize = 5;
/// From this one on, a node drops or adds text by design, unless it is well formed.
const FIRST_UNCHECKED: usize = 8;
const FIRST_NODE: usize = 0x10;
const DEEPEST: usize = 200;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (mut nodes, mut text, mut open) = (Vec::<Node>::new(), String::new(), Vec::new());
    let mut is_well_formed = true;
    for letter in input.chars() {
        let (kind, depth) = ((letter as usize).wrapping_sub(FIRST_NODE), open.len());
        match (letter, NODES.get(kind)) {
            (_, Some((role, subrole))) if depth < DEEPEST => {
                let in_line = open.iter().any(|outer| *outer <= FIRST_BLOCK);
                is_well_formed &= kind < FIRST_UNCHECKED
                    && !(in_line && kind >= FIRST_BLOCK)
                    && !(kind < FIRST_BLOCK && open.contains(&kind));
                let (role, subrole, url) = ((*role).into(), (*subrole).into(), "/a".into());
                nodes.push(Node {
                    role,
                    subrole,
                    url,
                    depth,
                    ..Node::default()
                });
                open.push(kind);
            }
            ('\0', _) => drop(open.pop()),
            _ if rendered::is_unusual(letter) => {}
            _ => {
                // Text lies in a list's items, and a block of code in no line.
                is_well_formed &= open.last().is_none_or(|outer| NODES[*outer].0 != "AXList");
                is_well_formed &= letter != '\n'
                    || open.iter().filter(|outer| **outer <= FIRST_BLOCK).count() < 2
                    || !open.contains(&4);
                match nodes
                    .last_mut()
                    .filter(|last| last.is_text() && last.depth == depth)
                {
                    Some(last) => last.value.push(letter),
                    None => nodes.push(Node {
                        role: "AXStaticText".into(),
                        value: letter.into(),
                        depth,
                        ..Node::default()
                    }),
                }
                text.push(letter);
            }
        }
    }
    let tree = Tree::new(system::AppKind::Current, nodes);
    let tops: Vec<_> = tree
        .all()
        .filter(|index| tree.parent(*index).is_none())
        .collect();
    let converted = markdown::render(&tree, &tops);
    if is_well_formed {
        rendered::assert_shows(&converted, &text, Options::empty());
    }
});
