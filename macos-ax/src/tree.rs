//! A snapshot of the app: plain data, in document order.

use std::{iter, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::system::AppKind;

/// A node's place in its tree.
pub type Index = usize;

pub const SIDEBAR: &str = "app-shell-sidebar";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! node {
    ($($(#[$doc:meta])* $field:ident: $kind:ty,)*) => {
        #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(default)]
        pub struct Node {
            $($(#[$doc])* #[serde(skip_serializing_if = "is_default")] pub $field: $kind,)*
            #[serde(skip)]
            pub depth: usize,
        }
    };
}

node! {
    role: String,
    subrole: String,
    id: String,
    classes: Vec<String>,
    title: String,
    description: String,
    help: String,
    value: String,
    /// The value, if it is a number.
    number: Option<i64>,
    url: String,
    disabled: bool,
    busy: bool,
    expanded: Option<bool>,
    /// Whether it is the selected row of a list.
    current: bool,
    minimized: bool,
    /// A menu item's shortcut key. `modifiers` holds its modifiers other than Command.
    key: String,
    modifiers: i64,
    /// The x coordinate. Set only for Classic's texts.
    left: Option<i64>,
}

impl Node {
    pub fn is(&self, role: &str) -> bool {
        self.role == role
    }

    pub fn is_text(&self) -> bool {
        self.is("AXStaticText")
    }

    pub fn is_button(&self) -> bool {
        self.is("AXButton")
    }

    pub fn is_control(&self) -> bool {
        self.is_button() || matches!(&*self.role, "AXPopUpButton" | "AXMenuButton" | "AXCheckBox")
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.classes.iter().any(|own| own == class)
    }

    pub fn label(&self) -> &str {
        if self.description.is_empty() {
            &self.title
        } else {
            &self.description
        }
    }
}

/// Why a snapshot is incomplete. A node missing from such a snapshot may still exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Flaw {
    #[strum(to_string = "it changed while it was read")]
    Changed,
    #[strum(to_string = "it contains itself")]
    Cycle,
    #[strum(to_string = "it has more than 50,000 elements")]
    TooMany,
    #[strum(to_string = "it is nested more than 200 deep")]
    TooDeep,
    #[strum(to_string = "it holds more than 8 MiB of text")]
    TooLarge,
    #[strum(to_string = "reading it took more than 10 seconds")]
    TooSlow,
}

#[derive(Debug)]
pub struct Tree {
    pub kind: AppKind,
    nodes: Vec<Node>,
    /// Each node's parent, and the index after its last descendant.
    links: Vec<(Option<Index>, Index)>,
    pub flaw: Option<Flaw>,
    /// Whether the window is on screen. If not, the tree may be stale.
    pub on_screen: bool,
    pub frontmost: bool,
    /// The driver keeps the nodes' elements for as long as this value lives.
    pub lease: Arc<()>,
}

impl Tree {
    pub fn new(kind: AppKind, nodes: Vec<Node>) -> Self {
        let mut links = Vec::with_capacity(nodes.len());
        let mut open: Vec<Index> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            while let Some(done) = open.pop_if(|last| nodes[*last].depth >= node.depth) {
                let (_, end): &mut (_, _) = &mut links[done];
                *end = index;
            }
            links.push((open.last().copied(), nodes.len()));
            open.push(index);
        }
        Self {
            kind,
            nodes,
            links,
            flaw: None,
            on_screen: true,
            frontmost: false,
            lease: Arc::default(),
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn all(&self) -> Range<Index> {
        0..self.nodes.len()
    }

    /// A node and its descendants.
    pub fn span(&self, index: Index) -> Range<Index> {
        index..self.links[index].1
    }

    pub fn parent(&self, index: Index) -> Option<Index> {
        self.links[index].0
    }

    pub fn ancestors(&self, index: Index) -> impl Iterator<Item = Index> {
        iter::successors(self.parent(index), |index| self.parent(*index))
    }

    pub fn children(&self, index: Index) -> impl Iterator<Item = Index> {
        let end = self.span(index).end;
        let within = move |child: Index| (child < end).then_some(child);
        iter::successors(within(index + 1), move |child| {
            within(self.span(*child).end)
        })
    }

    pub fn find(
        &self,
        within: Range<Index>,
        wanted: impl Fn(&Node) -> bool,
    ) -> impl DoubleEndedIterator<Item = Index> {
        within.filter(move |index| wanted(&self.nodes[*index]))
    }

    pub fn first(&self, within: Range<Index>, wanted: impl Fn(&Node) -> bool) -> Option<Index> {
        self.find(within, wanted).next()
    }

    /// The outermost matches: none is looked for inside another.
    pub fn outermost(&self, within: Range<Index>, wanted: impl Fn(&Node) -> bool) -> Vec<Index> {
        let after = |start| self.first(start..within.end, &wanted);
        iter::successors(after(within.start), |found| after(self.span(*found).end)).collect()
    }

    /// All the text within a node, concatenated.
    pub fn text(&self, index: Index) -> String {
        let texts = self.outermost(self.span(index), Node::is_text);
        texts.into_iter().map(|text| &*self[text].value).collect()
    }
}

impl std::ops::Index<Index> for Tree {
    type Output = Node;

    fn index(&self, index: Index) -> &Node {
        &self.nodes[index]
    }
}
