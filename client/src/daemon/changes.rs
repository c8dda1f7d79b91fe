//! The routes for what work changed, and for undoing it.

use std::time::Duration;

use handoff_protocol::{Error, changes::*};

use super::{Client, failure::Failure, local::Start};

/// The deadline is long, because a call may wait for the first snapshot of a large folder.
const DEADLINE: Duration = Duration::from_secs(10 * 60);

/// Builds a route's path, refusing anything that is not an id.
fn path(id: &str, rest: &str) -> Result<String, Error> {
    let is_id = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    match !id.is_empty() && id.chars().all(is_id) {
        true => Ok(format!("changes/{id}{rest}")),
        false => Err(Error::invalid(
            "That is not an id; pass a task's, a session's or an undo's, or `last`",
        )),
    }
}

impl Client {
    pub async fn changes(&self, id: &str, query: &ChangeQuery) -> Result<Option<Changes>, Error> {
        let path = path(id, "")?;
        self.call(|daemon| daemon.get(&path).query(query).timeout(DEADLINE))
            .await
    }

    pub async fn patch(&self, id: &str, query: &ChangeQuery) -> Result<Vec<u8>, Error> {
        let path = path(id, "/patch")?;
        let patch = self.call::<Patch>(|daemon| daemon.get(&path).query(query).timeout(DEADLINE));
        patch.await?.bytes()
    }

    /// Undoes work or a patch. The request is never retried, because a retry could undo one more
    /// patch.
    pub async fn undo(&self, undo: &Undo) -> Result<Undone, Error> {
        self.daemon().await?;
        let once = self.attempt(Start::Never, |daemon| {
            daemon.post("undo").timeout(DEADLINE).json(undo)
        });
        once.await.map_err(|failure| match failure {
            Failure::Lost(_) => Error::unavailable(
                "The daemon ended during the undo. Nothing is lost: if the undo had begun, the next daemon finishes it. `handoff show` starts one",
            ),
            failure => failure.into(),
        })
    }
}
