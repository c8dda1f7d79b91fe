//! The local API's token and the connector's secret.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path, sync::mpsc, thread, time::Duration};

use anyhow::{Context, anyhow, bail};
use handoff_protocol::{Home, write_private};

const SECRET_BYTES: usize = 32;
/// Holds the connector's secret, or [`IN_KEYRING`] and the name of its entry.
const RECORD: &str = "connector-secret";
const IN_KEYRING: &str = "keyring:";
const SERVICE: &str = "handoff-connector";
/// A locked keyring waits for a person, who may not be there.
const KEYRING_DEADLINE: Duration = Duration::from_secs(8);

fn generate() -> String {
    hex::encode(rand::random::<[u8; SECRET_BYTES]>())
}

fn is_secret(text: &str) -> bool {
    text.len() == 2 * SECRET_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Makes the file private again if a copy or a restore has opened it up.
fn read(path: &Path) -> anyhow::Result<Option<String>> {
    let bytes = fs::read(path).and_then(|bytes| {
        if fs::metadata(path)?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
        }
        Ok(bytes)
    });
    match bytes {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).trim().into())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => bail!("cannot read {}: {error}; check its owner", path.display()),
    }
}

fn write(home: &Home, path: &Path, text: &str) -> anyhow::Result<()> {
    let written = (home.create()).and_then(|()| write_private(path, text.as_bytes()));
    let path = path.display();
    written.map_err(|error| anyhow!("cannot write {path}: {error}; check the disk and the folder"))
}

/// Clients read it from the file, so a damaged one is simply replaced.
pub fn local_token(home: &Home) -> anyhow::Result<String> {
    if let Some(token) = read(&home.token())?.filter(|token| is_secret(token)) {
        return Ok(token);
    }
    let token = generate();
    write(home, &home.token(), &token)?;
    Ok(token)
}

/// The user has given it to ChatGPT, so it is never replaced unasked. Blocks on the keyring.
pub fn connector_secret(home: &Home, use_keyring: bool) -> anyhow::Result<String> {
    connector_secret_in(home, use_keyring.then_some(&OsKeyring))
}

fn connector_secret_in(home: &Home, keyring: Option<&impl Keyring>) -> anyhow::Result<String> {
    let path = home.root().join(RECORD);
    let Some(record) = read(&path)? else {
        let secret = generate();
        let account = home.root().to_string_lossy();
        let record = match keyring.map(|keyring| keyring.store(&account, &secret)) {
            Some(Ok(())) => format!("{IN_KEYRING}{account}"),
            Some(Err(error)) => {
                tracing::info!(%error, "no keyring; the connector's secret goes in a private file");
                secret.clone()
            }
            None => secret.clone(),
        };
        write(home, &path, &record)?;
        return Ok(secret);
    };

    let start_over = format!(
        "delete {} to get a new secret, and give ChatGPT the new connector URL",
        path.display()
    );
    let secret = match (record.strip_prefix(IN_KEYRING), keyring) {
        (None, _) => record,
        (Some(account), Some(keyring)) => keyring.fetch(account).map_err(|error| {
            anyhow!(
                "the connector's secret is in the OS keyring, which did not give it ({error}). \
                 Unlock the keyring and start Handoff from your desktop session; or {start_over}"
            )
        })?,
        (Some(_), None) => bail!(
            "the connector's secret is in the OS keyring, but daemon.keyring (HANDOFF_KEYRING) is \
             off. Turn it on; or {start_over}"
        ),
    };
    if !is_secret(&secret) {
        bail!("the connector's stored secret is damaged; {start_over}");
    }
    Ok(secret)
}

trait Keyring {
    fn fetch(&self, account: &str) -> anyhow::Result<String>;
    fn store(&self, account: &str, secret: &str) -> anyhow::Result<()>;
}

struct OsKeyring;

