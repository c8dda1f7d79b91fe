//! Which files hold secrets, going by their names. They are neither attached nor shown to a chat.

use std::path::Path;

const CREDENTIAL_FOLDERS: [&str; 3] = [".ssh", ".gnupg", ".chatgpt-mcp"];
const KEY_EXTENSIONS: [&str; 9] = [
    "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx",
];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const CREDENTIAL_FILES: [&str; 8] = [
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    ".pgpass",
    ".pypirc",
    "_netrc",
    "credentials.json",
    "credentials.toml",
];
/// A word that marks an environment file as one to copy and fill in.
const TEMPLATE_WORDS: [&str; 7] = [
    "example", "sample", "template", "tmpl", "tpl", "dist", "schema",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    Key,
    Environment,
}

/// A path as a disk that ignores letter case would compare it, with `/` between its names.
pub fn folded(path: &Path) -> String {
    let path = path.to_string_lossy();
    let folded = match path.is_ascii() {
        true => path.to_ascii_lowercase(),
        false => path.to_uppercase().to_lowercase(),
    };
    match cfg!(windows) {
        true => folded.replace('\\', "/"),
        false => folded,
    }
}

pub fn is_in_credential_folder(folded: &str) -> bool {
    (folded.split('/')).any(|name| CREDENTIAL_FOLDERS.contains(&name))
}

/// Judges a file by its path in the workspace.
pub fn judge(relative: &Path) -> Option<Secret> {
    judge_folded(&folded(relative))
}

pub fn judge_folded(path: &str) -> Option<Secret> {
    let mut names = path.rsplit('/');
    let (name, folder) = (names.next().unwrap_or_default(), names.next());
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    if (name.starts_with(".env") || extension == Some("env"))
        && !(name.split(['.', '-', '_'])).any(|word| TEMPLATE_WORDS.contains(&word))
    {
        return Some(Secret::Environment);
    }
    // `id_rsa_work` is a key; `id_rsa.pub` and `id_rsa_parser.py` are not.
    let ssh_key = SSH_KEYS.iter().any(|key| name.starts_with(key))
        && extension.is_none_or(|extension| matches!(extension, "bak" | "old"));
    let is_key = ssh_key
        || extension.is_some_and(|extension| KEY_EXTENSIONS.contains(&extension))
        || CREDENTIAL_FILES.contains(&name)
        || (folder, name) == (Some(".aws"), "credentials")
        || is_in_credential_folder(path);
    is_key.then_some(Secret::Key)
}
