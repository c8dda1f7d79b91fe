//! The routes that remove tasks.

use axum::extract::State;
use handoff_protocol::{Error, ErrorCode, TaskId, api::Removed};
use handoff_queue::Removal;
use handoff_sessions::run_to_completion;

use super::{Api, Body, Id, InPath, Reply, reply};

pub(super) async fn one(State(api): State<Api>, InPath(id): Id) -> Reply<Removed> {
    let removing = run_to_completion(async move {
        let removal = api.queue.removal(&id).await?;
        Ok(remove(&api, &[removal]).await?.pop().unwrap_or_default())
    });
    reply(removing.await)
}

/// Removes all or none. A task that is already removed is no error, so the call can be repeated.
pub(super) async fn several(
    State(api): State<Api>,
    Body(ids): Body<Vec<TaskId>>,
) -> Reply<Vec<Removed>> {
    let removing = run_to_completion(async move {
        let (mut removals, mut places) = (Vec::new(), Vec::new());
        for (place, id) in ids.iter().enumerate() {
            if !api.queue.was_removed(id).await? {
                removals.push(api.queue.removal(id).await?);
                places.push(place);
            }
        }
        let mut outcomes = vec![Removed::default(); ids.len()];
        for (place, removed) in places.into_iter().zip(remove(&api, &removals).await?) {
            outcomes[place] = removed;
        }
        Ok(outcomes)
    });
    reply(removing.await)
}

/// Removes the sessions' record before the tasks, so that a removal which fails on a full disk can
/// be repeated.
async fn remove(api: &Api, removals: &[Removal]) -> Result<Vec<Removed>, Error> {
    let mut tasks = Vec::new();
    for removal in removals {
        tasks.extend_from_slice(&removal.tasks);
    }
    let Some(first) = tasks.first() else {
        return Ok(Vec::new());
    };
    api.sessions.make_room_to_remove();
    let forgotten = match api.sessions.forget_tasks(removals).await {
        Err(error) if error.code == ErrorCode::Unavailable => return Err(error),
        // A damaged record must not keep the task in the queue's database too.
        forgotten => forgotten,
    };
    let removed = api.queue.remove_all(removals).await;
    if api.queue.was_removed(first).await? {
        api.daemon.remove_from_log(&tasks)?;
    }
    forgotten.and(removed)
}