impl OsKeyring {
    /// The call cannot be cancelled, so it gets a thread that can be left behind.
    fn call<T: Send + 'static>(
        account: &str,
        call: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let account = account.to_owned();
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let result = match keyring::Entry::store_status() {
                Ok(()) => (keyring::Entry::new(SERVICE, &account).and_then(call))
                    .map_err(|error| anyhow!("{error}")),
                Err(cause) => Err(anyhow!("{cause}")),
            };
            let _ = sender.send(result);
        })?;
        let answer = receiver.recv_timeout(KEYRING_DEADLINE);
        answer.with_context(|| format!("no answer in {} seconds", KEYRING_DEADLINE.as_secs()))?
    }
}

impl Keyring for OsKeyring {
    fn fetch(&self, account: &str) -> anyhow::Result<String> {
        Self::call(account, |entry| entry.get_password())
    }

    fn store(&self, account: &str, secret: &str) -> anyhow::Result<()> {
        let secret = secret.to_owned();
        Self::call(account, move |entry| entry.set_password(&secret))
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, collections::HashMap};

    use tempfile::TempDir;

    use super::*;

    #[derive(Default)]
    struct Working(RefCell<HashMap<String, String>>);

    impl Keyring for Working {
        fn fetch(&self, account: &str) -> anyhow::Result<String> {
            self.0.borrow().get(account).cloned().context("no entry")
        }

        fn store(&self, account: &str, secret: &str) -> anyhow::Result<()> {
            self.0.borrow_mut().insert(account.into(), secret.into());
            Ok(())
        }
    }

    struct Locked;

    impl Keyring for Locked {
        fn fetch(&self, _: &str) -> anyhow::Result<String> {
            bail!("locked")
        }

        fn store(&self, _: &str, _: &str) -> anyhow::Result<()> {
            bail!("locked")
        }
    }

    fn new_home() -> (TempDir, Home) {
        let folder = TempDir::new().unwrap();
        let home = Home::new(folder.path().join("home"));
        (folder, home)
    }

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn the_token_is_made_once_and_kept_private() {
        let (_folder, home) = new_home();
        let token = local_token(&home).unwrap();
        assert_eq!((token.len(), mode(&home.token())), (64, 0o600));
        fs::set_permissions(home.token(), fs::Permissions::from_mode(0o644)).unwrap();
        assert_eq!(local_token(&home).unwrap(), token);
        assert_eq!(mode(&home.token()), 0o600);
        fs::write(home.token(), "").unwrap();
        let replaced = local_token(&home).unwrap();
        assert!(is_secret(&replaced) && replaced != token);
    }

    #[test]
    fn a_secret_in_the_keyring_is_never_replaced_for_want_of_the_keyring() {
        let ((_folder, home), (_other_folder, other)) = (new_home(), new_home());
        let keyring = Working::default();
        let secret = connector_secret_in(&home, Some(&keyring)).unwrap();
        assert_ne!(connector_secret_in(&other, Some(&keyring)).unwrap(), secret);
        let record = fs::read_to_string(home.root().join(RECORD)).unwrap();
        assert!(!record.contains(&secret));
        for (attempt, cause) in [
            (connector_secret_in(&home, Some(&Locked)), "(locked)"),
            (
                connector_secret_in(&home, Some(&Working::default())),
                "(no entry)",
            ),
            (connector_secret(&home, false), "is off"),
        ] {
            assert!(attempt.unwrap_err().to_string().contains(cause), "{cause}");
        }
        assert_eq!(connector_secret_in(&home, Some(&keyring)).unwrap(), secret);
    }

    #[test]
    fn a_secret_in_a_file_stays_there_when_a_keyring_appears() {
        let (_folder, home) = new_home();
        let path = home.root().join(RECORD);
        let secret = connector_secret_in(&home, Some(&Locked)).unwrap();
        assert_eq!(mode(&path), 0o600);
        let later = connector_secret_in(&home, Some(&Working::default()));
        assert_eq!(later.unwrap(), secret);
        fs::write(&path, "short").unwrap();
        let error = connector_secret(&home, false).unwrap_err();
        assert!(error.to_string().contains("is damaged; delete "));
    }
}
