//! Git's settings for a sandboxed command, which cannot read the user's own.

use std::{ffi::OsString, path::Path};

use super::program::Git;
use crate::command::sandbox::{Access, Plan, home::CommandHome};

/// The user's settings that decide what `git status` and `git diff` report. None holds a secret.
const CARRIED: &str =
    r"^(core\.(autocrlf|eol|excludesfile|attributesfile)|filter\.lfs\..*|safe\.directory)$";

/// Environment variables that override a repository's settings. `scratch` is the path that the
/// command sees.
pub fn variables(scratch: &Path) -> Vec<(OsString, OsString)> {
    let settings: [(&str, OsString); 3] = [
        // LFS stores a copy of a file to compare it, which fails in the read-only `.git`.
        ("lfs.storage", scratch.join(".lfs").into()),
        // The file monitor's socket cannot be reached from the sandbox.
        ("core.fsmonitor", "".into()),
        ("core.useReplaceRefs", "true".into()),
    ];
    let mut variables = vec![("GIT_CONFIG_COUNT".into(), settings.len().to_string().into())];
    for (number, (key, value)) in settings.into_iter().enumerate() {
        variables.push((format!("GIT_CONFIG_KEY_{number}").into(), key.into()));
        variables.push((format!("GIT_CONFIG_VALUE_{number}").into(), value));
    }
    variables
}

pub fn carry_over(git: &Git, plan: &mut Plan) {
    let mut list = git.outside();
    list.args(["config", "-z", "--type=path", "--get-regexp", CARRIED]);
    let listed = git.read(list, b"", 0, |_| true);
    let mut config = String::new();
    for record in listed.iter().flat_map(|printed| &printed.records) {
        let record = String::from_utf8_lossy(record);
        let Some(((section, key), value)) =
            (record.split_once('\n')).and_then(|(name, it)| Some((name.rsplit_once('.')?, it)))
        else {
            continue;
        };
        let file = Path::new(value);
        if key.ends_with("file") && file.is_absolute() && file.is_file() && !plan.shows(file) {
            plan.rules.insert(file.into(), Access::Read);
        }
        let value = (value.replace('\\', r"\\").replace('"', "\\\"")).replace('\n', r"\n");
        config += &format!("[{section}]\n{key} = \"{value}\"\n");
    }
    // An earlier command may have broken its home folder. Git then uses its defaults.
    let _ = CommandHome::of(plan).write(&plan.scratch, ".config/git/config", &config);
}

/// Marks hidden files as binary, which keeps their lines out of diffs, logs and `git grep`. Used on
/// systems without mounts.
pub fn mark_as_binary(plan: &Plan) {
    let hidden = (plan.inner.iter()).filter(|(_, it)| matches!(it, Access::Hidden { .. }));
    let names = hidden.filter_map(|(path, _)| path.file_name()?.to_str());
    let _ = CommandHome::of(plan).write(&plan.scratch, ".config/git/attributes", &as_binary(names));
}

fn as_binary<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let lines = names.map(|name| name.replace(|letter| !is_plain(letter), "?") + " -diff\n");
    let lines: std::collections::BTreeSet<_> = lines.collect();
    lines.into_iter().collect()
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, io, process::Command};

    #[test]
    fn a_file_marked_as_binary_has_no_lines_in_a_diff() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let names = [".env", "#my key.pem"];
        for name in names.iter().chain(&["plain"]) {
            fs::write(folder.path().join(name), format!("text of {name}\n"))?;
        }
        fs::create_dir_all(folder.path().join(".config/git"))?;
        let attributes = super::as_binary(names.into_iter());
        fs::write(folder.path().join(".config/git/attributes"), attributes)?;
        let printed = Command::new("sh")
            .args(["-c", "git init -q && git add . && git diff --cached"])
            .current_dir(&folder)
            .env("HOME", folder.path())
            .env_remove("XDG_CONFIG_HOME")
            .output()?;
        let printed = String::from_utf8_lossy(&printed.stdout);
        let texts: Vec<_> = printed
            .lines()
            .filter(|it| it.contains("text of"))
            .collect();
        assert_eq!(texts, ["+text of plain"]);
        Ok(())
    }
}
