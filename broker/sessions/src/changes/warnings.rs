//! Tells the user of a protected file that the sandbox took away, which may have been their own.

use std::convert::Infallible;

use handoff_protocol::sessions::EntryKind;
use handoff_workbench::Warning;

use crate::{
    Sessions,
    store::{entries, steps},
};

impl Sessions {
    /// Each goes into a notification, the work's record and its list of changes.
    pub(crate) async fn pass_on_warnings(&self) -> Infallible {
        while let Some(Warning { folder, text }) = self.parts.workbench.next_warning().await {
            self.parts
                .queue
                .alert("Handoff guarded a protected file", &text);
            let now = self.now();
            let noted = self.write(move |db| {
                Box::pin(async move {
                    let Some(session) =
                        steps::add_warning(db, &folder.to_string_lossy(), &text).await?
                    else {
                        return Ok(None);
                    };
                    entries::insert(
                        db,
                        &entries::New::text(&session, EntryKind::Event, text),
                        now,
                    )
                    .await
                })
            });
            // The log has the warning, and why it could not be stored.
            let _ = noted.await;
        }
        std::future::pending().await
    }
}
