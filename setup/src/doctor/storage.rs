//! The facts about the home's databases.

use std::{path::PathBuf, time::Duration};

use handoff_queue::store::{Trouble, examine};
use handoff_settings::Home;

const READING_TIME: Duration = Duration::from_secs(60);

pub struct Database {
    pub path: PathBuf,
    /// Its size. `None`: there is none yet.
    pub found: Result<Option<u64>, Trouble>,
    pub too_slow: bool,
}

pub async fn look(home: &Home) -> [Database; 2] {
    [
        Database::at(home.database()).await,
        Database::at(home.sessions_database()).await,
    ]
}

impl Database {
    async fn at(path: PathBuf) -> Self {
        Self {
            found: examine::quick_check(&path).await,
            path,
            too_slow: false,
        }
    }

    pub fn bytes(&self) -> Result<Option<u64>, String> {
        let found = self.found.as_ref().copied();
        found.map_err(|trouble| trouble.cause("It"))
    }

    pub async fn read_through(&mut self) {
        if let Ok(Some(_)) = self.found {
            match tokio::time::timeout(READING_TIME, examine::read_through(&self.path)).await {
                Ok(Ok(())) => {}
                Ok(Err(trouble)) => self.found = Err(trouble),
                Err(_) => self.too_slow = true,
            }
        }
    }
}
