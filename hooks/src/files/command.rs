//! Writes our command lines for hosts' files, and recognises ours and chatgpt-mcp's.

use std::path::Path;

use crate::{Event, Host};

/// The scripts that chatgpt-mcp 0.5 has Cursor run.
pub const OLD_SCRIPTS: [&str; 2] = ["wait-handoff.py", "inject-session.py"];

/// A path as it is written in a host's file. On Windows it gets forward slashes, which every shell
/// there reads alike.
pub fn path_text(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        text.trim_start_matches(r"\\?\").replace('\\', "/")
    } else {
        text.into()
    }
}

/// Quotes `words` for the shell that runs the host's hooks.
pub fn line(host: Host, words: &[&str]) -> String {
    if cfg!(windows) && host != Host::Claude {
        return powershell(words);
    }
    // Only a NUL cannot be quoted, and no path has one.
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}

/// Quotes only where needed, so that a plain command line also works in other shells.
fn powershell(words: &[&str]) -> String {
    let quoted = words.iter().map(|word| {
        if word
            .chars()
            .all(|character| character.is_alphanumeric() || "/:._-".contains(character))
        {
            (*word).into()
        } else {
            format!("'{}'", word.replace('\'', "''"))
        }
    });
    let line = quoted.collect::<Vec<String>>().join(" ");
    if line.starts_with('\'') {
        format!("& {line}")
    } else {
        line
    }
}

fn words(command: &str) -> Vec<String> {
    let command = if cfg!(windows) {
        command.replace("''", r"'\''")
    } else {
        command.into()
    };
    shlex::split(&command).unwrap_or_default()
}

/// Whether `command` runs one of our hooks for `host`. If `home` is given, the hook must use that
/// home.
pub fn is_hook(command: &str, host: Host, home: Option<&str>) -> bool {
    let words = words(command);
    let calls_hook = words.windows(3).any(|call| {
        call[0] == "hook" && call[1].parse() == Ok(host) && call[2].parse::<Event>().is_ok()
    });
    let has_home = |pair: &[String]| pair[0] == "--home" && home.is_none_or(|home| pair[1] == home);
    let by_name = |word: &String| {
        Path::new(word)
            .file_stem()
            .is_some_and(|name| name == "handoff")
    };
    calls_hook && (words.windows(2).any(has_home) || home.is_none() && words.iter().any(by_name))
}

pub fn is_old_hook(command: &str) -> bool {
    command
        .split(|character: char| character.is_whitespace() || "/\\\"'".contains(character))
        .any(|word| OLD_SCRIPTS.contains(&word))
}

/// Whether an MCP entry's program and arguments run chatgpt-mcp 0.5.
pub fn is_old_server(words: &[&str]) -> bool {
    let names_it = |word: &&str| {
        let word = word.replace('\\', "/");
        let name = word.rsplit('/').next().unwrap_or_default();
        word.ends_with("chatgpt-mcp/dist/index.js") || name.split('@').next() == Some(super::NAME)
    };
    words.last() == Some(&"mcp") && !words.contains(&"--home") && words.iter().any(names_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_gets_a_call_operator_only_for_a_quoted_program() {
        assert_eq!(
            powershell(&["C:/bin/handoff.exe", "--home", "C:/a b"]),
            "C:/bin/handoff.exe --home 'C:/a b'"
        );
        assert_eq!(
            powershell(&["C:/O'Neil $x/handoff.exe", "hook"]),
            "& 'C:/O''Neil $x/handoff.exe' hook"
        );
    }

    #[test]
    fn lookalikes_are_not_ours() {
        let ours = |command| is_hook(command, Host::Claude, None);
        assert!(ours("handoff hook claude stop") && ours("/x/renamed --home /h hook claude stop"));
        assert!(!ours("atuin hook claude stop") && !ours("echo 'handoff hook claude stop'"));
        assert!(!is_hook(
            "handoff --home /other hook claude stop",
            Host::Claude,
            Some("/h")
        ));
        assert!(
            is_old_hook(r#"python3 "C:\x\wait-handoff.py""#)
                && !is_old_hook("./my-wait-handoff.py")
        );
        assert!(is_old_server(&["npx", "-y", "chatgpt-mcp@0.5.0", "mcp"]));
        assert!(!is_old_server(&["node", "/other/dist/index.js", "mcp"]));
    }
}
