//! Which files hold secrets, going by their names. They are neither attached nor shown to a chat.

use std::{io::Read, path::Path};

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
/// How the labels of PEM blocks that hold no secret end.
const PUBLIC_LABELS: [&str; 6] = [
    "CERTIFICATE",
    "CERTIFICATE REQUEST",
    "CRL",
    "PARAMETERS",
    "PUBLIC KEY",
    "PUBLIC KEY BLOCK",
];
/// A bundle of every public authority's certificate takes about 1 MB.
const MAX_PUBLIC_BYTES: u64 = 4 << 20;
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

/// Whether the name of a key file is also given to certificates and public keys.
pub fn may_be_public(folded: &str) -> bool {
    [".pem", ".key"].iter().any(|end| folded.ends_with(end)) && !is_in_credential_folder(folded)
}

/// Whether a file has PEM blocks, and all of them are certificates, public keys or the like.
pub fn holds_only_public_keys(file: impl Read) -> bool {
    let mut bytes = Vec::new();
    let read = file.take(MAX_PUBLIC_BYTES).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let is_public = |block: &str| {
        let label = block.split('-').next().unwrap_or_default();
        PUBLIC_LABELS.iter().any(|public| label.ends_with(public))
    };
    let mut blocks = text.split("-----BEGIN ").skip(1).peekable();
    read.is_ok_and(|count| (count as u64) < MAX_PUBLIC_BYTES)
        && blocks.peek().is_some()
        && blocks.all(is_public)
        // `openssl pkey -text` prints a key's numbers outside any block.
        && !text.contains("Private-Key:")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pem_file_is_public_only_if_all_its_blocks_are() {
        let block = |label| format!("-----BEGIN {label}-----\r\nAAAA\r\n-----END {label}-----\r\n");
        let certificate = block("CERTIFICATE");
        for (text, expected) in [
            (
                format!("\u{feff}# Root\n{certificate}\n{certificate}"),
                true,
            ),
            (block("RSA PUBLIC KEY") + &block("X509 CRL"), true),
            (block("PGP PUBLIC KEY BLOCK"), true),
            (certificate.clone() + &block("PRIVATE KEY"), false),
            (block("EC PARAMETERS") + &block("EC PRIVATE KEY"), false),
            (block("OpenVPN Static key V1"), false),
            (format!("Private-Key: (2048 bit)\n{certificate}"), false),
            ("0123456789abcdef".into(), false),
        ] {
            assert_eq!(holds_only_public_keys(text.as_bytes()), expected, "{text}");
        }
        assert!(may_be_public("tls/ca.pem") && !may_be_public(".ssh/ca.pem"));
    }
}
