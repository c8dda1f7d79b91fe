//! A command's environment. Only known variables are passed on, because any other may hold a
//! secret.

use std::{collections::BTreeMap, env, ffi::OsString};

use handoff_protocol::keys::secret_variables;

const INHERITED: &str = "HOME LOGNAME PATH SHELL TMPDIR TZ USER \
    ASDF_DATA_DIR CARGO_HOME CONDA_PREFIX DEVELOPER_DIR GOPATH GOROOT JAVA_HOME NVM_DIR PYENV_ROOT RUSTUP_HOME RUSTUP_TOOLCHAIN SDKROOT VOLTA_HOME \
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE \
    APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERPROFILE WINDIR";
/// Proxy variables, which are passed on unless they contain a password.
const PROXIES: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";
/// The variable that holds the daemon's `PATH`, to restore entries that a login shell's profile
/// drops.
pub const ORIGINAL_PATH: &str = "HANDOFF_PATH";

pub fn inherited(more: &[String]) -> BTreeMap<OsString, OsString> {
    let given = |name: &str| Some((OsString::from(name), env::var_os(name)?));
    let is_ours = |name: &&str| {
        name.starts_with("HANDOFF_") || secret_variables().into_iter().any(|secret| secret == *name)
    };
    let proxies = PROXIES
        .split(' ')
        .filter_map(given)
        .filter(|(_, value)| !value.to_string_lossy().contains('@'));
    let locale = if cfg!(target_os = "macos") {
        "en_US.UTF-8"
    } else {
        "C.UTF-8"
    };
    let fixed = [
        ("NO_COLOR", "1"),
        ("TERM", "dumb"),
        ("LANG", locale),
        ("LC_ALL", locale),
        ("PAGER", "cat"),
        ("GIT_PAGER", "cat"),
        ("GH_PAGER", "cat"),
        ("GIT_TERMINAL_PROMPT", "0"),
    ];
    (fixed
        .into_iter()
        .map(|(name, value)| (name.into(), value.into())))
    .chain(INHERITED.split_whitespace().filter_map(given))
    .chain(proxies)
    .chain(env::var_os("PATH").map(|path| (ORIGINAL_PATH.into(), path)))
    .chain(
        more.iter()
            .map(String::as_str)
            .filter(|name| !is_ours(name))
            .filter_map(given),
    )
    .collect()
}
