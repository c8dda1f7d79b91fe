//! Where a secret is kept: a private file holds either the secret or the name of its keyring entry.

use std::{fs, io, path::Path, sync::mpsc, thread, time::Duration};

use anyhow::{Context, anyhow, bail};
use handoff_settings::{Home, write_private};

pub(super) const IN_KEYRING: &str = "keyring:";
const SERVICE: &str = "handoff-connector";
/// A locked keyring waits for the user, who may be away.
const KEYRING_DEADLINE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    Keyring,
    File,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Record {
    Secret(String),
    Entry(String),
}

impl Record {
    pub fn at(path: &Path) -> anyhow::Result<Option<Self>> {
        Ok(read(path)?.map(|text| match text.strip_prefix(IN_KEYRING) {
            Some(account) => Self::Entry(account.into()),
            None => Self::Secret(text),
        }))
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Secret(_) => Place::File,
            Self::Entry(_) => Place::Keyring,
        }
    }

    /// Returns the secret. An error's text continues the secret's name, as in "the key is in …".
    pub fn open(&self, file: &Path, keyring: Option<&dyn Keyring>) -> anyhow::Result<String> {
        match (self, keyring) {
            (Self::Secret(secret), _) => Ok(secret.clone()),
            (Self::Entry(account), Some(keyring)) => {
                keyring.fetch(account, file).map_err(|error| {
                    anyhow!(
                        "is in the OS keyring, which did not give it ({error}). {}",
                        keyring.remedy()
                    )
                })
            }
            (Self::Entry(_), None) => bail!(
                "is in the OS keyring, but daemon.keyring (HANDOFF_KEYRING) is off. Turn it on"
            ),
        }
    }
}

/// Stores a secret. Each value gets a new keyring entry, so that a single write of the file
/// switches from the old value to the new.
pub(super) fn keep(
    home: &Home,
    path: &Path,
    secret: &str,
    keyring: Option<&dyn Keyring>,
) -> anyhow::Result<Place> {
    let old = Record::at(path)?;
    let account = format!("{}#{:08x}", path.display(), rand::random::<u32>());
    let keeper = keyring.filter(|keyring| {
        (keyring.store(&account, secret))
            .inspect_err(|error| tracing::info!(%error, "no keyring; using a private file"))
            .is_ok()
    });
    let Some(keyring) = keeper else {
        return write(home, path, secret).map(|()| Place::File);
    };
    let written = write(home, path, &format!("{IN_KEYRING}{account}"));
    let unused = match written {
        Ok(()) => old,
        Err(_) => Some(Record::Entry(account)),
    };
    if let Some(Record::Entry(account)) = unused
        && let Err(error) = keyring.delete(&account)
    {
        tracing::warn!(%error, "an unused entry stays in the keyring");
    }
    written.map(|()| Place::Keyring)
}

/// Whether there was anything to discard.
pub(super) fn discard(path: &Path, keyring: &dyn Keyring) -> anyhow::Result<bool> {
    let Some(record) = Record::at(path)? else {
        return Ok(false);
    };
    let shown = path.display();
    if let Record::Entry(account) = record {
        keyring.delete(&account).map_err(|error| {
            anyhow!(
                "The OS keyring did not remove the entry that {shown} names ({error}); \
                 unlock it, and run this again from your desktop session"
            )
        })?;
    }
    fs::remove_file(path).with_context(|| format!("Cannot remove {shown}; check its owner"))?;
    Ok(true)
}

pub(super) fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

pub(super) fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read(path).and_then(|bytes| make_private(path).map(|()| bytes)) {
        Ok(bytes) => Ok(Some(
            trimmed(&handoff_protocol::text::decode(&bytes).text).into(),
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => bail!("cannot read {}: {error}; check its owner", path.display()),
    }
}

/// Restores the owner-only mode, which a copy or a restore may have lost.
#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match fs::metadata(path)?.permissions().mode() & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(path, fs::Permissions::from_mode(0o600)),
    }
}

/// On Windows a file inherits the access list of the user's profile.
#[cfg(not(unix))]
fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(super) fn write(home: &Home, path: &Path, text: &str) -> anyhow::Result<()> {
    let written = (home.create()).and_then(|()| write_private(path, text.as_bytes()));
    let path = path.display();
    written.map_err(|error| anyhow!("cannot write {path}: {error}; check the disk and the folder"))
}

pub(super) trait Keyring: Sync {
    /// `file` is the private file that names the keyring account.
    fn fetch(&self, account: &str, file: &Path) -> anyhow::Result<String>;
    /// What the user can do when a fetch fails.
    fn remedy(&self) -> &'static str {
        "Unlock the keyring, run `handoff stop`, and start Handoff from your desktop session"
    }
    fn store(&self, account: &str, secret: &str) -> anyhow::Result<()>;
    /// An entry that is not there is no error.
    fn delete(&self, account: &str) -> anyhow::Result<()>;
}

/// Blocks for as long as the keyring waits for a person.
pub(super) fn with_entry<T>(
    account: &str,
    call: impl FnOnce(keyring::Entry) -> keyring::Result<T>,
) -> anyhow::Result<T> {
    match keyring::Entry::store_status() {
        Ok(()) => (keyring::Entry::new(SERVICE, account).and_then(call))
            .map_err(|error| anyhow!("{error}")),
        Err(cause) => Err(anyhow!("{cause}")),
    }
}

pub(super) struct OsKeyring;

impl OsKeyring {
    /// The call cannot be cancelled, so it gets a thread that can be left behind.
    fn call<T: Send + 'static>(
        account: &str,
        call: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let account = account.to_owned();
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let _ = sender.send(with_entry(&account, call));
        })?;
        let answer = receiver.recv_timeout(KEYRING_DEADLINE);
        answer.with_context(|| format!("no answer in {} seconds", KEYRING_DEADLINE.as_secs()))?
    }
}

impl Keyring for OsKeyring {
    fn fetch(&self, account: &str, _file: &Path) -> anyhow::Result<String> {
        Self::call(account, |entry| entry.get_password())
    }

    fn store(&self, account: &str, secret: &str) -> anyhow::Result<()> {
        let secret = secret.to_owned();
        Self::call(account, move |entry| entry.set_password(&secret))
    }

    fn delete(&self, account: &str) -> anyhow::Result<()> {
        Self::call(account, |entry| match entry.delete_credential() {
            Err(keyring::Error::NoEntry) => Ok(()),
            outcome => outcome,
        })
    }
}
