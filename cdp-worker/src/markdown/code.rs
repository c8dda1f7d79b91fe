//! The language and exact text of a code block, without its header.

use handoff_markdown::Block;
use scraper::ElementRef;

use super::markup::{has_class, is_button, is_interface, is_unseen, tag, whole_code};

const GAP_NOTICE: &str = "[lines missing: the page did not show them]";
const LONGEST_LABEL: usize = 24;

/// One block for each pane of the widget: usually one, more if it shows output.
pub fn blocks(widget: ElementRef) -> Vec<Block> {
    let mut panes = Vec::new();
    find_panes(widget, &mut panes);
    let mut language = declared_language(widget)
        .or_else(|| header_language(widget, *panes.first()?))
        .unwrap_or_default();
    if panes.is_empty() {
        let is_diagram = |part: ElementRef| part.attr("data-chatgpt-mermaid-preview").is_some();
        if widget.descendent_elements().any(is_diagram) {
            language = "mermaid".into();
        }
        panes.push(widget);
    }
    let mut whole = whole_code(widget);
    let block = |pane| {
        let mut text = String::new();
        match whole.take() {
            Some(code) => text.push_str(code),
            None => push_text(pane, &mut text),
        }
        end_line(&mut text);
        Block::Code {
            language: std::mem::take(&mut language),
            text,
        }
    };
    panes.into_iter().map(block).collect()
}

pub fn has_gap(widget: ElementRef) -> bool {
    let mut parts = widget.descendent_elements();
    whole_code(widget).is_none() && parts.any(|part| has_class(part, "cm-gap"))
}

/// Whether the widget shows its code, and not only a preview of what the code draws.
pub fn has_source(widget: ElementRef) -> bool {
    let is_pane = |part: ElementRef| {
        (tag(part) == "code" || has_class(part, "cm-content"))
            && !(part.ancestors().filter_map(ElementRef::wrap)).any(|outer| tag(outer) == "svg")
    };
    whole_code(widget).is_some() || widget.descendent_elements().any(is_pane)
}

fn find_panes<'a>(element: ElementRef<'a>, panes: &mut Vec<ElementRef<'a>>) {
    let has_own_text = || {
        let mut texts = element
            .children()
            .filter_map(|child| child.value().as_text());
        texts.any(|text| !text.trim().is_empty())
    };
    if tag(element) == "code"
        || has_class(element, "cm-content")
        || tag(element) == "pre" && has_own_text()
    {
        return panes.push(element);
    }
    let before = panes.len();
    for child in element.child_elements() {
        if !is_interface(child) && !is_button(child) {
            find_panes(child, panes);
        }
    }
    if panes.len() == before && tag(element) == "pre" {
        panes.push(element);
    }
}

fn declared_language(widget: ElementRef) -> Option<String> {
    let language = widget.descendent_elements().find_map(|part| {
        let mut classes = part
            .attr("class")
            .unwrap_or_default()
            .split_ascii_whitespace();
        classes
            .find_map(|class| class.strip_prefix("language-"))
            .or_else(|| part.attr("data-language")?.split_whitespace().next())
    })?;
    // Neither of these is valid as the language after a code fence.
    (!language.contains(['`', '\\'])).then(|| language.to_owned())
}

/// The header has a display name such as "Python", or a translated "Plain text".
fn header_language(widget: ElementRef, pane: ElementRef) -> Option<String> {
    let label = widget
        .descendants()
        .take_while(|node| node.id() != pane.id())
        .filter_map(|node| Some((node, node.value().as_text()?.trim())))
        .find(|(node, text)| {
            let mut parents = node.ancestors().filter_map(ElementRef::wrap);
            !text.is_empty() && !parents.any(|parent| is_unseen(parent) || is_button(parent))
        })?
        .1;
    let is_name = label.len() <= LONGEST_LABEL
        && label
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+#._-".contains(c));
    is_name.then(|| label.to_ascii_lowercase())
}

fn push_text(element: ElementRef, text: &mut String) {
    let is_line = |child: ElementRef| has_class(child, "cm-line");
    let has_lines = element.child_elements().any(is_line);
    for node in element.children() {
        if let Some(piece) = node.value().as_text().filter(|_| !has_lines) {
            text.push_str(piece);
        }
        let Some(child) = ElementRef::wrap(node) else {
            continue;
        };
        if has_class(child, "cm-gap") {
            text.push_str(GAP_NOTICE);
            end_line(text);
        } else if is_line(child) {
            // An empty line holds a `br`, which must not count twice.
            let mut line = String::new();
            push_text(child, &mut line);
            text.push_str(line.trim_end_matches('\n'));
            text.push('\n');
        } else if tag(child) == "br" {
            text.push('\n');
        } else if !is_interface(child) && !is_button(child) {
            push_text(child, text);
        }
    }
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}
