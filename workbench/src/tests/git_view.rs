//! Tests that git's view of the tree decides what `find`, globs and the fingerprint include.

use std::process::Command;

use serde_json::json;

use super::Bench;

fn git(bench: &Bench, folder: &str, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.args(arguments).current_dir(bench.root.join(folder));
    assert!(git.output().unwrap().status.success());
}

async fn found(bench: &Bench, more: serde_json::Value) -> Vec<String> {
    let mut arguments = json!({ "query": "needle", "mode": "content" });
    let fields = arguments.as_object_mut().unwrap();
    fields.extend(more.as_object().cloned().unwrap());
    let text = bench.text("find", arguments).await.unwrap();
    let path = |row: &str| Some(row.strip_prefix("/project/")?.split(':').next()?.into());
    text.lines().filter_map(path).collect()
}

async fn changes_fingerprint(bench: &Bench, path: &str) -> bool {
    let before = bench.workbench.fingerprint(&bench.grant).await;
    bench.write(path, "needle, changed\n");
    bench.workbench.fingerprint(&bench.grant).await != before
}

#[tokio::test]
async fn what_git_tracks_or_does_not_ignore_is_seen_whatever_its_folder_is_called() {
    let bench = Bench::new();
    // An ignore file above the repository does not count.
    bench.write("../.gitignore", "*\n");
    bench.write(".gitignore", "/target\nlib/\ndist/\n");
    bench.write("nested/.gitignore", "*.gen\n");
    let seen = [
        "nested/a.gen",
        "node_modules/kept.js",
        "src/build/mod.rs",
        "src/target/new.rs",
        "web/dist/app.rs",
        "web/lib/api.ts",
    ];
    let ignored = ["target/out.rs", "web/lib/untracked.ts"];
    for path in seen.iter().chain(&ignored).chain(&["web/lib/.env"]) {
        bench.write(path, "needle\n");
    }
    git(&bench, "", &["init"]);
    git(
        &bench,
        "",
        &[
            "add",
            "-f",
            seen[1],
            seen[2],
            seen[4],
            seen[5],
            "web/lib/.env",
        ],
    );
    git(&bench, "nested", &["init"]);
    git(&bench, "nested", &["add", "-f", "a.gen"]);

    assert_eq!(found(&bench, json!({})).await, seen);
    assert_eq!(found(&bench, json!({ "path": "web" })).await, seen[4..]);
    let without = json!({ "exclude": ["web", "src", "n*", ".git"] });
    assert_eq!(found(&bench, without).await, [""; 0]);
    let read = bench.text("read", json!({ "paths": ["**/*.rs"] })).await;
    let read = read.unwrap();
    for path in seen
        .iter()
        .chain(&ignored)
        .filter(|path| path.ends_with(".rs"))
    {
        assert_eq!(read.contains(path), seen.contains(path), "{path}: {read}");
    }
    for path in seen.iter().chain(&ignored) {
        let changes = changes_fingerprint(&bench, path).await;
        assert_eq!(changes, seen.contains(path), "{path}");
    }
}

#[tokio::test]
async fn with_no_repository_only_generated_folders_are_passed_over() {
    let bench = Bench::new();
    bench.write("target/CACHEDIR.TAG", "");
    for path in ["src/build/mod.rs", "target/out", "node_modules/a.js"] {
        bench.write(path, "needle\n");
    }
    assert_eq!(found(&bench, json!({})).await, ["src/build/mod.rs"]);
    assert!(changes_fingerprint(&bench, "src/build/mod.rs").await);
    assert!(!changes_fingerprint(&bench, "target/out").await);
}
