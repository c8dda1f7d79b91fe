//! Where each platform keeps Chrome and its data.

use std::{
    env,
    path::{Path, PathBuf},
};

use handoff_protocol::Problem;

const COMMANDS: [&str; 5] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "chrome",
];

/// The browser at `chosen`, or else the user's installed Chrome or Chromium.
pub fn find_browser(chosen: Option<&Path>) -> Result<PathBuf, Problem> {
    if let Some(chosen) = chosen {
        return which::which(chosen).map_err(|_| {
            super::unreachable(format!("{} is not a program", chosen.display())).with_action(
                "Correct or unset `browser.path` (CHATGPT_MCP_CHROME_PATH, CHROME_BIN).",
            )
        });
    }
    let on_path = COMMANDS
        .iter()
        .filter_map(|command| which::which(command).ok());
    applications()
        .into_iter()
        .filter(|path| path.is_file())
        .chain(on_path)
        .next()
        .ok_or_else(|| super::unreachable("neither Chrome nor Chromium is installed"))
}

fn under(roots: impl IntoIterator<Item = Option<PathBuf>>, paths: &[&str]) -> Vec<PathBuf> {
    roots
        .into_iter()
        .flatten()
        .flat_map(|root| paths.iter().map(move |path| root.join(path)))
        .collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from)
}

fn applications() -> Vec<PathBuf> {
    if cfg!(target_os = "macos") {
        let programs = [
            "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
            "Applications/Chromium.app/Contents/MacOS/Chromium",
        ];
        under([Some("/".into()), env::home_dir()], &programs)
    } else if cfg!(windows) {
        under(
            ["PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"].map(variable),
            &["Google/Chrome/Application/chrome.exe"],
        )
    } else {
        Vec::new()
    }
}

pub fn everyday_profiles() -> Vec<PathBuf> {
    if cfg!(target_os = "macos") {
        under(
            [env::home_dir()],
            &[
                "Library/Application Support/Google/Chrome",
                "Library/Application Support/Chromium",
            ],
        )
    } else if cfg!(windows) {
        under(
            [variable("LOCALAPPDATA")],
            &["Google/Chrome/User Data", "Chromium/User Data"],
        )
    } else {
        let config = variable("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
        under([config], &["google-chrome", "chromium"])
    }
}
