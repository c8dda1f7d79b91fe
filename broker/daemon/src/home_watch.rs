//! Notices that the home has been deleted or moved, so that its daemon gives up its ports.

use std::sync::Arc;

use handoff_queue::Queue;
use handoff_sessions::Sessions;
use handoff_settings::Home;
use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Returns once a database or the home's lock is gone. Without a file watch, this is noticed at the
/// next use of a database.
pub async fn lost(home: &Home, queue: &Queue, sessions: &Sessions) {
    let touched = Arc::new(Notify::new());
    let tell = touched.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            tell.notify_one();
        }
    });
    // `data` is not watched, because every commit would be an event.
    for folder in [home.root(), &home.run()] {
        if let Ok(watcher) = &mut watcher {
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }
    let seen = async {
        while queue.is_in_place() {
            touched.notified().await;
        }
    };
    tokio::select! {
        () = seen => {}
        () = queue.lost() => {}
        () = sessions.lost() => {}
    }
}
