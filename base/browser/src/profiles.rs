//! The profile folders that may hold the user's login.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use handoff_settings::{BrowserSettings, Home};

use crate::installed;

/// Each of Handoff's homes has a profile of its own in the snap's folder.
pub fn in_snap(snap_folder: &Path, home: &Home) -> PathBuf {
    let root: PathBuf = home.root().components().collect();
    let name = format!("handoff{}", root.to_string_lossy().replace('/', "-"));
    snap_folder.join("common").join(name)
}

/// Every profile that a daemon of this home may have started a browser on.
pub fn own_profiles(home: &Home, settings: &BrowserSettings) -> Vec<PathBuf> {
    let snaps = env::home_dir().and_then(|user| fs::read_dir(user.join("snap")).ok());
    (snaps.into_iter().flatten().flatten())
        .map(|snap| in_snap(&snap.path(), home))
        .filter(|profile| profile.is_dir())
        .chain(settings.profile.clone())
        .chain([home.browser_profile()])
        .collect()
}

/// The folders of every browser that may hold the user's login.
pub fn profiles(settings: &BrowserSettings) -> Vec<PathBuf> {
    let mut profiles = installed::everyday_profiles();
    profiles.extend(settings.profile.clone());
    profiles
}
