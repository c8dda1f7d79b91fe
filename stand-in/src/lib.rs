//! A simulated ChatGPT for tests, the benchmark and the demo.
//!
//! [`StandIn`] serves a web page on loopback and runs a "model" that is a real MCP client.
//! [`Settings`] shape the page, a [`Behaviour`] scripts a turn, and the [`Record`] says what
//! really happened. It is all synthetic: nothing here was compared with the live site.

mod behaviour;
mod browser;
mod handle;
mod model;
mod question;
mod record;
mod reply_html;
mod seed;
mod settings;
mod site;
mod web;

pub use behaviour::{
    Approval, Behaviour, Failure, FalseFinish, Interruption, QUOTED_NOTICES, SafetyWording, Stage,
    Wait,
};
pub use browser::QUIET_FLAGS;
pub use handle::{Config, StandIn};
pub use model::Hands;
pub use question::{Exchange, Question, Task, TaskFile, default_answer};
pub use record::{
    Editor, EndedTurn, Message, OpenPage, PageId, Pause, Paused, Record, Stop, ToolCall, TurnState,
    Upload, WrongInput, WrongInputKind,
};
pub use seed::{Seed, Seeded};
pub use settings::*;
pub use site::address::Space;
