//! What each element of ChatGPT's renderers stands for.

use std::rc::Rc;

use handoff_markdown::{Align, Mark, Target};
use scraper::ElementRef;

use super::figure;

pub enum Role {
    /// A control or decoration: not part of what was said.
    Interface,
    /// A button. Its text is not content, but a photo inside it is.
    Button,
    /// Something that Markdown cannot hold, and what to call it.
    Figure(&'static str),
    /// A document that carries its own Markdown.
    Writing,
    Checkbox(bool),
    Citation,
    CodeBlock,
    Code,
    Maths,
    Image,
    Break,
    Rule,
    Heading(usize),
    Quote,
    List,
    Table,
    Marked(Mark),
    /// Any other element that starts a new line.
    Block,
    Transparent,
}

const BLOCK_TAGS: &[&str] = &[
    "address",
    "article",
    "aside",
    "dd",
    "details",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "header",
    "li",
    "main",
    "nav",
    "p",
    "section",
    "summary",
];
const TEXT_TAGS: &[&str] = &["p", "li", "td", "th", "h1", "h2", "h3", "h4", "h5", "h6"];
const INTERFACE_TAGS: &[&str] = &[
    "audio", "canvas", "iframe", "noscript", "script", "select", "style", "svg", "template",
    "video",
];
const MATHS_SOURCES: &[&str] = &["data-math-source", "data-latex"];
const MATHS_CLASSES: &[&str] = &["katex", "katex-error", "math-inline"];
const DISPLAY_MATHS_CLASSES: &[&str] = &["katex-display", "math-display"];
const CITATION_TEST_IDS: &[&str] = &[
    "webpage-citation-pill",
    "chatgpt-citation",
    "chatgpt-library-file-citation",
];
const FAVICON_SERVICES: &[&str] = &["google.com/s2/favicons", "gstatic.com/favicon"];

pub fn role(element: ElementRef) -> Role {
    let is = |name, value| element.attr(name) == Some(value);
    if is("role", "checkbox") {
        return Role::Checkbox(is("aria-checked", "true"));
    }
    if is("type", "checkbox") {
        return Role::Checkbox(element.attr("checked").is_some());
    }
    if let Some(kind) = figure::kind(element).filter(|_| whole_code(element).is_none()) {
        Role::Figure(kind)
    } else if is_interface(element) {
        Role::Interface
    } else if writing_source(element).is_some() {
        Role::Writing
    } else if is_citation(element) {
        Role::Citation
    } else if is_button(element) && !is_part_of_sentence(element) {
        Role::Button
    } else if is("data-d-component", "divider") || is("role", "separator") {
        Role::Rule
    } else if is_maths(element) {
        Role::Maths
    } else if is_code_block(element) {
        Role::CodeBlock
    } else if is("data-markdown-copy", "inline-code") {
        Role::Code
    } else if is("data-markdown-copy", "contents") {
        Role::Transparent
    } else {
        role_of_tag(element)
    }
}

fn role_of_tag(element: ElementRef) -> Role {
    match tag(element) {
        "code" => Role::Code,
        "img" => Role::Image,
        "br" => Role::Break,
        "hr" => Role::Rule,
        "h1" => Role::Heading(1),
        "h2" => Role::Heading(2),
        "h3" => Role::Heading(3),
        "h4" => Role::Heading(4),
        "h5" => Role::Heading(5),
        "h6" => Role::Heading(6),
        "blockquote" => Role::Quote,
        "ul" | "ol" => Role::List,
        "table" => Role::Table,
        "em" | "i" => Role::Marked(Mark::Emphasis),
        "strong" | "b" => Role::Marked(Mark::Strong),
        "del" | "s" | "strike" => Role::Marked(Mark::Strike),
        "sub" => Role::Marked(Mark::Tag("sub")),
        "sup" => Role::Marked(Mark::Tag("sup")),
        "kbd" => Role::Marked(Mark::Tag("kbd")),
        "a" => link(element).map_or(Role::Transparent, Role::Marked),
        name if BLOCK_TAGS.contains(&name) => Role::Block,
        _ if element.attr("data-d-default-strong").is_some() => Role::Marked(Mark::Strong),
        _ if element.attr("data-d-font-style") == Some("italic") => Role::Marked(Mark::Emphasis),
        _ => Role::Transparent,
    }
}

pub fn tag<'a>(element: ElementRef<'a>) -> &'a str {
    element.value().name()
}

