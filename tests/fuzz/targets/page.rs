//! The input is a reply's HTML. It is also read as text, in which a control character opens or
//! closes an element.

#![no_main]

#[path = "../../../cdp-worker/src/markdown/mod.rs"]
mod markdown;
mod rendered;

use pulldown_cmark::Options;

/// Each is opened by the control character with its number, and closed by the next NUL.
const ELEMENTS: [(&str, &str); 9] = [
    ("<em>", "</em>"),
    ("<strong>", "</strong>"),
    ("<del>", "</del>"),
    ("<a href='/a'>", "</a>"),
    ("<code>", "</code>"),
    ("<h2>", "</h2>"),
    ("<blockquote>", "</blockquote>"),
    ("<ul><li>", "</li></ul>"),
    ("<table><tr><td>", "</td></tr></table>"),
];
const FIRST_ELEMENT: usize = 0x10;
const BREAK: char = '\u{1}';

libfuzzer_sys::fuzz_target!(|input: &str| {
    if let Ok(converted) = markdown::from_html(input) {
        assert!(!converted.ends_with('\n'));
    }
    let (mut html, mut text, mut open) = (String::new(), String::new(), Vec::new());
    for letter in input.chars() {
        match (
            letter,
            ELEMENTS.get((letter as usize).wrapping_sub(FIRST_ELEMENT)),
        ) {
            // Code holds only text.
            (BREAK, _) | (_, Some(_)) if open.last() == Some(&"</code>") => {}
            (_, Some((start, end))) => {
                html += start;
                open.push(*end);
            }
            ('\0', _) => html += open.pop().unwrap_or("<hr>"),
            (BREAK, _) => html += "<br>",
            _ if rendered::is_unusual(letter) => {}
            _ => {
                html += &format!("&#{};", u32::from(letter));
                text.push(letter);
            }
        }
        // A list in a cell or a heading is spelt out, with bullets that the text lacks.
        let in_one_line = open
            .iter()
            .any(|end| end.starts_with("</h2") || end.starts_with("</td"));
        if in_one_line && open.last() == Some(&"</li></ul>") {
            return;
        }
    }
    if let Ok(converted) = markdown::from_html(&html) {
        rendered::assert_shows(&converted, &text, Options::ENABLE_MATH);
    }
});
