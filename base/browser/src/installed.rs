//! Where each platform keeps Chrome, the browsers that are built on it, and their data.

use std::{
    env, fs, iter,
    path::{Path, PathBuf},
};

use handoff_protocol::{Problem, Reason};

/// Where one browser is found. Each path is below the system's folder for programs or for data.
struct Browser {
    commands: &'static [&'static str],
    /// The name of its application and of the program in it.
    mac_name: &'static str,
    mac_data: &'static str,
    /// The program is in `Application` there, and the data in `User Data`.
    windows_folder: &'static str,
    windows_program: &'static str,
    linux_data: &'static str,
}

/// In the order of preference.
const BROWSERS: [Browser; 4] = [
    Browser {
        commands: &["google-chrome", "google-chrome-stable"],
        mac_name: "Google Chrome",
        mac_data: "Google/Chrome",
        windows_folder: "Google/Chrome",
        windows_program: "chrome.exe",
        linux_data: "google-chrome",
    },
    Browser {
        commands: &["chromium", "chromium-browser", "chrome"],
        mac_name: "Chromium",
        mac_data: "Chromium",
        windows_folder: "Chromium",
        windows_program: "chrome.exe",
        linux_data: "chromium",
    },
    Browser {
        commands: &["microsoft-edge", "microsoft-edge-stable"],
        mac_name: "Microsoft Edge",
        mac_data: "Microsoft Edge",
        windows_folder: "Microsoft/Edge",
        windows_program: "msedge.exe",
        linux_data: "microsoft-edge",
    },
    Browser {
        commands: &["brave-browser", "brave-browser-stable", "brave"],
        mac_name: "Brave Browser",
        mac_data: "BraveSoftware/Brave-Browser",
        windows_folder: "BraveSoftware/Brave-Browser",
        windows_program: "brave.exe",
        linux_data: "BraveSoftware/Brave-Browser",
    },
];

/// Below the user's home.
const SNAP_DATA: [&str; 2] = [
    "snap/chromium/common/chromium",
    "snap/brave/current/.config/BraveSoftware/Brave-Browser",
];
/// A program that is larger is no mere wrapper.
const LONGEST_WRAPPER: u64 = 16 * 1024;

/// The browser at `chosen`, or else the first that the user has installed.
pub fn find_browser(chosen: Option<&Path>) -> Result<PathBuf, Problem> {
    if let Some(chosen) = chosen {
        return which::which(chosen).map_err(|_| {
            unreachable(format!("{} is not a program", chosen.display())).with_action(
                "Correct or unset `browser.path` (CHATGPT_MCP_CHROME_PATH, CHROME_BIN).",
            )
        });
    }
    let installed = BROWSERS.iter().find_map(|browser| {
        let mut applications = browser.applications().into_iter();
        let mut commands = browser.commands.iter();
        (applications.find(|path| path.is_file()))
            .or_else(|| commands.find_map(|command| which::which(command).ok()))
    });
    installed.ok_or_else(|| unreachable("none of Chrome, Chromium, Edge and Brave is installed"))
}

fn unreachable(note: impl std::fmt::Display) -> Problem {
    Problem::with_note(Reason::BrowserUnreachable, note)
}

fn under(roots: impl IntoIterator<Item = Option<PathBuf>>, path: &str) -> Vec<PathBuf> {
    let roots = roots.into_iter().flatten();
    roots.map(|root| root.join(path)).collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from)
}

impl Browser {
    fn applications(&self) -> Vec<PathBuf> {
        if cfg!(target_os = "macos") {
            let program = format!("Applications/{0}.app/Contents/MacOS/{0}", self.mac_name);
            under([Some("/".into()), env::home_dir()], &program)
        } else if cfg!(windows) {
            under(
                ["PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"].map(variable),
                &format!(
                    "{}/Application/{}",
                    self.windows_folder, self.windows_program
                ),
            )
        } else {
            Vec::new()
        }
    }

    fn data(&self) -> Vec<PathBuf> {
        if cfg!(target_os = "macos") {
            let data = format!("Library/Application Support/{}", self.mac_data);
            under([env::home_dir()], &data)
        } else if cfg!(windows) {
            let data = format!("{}/User Data", self.windows_folder);
            under([variable("LOCALAPPDATA")], &data)
        } else {
            let usual = || Some(env::home_dir()?.join(".config"));
            under(
                [variable("XDG_CONFIG_HOME").or_else(usual)],
                self.linux_data,
            )
        }
    }
}

pub fn everyday_profiles() -> Vec<PathBuf> {
    let of_snaps = (SNAP_DATA.iter())
        .flat_map(|data| under([env::home_dir()], data))
        .filter(|data| data.is_dir());
    BROWSERS
        .iter()
        .flat_map(Browser::data)
        .chain(of_snaps)
        .collect()
}

/// The snap that `program` starts: as its command, by a link to that, or by a script such as
/// Ubuntu's `chromium-browser`.
pub fn snap_of(program: &Path) -> Option<String> {
    let name_in = |text: &str| {
        let (_, command) = text.split_once("/snap/bin/")?;
        let is_in_name = |letter: &char| letter.is_ascii_alphanumeric() || "-_".contains(*letter);
        Some(String::from_iter(command.chars().take_while(is_in_name)))
            .filter(|name| !name.is_empty())
    };
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let mut links = iter::successors(Some(program.to_owned()), follow).take(8);
    links.find_map(|path| name_in(path.to_str()?)).or_else(|| {
        let is_short = program.metadata().ok()?.len() <= LONGEST_WRAPPER;
        let script = is_short.then(|| fs::read_to_string(program))?.ok()?;
        let mut lines = script.lines().map(str::trim);
        lines.find_map(|line| name_in(line.strip_prefix("exec ")?))
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_snap_is_known_by_its_command_a_link_or_a_wrapper() {
        let folder = tempfile::tempdir().unwrap();
        let [link, wrapper, other] =
            ["link", "wrapper", "other"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("/snap/bin/brave", &link).unwrap();
        fs::write(&wrapper, "#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n").unwrap();
        fs::write(
            &other,
            "#!/bin/sh\n# Not /snap/bin/chromium\nexec /opt/chrome\n",
        )
        .unwrap();
        let command = Path::new("/var/lib/snapd/snap/bin/chromium");
        assert_eq!(snap_of(command).unwrap(), "chromium");
        assert_eq!(snap_of(&link).unwrap(), "brave");
        assert_eq!(snap_of(&wrapper).unwrap(), "chromium");
        assert_eq!(snap_of(&other), None);
    }
}
