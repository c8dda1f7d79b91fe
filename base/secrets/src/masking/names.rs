//! Which names hold a credential, such as `DB_PASSWORD`, `clientSecret` and `client-key-data`.

use super::{
    search::{Scan, ahead, behind},
    words::{self, is_listed},
};

/// Every credential's name contains one of these keywords.
pub(super) const KEYWORDS: [&str; 12] = [
    "pass", "pw", "psk", "secret", "token", "key", "auth", "cred", "salt", "pepper", "mnemonic",
    "_pat",
];
const LONGEST_NAME: usize = 100;

/// Suffixes that only say which credential is meant, or its format.
const QUALIFIERS: &str = "again b base bytes ci confirm confirmation current data dev development \
    enc encrypted hex live local new old plain prod production repeat stage staging str string \
    test text v value";
/// Suffixes of names whose value describes a credential, or is random but not secret.
const DESCRIPTORS: &str = "account addr address alg algorithm alphabet arn cert certificate chars \
    checksum class commit digest dir domain endpoint etag file fingerprint format guid hash hashed \
    header host id identifier ids image integrity label len length md method name nonce oid path \
    pattern prefix pub public ref regex rev revision sha sig signature sum thumbprint type uid uri \
    url user username uuid version";
/// Words before `key` or `token` that make it a credential whatever it looks like.
const CREDENTIAL_KEYS: &str = "access account admin api app auth bearer bot client consumer \
    deploy encryption hmac jwt license master oauth preshared private refresh server service \
    session shared signing subscription vault webhook";
/// Words that make a key or token public, or no credential at all.
const OTHER_KEYS: &str = "backward cache cancellation change continuation foreign forward gpg host \
    idempotency lock next object request websocket \
    page partition primary pub public publishable row site sort translation verifying";

/// How much a value must look like a credential to be taken for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// People choose passwords, so any word may be one.
    Word,
    /// The value must mix letters with a digit or a symbol.
    Mixed,
    /// Parsers have "tokens" too, so the value must look generated.
    Generated,
    /// The name says little, so the value must be long and random.
    Random,
}

pub(super) struct Name<'a> {
    pub text: &'a str,
    pub kind: &'static str,
    pub needs: Evidence,
}

impl Name<'_> {
    /// As an environment variable is written.
    pub fn is_uppercase(&self) -> bool {
        !self.text.contains(char::is_lowercase)
    }

    /// Whether its value is expected to be several words.
    pub fn is_of_phrase(&self) -> bool {
        let name = self.text.to_lowercase();
        name.ends_with("phrase") || name.ends_with("mnemonic")
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.')
}

pub(super) fn find<'a>(scan: &Scan<'a>) -> Vec<Name<'a>> {
    let (mut names, mut done) = (Vec::new(), 0);
    for &at in &scan.keywords {
        if at < done {
            continue;
        }
        let (left, right) = (
            behind(scan.text, at, LONGEST_NAME),
            ahead(scan.text, at, LONGEST_NAME),
        );
        let start = at - (left.len() - left.trim_end_matches(is_in_name).len());
        done = at + right.len() - right.trim_start_matches(is_in_name).len();
        let text = scan.text[start..done].trim_matches(['-', '.']);
        // A variant or a type, as in `Label::Secret => "derived"`.
        let is_type = scan.text[..start].ends_with("::") || scan.text[done..].starts_with(" => ");
        let is_capitalised =
            text.starts_with(char::is_uppercase) && text.contains(char::is_lowercase);
        if done - start < LONGEST_NAME
            && !(is_type && is_capitalised)
            && let Some((kind, needs)) = judge(text)
        {
            names.push(Name { text, kind, needs });
        }
    }
    names
}

fn meaningful_words(name: &str) -> Vec<String> {
    let words = words::split(name).into_iter();
    let words = words.filter(|word| !word.starts_with(char::is_numeric));
    let mut words: Vec<_> = words.map(str::to_ascii_lowercase).collect();
    while words.pop_if(|last| is_listed(QUALIFIERS, last)).is_some() {}
    words
}

pub(super) fn is_descriptor(name: &str) -> bool {
    (meaningful_words(name).last()).is_some_and(|last| is_listed(DESCRIPTORS, last))
}

fn judge(name: &str) -> Option<(&'static str, Evidence)> {
    let words = meaningful_words(name);
    let (last, earlier) = words.split_last()?;
    let previous = earlier.last().map_or("", String::as_str);
    // Vault's name for a role's password.
    if (previous, last.as_str()) == ("secret", "id") {
        return Some(("secret", Evidence::Random));
    }
    if is_listed(DESCRIPTORS, last) || words.iter().any(|word| is_listed("pub public", word)) {
        return None;
    }
    if let Some(judged) = judge_word(previous, last) {
        return Some(judged);
    }
    if let Some((kind, needs)) = (last.strip_suffix('s')).and_then(|one| judge_word(previous, one))
    {
        return Some((kind, needs.max(Evidence::Generated)));
    }
    // As in `PASSWORD_REPLICA` and `secrets.stripe`.
    let inner = earlier.iter().find_map(|word| {
        let word = word.strip_suffix('s').unwrap_or(word);
        is_listed("password secret token apikey credential", word).then(|| judge_word("", word))?
    });
    inner.map(|(kind, needs)| match needs {
        Evidence::Word if name.contains(char::is_lowercase) => (kind, Evidence::Random),
        Evidence::Word => (kind, Evidence::Generated),
        _ => (kind, Evidence::Random),
    })
}

fn judge_word(previous: &str, word: &str) -> Option<(&'static str, Evidence)> {
    let ends_in = |endings: &str| endings.split(' ').any(|ending| word.ends_with(ending));
    // `api_key` and `apikey` are one name.
    let before = |ending: &str| match word.strip_suffix(ending)? {
        "" => Some(previous),
        joined => Some(joined),
    };
    Some(match (before("key"), before("token")) {
        _ if ends_in("password passwd passphrase") || is_listed("pwd mnemonic authtok", word) => {
            ("password", Evidence::Word)
        }
        _ if is_listed(
            "requirepass masterauth rootpw bindpw sshpass storepass keypass",
            word,
        ) =>
        {
            ("password", Evidence::Word)
        }
        _ if before("pass")
            .is_some_and(|of| is_listed("admin auth db ftp mail root smtp user", of)) =>
        {
            ("password", Evidence::Word)
        }
        _ if matches!(
            (previous, word),
            ("pass", "phrase" | "word") | ("bind", "credential")
        ) =>
        {
            ("password", Evidence::Word)
        }
        _ if is_listed("pass pw psk passcode", word) => ("password", Evidence::Mixed),
        _ if ends_in("secret") => ("secret", Evidence::Word),
        (Some("secret"), _) | (_, Some("secret")) => ("secret", Evidence::Word),
        (Some(other), _) | (_, Some(other)) if is_listed(OTHER_KEYS, other) => return None,
        (Some(sort), _) if is_listed(CREDENTIAL_KEYS, sort) => ("key", Evidence::Mixed),
        (Some(_), _) if word == "key" => ("key", Evidence::Random),
        (_, Some(sort)) if is_listed(CREDENTIAL_KEYS, sort) => ("token", Evidence::Mixed),
        (_, Some(_)) => ("token", Evidence::Generated),
        _ if is_listed("auth oauth authorization credential creds pepper", word) => {
            ("secret", Evidence::Generated)
        }
        _ if word == "pat" && !previous.is_empty() => ("token", Evidence::Random),
        _ if ends_in("salt") => ("secret", Evidence::Generated),
        _ => return None,
    })
}
