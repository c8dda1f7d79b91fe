use std::{
    collections::HashMap,
    fs,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use anyhow::Context;
use handoff_protocol::Reason;
use tempfile::TempDir;

use super::*;

#[derive(Default)]
struct Synthetic {
    entries: Mutex<HashMap<String, String>>,
    locked: AtomicBool,
    asked: AtomicUsize,
}

impl Synthetic {
    fn locked() -> Self {
        Self {
            locked: true.into(),
            ..Self::default()
        }
    }

    fn open(&self) -> anyhow::Result<std::sync::MutexGuard<'_, HashMap<String, String>>> {
        self.asked.fetch_add(1, SeqCst);
        ensure!(!self.locked.load(SeqCst), "locked");
        Ok(self.entries.lock().unwrap())
    }
}

impl Keyring for Synthetic {
    fn fetch(&self, account: &str, _file: &Path) -> anyhow::Result<String> {
        self.open()?.get(account).cloned().context("no entry")
    }

    fn store(&self, account: &str, secret: &str) -> anyhow::Result<()> {
        self.open()?.insert(account.into(), secret.into());
        Ok(())
    }

    fn delete(&self, account: &str) -> anyhow::Result<()> {
        self.open()?.remove(account);
        Ok(())
    }
}

fn new_home() -> (TempDir, Home) {
    let folder = TempDir::new().unwrap();
    let home = Home::new(folder.path().join("home"));
    (folder, home)
}

#[cfg(unix)]
#[test]
fn the_token_is_made_once_and_kept_private() {
    use std::os::unix::fs::PermissionsExt;
    let (_folder, home) = new_home();
    let mode = || fs::metadata(home.token()).unwrap().permissions().mode() & 0o777;
    let token = local_token(&home).unwrap();
    assert_eq!((token.len(), mode()), (64, 0o600));
    fs::set_permissions(home.token(), fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(local_token(&home).unwrap(), token);
    assert_eq!(mode(), 0o600);
    fs::write(home.token(), "").unwrap();
    let replaced = local_token(&home).unwrap();
    assert!(is_secret(&replaced) && replaced != token);
}

#[test]
fn a_secret_in_the_keyring_is_never_replaced_for_want_of_the_keyring() {
    let ((_folder, home), (_other_folder, other)) = (new_home(), new_home());
    let keyring = Synthetic::default();
    let secret = connector_secret_in(&home, Some(&keyring)).unwrap();
    assert_ne!(connector_secret_in(&other, Some(&keyring)).unwrap(), secret);
    let record = fs::read_to_string(secret_file(&home)).unwrap();
    assert!(!record.contains(&secret));
    for (attempt, cause) in [
        (
            connector_secret_in(&home, Some(&Synthetic::locked())),
            "(locked)",
        ),
        (
            connector_secret_in(&home, Some(&Synthetic::default())),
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
    let secret = connector_secret_in(&home, Some(&Synthetic::locked())).unwrap();
    let later = connector_secret_in(&home, Some(&Synthetic::default()));
    assert_eq!(later.unwrap(), secret);
    fs::write(secret_file(&home), "short").unwrap();
    let error = connector_secret(&home, false).unwrap_err().to_string();
    assert!(error.contains("is damaged; run `handoff rotate-secret`"));
}

#[test]
fn a_purge_leaves_nothing_and_can_be_repeated_once_the_keyring_is_open() {
    let (_folder, home) = new_home();
    let keyring = Synthetic::default();
    local_token(&home).unwrap();
    for _ in 0..2 {
        new_connector_secret_in(&home, Some(&keyring)).unwrap();
        vault::keep(&home, &home.key_file(KeyName::Api), "key", Some(&keyring)).unwrap();
    }
    set_key(&home, false, KeyName::Ngrok, "key").unwrap();
    assert_eq!(keyring.open().unwrap().len(), 2);
    let files = || {
        let entries = fs::read_dir(home.root()).unwrap();
        (entries.filter(|entry| entry.as_ref().unwrap().path().is_file())).count()
    };

    let error = purge_in(&home, &Synthetic::locked()).unwrap_err();
    assert!(error.to_string().contains("unlock it"));
    assert_eq!(files(), 2);
    purge_in(&home, &keyring).unwrap();
    assert_eq!((files(), keyring.open().unwrap().len()), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn the_keyring_is_asked_once_for_each_key_and_seldom_while_locked() {
    let (_folder, home) = new_home();
    let keyring: &Synthetic = Box::leak(Box::default());
    let (name, store) = (
        KeyName::Cloudflared,
        KeyStore::with(home.clone(), Some(keyring)),
    );
    let set = |key| vault::keep(&home, &home.key_file(name), key, Some(keyring)).unwrap();
    let thrice = async || {
        keyring.asked.store(0, SeqCst);
        let _ = (store.key(name).await, store.key(name).await);
        let key = store.key(name).await.map_err(|problem| problem.reason);
        (key, keyring.asked.load(SeqCst))
    };
    assert_eq!(thrice().await, (Ok(None), 0));
    set("first");
    assert_eq!(thrice().await, (Ok(Some("first".into())), 1));
    set("second");
    keyring.locked.store(true, SeqCst);
    assert_eq!(thrice().await, (Err(Reason::TunnelDown), 1));
    keyring.locked.store(false, SeqCst);
    tokio::time::advance(key_store::REFUSAL_LASTS).await;
    assert_eq!(thrice().await, (Ok(Some("second".into())), 1));
}
