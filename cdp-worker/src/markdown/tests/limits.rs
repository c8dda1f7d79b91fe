//! Input that is refused, and input just within the limits.

use std::time::{Duration, Instant};

use super::super::{Error, MAX_BYTES, MAX_DEPTH, from_html};

#[test]
fn size_is_limited() {
    let padded = |bytes: usize| format!("<!--{}-->x", " ".repeat(bytes - 8));
    assert_eq!(from_html(&padded(MAX_BYTES)).unwrap(), "x");
    assert_eq!(from_html(&padded(MAX_BYTES + 1)), Err(Error::TooLarge));
}

#[test]
fn the_deepest_allowed_nesting_fits_the_stack() {
    for (tags, levels) in [
        ("<div>", 1),
        ("<b>", 1),
        ("<pre>", 1),
        ("<code>", 1),
        ("<blockquote>", 1),
        ("<ul><li>", 2),
        ("<table><tbody><tr><td>", 4),
    ] {
        let deepest = tags.repeat(MAX_DEPTH / levels);
        assert!(
            from_html(&format!("{deepest}x")).unwrap().contains('x'),
            "{tags}"
        );
        assert_eq!(
            from_html(&format!("{deepest}<i>x")),
            Err(Error::TooDeep),
            "{tags}"
        );
    }
}

#[test]
fn endless_nesting_is_refused_early() {
    let started = Instant::now();
    for tags in [
        "<div>",
        "<b>",
        "<ul><li>",
        "<table><td>",
        "<svg>",
        "<template>",
    ] {
        let html = tags.repeat(MAX_BYTES / tags.len());
        assert_eq!(from_html(&html), Err(Error::TooDeep), "{tags}");
    }
    assert!(started.elapsed() < Duration::from_secs(20));
}

#[test]
fn characters_survive_the_boundaries_between_parsed_pieces() {
    let html = "é深😀&amp;".repeat(3000);
    assert_eq!(from_html(&html).unwrap(), "é深😀&".repeat(3000));
}

#[test]
fn a_partly_mounted_code_block_is_not_passed_off_as_whole() {
    let html = r#"<p>Here:</p><div data-markdown-copy="code-block"><div class="cm-content">
        <div class="cm-line">a</div><div class="cm-gap" aria-hidden="true"></div></div></div>"#;
    let partial = "Here:\n\n```\na\n[lines missing: the page did not show them]\n```".to_owned();
    assert_eq!(from_html(html), Err(Error::PartialCode { partial }));
}
