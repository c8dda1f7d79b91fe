//! The Mac's Keychain. An item belongs to one build of an unsigned program, so each upgrade would
//! raise a password dialog. Handoff therefore stores nothing new there, and moves an existing item
//! to its private file when it is first read.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex, OnceLock, PoisonError, mpsc},
    thread,
    time::Duration,
};

use anyhow::{anyhow, bail};
use handoff_settings::write_private;

use super::vault::{self, Keyring, OsKeyring, Record};

/// The Keychain answers well within this unless it shows its dialog.
const WITHOUT_DIALOG: Duration = Duration::from_secs(2);

/// Empty while the dialog is up.
type Answer = Arc<OnceLock<Result<String, String>>>;

pub(super) static KEYCHAIN: Keychain =
    Keychain::reading_with(|account| vault::with_entry(account, |entry| entry.get_password()));

pub(super) struct Keychain {
    /// Blocks until the user has answered.
    read: fn(&str) -> anyhow::Result<String>,
    /// The requests by account, so that a process raises only one dialog for each account.
    asked: Mutex<BTreeMap<String, Answer>>,
}

impl Keychain {
    pub const fn reading_with(read: fn(&str) -> anyhow::Result<String>) -> Self {
        Self {
            read,
            asked: Mutex::new(BTreeMap::new()),
        }
    }

    /// Asks on a thread that outlives the wait, so that a late Allow still takes effect.
    fn ask(&self, account: &str, file: &Path) -> Answer {
        let (answer, (done, is_done)) = (Answer::default(), mpsc::channel::<()>());
        let (read, slot) = (self.read, answer.clone());
        let (account, file) = (account.to_owned(), file.to_owned());
        thread::spawn(move || {
            let secret = read(&account).map_err(|error| error.to_string());
            let _ = slot.set(secret.clone());
            // The user may have replaced or removed it meanwhile. The item is not deleted, as that
            // would raise the dialog again.
            if let Ok(secret) = secret
                && Record::at(&file).is_ok_and(|now| now == Some(Record::Entry(account)))
                && let Err(error) = write_private(&file, secret.as_bytes())
            {
                tracing::warn!(%error, "a secret stays in the Keychain");
            }
            drop(done);
        });
        let _ = is_done.recv_timeout(WITHOUT_DIALOG);
        answer
    }
}

impl Keyring for Keychain {
    fn fetch(&self, account: &str, file: &Path) -> anyhow::Result<String> {
        let mut asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = (asked.entry(account.into())).or_insert_with(|| self.ask(account, file));
        match answer.get() {
            Some(answer) => answer.clone().map_err(|error| anyhow!(error)),
            None => bail!("its dialog is waiting for you"),
        }
    }

    fn remedy(&self) -> &'static str {
        "Type your Mac's password in the Keychain's dialog and press Allow; it is asked this once, \
         and no later upgrade asks. If no dialog is up, run `handoff stop`, and start Handoff from \
         your desktop session"
    }

    fn store(&self, _account: &str, _secret: &str) -> anyhow::Result<()> {
        bail!("the Keychain would ask for a password after each upgrade")
    }

    fn delete(&self, account: &str) -> anyhow::Result<()> {
        OsKeyring.delete(account)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        sync::atomic::{AtomicUsize, Ordering::SeqCst},
    };

    use handoff_settings::Home;

    use super::*;
    use crate::{connector_secret_in, generate, secret_file};

    /// With the connector's secret in the Keychain.
    fn older_home() -> (tempfile::TempDir, Home) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        fs::write(secret_file(&home), "keyring:account").unwrap();
        (folder, home)
    }

    #[test]
    fn a_new_secret_is_read_by_any_later_build() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::new(folder.path());
        let builds = [(); 2].map(|()| Keychain::reading_with(|_| panic!("a dialog")));
        let [first, second] = builds.map(|build| connector_secret_in(&home, Some(&build)).unwrap());
        assert_eq!(first, second);
    }

    #[test]
    fn an_old_item_takes_one_dialog_and_a_late_allow_moves_it_for_good() {
        static ALLOWED: OnceLock<String> = OnceLock::new();
        static DIALOGS: AtomicUsize = AtomicUsize::new(0);
        let keychain = Keychain::reading_with(|_| {
            DIALOGS.fetch_add(1, SeqCst);
            Ok(ALLOWED.wait().clone())
        });
        let (_folder, home) = older_home();
        for _ in 0..3 {
            let error = connector_secret_in(&home, Some(&keychain)).unwrap_err();
            assert!(error.to_string().contains("press Allow"), "{error}");
        }
        let secret = ALLOWED.get_or_init(generate);
        while fs::read_to_string(secret_file(&home)).unwrap() != *secret {
            thread::yield_now();
        }
        let next_build = Keychain::reading_with(|_| panic!("a dialog"));
        assert_eq!(
            connector_secret_in(&home, Some(&next_build)).unwrap(),
            *secret
        );
        assert_eq!(DIALOGS.load(SeqCst), 1);
    }

    #[test]
    fn a_denial_loses_nothing_and_raises_no_second_dialog() {
        static DIALOGS: AtomicUsize = AtomicUsize::new(0);
        let keychain = Keychain::reading_with(|_| {
            DIALOGS.fetch_add(1, SeqCst);
            bail!("denied")
        });
        let (_folder, home) = older_home();
        for _ in 0..2 {
            let error = connector_secret_in(&home, Some(&keychain)).unwrap_err();
            assert!(error.to_string().contains("run `handoff stop`"), "{error}");
        }
        let kept = fs::read_to_string(secret_file(&home)).unwrap();
        assert_eq!(
            (kept.as_str(), DIALOGS.load(SeqCst)),
            ("keyring:account", 1)
        );
    }
}
