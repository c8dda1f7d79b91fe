//! The `handoff` binary: arguments, commands and their output.

mod args;
mod commands;
mod demo;
mod dispatch;
mod help;
mod interruption;
#[cfg(all(test, unix))]
mod manual;
mod parser;

use std::process::ExitCode;

use handoff_terminal::{self as terminal, args::WrongCall};

fn main() -> ExitCode {
    if let Some(code) = handoff_workbench::keeper::run_if_called() {
        return code;
    }
    if let Some(code) = handoff_client::convert::run_if_called() {
        return code;
    }
    #[cfg(windows)]
    handoff_client::stop_handle_inheritance();
    #[cfg(target_os = "macos")]
    if let Some(code) = handoff_desktop::find_key_if_called() {
        return code;
    }
    dispatch::run(parser::parse()).unwrap_or_else(|error| {
        terminal::note(format_args!("error: {error:#}"));
        ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
    })
}