pub fn has_class(element: ElementRef, class: &str) -> bool {
    has_any_class(element, &[class])
}

fn has_any_class(element: ElementRef, wanted: &[&str]) -> bool {
    let classes = element.attr("class").unwrap_or_default();
    classes
        .split_ascii_whitespace()
        .any(|class| wanted.contains(&class))
}

/// Whether the element is never content, wherever it is.
pub fn is_unseen(element: ElementRef) -> bool {
    INTERFACE_TAGS.contains(&tag(element)) || is_hidden(element)
}

pub fn is_hidden(element: ElementRef) -> bool {
    element.attr("hidden").is_some()
        || element.attr("aria-hidden") == Some("true")
        || has_class(element, "sr-only")
}

pub fn is_interface(element: ElementRef) -> bool {
    is_unseen(element)
        || element.attr("data-markdown-copy") == Some("exclude")
        || element.attr("role") == Some("toolbar")
        || is_card_label(element)
}

/// A writing card's header is a label, except that an email's is its subject.
fn is_card_label(element: ElementRef) -> bool {
    tag(element) == "header"
        && ancestors(element).any(|card| {
            card.attr("data-markdown-copy") == Some("rich-block")
                && card.attr("data-writing-block-variant") != Some("email")
        })
}

pub fn is_button(element: ElementRef) -> bool {
    // A clickable phrase within a sentence is still part of the sentence.
    tag(element) == "button"
        || element.attr("role") == Some("button")
            && !ancestors(element).any(|parent| matches!(tag(parent), "p" | "li" | "td"))
}

/// A source badge, or a button with words amid running text, such as the name of a file to download.
fn is_part_of_sentence(button: ElementRef) -> bool {
    let block = ancestors(button).find(|parent| {
        let name = tag(*parent);
        BLOCK_TAGS.contains(&name) || TEXT_TAGS.contains(&name)
    });
    let in_text = block.is_some_and(|block| {
        TEXT_TAGS.contains(&tag(block)) || block.attr("data-d-component") == Some("text")
    });
    in_text && !visible_text(button).trim().is_empty()
        || button.descendent_elements().any(is_citation)
}

/// A code block's whole text, which the page keeps for its Copy button.
pub fn whole_code<'a>(widget: ElementRef<'a>) -> Option<&'a str> {
    let mut parts = widget.descendent_elements();
    parts.find_map(|part| {
        part.attr("data-chatgpt-copy-code")
            .filter(|code| !code.is_empty())
    })
}

/// A writing block's whole text, of which the page may show only the start.
pub fn writing_source<'a>(card: ElementRef<'a>) -> Option<&'a str> {
    // Formulas and file links keep a text for copying too.
    let is_card = match card.attr("data-markdown-copy") {
        Some(kind) => kind == "rich-block",
        None => BLOCK_TAGS.contains(&tag(card)),
    };
    let source = card.attr("data-markdown-copy-text")?.trim();
    (is_card && !source.is_empty()).then_some(source)
}

fn ancestors(element: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    element.ancestors().filter_map(ElementRef::wrap)
}

fn is_citation(element: ElementRef) -> bool {
    let test_id = element.attr("data-testid").unwrap_or_default();
    // Badges have other uses; the favicon is what marks a source.
    CITATION_TEST_IDS.contains(&test_id)
        || element.attr("data-d-component") == Some("badge")
            && element.descendent_elements().any(|part| tag(part) == "img")
}

fn is_code_block(element: ElementRef) -> bool {
    let named = [
        "data-markdown-copy",
        "data-d-component",
        "data-client-defined-widget",
    ]
    .iter()
    .any(|name| matches!(element.attr(name), Some("code-block" | "code_block")));
    // Inline code never holds a newline, so this survives a renamed wrapper.
    let bare = tag(element) == "code" && element.text().any(|text| text.contains('\n'));
    let holds_source = element.attr("data-chatgpt-copy-code").is_some()
        || element.attr("data-chatgpt-mermaid-preview").is_some();
    named
        || bare
        || holds_source
        || tag(element) == "pre"
        || has_any_class(element, &["cm-editor", "cm-content"])
}

