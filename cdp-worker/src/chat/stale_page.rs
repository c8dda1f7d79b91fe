//! A loaded page does not learn of apps or models that are added later. So what it lacks counts as
//! missing only if a fresh load lacks it too.

use handoff_protocol::{
    Problem, Reason,
    backend::{Draft, Intent, Readiness},
};

use super::{ChatTab, deliver::PAGE_LOAD};
use crate::tabs::has_person;

impl ChatTab {
    pub(super) async fn prepare_or_reload(&self, draft: &Draft) -> Result<Intent, Problem> {
        self.chat_state().is_final_try = false;
        // A page that was loaded before the app was added may offer the app that the user has
        // replaced.
        let predates_app =
            draft.mention.is_some() && self.tab().state().loaded_at < draft.app_added_at;
        if !predates_app {
            match self.prepare(draft).await {
                Err(problem) if self.may_be_out_of_date(&problem) => self.clear_draft().await,
                outcome => return outcome,
            }
        }
        // A tab that a person is using is not reloaded, so another is opened. This happens in
        // setup, after the login.
        if has_person(self.tab()) && self.address().is_some() {
            self.tab().mark_gone();
            self.publish();
            return Err(Problem::with_note(
                Reason::PageLoading,
                "in a new tab, as the one that you used may be out of date",
            ));
        }
        self.reload().await;
        self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading)
            .await;
        self.chat_state().is_final_try = true;
        self.prepare(draft).await
    }

    fn may_be_out_of_date(&self, problem: &Problem) -> bool {
        match problem.reason {
            Reason::AppNotOffered => true,
            // A reload could remove the notice of a usage limit that still applies.
            Reason::ModelUnavailable => {
                (self.tab().state().snapshot()).is_some_and(|page| !page.usage_limit)
            }
            _ => false,
        }
    }
}
