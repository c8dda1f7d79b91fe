//! Writes blocks as Markdown.

use super::escape::{Place, longest_backtick_run, opens_block};
use super::inline;
use super::tree::{Align, Block, Cell, Item, List};

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Document,
    LooseItem,
    TightItem,
}

pub fn document(blocks: &[Block]) -> String {
    sequence(blocks, Within::Document)
}

fn sequence(blocks: &[Block], within: Within) -> String {
    let mut out = String::new();
    let mut previous = None;
    let mut other_marker = false;
    for block in blocks {
        if let Some(previous) = previous {
            let touching = within == Within::TightItem && can_touch(previous, block);
            out.push_str(if touching { "\n" } else { "\n\n" });
        }
        // Only a change of marker keeps two neighbouring lists apart.
        other_marker = !other_marker
            && matches!((previous, block), (Some(Block::List(a)), Block::List(b))
                if a.start.is_some() == b.start.is_some());
        out.push_str(&match block {
            Block::Paragraph(run) => inline::write(run, Place::Paragraph),
            Block::Heading(level, run) => {
                let text = inline::write(run, Place::Heading);
                let space = if text.is_empty() { "" } else { " " };
                format!("{}{space}{text}", "#".repeat(*level))
            }
            Block::Code { language, text } => {
                let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
                format!("{fence}{language}\n{text}{fence}")
            }
            Block::Maths(tex) => maths(tex),
            Block::Source(text) => text.clone(),
            Block::Quote(blocks) => prefixed(&document(blocks), "> ", "> "),
            Block::List(items) => list(items, other_marker),
            Block::Table(rows) => table(rows),
            Block::Rule if within == Within::Document => "---".to_owned(),
            // Dashes would underline the text above, or merge with the bullet.
            Block::Rule => "***".to_owned(),
        });
        previous = Some(block);
    }
    out
}

/// Whether `next` stays a block of its own with no blank line before it, which
/// would make a tight list loose.
fn can_touch(previous: &Block, next: &Block) -> bool {
    match (previous, next) {
        (_, Block::Heading(..) | Block::Code { .. } | Block::Rule) => true,
        (Block::Quote(_), Block::Quote(_)) => false,
        (_, Block::Quote(_)) => true,
        (Block::Paragraph(_) | Block::Maths(_) | Block::Table(_), Block::List(list)) => {
            let has_content = |item: &Item| !item.blocks.is_empty();
            list.start.unwrap_or(1) == 1 && list.items.first().is_some_and(has_content)
        }
        (_, Block::List(_)) => true,
        (Block::Paragraph(_), Block::Table(_) | Block::Maths(_))
        | (Block::Maths(_), Block::Paragraph(_) | Block::Maths(_)) => true,
        _ => !takes_next_line(previous),
    }
}

fn takes_next_line(block: &Block) -> bool {
    match block {
        Block::Paragraph(_) | Block::Maths(_) | Block::Table(_) | Block::Source(_) => true,
        Block::Heading(..) | Block::Code { .. } | Block::Rule => false,
        Block::Quote(blocks) => blocks.last().is_some_and(takes_next_line),
        Block::List(list) => list.items.last().is_some_and(|item| {
            item.blocks
                .last()
                .map_or(item.checked.is_some(), takes_next_line)
        }),
    }
}

fn maths(tex: &str) -> String {
    let mut out = "$$\n".to_owned();
    for line in tex.lines().filter(|line| !line.trim().is_empty()) {
        // Indented this far, a line such as `=` or `- x` cannot end the formula.
        if opens_block(line.trim()).is_some() {
            out.push_str("    ");
        }
        out.push_str(line);
        out.push('\n');
    }
    out + "$$"
}

fn list(list: &List, other_marker: bool) -> String {
    let (bullet, dot) = if other_marker { ('+', ')') } else { ('-', '.') };
    let (within, separator) = if list.loose {
        (Within::LooseItem, "\n\n")
    } else {
        (Within::TightItem, "\n")
    };
    let items = list.items.iter().enumerate().map(|(index, item)| {
        let marker = match list.start {
            Some(start) => format!("{}{dot} ", start + index),
            None => format!("{bullet} "),
        };
        prefixed(&item_body(item, within), &marker, &" ".repeat(marker.len()))
    });
    items.collect::<Vec<_>>().join(separator)
}

fn item_body(item: &Item, within: Within) -> String {
    let body = sequence(&item.blocks, within);
    let Some(checked) = item.checked else {
        // Two nested empty bullets after this item's own would read as a horizontal rule.
        let spells_rule = body.lines().next() == Some("- -");
        return if spells_rule {
            format!("\n{body}")
        } else {
            body
        };
    };
    let checkbox = if checked { "[x]" } else { "[ ]" };
    match item.blocks.first() {
        None | Some(Block::Paragraph(_)) => format!("{checkbox} {body}"),
        Some(_) => format!("{checkbox} \n{body}"),
    }
}

fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let mut out = String::with_capacity(text.len() + first.len());
    for (index, line) in text.split('\n').enumerate() {
        let prefix = if index == 0 { first } else { rest };
        out.push_str(if line.is_empty() {
            prefix.trim_end()
        } else {
            prefix
        });
        out.push_str(line);
        out.push('\n');
    }
    out.pop();
    out
}

fn table(rows: &[Vec<Cell>]) -> String {
    let Some((header, body)) = rows.split_first() else {
        return String::new();
    };
    // Widen the header to the longest row, because Markdown drops cells beyond its width.
    let width = rows.iter().map(Vec::len).max().unwrap_or_default();
    let rule = (0..width).map(
        |column| match header.get(column).and_then(|cell| cell.align) {
            None => "---",
            Some(Align::Left) => ":---",
            Some(Align::Centre) => ":---:",
            Some(Align::Right) => "---:",
        },
    );
    let mut lines = vec![row(header, width), rule.collect::<Vec<_>>().join(" | ")];
    lines.extend(body.iter().map(|cells| row(cells, cells.len())));
    format!("| {} |", lines.join(" |\n| "))
}

fn row(cells: &[Cell], width: usize) -> String {
    // A pipe ends a cell even inside code, so every one is escaped.
    let mut texts: Vec<_> = cells
        .iter()
        .map(|cell| inline::write(&cell.content, Place::Cell).replace('|', "\\|"))
        .collect();
    texts.resize(width, String::new());
    texts.join(" | ")
}
