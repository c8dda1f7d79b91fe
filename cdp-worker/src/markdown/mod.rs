//! A rendered reply, turned back into Markdown.

mod code;
mod figure;
mod markup;
mod parse;
mod read;
#[cfg(test)]
mod tests;

/// The most HTML that is converted, in bytes.
pub const MAX_BYTES: usize = 8 * 1024 * 1024;
/// The deepest nesting of elements that is converted.
pub const MAX_DEPTH: usize = 256;

/// Why a reply has no faithful Markdown.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the reply is too large to convert: the limit is {} MiB of HTML", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the reply's HTML is nested more than {MAX_DEPTH} elements deep")]
    TooDeep,
    /// The page's code editor mounts only the lines in view. `partial` is the
    /// rest of the reply, with a notice in place of each missing stretch.
    #[error("the page shows only part of a long code block in the reply")]
    PartialCode { partial: String },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Converted {
    /// It has no final newline, and is empty if the reply shows nothing.
    pub markdown: String,
    /// `false`: a notice stands in for something that Markdown cannot hold, such as a diagram.
    pub is_whole: bool,
}

/// Converts the `outerHTML` of one reply's content elements, concatenated.
pub fn convert(html: &str) -> Result<Converted, Error> {
    let document = parse::fragment(html)?;
    let reply = read::reply(document.root_element());
    let markdown = handoff_markdown::document(&reply.blocks);
    if reply.lines_missing {
        return Err(Error::PartialCode { partial: markdown });
    }
    Ok(Converted {
        markdown,
        is_whole: !reply.figures_missing,
    })
}

/// Only the text of [`convert`].
pub fn from_html(html: &str) -> Result<String, Error> {
    convert(html).map(|converted| converted.markdown)
}
