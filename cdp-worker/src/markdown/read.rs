//! Walks the HTML and builds the tree.

use handoff_markdown::{Block, Cell, Flow, Inline, Item, List};
use scraper::ElementRef;

use super::markup::{self, Role, tag};
use super::{code, figure};

const MAX_COLUMN_SPAN: usize = 32;

pub struct Reply {
    pub blocks: Vec<Block>,
    pub lines_missing: bool,
    pub figures_missing: bool,
}

pub fn reply(root: ElementRef) -> Reply {
    let mut reader = Reader::default();
    let mut flow = Flow::default();
    reader.children(root, &mut flow);
    Reply {
        blocks: flow.into_blocks(),
        lines_missing: reader.lines_missing,
        figures_missing: reader.figures_missing,
    }
}

#[derive(Default)]
struct Reader {
    lines_missing: bool,
    figures_missing: bool,
    /// Whether the nearest container is a list item, and its checkbox if so.
    in_item: bool,
    checked: Option<bool>,
}

impl Reader {
    fn children(&mut self, parent: ElementRef, flow: &mut Flow) {
        for node in parent.children() {
            if let Some(text) = node.value().as_text() {
                flow.text(text);
            } else if let Some(element) = ElementRef::wrap(node) {
                self.element(element, flow);
            }
        }
    }

    fn element(&mut self, element: ElementRef, flow: &mut Flow) {
        match markup::role(element) {
            Role::Interface => {}
            Role::Button => {
                let images = element
                    .descendent_elements()
                    .filter(|part| tag(*part) == "img");
                images
                    .filter(|img| is_described(*img))
                    .for_each(|img| image(img, flow));
            }
            Role::Checkbox(checked) => self.checkbox(checked, flow),
            Role::Citation => citation(element, flow),
            Role::Figure(_) if code::has_source(element) => self.code_block(element, flow),
            Role::Figure(kind) => self.figure(element, kind, flow),
            Role::Writing => writing(element, flow),
            Role::CodeBlock => self.code_block(element, flow),
            Role::Code => {
                let text = markup::visible_text(element).replace(['\n', '\r'], " ");
                if !text.is_empty() {
                    flow.inline(Inline::Code(text));
                }
            }
            Role::Maths => maths(element, flow),
            Role::Image => image(element, flow),
            Role::Break => flow.line_break(),
            Role::Rule => flow.block(Block::Rule),
            Role::Heading(level) => {
                let content = self.container(element, flow).into_run();
                flow.block(Block::Heading(level, content));
            }
            Role::Quote => {
                let blocks = self.container(element, flow).into_blocks();
                flow.block(Block::Quote(blocks));
            }
            Role::List => self.list(element, flow),
            Role::Table => self.table(element, flow),
            Role::Marked(mark) => flow.marked(mark, |flow| self.children(element, flow)),
            Role::Block => {
                flow.end_paragraph();
                self.children(element, flow);
                flow.end_paragraph();
            }
            Role::Transparent => self.children(element, flow),
        }
    }

    fn figure(&mut self, element: ElementRef, kind: &str, flow: &mut Flow) {
        self.figures_missing = true;
        flow.end_paragraph();
        flow.text(&figure::notice(element, kind));
        flow.end_paragraph();
    }

    fn code_block(&mut self, widget: ElementRef, flow: &mut Flow) {
        let mut parts = widget.descendent_elements().skip(1);
        if !code::has_source(widget)
            && let Some(kind) = parts.find_map(figure::kind)
        {
            return self.figure(widget, kind, flow);
        }
        self.lines_missing |= code::has_gap(widget);
        code::blocks(widget)
            .into_iter()
            .for_each(|block| flow.block(block));
    }

    fn container(&mut self, element: ElementRef, outer: &Flow) -> Flow {
        let mut flow = outer.nested();
        let in_item = std::mem::replace(&mut self.in_item, tag(element) == "li");
        self.children(element, &mut flow);
        self.in_item = in_item;
        flow
    }

    fn checkbox(&mut self, checked: bool, flow: &mut Flow) {
        if self.in_item && self.checked.is_none() && flow.is_empty() {
            self.checked = Some(checked);
        } else {
            flow.text(if checked { "[x] " } else { "[ ] " });
        }
    }

    fn list(&mut self, element: ElementRef, flow: &mut Flow) {
        let start = (tag(element) == "ol").then(|| number(element, "start").min(List::MAX_START));
        let mut list = List {
            start,
            loose: false,
            items: Vec::new(),
        };
        let outer_checked = self.checked.take();
        for child in element
            .child_elements()
            .filter(|child| !markup::is_interface(*child))
        {
            if tag(child) == "li" {
                // Only a direct `p`: one renderer wraps every item's text in `div > p`.
                list.loose |= child.child_elements().any(|part| tag(part) == "p");
                let blocks = self.container(child, flow).into_blocks();
                list.items.push(Item {
                    checked: self.checked.take(),
                    blocks,
                });
                continue;
            }
            // A browser shows anything else under the item before it.
            let mut stray = flow.nested();
            self.element(child, &mut stray);
            let blocks = stray.into_blocks();
            match list.items.last_mut() {
                Some(item) => item.blocks.extend(blocks),
                None => blocks.into_iter().for_each(|block| flow.block(block)),
            }
        }
        self.checked = outer_checked;
        if !list.items.is_empty() {
            flow.block(Block::List(list));
        }
    }

