//! Handoffs through real Chromium, against the simulated ChatGPT.
//!
//! `p1_` to `p21_` are the page failures that the stand-in's README lists.

mod approvals;
mod apps;
mod attaching;
mod blocked;
mod changed_page;
mod chats;
mod crashes;
mod desktop;
mod guard;
mod handoff;
mod launching;
mod models;
mod own_choice;
mod page_replies;
mod sending;
mod soak;
mod turns;
mod wiretap;
