//! Interprets a snapshot, in the same terms for both apps. This module does no I/O.

mod classic;
mod current;
mod markdown;

use handoff_protocol::{
    Problem, Reason,
    backend::{ChatMessage, Speaker},
};

use crate::{
    labels::{Label, Labels},
    problems,
    system::AppKind,
    tree::{Flaw, Index, Node, Tree},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub speaker: Speaker,
    /// The text: Markdown for a reply, and verbatim for a user's message.
    pub text: String,
    /// Whether the app marks it as a finished reply.
    pub finished: bool,
}

impl From<Message> for ChatMessage {
    fn from(Message { speaker, text, .. }: Message) -> Self {
        Self { speaker, text }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Composer {
    pub field: Index,
    /// The draft, without the placeholder.
    pub text: String,
    pub send: Option<Index>,
    pub stop: Option<Index>,
    /// The last button, which alternates between Send and Stop, whatever its label.
    pub slot: Option<Index>,
    pub picker: Option<Index>,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub node: Index,
    pub title: String,
    /// The sidebar section. Rows in one section are different chats, but one chat may be in two
    /// sections.
    pub section: Option<Index>,
    pub open: bool,
}

#[derive(Debug, Default)]
pub struct Contents {
    /// The chat's title. Classic shows none.
    pub title: Option<String>,
    pub messages: Vec<Message>,
    pub composer: Option<Composer>,
    /// Why no message can be sent with this composer, or without one.
    pub unfit: Option<Problem>,
    pub busy: bool,
    pub approval: bool,
    /// The app says that a message could not be sent.
    pub send_failed: bool,
    pub rows: Vec<Row>,
    pub show_more: Option<Index>,
    /// Whether some chats may be missing from `rows`.
    pub rows_hidden: bool,
}

#[derive(Debug)]
pub struct View {
    pub tree: Tree,
    pub labels: Labels,
    pub contents: Contents,
}

impl std::ops::Deref for View {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.contents
    }
}

fn is_dialog(node: &Node) -> bool {
    node.is("AXSheet")
        || matches!(
            &*node.subrole,
            "AXApplicationDialog" | "AXApplicationAlertDialog"
        )
}

impl View {
    pub fn new(tree: Tree, labels: Labels) -> Self {
        let contents = match tree.kind {
            AppKind::Current => current::read(&tree, &labels),
            AppKind::Classic => classic::read(&tree, &labels),
        };
        Self {
            tree,
            labels,
            contents,
        }
    }

    /// Whether the tree is complete and its window is on screen.
    pub fn is_sound(&self) -> bool {
        self.tree.flaw.is_none() && self.tree.on_screen
    }

    /// A flaw that reading the tree again will not fix.
    pub fn lasting_flaw(&self) -> Option<Flaw> {
        self.tree.flaw.filter(|flaw| *flaw != Flaw::Changed)
    }

    pub fn has_window(&self) -> bool {
        let is_main = |node: &Node| node.is("AXWindow") && node.subrole != "AXSystemDialog";
        self.tree.nodes().iter().any(is_main)
    }

    pub fn is_empty_chat(&self) -> bool {
        self.composer.is_some() && self.messages.is_empty()
    }

    pub fn draft(&self) -> &str {
        self.composer.as_ref().map_or("", |composer| &composer.text)
    }

    /// The control for a new chat: the Command-N menu item, which works in any language, or else
    /// the button.
    pub fn new_chat(&self) -> Option<Index> {
        let tree = &self.tree;
        // With Shift, the shortcut opens a temporary chat.
        let by_key = |node: &Node| {
            node.is("AXMenuItem") && node.key.eq_ignore_ascii_case("n") && node.modifiers == 0
        };
        let by_label = |node: &Node| {
            node.is_button()
                && !node.has_class("sidebar-item")
                && self.labels.names(Label::NewChat, node)
        };
        tree.first(tree.all(), by_key)
            .or_else(|| tree.first(tree.all(), by_label))
    }

    pub fn picked_model(&self) -> Option<String> {
        let picker = &self.tree[self.composer.as_ref()?.picker?];
        [&picker.title, &picker.description, &picker.value]
            .into_iter()
            .find(|name| !name.is_empty() && !self.labels.is(Label::ModelPicker, name))
            .cloned()
    }

    /// A notice that blocks sending. Account notices count only in a dialog or alert, because a
    /// chat may quote them.
    fn notice(&self) -> Option<Problem> {
        let tree = &self.tree;
        let boxes = tree.outermost(tree.all(), |node| {
            is_dialog(node) || node.subrole == "AXApplicationAlert"
        });
        let said: String = boxes.iter().map(|index| tree.text(*index)).collect();
        if self.labels.occurs(Label::AccountWarning, &said) {
            Some(Reason::AccountWarning.into())
        } else if self.labels.occurs(Label::Throttle, &said) {
            Some(Reason::RateLimited.into())
        } else if self.approval || self.labels.occurs(Label::Approval, &said) {
            Some(Reason::ApprovalNeeded.into())
        } else {
            let dialog =
                Problem::from(Reason::DialogInTheWay).with_action("Close it in ChatGPT's app.");
            boxes
                .iter()
                .any(|index| is_dialog(&tree[*index]))
                .then_some(dialog)
        }
    }

    /// Why the app must stay on the chat that it shows. `ours` says whether a draft is Handoff's
    /// own text.
    pub fn occupied(&self, ours: impl Fn(&str) -> bool) -> Option<Problem> {
        let draft = self.draft();
        self.notice()
            .or_else(|| self.busy.then(|| Reason::ChatBusy.into()))
            .or_else(|| (!draft.trim().is_empty() && !ours(draft)).then(problems::draft))
    }

    /// Why no message could be sent in the chat that is shown.
    pub fn obstacle(&self, ours: impl Fn(&str) -> bool) -> Option<Problem> {
        if let Some(flaw) = self.lasting_flaw() {
            return Some(problems::flawed(flaw));
        }
        if !self.has_window() {
            return Some(problems::windowless());
        }
        self.occupied(ours).or_else(|| self.unfit.clone())
    }
}

/// The problem to report for a window without a composer.
fn no_composer(tree: &Tree, labels: &Labels) -> Problem {
    let has = |wanted: &dyn Fn(&Node) -> bool| tree.nodes().iter().any(wanted);
    if has(&|node| node.is_button() && labels.names(Label::LogIn, node)) {
        Problem::from(Reason::SessionNotReady).with_action("Log in to ChatGPT's app.")
    } else if tree.kind == AppKind::Current && !has(&|node| node.is("AXWebArea")) {
        problems::unknown_layout("its window exposes no content")
    } else {
        problems::unknown_layout("its window has no composer")
    }
}
