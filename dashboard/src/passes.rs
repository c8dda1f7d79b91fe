//! The dashboard's sign-ins. A one-time ticket is exchanged for a pass in two halves: a cookie,
//! which scripts cannot read, and a key in the page's storage, which other ports cannot read. Only
//! digests are stored.

use std::{fs, io, path::PathBuf, time::Duration};

use handoff_protocol::Timestamp;
use handoff_settings::write_private;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const TICKET_LIFE: Duration = Duration::from_secs(10 * 60);
pub const PASS_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_PASSES: usize = 32;

pub struct Pass {
    pub cookie: String,
    pub key: String,
}

#[derive(Serialize, Deserialize)]
struct Issued {
    port: u16,
    cookie: String,
    key: String,
    ends: Timestamp,
}

pub struct Passes {
    file: PathBuf,
    /// Oldest first.
    issued: Vec<Issued>,
    tickets: Vec<(String, Timestamp)>,
}

fn secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Comparing digests also prevents timing attacks on the secrets.
fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Passes {
    /// A damaged file only means that browsers need a new link.
    pub fn load(file: PathBuf) -> Self {
        let issued = serde_json::from_slice(&fs::read(&file).unwrap_or_default());
        Self {
            file,
            issued: issued.unwrap_or_default(),
            tickets: Vec::new(),
        }
    }

    pub fn expected_port(&self, now: Timestamp) -> Option<u16> {
        self.issued
            .last()
            .filter(|pass| pass.ends > now)
            .map(|pass| pass.port)
    }

    pub fn issue_ticket(&mut self, now: Timestamp) -> String {
        let ticket = secret();
        self.tickets.retain(|(_, ends)| *ends > now);
        self.tickets.push((digest(&ticket), now.after(TICKET_LIFE)));
        ticket
    }

    pub fn redeem(&mut self, ticket: &str, port: u16, now: Timestamp) -> Option<Pass> {
        let ticket = digest(ticket);
        let found =
            (self.tickets.iter()).position(|(known, ends)| *known == ticket && *ends > now)?;
        self.tickets.remove(found);
        let pass = Pass {
            cookie: secret(),
            key: secret(),
        };
        self.issued
            .drain(..self.issued.len().saturating_sub(MAX_PASSES - 1));
        self.issued.push(Issued {
            port,
            cookie: digest(&pass.cookie),
            key: digest(&pass.key),
            ends: now.after(PASS_LIFE),
        });
        // With a full disk the pass lasts until the daemon stops, and the page can say what is wrong.
        self.save_or_warn();
        Some(pass)
    }

    fn find(&self, cookie: &str, now: Timestamp) -> Option<&Issued> {
        let cookie = digest(cookie);
        self.issued
            .iter()
            .find(|pass| pass.cookie == cookie && pass.ends > now)
    }

    pub fn admits(&self, cookie: &str, key: &str, now: Timestamp) -> bool {
        self.find(cookie, now)
            .is_some_and(|pass| pass.key == digest(key))
    }

    /// Proves to a page that this is the daemon that issued its key, before the page sends the key.
    pub fn proof(&self, cookie: &str, challenge: &str, now: Timestamp) -> Option<String> {
        Some(digest(&format!(
            "{challenge}:{}",
            self.find(cookie, now)?.key
        )))
    }

    pub fn revoke_all(&mut self) {
        self.issued.clear();
        self.tickets.clear();
        // Removing works even on a full disk.
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(%error, "cannot remove the dashboard's passes");
            }
            _ => {}
        }
    }

    fn save_or_warn(&self) {
        let bytes = serde_json::to_vec(&self.issued).map_err(io::Error::from);
        if let Err(error) = bytes.and_then(|bytes| write_private(&self.file, &bytes)) {
            tracing::warn!(%error, "cannot keep the dashboard's passes");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_and_passes_run_out() {
        let folder = tempfile::tempdir().expect("a folder");
        let mut passes = Passes::load(folder.path().join("passes"));
        let now = Timestamp(1);
        let ticket = passes.issue_ticket(now);
        assert!(passes.redeem(&ticket, 9, now.after(TICKET_LIFE)).is_none());
        let Pass { cookie, key } = passes.redeem(&ticket, 9, now).expect("a pass");

        let passes = Passes::load(folder.path().join("passes"));
        assert!(passes.admits(&cookie, &key, now));
        assert_eq!(passes.expected_port(now), Some(9));
        assert!(!passes.admits(&cookie, &key, now.after(PASS_LIFE)));
        assert_eq!(passes.expected_port(now.after(PASS_LIFE)), None);
    }
}
