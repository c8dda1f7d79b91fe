//! Blocks input to windows in which a model could approve its own calls or change its rights.

use std::{collections::HashMap, fs, path::Path};

use handoff_protocol::{Error, ErrorCode};

use crate::{
    Browser, Result,
    engine::has_part,
    platform::{Platform, Window},
};

const DASHBOARD_TITLE: &str = "Handoff dashboard";
const CHATGPT_APPS: [&str; 2] = ["chatgpt", "codex"];
const BROWSERS: [&str; 13] = [
    "arc",
    "brave",
    "chrome",
    "chromium",
    "edge",
    "epiphany",
    "firefox",
    "librewolf",
    "msedge",
    "opera",
    "safari",
    "vivaldi",
    "zen",
];

fn is_one_of(window: &Window, programs: &[&str]) -> bool {
    let name = window.process.to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphanumeric());
    words.any(|word| programs.contains(&word))
}

pub fn is_browser(window: &Window) -> bool {
    is_one_of(window, &BROWSERS)
}

/// The process that has a Chrome profile open. Except on Windows, Chrome links `SingletonLock` to
/// `<host>-<pid>`.
fn holder_of(profile: &Path) -> Option<u32> {
    let link = fs::read_link(profile.join("SingletonLock")).ok()?;
    link.to_str()?.rsplit('-').next()?.parse().ok()
}

fn debugging_port_of(profile: &Path) -> Option<u16> {
    let text = fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
    text.lines().next()?.parse().ok()
}

/// Checks target windows during one call.
pub struct Guard {
    browser: Browser,
    /// Whether each process is the backend's browser. Cached, because listing a process's sockets
    /// is slow.
    is_backend_browser: HashMap<u32, bool>,
}

impl Guard {
    pub fn new(browser: &Browser) -> Self {
        Self {
            browser: browser.clone(),
            is_backend_browser: HashMap::new(),
        }
    }

    fn is_backend_browser(&mut self, platform: &impl Platform, pid: u32) -> Result<bool> {
        if let Some(known) = self.is_backend_browser.get(&pid) {
            return Ok(*known);
        }
        let profiles = &self.browser.profiles;
        let mut ports = self.browser.ports.clone();
        ports.extend(
            profiles
                .iter()
                .filter_map(|profile| debugging_port_of(profile)),
        );
        let verdict = profiles
            .iter()
            .any(|profile| holder_of(profile) == Some(pid))
            || (!ports.is_empty() && platform.listens(pid, &ports)?);
        self.is_backend_browser.insert(pid, verdict);
        Ok(verdict)
    }

    pub fn admit(&mut self, platform: &impl Platform, target: &Window) -> Result<()> {
        // Check all of the program's windows, because a page's dialogs and menus are separate
        // windows with other titles.
        let mut program_windows = platform.windows()?;
        program_windows.retain(|window| window.shares_program_with(target));
        program_windows.push(target.clone());
        let what = if program_windows
            .iter()
            .any(|window| has_part(&window.title, DASHBOARD_TITLE))
        {
            "a program that shows the Handoff dashboard"
        } else if is_one_of(target, &CHATGPT_APPS) {
            "the ChatGPT app"
        } else if is_browser(target)
            && program_windows
                .iter()
                .any(|window| window.title.starts_with("ChatGPT"))
        {
            "a browser that shows ChatGPT"
        } else if let Some(pid) = target.pid
            && self.is_backend_browser(platform, pid)?
        {
            "the browser that Handoff runs ChatGPT in"
        } else {
            return Ok(());
        };
        let message = format!(
            "PROTECTED_WINDOW: That would reach {what}, which only the user may operate. Focus \
             another window, or ask the user to do this step."
        );
        Err(Error::new(ErrorCode::Unauthorized, message))
    }
}
