//! Markdown as steps from which the page builds elements. No step holds markup: raw HTML is text,
//! an image is a link, and a link can only lead to the web.

use axum::Json;
use handoff_protocol::{Answer, Error};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde::Serialize;

use crate::Failure;

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "step", content = "value", rename_all = "lowercase")]
pub enum Step {
    Text(String),
    Open(&'static str),
    /// These three open an element too.
    Link(String),
    Numbered(u64),
    /// With its language.
    Code(String),
    Close,
}

pub async fn parse_all(Json(texts): Json<Vec<String>>) -> Result<Json<Vec<Vec<Step>>>, Failure> {
    let parsed =
        tokio::task::spawn_blocking(move || texts.iter().map(|text| parse(text)).collect());
    let failed =
        |_| Error::unavailable("This text cannot be shown as Markdown; Handoff's log says why.");
    Ok(Json(parsed.await.map_err(failed)?))
}

/// The answer's text without the JSON of its findings, which the page shows as a list.
pub async fn prose(Json(answer): Json<Answer>) -> Json<String> {
    Json(answer.prose())
}

fn parse(text: &str) -> Vec<Step> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut steps, mut cell) = (Vec::new(), "td");
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(Tag::TableHead) => {
                cell = "th";
                steps.push(Step::Open("tr"));
            }
            Event::End(TagEnd::TableHead) => {
                cell = "td";
                steps.push(Step::Close);
            }
            Event::Start(Tag::TableCell) => steps.push(Step::Open(cell)),
            Event::Start(Tag::Image { dest_url, .. }) => {
                steps.extend([link(&dest_url), Step::Text("Image: ".into())]);
            }
            Event::Start(tag) => steps.push(opening(tag)),
            Event::End(_) => steps.push(Step::Close),
            Event::Code(code) => steps.extend([
                Step::Open("code"),
                Step::Text(code.into_string()),
                Step::Close,
            ]),
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => steps.push(Step::Text(text.into_string())),
            Event::SoftBreak | Event::HardBreak => steps.extend([Step::Open("br"), Step::Close]),
            Event::Rule => steps.extend([Step::Open("hr"), Step::Close]),
            Event::TaskListMarker(done) => {
                steps.push(Step::Text(if done { "☑ " } else { "☐ " }.into()))
            }
        }
    }
    steps
}

fn opening(tag: Tag) -> Step {
    Step::Open(match tag {
        Tag::Link { dest_url, .. } => return link(&dest_url),
        Tag::List(Some(first)) => return Step::Numbered(first),
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            return Step::Code(info.split([' ', ',']).next().unwrap_or_default().into());
        }
        Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => {
            return Step::Code(String::new());
        }
        Tag::Paragraph => "p",
        // The page's own headings are above these.
        Tag::Heading {
            level: HeadingLevel::H1 | HeadingLevel::H2,
            ..
        } => "h3",
        Tag::Heading { .. } => "h4",
        Tag::BlockQuote(_) => "blockquote",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableRow => "tr",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    })
}

fn link(address: &str) -> Step {
    match address.starts_with("https://") || address.starts_with("http://") {
        true => Step::Link(address.into()),
        false => Step::Open("span"),
    }
}
