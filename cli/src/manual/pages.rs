//! Reads a page of the manual for what can be checked.

use std::{fs, path::Path};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub name: String,
    /// The code within sentences and tables.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
    /// Language and text.
    blocks: Vec<(String, String)>,
    /// The spans in tables' first columns, each with that column's heading.
    leading: Vec<(String, String)>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let folders = ["", "docs/", "docs/dev/", "stand-in/"].into_iter();
        let names = folders.flat_map(|folder| {
            let files = root().join(folder).read_dir().unwrap();
            files.map(move |file| format!("{folder}{}", file.unwrap().file_name().display()))
        });
        let pages = names.filter(|name| name.ends_with(".md"));
        pages.map(|name| Self::read(&name)).collect()
    }

    pub fn read(name: &str) -> Self {
        let markdown = fs::read_to_string(root().join(name)).unwrap();
        let mut page = Self {
            name: name.into(),
            ..Self::default()
        };
        // `text` is that of the present heading, cell or block.
        let (mut text, mut language) = (String::new(), String::new());
        let (mut heading, mut column) = (None, 0);
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(named))) => {
                    (text, language) = (String::new(), named.into_string());
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::TableHead | Tag::TableRow) => column = 0,
                Event::Text(part) => text += &part,
                Event::Code(span) => {
                    text += &span;
                    let heading = heading.clone().filter(|_| column == 0);
                    page.leading.extend(heading.zip(Some(span.to_string())));
                    page.spans.push(span.into_string());
                }
                Event::End(TagEnd::TableCell) => {
                    heading.get_or_insert_with(|| text.clone());
                    column += 1;
                }
                Event::End(TagEnd::Table) => heading = None,
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                _ => {}
            }
        }
        page
    }

    pub fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        under(&self.blocks, language)
    }

    pub fn first_column(&self, heading: &str) -> impl Iterator<Item = &str> {
        under(&self.leading, heading)
    }
}

fn under<'a>(pairs: &'a [(String, String)], wanted: &str) -> impl Iterator<Item = &'a str> {
    let found = pairs.iter().filter(move |(name, _)| name == wanted);
    found.map(|(_, text)| text.as_str())
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    let heading = heading.to_lowercase().replace(' ', "-");
    heading.replace(
        |letter: char| !letter.is_alphanumeric() && !"-_".contains(letter),
        "",
    )
}