fn is_maths(element: ElementRef) -> bool {
    tag(element) == "math"
        || has_any_class(element, MATHS_CLASSES)
        || has_any_class(element, DISPLAY_MATHS_CLASSES)
        || MATHS_SOURCES
            .iter()
            .any(|name| element.attr(name).is_some())
}

/// The formula's TeX, or failing that one copy of its glyphs.
pub fn tex(formula: ElementRef) -> String {
    let parts = || formula.descendent_elements();
    let attribute = parts().find_map(|part| MATHS_SOURCES.iter().find_map(|name| part.attr(name)));
    if let Some(source) = attribute.filter(|source| !source.trim().is_empty()) {
        return source.to_owned();
    }
    parts()
        .find(|part| part.attr("encoding") == Some("application/x-tex"))
        .or_else(|| parts().find(|part| has_class(*part, "katex-html")))
        .unwrap_or(formula)
        .text()
        .collect()
}

pub fn is_display_maths(formula: ElementRef) -> bool {
    formula.descendent_elements().any(|part| {
        has_any_class(part, DISPLAY_MATHS_CLASSES)
            || part.attr("data-math-display") == Some("true")
            || tag(part) == "math" && part.attr("display") == Some("block")
    })
}

pub fn link(anchor: ElementRef) -> Option<Mark> {
    let url = anchor.attr("href")?.trim();
    let is_script = url
        .get(..11)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("javascript:"));
    (!is_script).then(|| Mark::Link(Rc::new(target(anchor, url))))
}

/// A badge has no link, but its favicon's address names the site.
pub fn site_of_favicon(element: ElementRef) -> Option<Mark> {
    let (_, query) = element.attr("src")?.split_once('?')?;
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    let (_, site) = pairs.find(|(name, _)| matches!(&**name, "domain" | "url"))?;
    let is_address = site.starts_with("https://") || site.starts_with("http://");
    is_address.then(|| Mark::Link(Rc::new(target(element, &site))))
}

/// `None` for a favicon.
pub fn image(element: ElementRef) -> Option<Target> {
    let url = element.attr("src").unwrap_or_default().trim();
    let is_favicon = FAVICON_SERVICES.iter().any(|service| url.contains(service));
    (!is_favicon).then(|| target(element, url))
}

fn target(element: ElementRef, url: &str) -> Target {
    // The page, not the model, appends this parameter.
    let (address, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    let address = address
        .strip_suffix("utm_source=chatgpt.com")
        .and_then(|rest| rest.strip_suffix(['?', '&']))
        .unwrap_or(address);
    Target {
        url: format!("{address}{fragment}"),
        title: element.attr("title").unwrap_or_default().to_owned(),
    }
}

pub fn align(cell: ElementRef) -> Option<Align> {
    let styled = cell.attr("style").and_then(|style| {
        let mut declarations = style.split(';').filter_map(|rule| rule.split_once(':'));
        declarations.find_map(|(name, value)| (name.trim() == "text-align").then_some(value.trim()))
    });
    match styled.or(cell.attr("align"))? {
        "left" => Some(Align::Left),
        "center" => Some(Align::Centre),
        "right" => Some(Align::Right),
        _ => None,
    }
}

/// The text that a reader sees, white space untouched.
pub fn visible_text(element: ElementRef) -> String {
    visible_pieces(element).concat()
}

/// The text that a reader sees, in the pieces that the page has.
pub fn visible_pieces<'a>(element: ElementRef<'a>) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    for child in element.children() {
        if let Some(piece) = child.value().as_text() {
            pieces.push(&**piece);
        } else if let Some(child) = ElementRef::wrap(child).filter(|child| !is_unseen(*child)) {
            pieces.extend(visible_pieces(child));
        }
    }
    pieces
}
