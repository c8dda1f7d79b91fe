//! Generated Markdown, rendered by an independent parser and converted back,
//! parses to the same events.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream, html};

use super::super::from_html;

const WORDS: &[&str] = &[
    "a",
    "word",
    "snake_case",
    "é",
    "深",
    "。",
    "😀",
    "1",
    "1.",
    "2)",
    "*",
    "**",
    "_",
    "__",
    "~",
    "~~",
    "~~~",
    "`",
    "```",
    "$",
    "$$",
    "#",
    "-",
    "---",
    "+",
    "=",
    ">",
    "<",
    "<b>",
    "<div",
    "<1@b.c>",
    "&",
    "&amp;",
    "&#35;",
    "[",
    "]",
    "[x]",
    "]:",
    "(",
    ")",
    "!",
    "|",
    ":",
    "\\",
    "\"",
    "http://a.b",
];
const CODE_LINES: &[&str] = &[
    "",
    "x",
    "  y  ",
    "\tz",
    " ",
    "```",
    "~~~",
    "````rust",
    "<a> &amp; *b*",
    "- c",
    "> d",
];

fn parse(markdown: &str) -> Parser<'_> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_MATH;
    Parser::new_ext(markdown, options)
}

/// Events, with the HTML that stands in for an impossible delimiter read as its mark.
fn events(markdown: &str) -> Vec<Event<'_>> {
    let events = TextMergeStream::new(parse(markdown)).map(|event| match &event {
        Event::InlineHtml(tag) => match tag.as_ref() {
            "<em>" => Event::Start(Tag::Emphasis),
            "</em>" => Event::End(TagEnd::Emphasis),
            "<strong>" => Event::Start(Tag::Strong),
            "</strong>" => Event::End(TagEnd::Strong),
            "<del>" => Event::Start(Tag::Strikethrough),
            "</del>" => Event::End(TagEnd::Strikethrough),
            _ => event,
        },
        Event::DisplayMath(tex) => {
            Event::DisplayMath(tex.split_whitespace().collect::<Vec<_>>().join(" ").into())
        }
        _ => event,
    });
    events.collect()
}

/// Text full of would-be markup, every bit of it escaped.
fn text() -> impl Strategy<Value = String> {
    vec((select(WORDS), any::<bool>()), 1..5).prop_map(|words| {
        let mut text = String::new();
        for (word, spaced) in words {
            if spaced && !text.is_empty() {
                text.push(' ');
            }
            for c in word.chars() {
                text.extend(c.is_ascii_punctuation().then_some('\\'));
                text.push(c);
            }
        }
        text
    })
}

/// Marks are written as HTML, so that they can stand where delimiters cannot.
/// None nests in or touches its own kind, which HTML does not tell from one mark.
fn span(marks: Vec<&'static str>) -> BoxedStrategy<String> {
    let atoms = &["`a|b`", "`` ` ``", "`*_<`", "$x_1^*$", "$\\{a\\}$"][..];
    let mut choices = vec![
        (6, text().boxed()),
        (
            1,
            (select(atoms), text())
                .prop_map(|(atom, text)| format!("{atom}{text}"))
                .boxed(),
        ),
        (
            1,
            text().prop_map(|alt| format!("![{alt}](/i.png)")).boxed(),
        ),
    ];
    for mark in marks.iter().copied() {
        let inner = marks
            .iter()
            .copied()
            .filter(|other| *other != mark)
            .collect();
        let targets = &["/a_b", "/a(b)", "/a?b&c \"t \\\" \\&amp;\""][..];
        let marked = (line(inner), select(targets)).prop_map(move |(inner, target)| match mark {
            "a" => format!("[{inner}]({target})"),
            _ => format!("<{mark}>{inner}</{mark}>"),
        });
        choices.push((1, marked.boxed()));
    }
    prop::strategy::Union::new_weighted(choices).boxed()
}

