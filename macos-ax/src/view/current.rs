//! Reads the current app, which is a web page in a window.

use std::ops::Range;

use handoff_protocol::{Problem, backend::Speaker};

use super::{Composer, Contents, Message, Row, markdown, no_composer};
use crate::{
    labels::{Label, Labels},
    problems,
    tree::{Index, Node, SIDEBAR, Tree},
};

fn starts_turn(node: &Node) -> bool {
    node.is("AXHeading")
        && node.has_class("sr-only")
        && (node.number == Some(4) || node.value == "4")
}

fn is_editor(node: &Node) -> bool {
    node.is("AXTextArea") && node.has_class("ProseMirror")
}

fn is_typed(node: &Node) -> bool {
    node.has_class("whitespace-pre-wrap")
}

pub fn read(tree: &Tree, labels: &Labels) -> Contents {
    let mut contents = Contents::default();
    let web_area = tree.first(tree.all(), |node| node.is("AXWebArea"));
    contents.title = web_area.map(|area| tree[area].title.clone());

    // The last editor is the composer, since any editor in an answer comes before it. The list of
    // turns never contains the composer.
    let last_editor = tree.find(tree.all(), is_editor).next_back();
    let lists = || {
        tree.find(tree.all(), starts_turn)
            .filter_map(|heading| tree.parent(heading))
    };
    let list = lists()
        .find(|list| tree[*list].has_class("shrink-0"))
        .or_else(|| {
            lists()
                .find(|list| last_editor.is_none_or(|editor| !tree.span(*list).contains(&editor)))
        });
    let turns = list.map_or(0..0, |list| tree.span(list));
    if let Some(list) = list {
        let siblings: Vec<_> = tree.children(list).collect();
        for turn in siblings.chunk_by(|_, next| !starts_turn(&tree[*next])) {
            if let Some((heading, blocks)) = turn
                .split_first()
                .filter(|(first, _)| starts_turn(&tree[**first]))
            {
                read_turn(tree, labels, *heading, blocks, &mut contents);
            }
        }
    }

    let is_notice =
        |node: &Node| matches!(&*node.subrole, "AXApplicationStatus" | "AXApplicationAlert");
    for notice in tree.outermost(tree.all(), is_notice) {
        contents.send_failed |= labels.occurs(Label::NotSent, &tree.text(notice));
    }
    contents.busy = tree.nodes().iter().any(|node| node.busy && is_notice(node))
        || tree.first(turns.clone(), |node| node.busy).is_some();
    (contents.composer, contents.unfit) = composer(tree, labels, turns);
    contents.busy |= contents
        .composer
        .as_ref()
        .is_some_and(|composer| composer.stop.is_some());
    read_sidebar(tree, labels, &mut contents);
    contents
}

/// Whether a block is a turn's footer: buttons with no text, after the turn's body.
fn is_footer(tree: &Tree, labels: &Labels, block: Index) -> bool {
    let inside = tree.outermost(tree.span(block), |node| node.is_control() || node.is_text());
    let is_copy = |index: &Index| labels.names(Label::Copy, &tree[*index]);
    !inside.is_empty()
        && inside.iter().all(|index| tree[*index].is_control())
        && tree[block].has_class("contents")
        || tree[block].is_button() && is_copy(&block)
        || tree[block].has_class("contents") && tree.children(block).any(|child| is_copy(&child))
}

fn read_turn(
    tree: &Tree,
    labels: &Labels,
    heading: Index,
    blocks: &[Index],
    contents: &mut Contents,
) {
    let blocks: Vec<_> = blocks
        .iter()
        .copied()
        .filter(|block| !tree[*block].is("AXSplitter"))
        .collect();
    let footers = blocks
        .iter()
        .rev()
        .take_while(|block| is_footer(tree, labels, **block))
        .count();
    let body = &blocks[..blocks.len() - footers];
    let span = body
        .first()
        .zip(body.last())
        .map_or(0..0, |(first, last)| *first..tree.span(*last).end);

    let named =
        |label| labels.names(label, &tree[heading]) || labels.is(label, &tree.text(heading));
    let typed = tree.outermost(span.clone(), is_typed);
    let is_code = |node: &Node| node.subrole == "AXCodeStyleGroup";
    let first_words = tree.first(span.clone(), |node| {
        is_typed(node) || node.is_text() || is_code(node)
    });
    let by_user = named(Label::UserHeading)
        || !named(Label::AssistantHeading)
            && first_words.is_some_and(|first| is_typed(&tree[first]));

    if by_user {
        let beside = tree.outermost(span, |node| is_typed(node) || node.is_text());
        contents.send_failed = beside
            .iter()
            .any(|index| labels.occurs(Label::NotSent, &tree[*index].value));
        contents.approval = false;
        let texts: Vec<_> = typed.iter().map(|index| tree.text(*index)).collect();
        contents.messages.push(Message {
            speaker: Speaker::User,
            text: texts.join("\n"),
            finished: false,
        });
    } else {
        // An approval card is a block with buttons and an approval question, and no code.
        let is_card = |block: &Index| {
            tree.first(tree.span(*block), Node::is_button).is_some()
                && tree.first(tree.span(*block), is_code).is_none()
                && labels.occurs(Label::Approval, &tree.text(*block))
        };
        contents.approval = body.last().is_some_and(is_card);
        contents.send_failed = false;
        let text = markdown::render(tree, body);
        contents.messages.push(Message {
            speaker: Speaker::Assistant,
            text,
            finished: footers > 0,
        });
    }
}

