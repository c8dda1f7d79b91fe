//! Writes a reply as Markdown: CommonMark with tables, task lists, strike-through and `$` maths.
//!
//! General converters escape each text node on its own, so they either litter `snake_case` with
//! backslashes or let text turn into markup. Here a backend gathers a small tree in a [`Flow`]
//! first, and a paragraph is escaped as a whole.

mod escape;
mod flow;
mod inline;
mod tree;
mod write;

pub use self::{flow::Flow, tree::*, write::document};
