//! Markdown to plain HTML. The page adds ChatGPT's wrappers, which depend on its layout.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, html};

pub fn render(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_MATH;
    // ChatGPT shows HTML in a reply as text.
    let events = Parser::new_ext(markdown, options).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        other => other,
    });
    let mut rendered = String::new();
    html::push_html(&mut rendered, events);
    rendered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_in_a_reply_stays_text() {
        assert_eq!(render("a <b>c"), "<p>a &lt;b&gt;c</p>\n");
        assert!(!render("<script>x()</script>").contains("<script"));
    }
}
