//! Stores the files that come with an answer, and gives them out.

use std::sync::Arc;

use handoff_protocol::{
    Answer, Error, ErrorCode, TaskId, Via,
    returned_files::{Download, ReturnedFile, safe_name},
};

use crate::{Accepted, Queue, Result, store::returned_files};

const NO_ROOM: &str = "Handoff could not store it; the disk may be full.";

/// Each file's hash and bytes.
pub(crate) type Blobs = Arc<Vec<(String, Vec<u8>)>>;

impl Queue {
    /// As [`Queue::submit`]. If the files cannot be stored, the answer is stored without them.
    pub async fn submit_with_files(
        &self,
        id: &TaskId,
        mut answer: Answer,
        downloads: Vec<Download>,
        via: Via,
    ) -> Result<(Accepted, Vec<ReturnedFile>)> {
        let mut blobs = Vec::new();
        answer.returned_files.clear();
        for Download { name, content } in downloads {
            let sha256 = content.as_deref().ok().map(returned_files::digest);
            answer.returned_files.push(ReturnedFile {
                name: safe_name(&name),
                size: content.as_ref().ok().map(|data| data.len() as u64),
                sha256: sha256.clone(),
                problem: content.as_ref().err().cloned(),
            });
            blobs.extend(sha256.zip(content.ok()));
        }
        self.check_findings(id, &mut answer).await;
        if !blobs.is_empty() {
            match self.accept(id, answer.clone(), blobs.into(), via).await {
                Err(error) if error.code == ErrorCode::Unavailable => {}
                accepted => return Ok((accepted?, answer.returned_files)),
            }
            for file in &mut answer.returned_files {
                (file.size, file.sha256) = (None, None);
                file.problem.get_or_insert(NO_ROOM.into());
            }
        }
        let files = answer.returned_files.clone();
        Ok((self.accept(id, answer, Blobs::default(), via).await?, files))
    }

    pub async fn returned_file(&self, id: &TaskId, sha256: &str) -> Result<Vec<u8>> {
        let found = returned_files::find(&mut *self.store.read().await?, id, sha256).await?;
        found.ok_or_else(|| {
            let message =
                format!("{id} has no such returned file; `handoff show {id}` lists them.");
            Error::new(ErrorCode::NotFound, message)
        })
    }
}
