//! Writes a run of inline content, choosing delimiters that will parse.

use super::escape::{Draft, Place, is_punctuation, is_word, longest_backtick_run, starts_entity};
use super::tree::{Inline, Mark, Target};

pub fn write(run: &[Inline], place: Place) -> String {
    let delimiters = delimiters(run, place);
    let mut draft = Draft::default();
    let mut index = 0;
    while let Some(inline) = run.get(index) {
        if let Some(url) = autolink(&run[index..]) {
            draft.syntax(&format!("<{url}>"));
            index += 3;
            continue;
        }
        let previous = index.checked_sub(1).map(|index| &run[index]);
        if let (Some(Inline::Code(_)), Inline::Code(_))
        | (Some(Inline::Maths { .. }), Inline::Maths { .. }) = (previous, inline)
        {
            // Their delimiters would otherwise run together.
            draft.syntax("<!---->");
        }
        match inline {
            Inline::Text(text) => draft.text(text),
            // Use HTML here. Backslashes do not work in a code span, and `]:` would turn the link
            // into a definition.
            Inline::Code(code) if draft.in_label() && code.contains("]:") => {
                draft.syntax("<code>");
                draft.text(code);
                draft.syntax("</code>");
            }
            Inline::Code(code) => draft.syntax(&code_span(code)),
            Inline::Maths { tex, display } => {
                let dollars = if *display { "$$" } else { "$" };
                draft.syntax(&format!("{dollars}{}{dollars}", tex_on_one_line(tex)));
            }
            Inline::Image { alt, target } => {
                draft.open_label("![");
                draft.text(alt);
                draft.close_label(&destination(target));
            }
            Inline::SoftBreak => draft.syntax(if place == Place::Paragraph { "\n" } else { " " }),
            Inline::HardBreak => draft.syntax(match (place, previous) {
                // A line of spaces alone would end the paragraph.
                (Place::Paragraph, Some(Inline::HardBreak)) => "\\\n",
                (Place::Paragraph, _) => "  \n",
                _ => "<br>",
            }),
            Inline::Open(Mark::Link(_)) => draft.open_label("["),
            Inline::Close(Mark::Link(target)) => draft.close_label(&destination(target)),
            Inline::Open(mark) | Inline::Close(mark) => match delimiters[index] {
                Some(delimiter) => draft.syntax(delimiter),
                None => {
                    let slash = if matches!(inline, Inline::Close(_)) {
                        "/"
                    } else {
                        ""
                    };
                    draft.syntax(&format!("<{slash}{}>", html_tag(mark)));
                }
            },
        }
        index += 1;
    }
    draft.finish(place)
}

/// The delimiter for each `Open` and `Close`; `None` where only HTML will do,
/// as in `<strong>note:</strong>text`.
fn delimiters(run: &[Inline], place: Place) -> Vec<Option<&'static str>> {
    let mut chosen = vec![None; run.len()];
    let mut opened = Vec::new();
    for (close, inline) in run.iter().enumerate() {
        match inline {
            Inline::Open(_) => opened.push(close),
            Inline::Close(mark) => {
                if let Some(open) = opened.pop() {
                    chosen[open] = delimiter(mark, run, open, close, place);
                    chosen[close] = chosen[open];
                }
            }
            _ => {}
        }
    }
    chosen
}

fn delimiter(
    mark: &Mark,
    run: &[Inline],
    open: usize,
    close: usize,
    place: Place,
) -> Option<&'static str> {
    // The inlines before the mark, first in it, last in it and after it.
    let around = [open.wrapping_sub(1), open + 1, close - 1, close + 1].map(|index| run.get(index));
    let edge = |inline: Option<&Inline>, pick: fn(&str) -> Option<char>| match inline {
        Some(Inline::Text(text)) => pick(text).unwrap_or(' '),
        Some(Inline::HardBreak) if place != Place::Paragraph => '<',
        None | Some(Inline::SoftBreak | Inline::HardBreak) => ' ',
        // Everything else begins and ends with punctuation.
        Some(_) => '<',
    };
    let [before, last] = [around[0], around[2]].map(|i| edge(i, |text| text.chars().next_back()));
    let [first, after] = [around[1], around[3]].map(|i| edge(i, |text| text.chars().next()));
    let flanks = |inner: char, outer| is_word(inner) || is_punctuation(inner) && !is_word(outer);
    if !flanks(first, before) || !flanks(last, after) {
        return None;
    }
    // Adjacent asterisks form one run, which a parser may split in the wrong place.
    let touches_stars = around.iter().any(|inline| {
        matches!(
            inline,
            Some(Inline::Open(Mark::Strong) | Inline::Close(Mark::Strong))
        )
    });
    match mark {
        Mark::Strong => Some("**"),
        Mark::Strike => Some("~~"),
        Mark::Emphasis if !touches_stars => Some("*"),
        Mark::Emphasis if !is_word(before) && !is_word(after) => Some("_"),
        _ => None,
    }
}

fn html_tag(mark: &Mark) -> &'static str {
    match mark {
        Mark::Emphasis => "em",
        Mark::Strong => "strong",
        Mark::Strike => "del",
        Mark::Tag(name) => name,
        Mark::Link(_) => "a",
    }
}

/// The URL, if `run` starts with a link whose text is just that URL.
fn autolink(run: &[Inline]) -> Option<&str> {
    let [
        Inline::Open(Mark::Link(target)),
        Inline::Text(text),
        Inline::Close(_),
        ..,
    ] = run
    else {
        return None;
    };
    let plain = (text.starts_with("https://") || text.starts_with("http://"))
        && !text.contains(|c: char| c.is_control() || " <>|".contains(c));
    (plain && *text == target.url && target.title.is_empty()).then_some(text)
}

fn code_span(code: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(code) + 1);
    // A parser takes one space off each end when both have one.
    let spaced = code.starts_with(' ') && code.ends_with(' ') && code.contains(|c| c != ' ');
    let pad = if spaced || code.starts_with('`') || code.ends_with('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{code}{pad}{ticks}")
}

/// Joins TeX into one line. Comments are removed, because they would swallow the rest of that line.
fn tex_on_one_line(tex: &str) -> String {
    if !tex.contains('\n') {
        return tex.to_owned();
    }
    let lines = tex.lines().map(|line| {
        let mut escaped = false;
        let comment = line.find(|c| {
            let found = c == '%' && !escaped;
            escaped = c == '\\' && !escaped;
            found
        });
        line[..comment.unwrap_or(line.len())].trim()
    });
    lines
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn destination(target: &Target) -> String {
    let url = quoted(&target.url.replace(['\n', '\r', '\t'], ""), "<>");
    let bare = !url.is_empty() && !url.contains(|c: char| c.is_control() || " ()".contains(c));
    let url = if bare { url } else { format!("<{url}>") };
    if target.title.is_empty() {
        return format!("]({url})");
    }
    format!(
        "]({url} \"{}\")",
        quoted(&target.title.replace(['\n', '\r'], " "), "\"")
    )
}

fn quoted(text: &str, special: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if c == '\\' || special.contains(c) || starts_entity(&text[at..]) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
