//! Finds the user's Codex, and runs its two short commands.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
};

use handoff_protocol::{Problem, Reason};
use handoff_secrets::masking::Mask;
use handoff_settings::CodexSettings;
use semver::Version;
use tokio::{process::Command, time::timeout};

use crate::{
    catalog::Catalog,
    failure::{cause_in, quote},
    server::DEADLINE,
};

/// The oldest release whose requests to the model have been checked.
const OLDEST: Version = Version::new(0, 177, 0);

pub struct Program {
    path: PathBuf,
    /// The user's `CODEX_HOME`.
    pub home: PathBuf,
    mask: Mask,
}

/// The program that `settings` lead to, as this process finds it.
pub fn locate(settings: &CodexSettings) -> Option<PathBuf> {
    which::which(settings.path.as_deref().unwrap_or(Path::new("codex"))).ok()
}

fn user_home(settings: &CodexSettings) -> Option<PathBuf> {
    let variable = env::var_os("CODEX_HOME").filter(|value| !value.is_empty());
    (settings.home.clone())
        .or(variable.map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".codex")))
        .and_then(|home| std::path::absolute(home).ok())
}

/// From a line such as `codex-cli 0.177.3`.
fn version_in(output: &str) -> Option<Version> {
    let line = output.lines().find(|line| line.starts_with("codex"))?;
    line.split_whitespace().last()?.parse().ok()
}

impl Program {
    pub async fn find(settings: &CodexSettings, mask: Mask) -> Result<Self, Problem> {
        let missing = |note: &str| Problem::with_note(Reason::CodexMissing, note);
        let path = locate(settings).ok_or_else(|| match &settings.path {
            Some(path) => missing(&format!("`codex.path` is {}", path.display())),
            None => missing("it is not on the daemon's PATH"),
        })?;
        let home = user_home(settings).ok_or_else(|| {
            missing("your home folder is unknown").with_action("Set `codex.home`.")
        })?;
        let program = Self { path, home, mask };
        let output = program.output(&["--version"]).await;
        let output = output.map_err(|cause| missing(&cause))?;
        match version_in(&output) {
            Some(version) if version >= OLDEST => Ok(program),
            Some(version) => Err(Problem::with_note(
                Reason::CodexTooOld,
                format_args!("it is {version}, and {OLDEST} is needed"),
            )),
            None => Err(missing(&format!(
                "{} gives no version of Codex",
                program.path.display()
            ))),
        }
    }

    /// The models of the user's own Codex, which refreshes them with its login.
    pub async fn catalog(&self) -> Result<Catalog, Problem> {
        let output = self.output(&["debug", "models"]).await;
        output
            .and_then(|json| Catalog::parse(&json))
            .map_err(|cause| {
                Problem::with_note(Reason::CodexFailed, cause)
                    .with_fix_then_retry("Make `codex debug models` work")
            })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.env("PATH", self.search_path()).kill_on_drop(true);
        command.stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(windows)]
        {
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            command.creation_flags(CREATE_NO_WINDOW);
        }
        command
    }

    /// npm's `codex` is a script for the `node` beside it, which a coding agent's PATH may lack.
    fn search_path(&self) -> OsString {
        let usual = env::var_os("PATH").unwrap_or_default();
        let beside = self.path.parent().map(PathBuf::from);
        let joined = env::join_paths(env::split_paths(&usual).chain(beside));
        joined.unwrap_or(usual)
    }

    async fn output(&self, arguments: &[&str]) -> Result<String, String> {
        let mut command = self.command();
        // Codex refuses a `CODEX_HOME` that does not exist, but makes its default one.
        if self.home.is_dir() {
            command.env("CODEX_HOME", &self.home);
        }
        let name = format!("`codex {}`", arguments.join(" "));
        let output = timeout(DEADLINE, command.args(arguments).output()).await;
        let output = output.map_err(|_| format!("{name} did not finish"))?;
        let output = output.map_err(|error| format!("{name} did not start: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        let mut stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        self.mask.apply(&mut stderr);
        let cause = cause_in(&stderr).map_or_else(|| output.status.to_string(), quote);
        Err(format!("{name} failed: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let is_enough = |output| version_in(output).map(|version| version >= OLDEST);
        assert_eq!(is_enough("codex-cli 0.177.3\n"), Some(true));
        assert_eq!(is_enough("Hi\r\ncodex-cli 1.0.0-alpha.2\r\n"), Some(true));
        assert_eq!(is_enough("codex-cli 0.98.0\n"), Some(false));
        assert_eq!(is_enough("git version 2.47.3\n"), None);
    }
}
