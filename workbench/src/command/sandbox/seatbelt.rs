//! The sandbox on macOS.
//!
//! Of two rules for one operation, Seatbelt applies the later. But a rule that names an operation
//! (`file-read-data`) beats any rule that names its family (`file-read*`), whatever the order. So
//! rules that must override each other name the same operations.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use super::{Access, Plan};
use crate::policy::PACKAGE_FOLDERS;

/// The rules for every command. The `pty` extension limits a command to the terminals that it
/// opened. Apple's bash and `mktemp` may ignore `TMPDIR`, so their file names are allowed in the
/// system's temporary folders, which cannot be listed.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read pseudo-tty ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow sysctl-read (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp."))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/tty") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow file-write-data (literal "/private/var/tmp"))
(allow file-read* file-write* (regex #"^/private/var/tmp/sh-thd[^/]*$"))
(allow file-read* file-map-executable file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/T/tmp[.][A-Za-z0-9]+(/.*)?$"))
(allow user-preference-read (preference-domain "com.apple.dt.Xcode"))
(allow system-socket (socket-domain AF_UNIX))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
"#;
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;
const READING: &str = "file-read* file-map-executable";
const WRITING: &str = "file-write* file-link";

#[cfg(target_os = "macos")]
pub fn find(_: &[PathBuf], _: bool) -> Result<super::Tool, String> {
    let path = Path::new("/usr/bin/sandbox-exec");
    match path.exists() {
        true => Ok(super::Tool {
            path: path.into(),
            ..super::Tool::default()
        }),
        false => Err("This macOS has no sandbox-exec.".into()),
    }
}

/// A Seatbelt profile. Paths are passed as parameters, so that no file name can be read as a rule.
struct Profile {
    text: String,
    paths: Vec<PathBuf>,
}

impl Profile {
    fn parameter(&mut self, path: &Path) -> String {
        self.paths
            .push(path.canonicalize().unwrap_or_else(|_| path.into()));
        format!("(param \"P{}\")", self.paths.len())
    }

    fn add(&mut self, verdict: &str, operations: &str, filter: &str) {
        self.text += &format!("({verdict} {operations} {filter})\n");
    }

    /// Adds the rules for a path, and returns the parameter that stands for it.
    fn grant(&mut self, path: &Path, read: bool, write: bool) -> String {
        let path = self.parameter(path);
        for (is_allowed, operations) in [(read, READING), (write, WRITING)] {
            let verdict = if is_allowed { "allow" } else { "deny" };
            self.add(verdict, operations, &format!("(subpath {path})"));
        }
        if write {
            self.add("deny", "file-write-unlink", &format!("(literal {path})"));
        }
        path
    }

    fn of(plan: &Plan) -> Self {
        let mut profile = Self {
            text: BASE.into(),
            paths: Vec::new(),
        };
        for (path, access) in &plan.rules {
            match access {
                Access::Blank => continue,
                Access::Project { write, .. } => profile.grant(path, true, *write),
                Access::Read | Access::Cache => profile.grant(path, true, false),
                Access::Hidden { .. } | Access::Substitute { .. } => {
                    profile.grant(path, false, false)
                }
            };
        }
        // Package folders are exempt, because packages contain protected names and an install must
        // not fail on them.
        let (protected, packages) = (
            any_name(plan.protected_names.iter().map(String::as_str)),
            any_name(PACKAGE_FOLDERS),
        );
        profile.add(
            "deny",
            WRITING,
            &format!(
                "(require-all (regex #\"{protected}$\") (require-not (regex #\"{packages}/\")))"
            ),
        );
        let scratch = profile.grant(&plan.scratch, true, true);
        for (operations, end) in [
            ("network-bind network-inbound", "local"),
            ("network-outbound", "remote"),
        ] {
            let sockets = format!("({end} unix-socket (subpath {scratch}))");
            profile.add("allow", operations, &sockets);
        }
        profile.text += "(allow file-read-metadata)\n";
        if let Some(closed) = &plan.network {
            profile.text += NETWORK;
            for port in closed {
                let filter = format!("(remote ip \"*:{port}\")");
                profile.add("deny", "network-outbound", &filter);
            }
        }
        profile
    }
}

/// A regular expression for a slash followed by one of the names. It ignores letter case, as a
/// Mac's disk does.
fn any_name<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let letter = |letter: char| match letter {
        '.' => "[.]".into(),
        'a'..='z' => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        _ => letter.to_string(),
    };
    let names: Vec<String> = (names.into_iter())
        .map(|name| name.chars().map(letter).collect())
        .collect();
    format!("/({})", names.join("|"))
}

pub fn command(plan: &Plan, words: &[OsString]) -> io::Result<Command> {
    let (profile, mut command) = (Profile::of(plan), Command::new(&plan.tool.path));
    for (number, path) in (1..).zip(&profile.paths) {
        let mut definition = OsString::from(format!("-DP{number}="));
        definition.push(path);
        command.arg(definition);
    }
    command.args(["-p", &profile.text, "--"]).args(words);
    Ok(command)
}

#[cfg(test)]
mod tests;
