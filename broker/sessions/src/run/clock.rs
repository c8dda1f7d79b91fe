//! Shifts a run's deadlines when the wall clock is set back, so that they do not move into the far
//! future.

use handoff_protocol::Timestamp;

use super::Run;

impl Run {
    /// A copy of the run to store, stamped with `time`.
    pub fn dated(&self, time: Timestamp) -> Self {
        Self {
            saved_at: Some(time),
            ..self.clone()
        }
    }

    /// If the clock has gone back since the run was saved, moves every deadline back by as much.
    pub(super) fn follow_clock(&mut self, now: Timestamp) {
        let Some(saved_at) = self.saved_at.filter(|saved_at| now < *saved_at) else {
            return;
        };
        let step = saved_at.since(now);
        let of_job = self.job.iter_mut().map(|job| &mut job.deadline);
        let of_move =
            (self.moving.iter_mut()).flat_map(|moving| [&mut moving.halfway, &mut moving.deadline]);
        let of_workers = (self.workers.iter_mut()).filter_map(|worker| worker.start_by.as_mut());
        let own = self.paused_at.iter_mut().chain(&mut self.saved_at);
        for time in own.chain(of_job).chain(of_move).chain(of_workers) {
            *time = time.before(step);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::Duration};

    use handoff_protocol::{ModelChoice, SessionId, TaskId, sessions::JobPlan};

    use super::{
        super::{Context, Progress},
        *,
    };

    #[test]
    fn a_job_gets_no_more_time_from_a_clock_that_is_set_back() {
        let (job, began) = (TaskId::generate(), Timestamp(1_800_000_000_000));
        let mut context = Context {
            secrets: Default::default(),
            time: began,
            daemon: began,
            session: SessionId::generate(),
            settings: Arc::default(),
            facts: [(job.clone(), Progress::Fetched.into())].into(),
            tokens: Default::default(),
            others_have_workers: false,
            runs_one_chat: false,
            effects: Vec::new(),
        };
        let (mut run, choice) = (Run::default(), ModelChoice::default());
        run.start_job(&job, &JobPlan::default(), &choice, None, None, &mut context);
        let mut run = run.dated(began);

        context.time = began.before(Duration::from_secs(365 * 24 * 60 * 60));
        run.advance(&mut context);
        assert_eq!(
            run.wake_at(),
            Some(context.time.after(context.settings.work.time))
        );
    }
}
