//! Converts a rendered answer of the current app back to Markdown.

use std::rc::Rc;

use handoff_markdown::{Block, Cell, Flow, Inline, Item, List, Mark, Target};

use crate::tree::{Index, Node, Tree};

/// A longer caption is a sentence, not the name of a language.
const LONGEST_CAPTION: usize = 24;

/// Reads one container: the answer, an item, a heading or a cell.
struct Reader<'a> {
    tree: &'a Tree,
    /// Only a button has come since the last block, as happens before a code block.
    after_button: bool,
    /// The last block was in the same group as that button, so it may be a code block's caption.
    captioned: bool,
    /// The state of the checkbox that the container begins with, if any.
    checked: Option<bool>,
    is_item: bool,
}

pub fn render(tree: &Tree, blocks: &[Index]) -> String {
    let (mut reader, mut flow) = (Reader::new(tree), Flow::default());
    blocks
        .iter()
        .for_each(|index| reader.add(*index, &mut flow));
    handoff_markdown::document(&flow.into_blocks())
}

fn one_line(tree: &Tree, index: Index, outer: &Flow) -> Vec<Inline> {
    let mut flow = outer.nested();
    Reader::new(tree).children(index, &mut flow);
    flow.into_run()
}

fn list(tree: &Tree, index: Index, outer: &Flow) -> Option<Block> {
    let marker = tree.first(tree.span(tree.children(index).next()?), |node| {
        node.is("AXListMarker") || node.is("AXList")
    });
    let digits = marker.map(|marker| tree[marker].value.trim().trim_end_matches(['.', ')']));
    let start = digits.and_then(|digits| digits.parse().ok());
    let item = |item: Index| {
        let (mut reader, mut flow) = (Reader::new(tree), outer.nested());
        reader.is_item = true;
        reader.add(item, &mut flow);
        Item {
            checked: reader.checked,
            blocks: flow.into_blocks(),
        }
    };
    Some(Block::List(List {
        start: start.map(|start| List::MAX_START.min(start)),
        loose: false,
        items: tree.children(index).map(item).collect(),
    }))
}

fn table(tree: &Tree, index: Index, outer: &Flow) -> Option<Block> {
    let cell = |cell| Cell {
        align: None,
        content: one_line(tree, cell, outer),
    };
    let rows = tree.outermost(tree.span(index), |node| node.is("AXRow"));
    let rows = rows
        .into_iter()
        .map(|row| tree.children(row).map(cell).collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|cells| !cells.is_empty()).collect();
    (!rows.is_empty()).then_some(Block::Table(rows))
}

