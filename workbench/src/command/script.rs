//! Turns a call's command text into a shell and its arguments.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use handoff_protocol::{Error, paging};

use super::{ExecInput, MAX_COMMANDS, MAX_INPUT_BYTES, environment::ORIGINAL_PATH};
use crate::{Result, check_count, policy::View};

/// The variable that carries the command's text. Every user of the machine can read a process's
/// arguments, but not its environment.
const TEXT: &str = "HANDOFF_COMMAND";

pub struct Script {
    pub words: Vec<OsString>,
    /// An environment variable that `words` relies on.
    pub variable: Option<(OsString, OsString)>,
    pub tty: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Posix,
    PowerShell,
    Cmd,
    Other,
}

fn dialect(shell: &Path) -> Dialect {
    match shell
        .file_stem()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .to_str()
    {
        Some("sh" | "bash" | "dash" | "zsh" | "ksh") => Dialect::Posix,
        Some("pwsh" | "powershell") => Dialect::PowerShell,
        Some("cmd") => Dialect::Cmd,
        _ => Dialect::Other,
    }
}

/// Finds the shell to use. Models write POSIX syntax, so a user's other shell, such as fish, is
/// skipped.
fn shell(named: Option<&str>) -> Result<PathBuf> {
    let usual = if cfg!(windows) {
        ["pwsh", "powershell"]
    } else {
        ["bash", "/bin/sh"]
    };
    let users = env::var_os("SHELL")
        .map(PathBuf::from)
        .filter(|shell| dialect(shell) == Dialect::Posix);
    let found = match named {
        Some(named) => which::which(named).ok(),
        None => users
            .into_iter()
            .chain(usual.map(PathBuf::from))
            .find_map(|shell| which::which(shell).ok()),
    };
    found.ok_or_else(|| {
        let named = paging::shortened(named.unwrap_or(usual[0]), 100);
        Error::invalid(format!("SHELL_NOT_FOUND: There is no shell {named:?} on this machine. Leave `shell` out, or name another."))
    })
}

impl Script {
    pub fn of(view: &View, input: &ExecInput) -> Result<Self> {
        let commands = match (&input.cmd, &input.cmds) {
            (Some(one), None) => std::slice::from_ref(one),
            (None, Some(several)) => several,
            _ => return Err(Error::invalid("Pass exactly one of cmd and cmds.")),
        };
        check_count("The number of cmds", commands.len(), 1, MAX_COMMANDS)?;
        for command in commands {
            if command.trim().is_empty() || command.contains('\0') {
                return Err(Error::invalid("A command cannot be blank, or hold a NUL."));
            }
            check_paths(view, command)?;
        }
        let shell = shell(input.shell.as_deref().filter(|shell| !shell.is_empty()))?;
        let (dialect, login) = (dialect(&shell), input.login.unwrap_or(!cfg!(windows)));
        let mut text = match &input.cmd {
            Some(one) => one.clone(),
            None => framed(commands, dialect)?,
        };
        check_count(
            "The command's length in bytes",
            text.len(),
            1,
            MAX_INPUT_BYTES,
        )?;
        let flags: &[&str] = match (dialect, login) {
            (Dialect::Posix, true) => {
                text = format!("PATH=\"${{{ORIGINAL_PATH}:+${ORIGINAL_PATH}:}}$PATH\"; {text}");
                &["-lc"]
            }
            (Dialect::PowerShell, true) => &["-Command"],
            (Dialect::PowerShell, false) => &["-NoProfile", "-Command"],
            (Dialect::Cmd, _) => &["/c"],
            _ => &["-c"],
        };
        // On Windows, `bash` may be WSL's, which does not inherit variables.
        let variable = (dialect == Dialect::Posix && !cfg!(windows)).then(|| {
            // Without the `:?`, a profile that clears the variable would make every command
            // succeed.
            let run = format!("eval \"unset {TEXT}; ${{{TEXT}:?}}\"");
            (TEXT.into(), std::mem::replace(&mut text, run).into())
        });
        let words = [shell.into()]
            .into_iter()
            .chain(flags.iter().map(OsString::from))
            .chain([text.into()]);
        Ok(Self {
            words: words.collect(),
            variable,
            tty: input.tty == Some(true),
        })
    }
}

/// Joins several commands into one script that prints a header and an exit code for each. The
/// marker is random, so that no output can imitate those lines.
fn framed(commands: &[String], dialect: Dialect) -> Result<String> {
    let (count, marker) = (commands.len(), format!("{:08x}", rand::random::<u32>()));
    let frames = (1..).zip(commands).map(|(number, command)| {
        (
            format!("--- command {number}/{count} --- {marker}"),
            command,
        )
    });
    match dialect {
        Dialect::Posix => {
            let steps = frames.map(|(frame, command)| {
                format!(
                    "echo '{frame}'; eval '{}'; handoff_end $?\n",
                    command.replace('\'', "'\\''")
                )
            });
            Ok(format!(
                "handoff_code=0; handoff_end() {{ printf '\\n--- exit code %d --- {marker}\\n' \"$1\"; [ $handoff_code -ne 0 ] || handoff_code=$1; }}\n\
                 trap 'handoff_end $?; exit $handoff_code' EXIT\n{}trap - EXIT; exit $handoff_code",
                steps.collect::<String>()
            ))
        }
        Dialect::PowerShell => {
            let steps = frames.map(|(frame, command)| format!(
                "'{frame}'; $global:LASTEXITCODE = 0; try {{ Invoke-Expression '{}'; $code = $LASTEXITCODE }} catch {{ $_; $code = 1 }}; \
                 \"--- exit code $code --- {marker}\"; if (!$first) {{ $first = $code }}\n",
                command.replace('\'', "''")
            ));
            Ok(format!(
                "$first = 0\n{}exit $first",
                steps.collect::<String>()
            ))
        }
        _ => Err(Error::invalid(
            "cmds needs a POSIX shell or PowerShell; pass cmd, or another shell.",
        )),
    }
}

/// Refuses a command that uses a root's virtual path, such as `/app`, because commands see only
/// real paths.
fn check_paths(view: &View, command: &str) -> Result<()> {
    // Skip a here-document, which is data such as a Dockerfile.
    let command = command.split("<<").next().unwrap_or(command);
    let words =
        command.split(|letter: char| letter.is_whitespace() || "'\"=;()<>|&".contains(letter));
    for word in words.filter(|word| word.starts_with('/')) {
        let is_virtual =
            |shown: &&String| Path::new(word).starts_with(shown) && !Path::new(shown).exists();
        if let Some(shown) = view.areas.iter().map(|area| &area.shown).find(is_virtual) {
            return Err(Error::invalid(format!(
                "INVALID_COMMAND_PATH: {shown} is a name that only these tools know. Pass the folder as workdir, and use relative paths in the command. If it is only text, part it, as in '/''app'."
            )));
        }
    }
    Ok(())
}

/// The folder and the patch of `[cd FOLDER &&] apply_patch <<'EOF' … EOF`.
pub fn patch_in(command: &str) -> Option<(Option<&str>, &str)> {
    let command = command.trim();
    let (folder, rest) = match command.strip_prefix("cd ") {
        Some(rest) => {
            let (folder, rest) = rest
                .split_once("&&")
                .filter(|(folder, _)| !folder.contains(['\n', ';']))?;
            (
                Some(folder.trim().trim_matches(['\'', '"'])),
                rest.trim_start(),
            )
        }
        None => (None, command),
    };
    let heredoc = rest.strip_prefix("apply_patch")?.trim_start();
    heredoc.starts_with("<<").then_some((folder, heredoc))
}
