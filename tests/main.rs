//! End-to-end tests: the real binary, each test in a home and on ports of its own.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod support;

mod browser;
mod daemon_life;
mod hooks;
mod ide_tools;
mod remote;
mod terminal_ask;
mod terminal_tasks;
mod tool_reference;