impl<'a> Reader<'a> {
    fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            after_button: false,
            captioned: false,
            checked: None,
            is_item: false,
        }
    }

    fn children(&mut self, index: Index, flow: &mut Flow) {
        self.tree
            .children(index)
            .for_each(|child| self.add(child, flow));
    }

    fn block(&mut self, block: Option<Block>, flow: &mut Flow) {
        flow.end_paragraph();
        block.into_iter().for_each(|block| flow.block(block));
        self.after_button = false;
    }

    fn text(&mut self, text: &str, flow: &mut Flow) {
        for (number, paragraph) in text.split("\n\n").enumerate() {
            if number > 0 {
                flow.end_paragraph();
            }
            flow.text(paragraph);
        }
        self.after_button = false;
    }

    fn marked(&mut self, index: Index, mark: Mark, flow: &mut Flow) {
        self.after_button = false;
        flow.marked(mark, |flow| self.children(index, flow));
    }

    fn code(&mut self, index: Index, flow: &mut Flow) {
        let tree = self.tree;
        let (mut text, next) = (tree.text(index), tree.span(index).end);
        // A sentence that begins with code may follow a button too, such as "Worked for 5s".
        self.after_button &= !tree
            .nodes()
            .get(next)
            .is_some_and(|node| node.is_text() && tree.parent(next) == tree.parent(index));
        if !self.after_button && !text.contains(['\n', '\r']) {
            if !text.is_empty() {
                flow.inline(Inline::Code(text));
            }
            return;
        }
        let is_caption = |last: &str| {
            self.after_button
                && self.captioned
                && last.len() <= LONGEST_CAPTION
                && !last.contains(['`', '\\'])
                && !last.ends_with([':', '.'])
        };
        let caption = flow.take_last_text_if(is_caption).unwrap_or_default();
        let language = caption.to_lowercase().replace(' ', "");
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        self.block(Some(Block::Code { language, text }), flow);
    }

    /// Notes a button, and whether the text just before it is a code block's caption rather than a
    /// paragraph of the answer.
    fn button(&mut self, index: Index, flow: &mut Flow) {
        let tree = self.tree;
        flow.end_paragraph();
        let code = tree.first(index..tree.all().end, |node| {
            node.subrole == "AXCodeStyleGroup" || node.is_text()
        });
        let frame = code.and_then(|code| {
            tree.ancestors(index)
                .find(|above| tree.span(*above).contains(&code))
        });
        self.captioned =
            frame.is_some_and(|frame| tree.first(frame..index, Node::is_text).is_some());
        self.after_button = true;
    }

    fn checkbox(&mut self, checked: bool, flow: &mut Flow) {
        match self.is_item && self.checked.is_none() && flow.is_empty() {
            true => self.checked = Some(checked),
            false => self.text(if checked { "[x]" } else { "[ ]" }, flow),
        }
    }

    fn add(&mut self, index: Index, flow: &mut Flow) {
        let (tree, node) = (self.tree, &self.tree[index]);
        match (&*node.role, &*node.subrole) {
            ("AXStaticText", _) => self.text(&node.value, flow),
            ("AXSplitter" | "AXListMarker" | "AXColumn", _) => {}
            _ if node.has_class("sr-only") => {}
            ("AXCheckBox", _) if node.label().is_empty() => {
                self.checkbox(node.number == Some(1), flow)
            }
            // A control within a sentence is a citation, which must not end the paragraph.
            _ if node.is_control() && flow.paragraph_exceeds(LONGEST_CAPTION) => {}
            _ if node.is_control() => self.button(index, flow),
            (_, "AXCodeStyleGroup") => self.code(index, flow),
            (_, "AXStrongStyleGroup") => self.marked(index, Mark::Strong, flow),
            (_, "AXEmphasisStyleGroup") => self.marked(index, Mark::Emphasis, flow),
            (_, "AXDeleteStyleGroup") => self.marked(index, Mark::Strike, flow),
            ("AXLink", _) if !node.url.is_empty() => {
                let (url, title) = (node.url.clone(), String::new());
                self.marked(index, Mark::Link(Rc::new(Target { url, title })), flow);
            }
            ("AXImage", _) if !node.label().is_empty() => {
                flow.text(&format!("[image: {}]", node.label()))
            }
            ("AXHeading", _) => {
                let level = usize::try_from(node.number.unwrap_or(2).clamp(1, 6)).unwrap_or(2);
                self.block(
                    Some(Block::Heading(level, one_line(tree, index, flow))),
                    flow,
                );
            }
            ("AXList", _) => self.block(list(tree, index, flow), flow),
            ("AXTable", _) => self.block(table(tree, index, flow), flow),
            ("AXTextArea", _) => {
                let source = Some(node.value.trim()).filter(|source| !source.is_empty());
                self.block(source.map(|source| Block::Source(source.into())), flow);
            }
            (role, subrole)
                if role == "AXLink" || role == "AXImage" || subrole.ends_with("StyleGroup") =>
            {
                self.children(index, flow)
            }
            _ => {
                flow.end_paragraph();
                self.children(index, flow);
                flow.end_paragraph();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::AppKind;

    /// Renders a paragraph from pieces, each a style (or none) and its text.
    fn paragraph(pieces: &[(&str, &str)]) -> String {
        let node = |role: &str, subrole: String, value: &str, depth| Node {
            role: role.into(),
            subrole,
            value: value.into(),
            url: "/a".into(),
            depth,
            ..Node::default()
        };
        let mut nodes = vec![node("AXGroup", String::new(), "", 0)];
        for (style, text) in pieces {
            let role = if *style == "Link" {
                "AXLink"
            } else {
                "AXGroup"
            };
            nodes.push(node(role, format!("AX{style}StyleGroup"), "", 1));
            nodes.push(node("AXStaticText", String::new(), text, 2));
        }
        render(&Tree::new(AppKind::Current, nodes), &[0])
    }

    #[test]
    fn text_never_turns_into_markup_nor_markup_into_text() {
        for (pieces, expected) in [
            (&[("", "`~%~")][..], r"\`\~%\~"),
            (&[("", "a\n|-")], "a\n\\|-"),
            (&[("", "Wow!"), ("Link", "a]")], r"Wow\![a\]](/a)"),
            (&[("Strong", "Note:"), ("", "a")], "<strong>Note:</strong>a"),
            (&[("Code", "a"), ("Code", "b")], "`a`<!---->`b`"),
        ] {
            assert_eq!(paragraph(pieces), expected);
        }
    }
}
