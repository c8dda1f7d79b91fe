//! How long `observe` takes through the connector, for a window that fills a 1080p screen.

#[cfg(target_os = "linux")]
#[allow(dead_code)]
#[path = "../desktop/screen.rs"]
mod desktop;

#[cfg(target_os = "linux")]
pub async fn observe(samples: usize) {
    use std::time::{Duration, Instant};

    let screen = desktop::Screen::start("fullscreen").await;
    let table = crate::report::Table::start("a 1080p observe", Duration::from_millis(150));
    for (width, size) in [(1280, "1280x720"), (1920, "1920x1080")] {
        let mut times = Vec::new();
        for _ in 0..samples {
            let started = Instant::now();
            let seen = screen
                .call("observe", serde_json::json!({ "max_width": width }))
                .await;
            times.push(started.elapsed());
            crate::support::assert_has(&seen.unwrap(), size);
        }
        table.row(&format!("as {size}, with controls"), times);
    }
}

#[cfg(not(target_os = "linux"))]
pub async fn observe(_samples: usize) {
    crate::support::say_skipped("the observe benchmark needs Xvfb, on Linux");
}