fn line(marks: Vec<&'static str>) -> BoxedStrategy<String> {
    let join = |spans: Vec<(String, bool)>| {
        let mut line = String::new();
        for (span, spaced) in spans {
            let same_kind = ["em", "strong", "del"].iter().any(|mark| {
                line.ends_with(&format!("</{mark}>")) && span.starts_with(&format!("<{mark}>"))
            });
            if !line.is_empty() && (spaced || same_kind) {
                line.push(' ');
            }
            line.push_str(&span);
        }
        line
    };
    vec((span(marks), any::<bool>()), 1..4)
        .prop_map(join)
        .boxed()
}

fn indent(text: &str, first: &str, rest: &str) -> String {
    format!("{first}{}", text.replace('\n', &format!("\n{rest}")))
}

/// Only some blocks can follow another without a blank line.
fn append(body: String, gap: &str, block: &str) -> String {
    let interrupts = ["````", "#", "- ", "* ", "1. ", "> ", "___"]
        .iter()
        .any(|start| block.starts_with(start));
    match (body.is_empty(), interrupts) {
        (true, _) => block.to_owned(),
        (false, true) => format!("{body}{gap}{block}"),
        (false, false) => format!("{body}\n\n{block}"),
    }
}

fn leaf_block() -> impl Strategy<Value = String> {
    let line = line(vec!["em", "strong", "del", "a"]);
    let cell = line.clone().prop_map(|cell| cell.replace("a|b", "a\\|b"));
    let rules = select(&["-|:-", ":-:|-:"][..]);
    prop_oneof![
        5 => (vec(line.clone(), 1..4), select(&["\n", "  \n"][..]))
            .prop_map(|(lines, separator)| lines.join(separator)),
        1 => (1..=6usize, line).prop_map(|(level, text)| format!("{} {text}", "#".repeat(level))),
        2 => (select(&["", "rust", "c++"][..]), vec(select(CODE_LINES), 1..5))
            .prop_map(|(language, lines)| format!("`````{language}\n{}\n`````", lines.join("\n"))),
        1 => (vec(cell, 4), rules).prop_map(|(c, rule)| {
            format!("| {} | {} |\n|{rule}|\n| {} | {} |", c[0], c[1], c[2], c[3])
        }),
        1 => Just("___".to_owned()),
    ]
}

fn block() -> impl Strategy<Value = String> {
    leaf_block().prop_recursive(3, 12, 3, |inner| {
        let checkbox = select(&["", "", "[ ] a", "[x] a"][..]);
        let items = vec((checkbox, vec(inner.clone(), 1..3)), 1..4);
        let marker = select(&["- ", "* ", "1. ", "9) ", "0. "][..]);
        let list = (marker, items, select(&["\n", "\n\n"][..])).prop_map(|(marker, items, gap)| {
            let item = |(checkbox, blocks): (&str, Vec<String>)| {
                let body = blocks
                    .iter()
                    .fold(checkbox.to_owned(), |body, block| append(body, gap, block));
                indent(&body, marker, &" ".repeat(marker.len()))
            };
            items.into_iter().map(item).collect::<Vec<_>>().join(gap)
        });
        prop_oneof![
            3 => list,
            1 => vec(inner, 1..3).prop_map(|blocks| indent(&blocks.join("\n\n"), "> ", "> ")),
        ]
    })
}

fn document() -> impl Strategy<Value = String> {
    let maths = Just("$$\n\\sum_i a_i\n    - b\n    =\nc\n$$".to_owned());
    vec(prop_oneof![9 => block(), 1 => maths], 1..4).prop_map(|blocks| blocks.join("\n\n"))
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn markdown_survives_rendering(source in document()) {
        let mut rendered = String::new();
        html::push_html(&mut rendered, parse(&source));
        let converted = from_html(&rendered).unwrap();
        prop_assert_eq!(events(&source), events(&converted), "converted to:\n{}", converted);
    }
}
