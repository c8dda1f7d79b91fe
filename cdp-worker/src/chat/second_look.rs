//! A loaded page does not learn of apps or models that are added later. So what it lacks counts as
//! missing only if a fresh load lacks it too.

use handoff_protocol::{
    Problem, Reason,
    backend::{Draft, Intent, Readiness},
};

use super::{Shared, deliver::PAGE_LOAD};
use crate::tabs::has_person;

impl Shared {
    pub(super) async fn prepare_with_second_look(&self, draft: &Draft) -> Result<Intent, Problem> {
        self.memory().is_last_look = false;
        // The app that such a page offers may be the one that the user has just replaced.
        let predates_app =
            draft.mention.is_some() && self.tab().state().loaded_at < draft.app_added_at;
        if !predates_app {
            match self.prepare(draft).await {
                Err(problem) if self.may_be_out_of_date(&problem) => self.clear_up().await,
                outcome => return outcome,
            }
        }
        // As during setup, where the user has just logged in with this tab.
        if has_person(self.tab()) && self.address().is_some() {
            self.tab().condemn();
            self.publish();
            return Err(Problem::with_note(
                Reason::PageLoading,
                "in a new tab, as the one that you used may be out of date",
            ));
        }
        self.reload().await;
        self.wait(PAGE_LOAD, |seen| seen.readiness != Readiness::Loading)
            .await;
        self.memory().is_last_look = true;
        self.prepare(draft).await
    }

    fn may_be_out_of_date(&self, problem: &Problem) -> bool {
        match problem.reason {
            Reason::AppNotOffered => true,
            // A load could drop the notice of a usage limit that still holds.
            Reason::ModelUnavailable => {
                (self.tab().state().snapshot()).is_some_and(|page| !page.usage_limit)
            }
            _ => false,
        }
    }
}