    fn table(&mut self, table: ElementRef, flow: &mut Flow) {
        flow.end_paragraph();
        let mut rows = Vec::new();
        for section in table.child_elements() {
            if tag(section) == "caption" {
                self.element(section, flow);
                continue;
            }
            for row in section.child_elements().filter(|row| tag(*row) == "tr") {
                rows.push(self.row(row, flow));
            }
        }
        rows.retain(|row| !row.is_empty());
        if !rows.is_empty() {
            flow.block(Block::Table(rows));
        }
    }

    fn row(&mut self, row: ElementRef, flow: &Flow) -> Vec<Cell> {
        let mut cells = Vec::new();
        for cell in row
            .child_elements()
            .filter(|cell| matches!(tag(*cell), "th" | "td"))
        {
            let content = self.container(cell, flow).into_run();
            cells.push(Cell {
                align: markup::align(cell),
                content,
            });
            // Empty cells keep the later ones under their headings.
            let span = number(cell, "colspan").min(MAX_COLUMN_SPAN);
            cells.extend((1..span).map(|_| Cell::default()));
        }
        cells
    }
}

/// A numeric attribute that defaults to 1.
fn number(element: ElementRef, name: &str) -> usize {
    element
        .attr(name)
        .and_then(|value| value.trim().parse().ok())
        .unwrap_or(1)
}

/// An empty `alt` is how a page says that an image is an icon.
fn is_described(image: ElementRef) -> bool {
    image.attr("alt") != Some("") && !markup::is_unseen(image)
}

fn image(element: ElementRef, flow: &mut Flow) {
    let alt = one_line(element.attr("alt").unwrap_or_default());
    match markup::image(element) {
        Some(target) if target.url.is_empty() => flow.text(&alt),
        Some(target) => flow.inline(Inline::Image { alt, target }),
        None => {}
    }
}

fn maths(formula: ElementRef, flow: &mut Flow) {
    let source = markup::tex(formula);
    let mut tex = source.trim().to_owned();
    // A final control space was trimmed, and its backslash would escape the `$`.
    if (tex.len() - tex.trim_end_matches('\\').len()) % 2 == 1 {
        tex.push_str(" {}");
    }
    if tex.is_empty() {
        return;
    }
    if markup::is_display_maths(formula) {
        flow.block(Block::Maths(tex));
    } else {
        flow.inline(Inline::Maths {
            tex,
            display: false,
        });
    }
}

/// An email's subject stands in the card's header, and may not be in its source.
fn writing(card: ElementRef, flow: &mut Flow) {
    let source = markup::writing_source(card).unwrap_or_default();
    let is_email = card.attr("data-writing-block-variant") == Some("email");
    let header = card
        .descendent_elements()
        .find(|part| is_email && tag(*part) == "header");
    if let Some(header) = header {
        let subject = handoff_markdown::document(&reply(header).blocks);
        if !source.contains(&subject) {
            flow.block(Block::Source(subject));
        }
    }
    flow.block(Block::Source(source.into()));
}

/// Writes a source pill as ` ([name](address), another name)`.
fn citation(pill: ElementRef, flow: &mut Flow) {
    // "+2" ends a name, and counts further sources, whose addresses the page does not hold.
    let mut names = vec![String::new()];
    for piece in markup::visible_pieces(pill) {
        let counted = piece
            .rsplit_once('+')
            .filter(|(name, count)| count.trim().parse::<u32>().is_ok() && !name.ends_with('+'));
        if let Some(name) = names.last_mut() {
            name.push_str(counted.map_or(piece, |(name, _)| name));
        }
        names.extend(counted.map(|_| String::new()));
    }
    let names = names.iter().map(|name| one_line(name));
    let mut names = names.filter(|name| !name.is_empty());
    let parts = || pill.descendent_elements();
    let link =
        (parts().find_map(markup::link)).or_else(|| parts().find_map(markup::site_of_favicon));
    let Some(first) = names.next().or(link.as_ref().map(|_| "source".into())) else {
        return;
    };
    flow.text(" (");
    match link {
        Some(link) => flow.marked(link, |flow| flow.text(&first)),
        None => flow.text(&first),
    }
    names.for_each(|name| flow.text(&format!(", {name}")));
    flow.text(")");
}

fn one_line(text: &str) -> String {
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}
