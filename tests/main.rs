//! End-to-end tests: the real binary, each test in a home and on ports of its own.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod support;

mod browser;
mod canary;
mod connector;
mod daemon_life;
mod demo;
mod hooks;
mod ide_tools;
mod local_api;
mod remote;
mod terminal_ask;
mod terminal_tasks;
mod tool_reference;
