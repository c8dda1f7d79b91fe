//! Whether other people can log in to this machine, and so reach its loopback ports.

use std::{env, fs, path::Path};

/// When in doubt this says yes, which costs the user only a click on Allow.
pub fn machine_is_shared() -> bool {
    match own_uid() {
        Some(me) if cfg!(target_os = "macos") => others_have_homes(&owners("/Users"), me, 501),
        Some(me) => {
            let accounts = fs::read("/etc/passwd").unwrap_or_default();
            others_have_accounts(&String::from_utf8_lossy(&accounts), me)
                || others_have_homes(&owners("/home"), me, FIRST_LINUX_UID)
        }
        None => env::home_dir().is_none_or(|home| others_have_windows_profiles(&home)),
    }
}

/// Lower numbers are the system's.
const FIRST_LINUX_UID: u32 = 1000;
/// `nobody`, and above it the numbers that services borrow.
const NOBODY: u32 = 65_534;

/// If our own account is not in the file, it comes from a directory service, which has other
/// accounts too.
fn others_have_accounts(passwd: &str, me: u32) -> bool {
    let account = |line: &str| {
        let fields: Vec<_> = line.trim().split(':').collect();
        let (uid, shell) = (fields.get(2)?.parse::<u32>().ok()?, fields.get(6)?);
        let logs_in = !shell.ends_with("/nologin") && !shell.ends_with("/false");
        Some((uid, logs_in && uid >= FIRST_LINUX_UID && uid != NOBODY))
    };
    let accounts: Vec<_> = passwd.lines().filter_map(account).collect();
    accounts.iter().all(|(uid, _)| *uid != me)
        || (accounts.iter()).any(|(uid, is_person)| *is_person && *uid != me)
}

fn others_have_homes(owners: &[u32], me: u32, first_uid: u32) -> bool {
    (owners.iter()).any(|owner| *owner >= first_uid && ![me, NOBODY].contains(owner))
}

fn others_have_windows_profiles(home: &Path) -> bool {
    const BUILT_IN: [&str; 6] = [
        "All Users",
        "Default",
        "Default User",
        "Public",
        "defaultuser0",
        "WsiAccount",
    ];
    let Some(Ok(profiles)) = home.parent().map(fs::read_dir) else {
        return true;
    };
    profiles.flatten().any(|profile| {
        let name = profile.file_name();
        let mut known = BUILT_IN.iter().map(AsRef::as_ref).chain(home.file_name());
        profile.path().is_dir() && !known.any(|known| name.eq_ignore_ascii_case(known))
    })
}

#[cfg(unix)]
fn owners(homes: &str) -> Vec<u32> {
    use std::os::unix::fs::MetadataExt;
    let homes = fs::read_dir(homes).into_iter().flatten().flatten();
    (homes.filter_map(|home| home.metadata().ok()))
        .filter(fs::Metadata::is_dir)
        .map(|home| home.uid())
        .collect()
}

#[cfg(not(unix))]
fn owners(_homes: &str) -> Vec<u32> {
    Vec::new()
}

#[cfg(unix)]
#[allow(unsafe_code)]
pub fn own_uid() -> Option<u32> {
    // SAFETY: `geteuid` takes nothing, touches no memory and cannot fail.
    Some(unsafe { libc::geteuid() })
}

#[cfg(not(unix))]
pub fn own_uid() -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAPTOP: &str = "\
# A comment
root:x:0:0:root:/root:/bin/bash
postgres:x:114:120::/var/lib/postgresql:/bin/bash
nobody:x:65534:65534::/nonexistent:/bin/sh
nixbld1:x:30001:30000::/var/empty:/run/current-system/sw/bin/nologin
snap_daemon:x:584788:584788::/nonexistent:/usr/bin/false
first:x:1000:1000::/home/first:/bin/zsh
";

    #[test]
    fn on_linux_people_count_and_services_do_not() {
        assert!(!others_have_accounts(LAPTOP, 1000));
        let second = format!("{LAPTOP}second:x:1001:1001::/srv/second:\n");
        assert!(others_have_accounts(&second, 1000));
        assert!(others_have_accounts(LAPTOP, 0));
        let directory_only = "root:x:0:0:root:/root:/bin/bash\n";
        assert!(others_have_accounts(directory_only, 20_417));
        assert!(!others_have_accounts(directory_only, 0));
    }

    #[test]
    fn on_a_mac_a_home_counts_unless_it_is_ours_or_the_systems() {
        assert!(!others_have_homes(&[0, 501], 501, 501));
        assert!(others_have_homes(&[0, 501, 502], 501, 501));
    }

    #[test]
    fn on_windows_a_profile_counts_unless_it_is_ours_or_built_in() {
        let users = tempfile::tempdir().unwrap();
        for name in ["First", "Public", "default", "All Users"] {
            fs::create_dir(users.path().join(name)).unwrap();
        }
        fs::write(users.path().join("desktop.ini"), "").unwrap();
        let home = users.path().join("first");
        assert!(!others_have_windows_profiles(&home));
        fs::create_dir(users.path().join("Second")).unwrap();
        assert!(others_have_windows_profiles(&home));
    }
}
