//! Parts of a reply that Markdown cannot hold, and the notice that takes their place.

use scraper::ElementRef;

use super::markup::{is_button, is_hidden, is_interface, tag};

/// The largest size of an icon, in pixels.
const LARGEST_ICON: f64 = 48.0;
const MAX_LABELS: usize = 200;

/// What to call the element, if it is such a part.
pub fn kind(element: ElementRef) -> Option<&'static str> {
    let has = |name| element.attr(name).is_some();
    if is_hidden(element) {
        return None;
    }
    match tag(element) {
        "svg" if is_drawing(element) => Some("a drawing"),
        "canvas" => Some("a drawing"),
        "iframe" | "object" | "embed" => Some("an embedded page"),
        "video" => Some("a video"),
        "audio" => Some("a recording"),
        _ if has("data-chatgpt-mermaid-preview") || has("data-code-block-preview-pane") => {
            Some("a diagram")
        }
        _ if has("data-client-defined-widget") && !has_content(element) => Some("a widget"),
        _ => None,
    }
}

fn is_drawing(svg: ElementRef) -> bool {
    let is_large = |side| {
        let pixels = svg
            .attr(side)
            .map(|size| size.trim_end_matches("px").parse());
        pixels.is_some_and(|pixels| pixels.is_ok_and(|pixels: f64| pixels > LARGEST_ICON))
    };
    is_large("width")
        || is_large("height")
        || svg.attr("aria-roledescription").is_some()
        || svg.attr("role") == Some("application")
        || labels(svg).next().is_some()
}

/// Whether reading the element would give anything.
fn has_content(element: ElementRef) -> bool {
    element.children().any(|node| match ElementRef::wrap(node) {
        Some(child) if tag(child) == "img" => true,
        Some(child) => !is_interface(child) && !is_button(child) && has_content(child),
        None => (node.value().as_text()).is_some_and(|text| !text.trim().is_empty()),
    })
}

/// The words that are written in a drawing.
fn labels(figure: ElementRef<'_>) -> impl Iterator<Item = String> {
    let holders = figure.descendent_elements();
    let holders = holders.filter(|part| matches!(tag(*part), "text" | "foreignObject"));
    let words = holders.map(|holder| {
        let words: Vec<_> = holder.text().flat_map(str::split_whitespace).collect();
        words.join(" ")
    });
    words.filter(|label| !label.is_empty())
}

pub fn notice(figure: ElementRef, kind: &str) -> String {
    let mut labels: Vec<_> = labels(figure).take(MAX_LABELS + 1).collect();
    if let Some(surplus) = labels.get_mut(MAX_LABELS) {
        *surplus = "and more".into();
    }
    match labels.is_empty() {
        true => format!("[Left out: {kind}.]"),
        false => format!("[Left out: {kind}. Its labels: {}]", labels.join("; ")),
    }
}
