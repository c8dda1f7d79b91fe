//! The quiet between timed steps, as between a person's questions.

use std::time::Duration;

use crate::support::Scene;

/// Rounds that come before the timed ones.
pub const WARM_UP: usize = 3;
/// Lets the browser finish opening and closing tabs, and the processors fall idle.
const REST: Duration = Duration::from_millis(250);

pub async fn rest() {
    tokio::time::sleep(REST).await;
}

/// Waits until the pinned conversation, or else a spare new chat, has loaded.
pub async fn ready_tab(scene: &Scene, pinned: Option<&str>) {
    let loaded = scene.sees(|record| {
        let mut pages = record.open_pages.values();
        pages.any(|page| page.conversation_id.as_deref() == pinned && page.editor.is_some())
    });
    loaded.await;
    rest().await;
}

pub async fn turns_end(scene: &Scene) {
    scene.sees(|record| record.running_turns == 0).await;
}

/// Times `samples` rounds after those that warm up.
pub async fn rounds<T>(samples: usize, mut round: impl AsyncFnMut(usize) -> T) -> Vec<T> {
    let mut times = Vec::new();
    for number in 0..WARM_UP + samples {
        times.push(round(number).await);
    }
    times.split_off(WARM_UP)
}

/// Times the same step on two subjects, one round each in turn, as a shared machine's speed drifts.
pub async fn in_turns<Subject>(
    samples: usize,
    [first, second]: &[Subject; 2],
    step: impl AsyncFn(&Subject, usize) -> Duration,
) -> (Vec<Duration>, Vec<Duration>) {
    let both = rounds(samples, async |number| {
        // Neither always comes after the other.
        if number % 2 == 0 {
            (step(first, number).await, step(second, number).await)
        } else {
            let earlier = step(second, number).await;
            (step(first, number).await, earlier)
        }
    });
    both.await.into_iter().unzip()
}
