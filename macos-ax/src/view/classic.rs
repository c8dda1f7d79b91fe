//! Reads ChatGPT Classic, the native app. It marks neither speakers nor finished replies.

use handoff_protocol::backend::Speaker;

use super::{Composer, Contents, Message, Row, no_composer};
use crate::{
    labels::{Label, Labels},
    problems,
    tree::{Index, Node, Tree},
};

/// A user's message starts at least this many points further right than a reply.
const INDENT: i64 = 24;
/// The character that the app puts in a text in place of a picture or chip.
const OBJECT: char = '\u{fffc}';

pub fn read(tree: &Tree, labels: &Labels) -> Contents {
    let mut contents = Contents {
        rows: rows(tree, labels),
        rows_hidden: true,
        ..Contents::default()
    };
    let in_list = |index: &Index| tree.ancestors(*index).any(|above| tree[above].is("AXList"));
    let fields: Vec<_> = tree
        .find(tree.all(), |node| node.is("AXTextArea"))
        .filter(|field| !in_list(field))
        .collect();
    let pane = |field: Index| {
        tree.ancestors(field)
            .find(|above| tree[*above].is("AXGroup"))
    };
    let Some((field, pane)) = fields
        .last()
        .and_then(|field| Some((*field, pane(*field)?)))
    else {
        contents.unfit = Some(no_composer(tree, labels));
        return contents;
    };
    if fields.len() > 1 {
        contents.unfit = Some(problems::unknown_layout(format!(
            "its window has {} composers",
            fields.len()
        )));
    }

    let controls = tree.span(field).end..tree.span(pane).end;
    let button = |label| {
        tree.first(controls.clone(), |node| {
            node.is_button() && labels.names(label, node)
        })
    };
    let helped = |label| {
        tree.first(controls.clone(), |node| {
            node.is_button() && labels.occurs(label, &node.help)
        })
    };
    let (send, stop) = (button(Label::Send), button(Label::Stop));
    let resting = helped(Label::IdleModel)
        .zip(helped(Label::IdleVoice))
        .is_some_and(|(model, voice)| model < voice);
    let idle = stop.is_none() && (send.is_some() || resting);
    contents.busy = stop.is_some();
    contents.messages = messages(tree, pane, idle);
    let text = tree[field].value.replace(OBJECT, "");
    contents.composer = Some(Composer {
        field,
        text,
        send,
        stop,
        ..Composer::default()
    });
    contents
}

fn messages(tree: &Tree, pane: Index, idle: bool) -> Vec<Message> {
    let sections = tree.outermost(tree.span(pane), |node| node.subrole == "AXSectionList");
    let found: Vec<(String, Option<i64>)> = sections
        .into_iter()
        .flat_map(|section| tree.children(section))
        .filter_map(|message| {
            let texts = || {
                tree.find(tree.span(message), Node::is_text)
                    .map(|text| &tree[text])
                    .filter(|text| !text.description.is_empty())
            };
            let blocks: Vec<_> = texts()
                .map(|text| text.description.replace(OBJECT, ""))
                .collect();
            let left = texts().filter_map(|text| text.left).min();
            (!blocks.is_empty()).then(|| (blocks.join("\n\n").trim().to_owned(), left))
        })
        .collect();
    let lefts = || found.iter().filter_map(|(_, left)| *left);
    let margin = lefts()
        .min()
        .filter(|margin| lefts().any(|left| left > margin + INDENT));
    let message = |(text, left): (String, Option<i64>)| {
        let speaker = match left.zip(margin) {
            Some((left, margin)) if left > margin + INDENT => Speaker::User,
            Some(_) => Speaker::Assistant,
            None => Speaker::Unknown,
        };
        Message {
            speaker,
            text,
            finished: idle,
        }
    };
    found.into_iter().map(message).collect()
}

/// The listed chats. The sidebar's rows have no text, so they are read from the last group of the
/// Chats menu.
fn rows(tree: &Tree, labels: &Labels) -> Vec<Row> {
    let menu = tree.first(tree.all(), |node| {
        node.is("AXMenuBarItem") && labels.names(Label::ChatsMenu, node)
    });
    let items = menu.map_or(Vec::new(), |menu| {
        tree.outermost(tree.span(menu), |node| node.is("AXMenuItem"))
    });
    let last_group = items.rsplit(|item| tree[*item].title.is_empty()).next();
    let is_chat = |item: &&Index| {
        let node = &tree[**item];
        !node.disabled
            && tree.span(**item).len() == 1
            && node.key.chars().all(|key| key.is_ascii_digit())
    };
    let row = |item: &Index| Row {
        node: *item,
        title: tree[*item].title.clone(),
        section: None,
        open: false,
    };
    last_group
        .unwrap_or_default()
        .iter()
        .filter(is_chat)
        .map(row)
        .collect()
}
