//! Tells the user when the sandbox quarantines a protected file, because the file may have been
//! their own.

use std::convert::Infallible;

use handoff_protocol::sessions::EntryKind;
use handoff_workbench::Warning;

use crate::{
    Sessions,
    store::{entries, steps},
};

impl Sessions {
    /// Sends each warning to a notification, the session's record and the work's list of changes.
    pub(crate) async fn pass_on_warnings(&self) -> Infallible {
        while let Some(Warning { folder, text }) = self.deps.workbench.next_warning().await {
            self.deps
                .queue
                .alert("Handoff guarded a protected file", &text);
            let now = self.now();
            let secrets = self.secrets().clone();
            let noted = self.write(move |db| {
                Box::pin(async move {
                    let Some(session) =
                        steps::add_warning(db, &folder.to_string_lossy(), &text).await?
                    else {
                        return Ok(None);
                    };
                    let event = entries::New::text(&secrets, &session, EntryKind::Event, text);
                    entries::insert(db, &event, now).await
                })
            });
            // The log already has the warning, and any error from storing it.
            let _ = noted.await;
        }
        std::future::pending().await
    }
}
