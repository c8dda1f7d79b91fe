//! A reply's content as a tree, independent of HTML and Markdown syntax.

use std::rc::Rc;

pub enum Block {
    Paragraph(Vec<Inline>),
    Heading(usize, Vec<Inline>),
    /// `text` is empty or ends in a newline.
    Code {
        language: String,
        text: String,
    },
    Maths(String),
    Quote(Vec<Block>),
    List(List),
    /// The first row is the header.
    Table(Vec<Vec<Cell>>),
    Rule,
    /// The contents of an editor, which are written as they are.
    Source(String),
}

pub struct List {
    /// The first number, or `None` for bullets.
    pub start: Option<usize>,
    pub loose: bool,
    pub items: Vec<Item>,
}

impl List {
    /// The largest first number. Markdown allows nine digits, and this leaves room for the
    /// following items.
    pub const MAX_START: usize = 990_000_000;
}

pub struct Item {
    pub checked: Option<bool>,
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub struct Cell {
    pub align: Option<Align>,
    pub content: Vec<Inline>,
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Centre,
    Right,
}

/// In a run of these, `Open` and `Close` nest properly, enclose something, and
/// have no white space or break just inside them.
pub enum Inline {
    Text(String),
    Code(String),
    Maths { tex: String, display: bool },
    Image { alt: String, target: Target },
    SoftBreak,
    HardBreak,
    Open(Mark),
    Close(Mark),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Mark {
    Emphasis,
    Strong,
    Strike,
    /// An HTML element for which Markdown has no syntax.
    Tag(&'static str),
    Link(Rc<Target>),
}

#[derive(PartialEq, Eq)]
pub struct Target {
    pub url: String,
    pub title: String,
}