fn composer(
    tree: &Tree,
    labels: &Labels,
    turns: Range<Index>,
) -> (Option<Composer>, Option<Problem>) {
    let editors: Vec<_> = tree
        .find(tree.all(), is_editor)
        .filter(|editor| !turns.contains(editor))
        .collect();
    let labelled = |label| -> Vec<Index> {
        editors
            .iter()
            .copied()
            .filter(|editor| labels.names(label, &tree[*editor]))
            .collect()
    };
    let chats = labelled(Label::ChatComposer);
    let Some(&field) = chats.last().or(editors.last()) else {
        return (None, Some(no_composer(tree, labels)));
    };
    let work_is_on = |node: &Node| {
        node.is("AXCheckBox") && node.number == Some(1) && labels.names(Label::WorkMode, node)
    };
    let unfit = match chats.len() {
        _ if tree.first(turns.end..tree.all().end, work_is_on).is_some() => {
            Some(problems::work_mode())
        }
        1 => None,
        0 if !labelled(Label::WorkComposer).is_empty() => Some(problems::work_mode()),
        0 => Some(problems::unknown_layout(format!(
            "the composer's placeholder, {:.60}, is not in `chat_composer`, so it may not be Chat's",
            format!("{:?}", tree[field].label())
        ))),
        many => Some(problems::unknown_layout(format!(
            "{many} composers have a `chat_composer` label"
        ))),
    };

    let after = tree.span(field).end;
    let group = tree.ancestors(field).map(|group| tree.span(group));
    let group = group
        .take_while(|group| turns.is_empty() || !group.contains(&turns.start))
        .find(|group| tree.first(after..group.end, Node::is_button).is_some())
        .unwrap_or(0..0);
    let button = |label| {
        tree.first(group.clone(), |node| {
            node.is_button() && labels.names(label, node)
        })
    };
    let pickers: Vec<_> = tree
        .find(group.clone(), |node| node.is("AXPopUpButton"))
        .collect();
    let picker = pickers
        .iter()
        .find(|picker| labels.names(Label::ModelPicker, &tree[**picker]));
    let node = &tree[field];
    // An empty composer reads as its placeholder and a line break.
    let is_placeholder = node.value.contains('\n')
        && [&node.description, &node.title].contains(&&node.value.trim().to_owned());
    let composer = Composer {
        field,
        text: if is_placeholder {
            String::new()
        } else {
            node.value.clone()
        },
        send: button(Label::Send),
        stop: button(Label::Stop),
        slot: tree.find(group.clone(), Node::is_button).next_back(),
        picker: picker
            .or(pickers.last().filter(|last| **last > field))
            .copied(),
    };
    (Some(composer), unfit)
}

fn read_sidebar(tree: &Tree, labels: &Labels, contents: &mut Contents) {
    let Some(sidebar) = tree.first(tree.all(), |node| node.id == SIDEBAR) else {
        contents.rows_hidden = true;
        return;
    };
    for index in tree.find(tree.span(sidebar), Node::is_button) {
        let node = &tree[index];
        let list = tree
            .ancestors(index)
            .find(|above| tree[*above].is("AXList"));
        let is_row = node.has_class("sidebar-item") && list.is_some();
        // A chat may also be titled "Show more", but its row has further buttons.
        if labels.names(Label::ShowMore, node)
            && tree.find(tree.span(index), Node::is_control).count() == 1
        {
            contents.show_more = Some(index);
            contents.rows_hidden = true;
        } else if let Some(expanded) = node.expanded {
            // A project, or the header of a section.
            contents.rows_hidden |= !expanded;
        } else if is_row && !node.label().is_empty() {
            contents.rows.push(Row {
                node: index,
                title: node.label().into(),
                section: list,
                open: node.current,
            });
        }
    }
}
