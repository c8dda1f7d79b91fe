//! Pauses and resumes all sending when ChatGPT throttles or warns the account.

use handoff_protocol::{Problem, Reason};

use crate::{Change, Queue, Result, account::Account, store};

impl Queue {
    pub(crate) fn pause(&self) -> Option<Problem> {
        self.account.borrow().pause(self.now())
    }

    /// Pauses all sending if `reason` is about the account.
    pub(crate) async fn pause_if_limited(&self, reason: Reason) {
        let (settings, now) = (self.settings(), self.now());
        let changed = match reason {
            Reason::RateLimited => {
                self.change_account(|account| account.throttled(&settings.chat.backoff, now))
            }
            Reason::AccountWarning => self.change_account(|account| Account {
                warned: true,
                ..account
            }),
            _ => false,
        };
        if changed {
            tracing::warn!(%reason, "sending paused");
            self.alert_user(&self.pause().unwrap_or(reason.into()));
            // The pause applies from memory even if the disk is full.
            let _ = self.save_account().await;
        }
    }

    /// Shortens a pause that has grown too long because the wall clock was set back.
    pub(crate) async fn cap_pause(&self) {
        let (settings, now) = (self.settings(), self.now());
        let near = |account: Account| account.capped(&settings.chat.backoff, now);
        let account = *self.account.borrow();
        if near(account) != account && self.change_account(near) {
            // The new end applies from memory even if the disk is full.
            let _ = self.save_account().await;
        }
    }

    /// Lets sending go on after an account warning. A throttle's pause still runs to its end.
    pub async fn resume(&self) -> Result<()> {
        self.change_account(|account| Account {
            warned: false,
            ..account
        });
        self.save_account().await
    }

    fn change_account(&self, change: impl FnOnce(Account) -> Account) -> bool {
        let changed = self.account.send_if_modified(|account| {
            let next = change(*account);
            std::mem::replace(account, next) != next
        });
        self.publish(Change::All);
        self.reschedule.notify_one();
        changed
    }

    async fn save_account(&self) -> Result<()> {
        let queue = self.clone();
        self.write(move |write| {
            let account = *queue.account.borrow();
            Box::pin(store::account::save(&mut write.db, account))
        })
        .await
    }
}
