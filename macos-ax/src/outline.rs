//! Prints a tree for a bug report, one node to a line, with all chat text removed.

use std::collections::HashMap;

use crate::{
    labels::Label,
    tree::{Index, Node, SIDEBAR},
    view::View,
};

const HEADING: &str = "Accessibility tree of ChatGPT's app, without its text: ";
const KEPT_IDS: [&str; 2] = ["root", SIDEBAR];

/// Replaces texts with numbered placeholders. Equal texts get equal numbers, so a row still matches
/// its chat's title.
#[derive(Default)]
struct Placeholders(HashMap<String, usize>);

impl Placeholders {
    fn replace(&mut self, text: &mut String) {
        let words = text.trim();
        if !words.is_empty() {
            let next = self.0.len() + 1;
            let number = self.0.entry(words.into()).or_insert(next);
            *text = text.replacen(words, &format!("text {number}"), 1);
        }
    }
}

/// Whether a node is one of the app's own controls, whose known label may be shown. A sidebar row
/// is not, because a chat may also be called "Work".
fn is_app_control(view: &View, index: Index) -> bool {
    let node = &view.tree[index];
    let is_row = node.has_class("sidebar-item") && view.show_more != Some(index)
        || view.rows.iter().any(|row| row.node == index);
    let labelled = node.is_control()
        || node.has_class("sr-only")
        || matches!(&*node.role, "AXTextArea" | "AXMenuItem" | "AXMenuBarItem");
    labelled && !is_row
}

fn redacted(view: &View, index: Index, placeholders: &mut Placeholders) -> Node {
    let (labels, mut node) = (&view.labels, view.tree[index].clone());
    let furniture = is_app_control(view, index);
    let is_placeholder =
        |composer: &crate::view::Composer| composer.field == index && composer.text.is_empty();
    let placeholder = view.composer.as_ref().is_some_and(is_placeholder);
    for (text, may_stay) in [
        (&mut node.title, furniture),
        (&mut node.description, furniture),
        (&mut node.value, placeholder),
    ] {
        if !(may_stay && labels.knows(text)) {
            placeholders.replace(text);
        }
    }
    let idle = [Label::IdleModel, Label::IdleVoice]
        .into_iter()
        .find_map(|label| labels.phrase_in(label, &node.help));
    match idle.filter(|_| furniture) {
        Some(phrase) => node.help = phrase.into(),
        None => placeholders.replace(&mut node.help),
    }
    placeholders.replace(&mut node.url);
    if !KEPT_IDS.contains(&&*node.id) {
        placeholders.replace(&mut node.id);
    }
    node
}

pub fn write(view: &View) -> String {
    let mut placeholders = Placeholders::default();
    let mut outline = format!("{HEADING}{}\n", view.tree.kind);
    for index in view.tree.all() {
        let node = redacted(view, index, &mut placeholders);
        outline += &format!("{}{}\n", " ".repeat(node.depth), serde_json::json!(node));
    }
    outline
}

/// Parses the output of `handoff doctor --ax`, skipping everything but the tree.
#[cfg(test)]
pub fn load(report: &str) -> Option<crate::tree::Tree> {
    let (_, rest) = report.split_once(HEADING)?;
    let kind = crate::system::AppKind::named(rest.lines().next()?.trim())?;
    let node = |line: &str| {
        let depth = line.len() - line.trim_start().len();
        Some(Node {
            depth,
            ..serde_json::from_str(line).ok()?
        })
    };
    let lines = rest
        .lines()
        .filter(|line| line.trim_start().starts_with('{'));
    Some(crate::tree::Tree::new(
        kind,
        lines.map(node).collect::<Option<_>>()?,
    ))
}
