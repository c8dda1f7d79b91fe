//! Counts Handoff's Pro messages, and enforces `chat.pro_per_week`.

use handoff_protocol::{Problem, Reason, Timestamp, api::ProUsage};
use handoff_settings::ChatSettings;

use crate::{
    Queue, Result,
    store::{
        self, Db,
        pro_messages::{self, WEEK},
    },
};

/// Why one more Pro message may not be sent now, if it may not.
pub(crate) async fn refusal(
    db: &mut Db,
    chat: &ChatSettings,
    now: Timestamp,
) -> store::Result<Option<Problem>> {
    let Some(most) = chat.pro_per_week else {
        return Ok(None);
    };
    let sent = pro_messages::of_the_week(db, now).await?;
    let note = match (most as usize).checked_sub(1).map(|last| sent.get(last)) {
        None => "it is 0".to_owned(),
        Some(None) => return Ok(None),
        Some(Some(oldest)) => {
            let (count, free_at) = (sent.len(), oldest.after(WEEK));
            format!("{count} of {most}; the next can go at {free_at}")
        }
    };
    Ok(Some(Problem::with_note(Reason::ProLimitReached, note)))
}

impl Queue {
    pub(crate) async fn pro_usage(&self) -> Result<ProUsage> {
        let sent = pro_messages::of_the_week(&mut *self.store.read().await?, self.now()).await?;
        Ok(ProUsage {
            this_week: sent.len() as u32,
            per_week: self.settings().chat.pro_per_week,
        })
    }

    /// Checks the limit before a message is written, so that the page is left alone. The fence
    /// checks it again.
    pub(crate) async fn pro_refusal(&self) -> Result<Option<Problem>> {
        let mut db = self.store.read().await?;
        Ok(refusal(&mut db, &self.settings().chat, self.now()).await?)
    }
}
