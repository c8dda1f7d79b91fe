//! A daemon on another machine, as `handoff setup --remote` recorded it in the home.

use std::{fs, io, path::PathBuf};

use handoff_protocol::Error;
use handoff_settings::{Home, Kept, write_private};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct RemoteAddress {
    pub url: String,
    pub token: String,
}

impl RemoteAddress {
    pub fn path(home: &Home) -> PathBuf {
        home.path(Kept::RemoteDaemon)
    }

    pub fn save(&self, home: &Home) -> io::Result<()> {
        home.create()?;
        write_private(&Self::path(home), &serde_json::to_vec_pretty(self)?)
    }

    pub(super) fn load(home: &Home) -> Result<Option<Self>, Error> {
        let path = Self::path(home);
        if !path.exists() {
            return Ok(None);
        }
        let bytes = fs::read(&path).unwrap_or_default();
        serde_json::from_str(&handoff_protocol::text::decode(&bytes).text).map_err(|_| {
            Error::invalid(format!(
                "Cannot read {}; run `handoff setup --hosts-only` with --remote URL again, or with --local",
                path.display()
            ))
        })
    }
}
