//! Reads a tree with one call for each node, within fixed limits of size, depth and time.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use crate::{
    system::{AppKind, AxError, MAX_NODES, MAX_TEXT, System, Value},
    tree::{Flaw, Node, SIDEBAR},
};

const MAX_DEPTH: usize = 200;
const DEADLINE: Duration = Duration::from_secs(10);

const ATTRIBUTES: [&str; 19] = [
    "AXRole",
    "AXChildren",
    "AXSubrole",
    "AXDOMIdentifier",
    "AXDOMClassList",
    "AXTitle",
    "AXDescription",
    "AXAttributedDescription",
    "AXHelp",
    "AXValue",
    "AXURL",
    "AXEnabled",
    "AXElementBusy",
    "AXExpanded",
    "AXARIACurrent",
    "AXMinimized",
    "AXMenuItemCmdChar",
    "AXMenuItemCmdModifiers",
    "AXPosition",
];
/// The number of leading attributes that must be readable, as must a text's content. For other
/// attributes, apps report a generic failure when they simply lack them.
const ESSENTIAL: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The open chat alone, which is all that a poll needs.
    Chat,
    /// The sidebar and the menu bar too.
    All,
}

pub struct Walk<'a, S: System> {
    system: &'a S,
    kind: AppKind,
    scope: Scope,
    deadline: Instant,
    seen: HashSet<S::Element>,
    path: Vec<S::Element>,
    text: usize,
    pub nodes: Vec<Node>,
    pub elements: Vec<S::Element>,
    pub flaw: Option<Flaw>,
}

impl<'a, S: System> Walk<'a, S> {
    pub fn new(system: &'a S, kind: AppKind, scope: Scope) -> Self {
        Self {
            deadline: system.now() + DEADLINE,
            system,
            kind,
            scope,
            seen: HashSet::new(),
            path: Vec::new(),
            text: 0,
            nodes: Vec::new(),
            elements: Vec::new(),
            flaw: None,
        }
    }

    fn is_over(&self) -> bool {
        self.flaw.is_some_and(|flaw| flaw != Flaw::Changed)
    }

    fn limit(&self, element: &S::Element) -> Option<Flaw> {
        if self.seen.contains(element) {
            self.path.contains(element).then_some(Flaw::Cycle)
        } else if self.seen.len() >= MAX_NODES {
            Some(Flaw::TooMany)
        } else if self.path.len() >= MAX_DEPTH {
            Some(Flaw::TooDeep)
        } else {
            (self.system.now() > self.deadline).then_some(Flaw::TooSlow)
        }
    }

    /// Reads an element and its descendants. An error means that the whole app is not answering.
    pub fn visit(&mut self, element: S::Element) -> Result<(), AxError> {
        if self.is_over() {
            return Ok(());
        }
        self.flaw = self.limit(&element).or(self.flaw);
        if self.is_over() || !self.seen.insert(element.clone()) {
            return Ok(());
        }
        let slots = match self.system.read(&element, &ATTRIBUTES) {
            Err(error @ (AxError::NO_ANSWER | AxError::UNTRUSTED)) => return Err(error),
            slots => slots.ok().and_then(|slots| slots.try_into().ok()),
        };
        let Some(slots) = slots else {
            self.flaw = Some(Flaw::Changed);
            return Ok(());
        };
        self.audit(&slots);
        let (node, children) = self.node(slots);
        // Skip the children of a column, which repeat the cells of the rows.
        let closed = node.is("AXColumn")
            || node.subrole == "AXSystemDialog"
            || node.id == SIDEBAR && self.scope == Scope::Chat;
        self.nodes.push(node);
        self.elements.push(element.clone());
        if !closed {
            self.path.push(element);
            children
                .into_iter()
                .try_for_each(|child| self.visit(child))?;
            self.path.pop();
        }
        Ok(())
    }

    fn audit(&mut self, slots: &[Value<S::Element>; ATTRIBUTES.len()]) {
        let is_text = matches!(&slots[0], Value::Text(role) if role == "AXStaticText");
        let words = match self.kind {
            AppKind::Current => "AXValue",
            AppKind::Classic => "AXDescription",
        };
        for (position, slot) in slots.iter().enumerate() {
            let may_lack = position >= ESSENTIAL && !(is_text && ATTRIBUTES[position] == words);
            match slot {
                Value::Failed(AxError::FAILURE) if may_lack => {}
                Value::Failed(error) if !error.means_absent() => {
                    self.flaw.get_or_insert(Flaw::Changed);
                }
                Value::TooLarge if position < ESSENTIAL => self.flaw = Some(Flaw::TooMany),
                Value::TooLarge => self.flaw = Some(Flaw::TooLarge),
                Value::Text(text) => self.text += text.len(),
                _ => {}
            }
        }
        if self.text > MAX_TEXT {
            self.flaw = Some(Flaw::TooLarge);
        }
    }

    fn node(&self, slots: [Value<S::Element>; ATTRIBUTES.len()]) -> (Node, Vec<S::Element>) {
        let [
            role,
            children,
            subrole,
            id,
            classes,
            title,
            description,
            styled,
            help,
            value,
            url,
            enabled,
            busy,
            expanded,
            current,
            minimized,
            key,
            modifiers,
            position,
        ] = slots;
        let classes = classes.items().into_iter().map(Value::text);
        let description = Some(description.text()).filter(|text| !text.is_empty());
        let mut node = Node {
            role: role.text(),
            subrole: subrole.text(),
            id: id.text(),
            classes: classes.filter(|class| !class.is_empty()).collect(),
            title: title.text(),
            description: description.unwrap_or_else(|| styled.text()),
            help: help.text(),
            number: value.number(),
            value: value.text(),
            url: url.text(),
            disabled: enabled.flag() == Some(false),
            busy: busy.is_on(),
            expanded: expanded.flag(),
            current: current.text() == "page",
            minimized: minimized.is_on(),
            key: key.text(),
            modifiers: modifiers.number().unwrap_or(0),
            left: None,
            depth: self.path.len(),
        };
        if self.kind == AppKind::Classic && node.is_text() {
            node.left = position.number();
        }
        (node, children.elements())
    }
}
