//! Writes to stdout and stderr. Piped output is exact, and control characters are escaped on a
//! terminal.

pub mod args;
mod markdown;
mod status_line;
mod table;
pub mod task;

use std::{
    borrow::Cow,
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::Context;
use serde::Serialize;

pub use status_line::StatusLine;
pub use table::{clipped, table};

/// Writes `text` byte for byte, except to a terminal.
pub fn print_exact(text: &str) -> anyhow::Result<()> {
    print_bytes(text.as_bytes())
}

/// As [`print_exact`], for what need not be UTF-8.
pub fn print_bytes(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    let mut bytes = Cow::from(bytes);
    if stdout.is_terminal() {
        let ending = if bytes.ends_with(b"\n") { "" } else { "\n" };
        bytes = (neutralised(&String::from_utf8_lossy(&bytes)) + ending)
            .into_bytes()
            .into();
    }
    write(&mut stdout, &bytes)
}

/// As [`print_exact`], but on a terminal the Markdown is laid out, and styled unless `NO_COLOR` is
/// set.
pub fn print_markdown(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    if !stdout.is_terminal() {
        return write(&mut stdout, text.as_bytes());
    }
    let is_plain = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || env::var_os("TERM").is_some_and(|name| name == "dumb");
    #[cfg(windows)]
    let is_plain = is_plain || !termimad::crossterm::ansi_support::supports_ansi();
    let shown = markdown::render(&neutralised(text), width(), !is_plain);
    write(&mut stdout, shown.as_bytes())
}

/// How many columns stdout has, if it is a terminal.
pub fn columns() -> Option<usize> {
    io::stdout().is_terminal().then(width)
}

fn width() -> usize {
    // A terminal that does not know its size reports 0.
    match termimad::terminal_size().0 {
        0 => 80,
        columns => columns.into(),
    }
}

fn write(stdout: &mut impl Write, bytes: &[u8]) -> anyhow::Result<()> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader has closed the pipe, as `| head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("Cannot write to stdout"),
    }
}

pub fn print(line: impl Display) -> anyhow::Result<()> {
    print_exact(&format!("{line}\n"))
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Writes a line to stderr. A failure is ignored, because there is nowhere to report it.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(neutralised(&format!("{line}\n")).as_bytes());
}

/// Escapes control characters, in JSON's syntax so that JSON stays valid.
fn neutralised(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown += &format!("\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A duration in its largest unit, such as `5m`.
pub fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_are_spelled_out() {
        assert_eq!(
            neutralised("a\u{1b}[2J\u{9b}\r\n\tשלום 🙂\rb"),
            "a\\u001b[2J\\u009b\n\tשלום 🙂\\u000db"
        );
    }
}
