//! The sandbox on macOS. Of two rules that match, Seatbelt takes the later.

use std::{ffi::OsString, io, path::Path, process::Command};

use super::{Access, Plan};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata pseudo-tty ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
"#;
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

#[cfg(target_os = "macos")]
pub fn find(_: &[std::path::PathBuf], _: bool) -> Result<super::Tool, String> {
    let path = Path::new("/usr/bin/sandbox-exec");
    match path.exists() {
        true => Ok(super::Tool {
            path: path.into(),
            ..super::Tool::default()
        }),
        false => Err("This macOS has no sandbox-exec.".into()),
    }
}

/// Paths go in as parameters, so that no name can be read as a rule.
pub fn command(plan: &Plan, words: &[OsString]) -> io::Result<Command> {
    let mut command = Command::new(&plan.tool.path);
    let (mut profile, mut count) = (BASE.to_owned(), 0);
    let mut add = |path: &Path, rules: &str| {
        count += 1;
        let mut definition = OsString::from(format!("-DP{count}="));
        definition.push(path.canonicalize().as_deref().unwrap_or(path));
        command.arg(definition);
        profile += &rules.replace("PATH", &format!("(param \"P{count}\")"));
        profile.push('\n');
    };
    const READ: &str =
        "(allow file-read* file-map-executable (subpath PATH)) (deny file-write* (subpath PATH))";
    const WRITE: &str = "(allow file-read* file-map-executable file-write* (subpath PATH)) (deny file-write-unlink (literal PATH))";
    for (path, access) in &plan.rules {
        match access {
            Access::Blank => {}
            Access::Project { write: true, .. } => add(path, WRITE),
            Access::Read | Access::Cache | Access::Project { .. } => add(path, READ),
            Access::Hidden { .. } => add(
                path,
                "(deny file-read-data file-write* file-link (subpath PATH))",
            ),
        }
    }
    add(&plan.scratch, WRITE);
    if let Some(closed) = &plan.network {
        profile += NETWORK;
        profile.extend(
            closed
                .iter()
                .map(|port| format!("(deny network-outbound (remote ip \"*:{port}\"))\n")),
        );
    }
    command.args(["-p", &profile, "--"]).args(words);
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Place;

    #[test]
    fn a_rule_follows_that_of_its_folder_and_no_path_is_in_the_profile() {
        let odd = "/nowhere/\")(allow default)";
        let rules = [
            (
                format!("{odd}/.env").into(),
                Access::Hidden { is_folder: false },
            ),
            (
                odd.into(),
                Access::Project {
                    place: Place::at(odd),
                    write: true,
                },
            ),
        ];
        let plan = Plan {
            rules: rules.into(),
            scratch: "/nowhere/scratch".into(),
            workdir: odd.into(),
            network: Some([9222].into()),
            empty_file: "".into(),
            tool: Default::default(),
        };
        let command = command(&plan, &["true".into()]).unwrap();
        let words: Vec<_> = command
            .get_args()
            .map(|word| word.to_str().unwrap())
            .collect();
        assert_eq!(
            words[..2],
            [format!("-DP1={odd}"), format!("-DP2={odd}/.env")]
        );
        let profile = words[4];
        assert!(!profile.contains("nowhere"));
        assert!(
            profile
                .contains("(deny file-read-data file-write* file-link (subpath (param \"P2\")))")
        );
        assert!(profile.ends_with("(deny network-outbound (remote ip \"*:9222\"))\n"));
    }
}
