//! The local API's token, the connector's secret, and the keys that the user gives for other
//! services. A call that reaches the keyring blocks, for some seconds at most.

mod key_store;
mod keychain;
pub mod masking;
pub mod secret_files;
#[cfg(test)]
mod tests;
mod vault;

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, bail, ensure};
use handoff_protocol::keys::KeyName;
use handoff_settings::Home;
use strum::IntoEnumIterator;

use self::vault::{Keyring, OsKeyring, Record};
pub use self::{key_store::KeyStore, masking::KnownSecrets, vault::Place};

const SECRET_BYTES: usize = 32;
pub const LONGEST_KEY: usize = 4096;

pub fn generate() -> String {
    hex::encode(rand::random::<[u8; SECRET_BYTES]>())
}

fn is_secret(text: &str) -> bool {
    text.len() == 2 * SECRET_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn os_keyring(use_keyring: bool) -> Option<&'static dyn Keyring> {
    use_keyring.then_some(match cfg!(target_os = "macos") {
        true => &keychain::KEYCHAIN as &dyn Keyring,
        false => &OsKeyring,
    })
}

fn secret_file(home: &Home) -> PathBuf {
    home.root().join("connector-secret")
}

/// The local API's token. A damaged one is replaced, which is safe because clients read it from the
/// file.
pub fn local_token(home: &Home) -> anyhow::Result<String> {
    if let Some(token) = vault::read(&home.token())?.filter(|token| is_secret(token)) {
        return Ok(token);
    }
    let token = generate();
    vault::write(home, &home.token(), &token)?;
    Ok(token)
}

/// The connector's secret. The user has given it to ChatGPT, so it is never replaced automatically.
pub fn connector_secret(home: &Home, use_keyring: bool) -> anyhow::Result<String> {
    connector_secret_in(home, os_keyring(use_keyring))
}

fn connector_secret_in(home: &Home, keyring: Option<&dyn Keyring>) -> anyhow::Result<String> {
    const START_OVER: &str = "run `handoff rotate-secret`, and give ChatGPT the new connector URL";
    let Some(record) = Record::at(&secret_file(home))? else {
        return new_connector_secret_in(home, keyring);
    };
    let secret = (record.open(&secret_file(home), keyring))
        .map_err(|cause| anyhow!("the connector's secret {cause}; or {START_OVER}"))?;
    if !is_secret(&secret) {
        bail!("the connector's stored secret is damaged; {START_OVER}");
    }
    Ok(secret)
}

pub fn new_connector_secret(home: &Home, use_keyring: bool) -> anyhow::Result<String> {
    new_connector_secret_in(home, os_keyring(use_keyring))
}

fn new_connector_secret_in(home: &Home, keyring: Option<&dyn Keyring>) -> anyhow::Result<String> {
    let secret = generate();
    vault::keep(home, &secret_file(home), &secret, keyring)?;
    Ok(secret)
}

/// The key in this process's environment, which wins over a stored one.
pub fn key_in_environment(name: KeyName) -> Option<String> {
    let key = env::var(name.variable()).ok()?;
    Some(key.trim().to_owned()).filter(|key| !key.is_empty())
}

fn open_key(
    record: &Record,
    file: &Path,
    keyring: Option<&dyn Keyring>,
    name: KeyName,
) -> anyhow::Result<String> {
    (record.open(file, keyring))
        .map_err(|cause| anyhow!("the {name} key {cause}; or run `handoff key set {name}` again"))
}

/// Where the stored key is, if there is one. Never asks the keyring.
pub fn key_place(home: &Home, name: KeyName) -> anyhow::Result<Option<Place>> {
    Ok(Record::at(&home.key_file(name))?.map(|record| record.place()))
}

/// Trims and validates a key that was pasted or piped.
pub fn checked_key(key: &str) -> anyhow::Result<&str> {
    let key = vault::trimmed(key);
    ensure!(!key.is_empty(), "The key is empty; nothing was changed");
    ensure!(
        key.len() <= LONGEST_KEY,
        "That is too long for a key, at over {LONGEST_KEY} bytes; give the key alone"
    );
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()) && !key.starts_with(vault::IN_KEYRING),
        "A key is one word of plain letters, digits and signs; give it alone, without any command around it"
    );
    Ok(key)
}

/// Stores a key. A running daemon picks it up by itself.
pub fn set_key(home: &Home, use_keyring: bool, name: KeyName, key: &str) -> anyhow::Result<Place> {
    let key = checked_key(key)?;
    vault::keep(home, &home.key_file(name), key, os_keyring(use_keyring))
}

/// Whether there was one to remove.
pub fn remove_key(home: &Home, name: KeyName) -> anyhow::Result<bool> {
    vault::discard(&home.key_file(name), &OsKeyring)
}

/// Removes every keyring entry and secret file of this home. After a failure, the files that name
/// the entries left are still there, so it can be run again.
pub fn purge(home: &Home) -> anyhow::Result<()> {
    purge_in(home, &OsKeyring)
}

fn purge_in(home: &Home, keyring: &dyn Keyring) -> anyhow::Result<()> {
    let keys = KeyName::iter().map(|name| home.key_file(name));
    let files = keys.chain([secret_file(home), home.token()]);
    let outcomes: Vec<_> = files.map(|file| vault::discard(&file, keyring)).collect();
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop))
}
