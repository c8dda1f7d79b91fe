//! Asks the user questions, or takes the defaults if there is nobody to ask.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use handoff_terminal::{self as terminal, args::WrongCall};

/// Ends the message of a step that failed.
pub const AGAIN: &str = "Then run `handoff setup` again; it goes on from here.";

pub struct Dialogue {
    asks: bool,
}

impl Dialogue {
    /// A dry run changes nothing, so it needs no consent.
    pub fn open(yes: bool, dry_run: bool) -> Result<Self, WrongCall> {
        if !(yes || dry_run || io::stdin().is_terminal()) {
            return Err(WrongCall(
                "There is no terminal to ask on; pass --yes to take the flags and the defaults, or --dry-run to see what would change",
            ));
        }
        Ok(Self {
            asks: !yes && io::stdin().is_terminal(),
        })
    }

    pub fn asks(&self) -> bool {
        self.asks
    }

    pub fn say(&self, text: impl Display) -> anyhow::Result<()> {
        terminal::print(text)
    }

    pub fn heading(&self, title: &str) -> anyhow::Result<()> {
        self.say(format_args!("\n== {title} =="))
    }

    pub fn done(&self, what: impl Display) -> anyhow::Result<()> {
        self.say(format_args!("✓ {what}"))
    }

    /// Asks for a line of text. The answer is empty if there is nobody to ask.
    pub fn line(&self, prompt: &str) -> anyhow::Result<String> {
        let mut answer = String::new();
        if self.asks {
            // On stderr, as stdout may be going to a file.
            let _ = write!(io::stderr(), "{prompt} ");
            let read = io::stdin().read_line(&mut answer);
            let read = read.context("Cannot read the answer from the terminal")?;
            ensure!(
                read > 0,
                "No answer was given; run the command again to go on"
            );
        }
        Ok(answer.trim().into())
    }

    pub fn confirm(&self, question: &str, default: bool) -> anyhow::Result<bool> {
        let choices = if default { "[Y/n]" } else { "[y/N]" };
        loop {
            let answer = self.line(&format!("{question} {choices}"))?;
            match answer.to_lowercase().as_str() {
                "" => return Ok(default),
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => terminal::note("Type y or n."),
            }
        }
    }

    /// The first choice is the default.
    pub fn choose<Choice: Copy>(
        &self,
        question: &str,
        choices: &[(Choice, &str)],
    ) -> anyhow::Result<Choice> {
        self.choose_from(question, choices, 0)
    }

    /// `usual` is the index of the default.
    pub fn choose_from<Choice: Copy>(
        &self,
        question: &str,
        choices: &[(Choice, impl AsRef<str>)],
        usual: usize,
    ) -> anyhow::Result<Choice> {
        if self.asks {
            terminal::note(format_args!("\n{question}"));
            for (number, (_, text)) in (1..).zip(choices) {
                terminal::note(format_args!(
                    "  {number}. {}",
                    text.as_ref().replace('\n', "\n     ")
                ));
            }
        }
        loop {
            let index = match self.line(&format!("Choose [{}]:", usual + 1))?.as_str() {
                "" => Some(usual),
                number => number.parse().ok().and_then(|at: usize| at.checked_sub(1)),
            };
            match index.and_then(|index| choices.get(index)) {
                Some((choice, _)) => return Ok(*choice),
                None => terminal::note(format_args!("Type a number from 1 to {}.", choices.len())),
            }
        }
    }
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    ExitCode::from(u8::from(!succeeded))
}
