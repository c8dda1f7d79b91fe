//! End-to-end tests: the real binary, each test in a home and on ports of its own.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]
// Some helpers serve only the tests that need Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod support;

mod agent_tools;
mod api;
mod attachments;
mod backends;
mod browser;
mod canary;
mod captured;
mod changes;
mod codex;
mod connector;
mod conversations;
mod daemon_life;
mod dashboard;
mod demo;
mod denying;
mod desktop;
mod doctor;
mod drop_in;
mod hooks;
mod hosts;
mod install;
mod limits;
mod linux_only;
mod local_api;
mod masking;
mod remote;
mod reviews;
mod rooms;
mod secrecy;
mod setup;
mod storage;
mod terminal_ask;
mod terminal_history;
mod terminal_tasks;
mod tool_reference;
mod tunnels;
mod work;
mod workbench;
