//! A database that the real chatgpt-mcp 0.5.0 wrote. It is not part of this repository.

use std::path::Path;

use serde_json::json;

use crate::support::{Rig, assert_has, say_skipped};

#[tokio::test]
async fn the_real_tools_database_is_imported() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let seed = project.join("../shared/data/seed-0.5.sqlite");
    if !seed.exists() {
        return say_skipped(&format!("{} is not there", seed.display()));
    }
    let rig = Rig::new();
    let import = ["import", seed.to_str().unwrap()];
    let report = rig.json(&import).await;
    assert_eq!(report["added"], 12);
    assert_eq!(report["missingFiles"].as_array().unwrap().len(), 3);
    assert_eq!(rig.json(&import).await["unchanged"], 12);

    let listed = rig.json(&["list", "--all"]).await;
    let tasks: Vec<_> = listed.as_array().unwrap().iter().rev().collect();
    let statuses: Vec<_> = tasks
        .iter()
        .map(|task| task["status"].as_str().unwrap())
        .collect();
    assert_eq!(
        statuses.join(" "),
        "COMPLETED COMPLETED COMPLETED COMPLETED COMPLETED TIMED_OUT COMPLETED FAILED TIMED_OUT TIMED_OUT TIMED_OUT TIMED_OUT"
    );
    let fetched: Vec<_> = (0..12)
        .filter(|index| tasks[*index]["fetched"] == true)
        .collect();
    assert_eq!(fetched, [0, 2, 5]);
    let show = async |index: usize| {
        rig.json(&["show", tasks[index]["taskId"].as_str().unwrap()])
            .await
    };
    assert_eq!(show(0).await["result"], "Hà Nội — 河内 — ハノイ 🇻🇳");
    assert_eq!(
        show(1).await["context"]["constraints"],
        json!(["no server", "single user"])
    );
    assert_eq!(show(6).await["result"], "Late, but here.");
    assert_has(tasks[7]["detail"].as_str().unwrap(), "No longer needed");
    assert_has(tasks[8]["detail"].as_str().unwrap(), "had been sent");
    assert_has(tasks[10]["detail"].as_str().unwrap(), "without src/add.rs");
}
