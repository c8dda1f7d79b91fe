//! The profile folder of the browser that Handoff starts: where it is, and who has it open.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use handoff_browser::{in_snap, snap_of};
use handoff_settings::{BrowserSettings, Home};

/// A file in each profile that Handoff made. No other profile is Handoff's to delete.
pub const PROFILE_MARK: &str = "Made by Handoff";

/// The profile that `program` is started on.
pub fn for_program(home: &Home, settings: &BrowserSettings, program: &Path) -> PathBuf {
    let usual = home.browser_profile();
    match (&settings.profile, snap_of(program), env::home_dir()) {
        (Some(chosen), ..) => chosen.clone(),
        (None, Some(snap), Some(user)) if !snap_can_use(&usual, &user) => {
            in_snap(&user.join("snap").join(snap), home)
        }
        _ => usual,
    }
}

/// A snap may use the user's home folder, except for the dot-folders at its top.
fn snap_can_use(path: &Path, user: &Path) -> bool {
    (path.strip_prefix(user)).is_ok_and(|rest| !rest.to_string_lossy().starts_with('.'))
}

pub fn mark_if_new(profile: &Path) -> io::Result<()> {
    if fs::read_dir(profile).is_ok_and(|mut files| files.next().is_some()) {
        return Ok(());
    }
    let mut folder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
    folder.recursive(true).create(profile)?;
    fs::write(profile.join(PROFILE_MARK), "")
}

/// The process of a browser that has a profile open.
#[derive(Clone, Copy)]
pub struct ProfileHolder(i32);

impl ProfileHolder {
    /// On Unix, Chrome's lock is a link to `HOST-PID`, which a crash leaves behind.
    pub fn of(profile: &Path) -> Option<Self> {
        let lock = fs::read_link(profile.join("SingletonLock")).ok()?;
        let pid = lock.to_str()?.rsplit('-').next()?.parse().ok()?;
        Some(Self(pid)).filter(|holder| holder.lives())
    }

    /// A browser still writes to its profile after it has given up its lock.
    pub fn lives(self) -> bool {
        self.signal(0)
    }

    /// Chrome takes this signal as it does Quit.
    pub(super) fn ask_to_quit(self) {
        self.signal(libc::SIGTERM);
    }

    #[cfg(unix)]
    #[allow(unsafe_code)]
    fn signal(self, number: i32) -> bool {
        // SAFETY: `kill` takes two numbers and touches no memory.
        self.0 > 1 && unsafe { libc::kill(self.0, number) } == 0
    }

    #[cfg(not(unix))]
    fn signal(self, _number: i32) -> bool {
        let Self(_pid) = self;
        false
    }
}

pub fn profile_is_open(profile: &Path) -> bool {
    ProfileHolder::of(profile).is_some() || cfg!(windows) && profile.join("lockfile").exists()
}
