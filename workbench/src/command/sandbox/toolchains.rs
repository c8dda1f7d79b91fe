//! What a command may read outside its project: the system's programs, and the user's toolchains.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::Command,
};

use super::Access;
use crate::policy::View;

const SYSTEM: &str = "/bin /etc /lib /lib32 /lib64 /nix /opt /sbin /snap /sys/devices/system/cpu /usr /home/linuxbrew";
const MAC_SYSTEM: &str = "/Applications/Xcode.app /Library/Apple /Library/Developer /Library/Frameworks /Library/Java \
    /Library/Preferences/com.apple.dt.Xcode.plist /private/var/db/xcode_select_link \
    /System/Library /System/Cryptexes /System/Volumes/Preboot /private/etc /private/var/db/timezone /private/var/select";
const SYSTEM_SECRETS: &str = "/etc/gshadow /etc/gshadow- /etc/shadow /etc/shadow- /etc/ssh /etc/ssl/private /etc/sudoers.d /etc/NetworkManager /etc/wireguard";
const IN_HOME: &str = ".asdf .bun/bin .config/git/ignore .deno/bin .fnm .local/pipx .local/share/fnm .local/share/mise \
    .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools .nvm .pyenv .rbenv .rustup .sdkman .tool-versions .volta";
const CACHES_IN_HOME: &str = ".m2/repository go/pkg";
const FOLDER_VARIABLES: &str =
    "ASDF_DATA_DIR CONDA_PREFIX GOROOT JAVA_HOME NVM_DIR PYENV_ROOT RUSTUP_HOME VOLTA_HOME";

pub fn cargo_home(user_home: Option<&Path>) -> Option<PathBuf> {
    (env::var_os("CARGO_HOME").map(PathBuf::from)).or_else(|| Some(user_home?.join(".cargo")))
}

/// The selected Xcode on macOS. Apple's `git`, `cc` and `python3` are shims that start its tools.
fn selected_xcode() -> Option<PathBuf> {
    if !cfg!(target_os = "macos") {
        return None;
    }
    let named = Command::new("/usr/bin/xcode-select").arg("-p").output();
    let folder = String::from_utf8(named.ok()?.stdout).ok()?;
    Some(bundle_of(Path::new(folder.trim_end())).into())
}

/// The app bundle that contains a developer folder, because Xcode's tools load frameworks from
/// elsewhere in it.
fn bundle_of(folder: &Path) -> &Path {
    (folder.ancestors())
        .find(|above| above.extension().is_some_and(|ending| ending == "app"))
        .unwrap_or(folder)
}

pub fn rules(view: &View, user_home: Option<&Path>, network: bool) -> BTreeMap<PathBuf, Access> {
    let paths = |list: &'static str| list.split_whitespace().map(PathBuf::from);
    let in_home = |list| paths(list).filter_map(|name| Some(user_home?.join(name)));
    let programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let beside = programs
        .iter()
        .filter(|folder| folder.ends_with("bin"))
        .filter_map(|folder| folder.parent());
    let libraries = beside
        .filter(|prefix| Some(*prefix) != user_home)
        .flat_map(|prefix| ["lib", "libexec"].map(|name| prefix.join(name)));
    let cargo = cargo_home(user_home);
    let of_cargo = |list| paths(list).filter_map(|name| Some(cargo.as_ref()?.join(name)));

    let read = (paths(SYSTEM)
        .chain(paths(MAC_SYSTEM))
        .chain(in_home(IN_HOME)))
    .chain(
        FOLDER_VARIABLES
            .split(' ')
            .filter_map(env::var_os)
            .map(PathBuf::from),
    )
    .chain(libraries)
    .chain(selected_xcode())
    .chain(programs.iter().cloned())
    .chain(of_cargo("bin config config.toml"))
    .chain(
        Path::new("/etc/resolv.conf")
            .canonicalize()
            .ok()
            .filter(|_| network),
    )
    .chain(view.settings.workbench.readable.iter().cloned());
    let caches = in_home(CACHES_IN_HOME).chain(of_cargo("git registry"));
    let wanted: BTreeMap<_, _> = (read.map(|path| (path, Access::Read)))
        .chain(caches.map(|path| (path, Access::Cache)))
        // Cargo's home must be writable for its lock files, but it holds credentials, so it starts
        // empty.
        .chain(cargo.iter().map(|path| (path.clone(), Access::Blank)))
        .collect();

    let real_home = user_home.and_then(|home| home.canonicalize().ok());
    let mut rules = BTreeMap::new();
    for (path, access) in wanted {
        let is_plain = path.is_absolute() && !path.iter().any(|name| name == "..");
        let Some(real) = path.canonicalize().ok().filter(|_| is_plain) else {
            continue;
        };
        // Never expose a root, a private folder, `/tmp`, `/` or a home folder this way. A toolchain
        // inside a root follows the project's rules.
        let is_barred = view
            .roots
            .iter()
            .chain(&view.guard.private)
            .any(|barred| real.starts_with(barred))
            && !path.ends_with(".config/git/ignore")
            || real == Path::new("/tmp")
            || real.parent().is_none()
            || real_home
                .as_ref()
                .is_some_and(|home| *home == real || home.parent() == Some(&real));
        let is_covered = access == Access::Read && is_readable(&rules, &path);
        if !is_barred && !is_covered {
            rules.insert(path, access);
        }
    }
    let secrets = (paths(SYSTEM_SECRETS)
        .chain(view.roots.iter().chain(&view.guard.private).cloned()))
    .chain(real_home);
    for secret in secrets.filter(|secret| secret.exists() && !secret.is_symlink()) {
        if is_readable(&rules, &secret) {
            let is_folder = secret.is_dir();
            rules.insert(secret, Access::Hidden { is_folder });
        }
    }
    rules
}

fn is_readable(rules: &BTreeMap<PathBuf, Access>, path: &Path) -> bool {
    matches!(
        path.ancestors().find_map(|above| rules.get(above)),
        Some(Access::Read | Access::Cache)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_of_the_selected_xcode_is_readable() {
        let beta = Path::new("/Volumes/Tools/Xcode-26.1 beta.app");
        assert_eq!(bundle_of(&beta.join("Contents/Developer")), beta);
        let tools = Path::new("/Library/Developer/CommandLineTools");
        assert_eq!(bundle_of(tools), tools);
    }
}
