use std::sync::atomic::{AtomicBool, Ordering};

use handoff_protocol::Workspace;

use super::*;

impl Bench {
    /// Asserts that no tool reads or changes anything through this path.
    async fn refuses(&self, path: &str, why: &str) {
        let before = (tree(&self.root), tree(&self.outside));
        assert_has(&self.read(path).await.unwrap_err(), why);
        assert_has(
            &self
                .text("view_image", json!({ "path": path }))
                .await
                .unwrap_err(),
            why,
        );
        assert_has(
            &self
                .text(
                    "find",
                    json!({ "query": "needle", "mode": "content", "path": path }),
                )
                .await
                .unwrap_err(),
            why,
        );
        self.refuses_to_write(path, why).await;
        assert_eq!((tree(&self.root), tree(&self.outside)), before);
    }

    async fn refuses_to_write(&self, path: &str, why: &str) {
        for patch in [
            format!("*** Add File: {path}\n+x"),
            format!("*** Add File: a\n+x\n*** Update File: a\n*** Move to: {path}\n x"),
        ] {
            assert_has(&self.patch(&patch).await.unwrap_err(), why);
        }
    }
}

#[tokio::test]
async fn no_path_or_link_leads_out() {
    let bench = Bench::new();
    bench.write("src/a.txt", "inside\n");
    bench.link("out", &bench.outside);
    bench.link("up", "../outside/private.txt");
    bench.link("dangling", bench.outside.join("new.txt"));
    bench.link("loop", "loop");
    let native = bench.outside.join("private.txt");
    let sibling = format!("{}-2/a", bench.root.display());
    for (path, why) in [
        ("../outside/private.txt", "has `.` or `..`"),
        ("/project/src/../../outside/private.txt", "has `.` or `..`"),
        (native.to_str().unwrap(), "outside the folders"),
        (&sibling, "outside the folders"),
        ("/project2/a", "outside the folders"),
        ("out/private.txt", "leads out"),
        ("out/new/deep.txt", "leads out"),
        ("up", "leads out"),
        ("dangling", "leads out"),
        ("loop", "loop of links"),
        ("a\u{1b}b", "control character"),
        (&"x".repeat(256), "too long"),
    ] {
        bench.refuses(path, why).await;
    }
    assert_has(
        &bench
            .text("find", json!({ "query": "needle", "mode": "content" }))
            .await
            .unwrap(),
        "No matches",
    );

    bench.link("near", "src/../src/a.txt");
    bench.link("whole", bench.root.join("src"));
    for path in [
        "near",
        "/project/whole/a.txt",
        bench.root.join("src/a.txt").to_str().unwrap(),
    ] {
        let text = bench.read(path).await.unwrap();
        assert!(
            text.starts_with("--- /project/") && text.ends_with("\n1\tinside"),
            "{text}"
        );
    }
}

#[tokio::test]
async fn pipes_sockets_and_devices_are_never_opened() {
    let bench = Bench::new();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(bench.root.join("pipe"))
            .status()
            .unwrap()
            .success()
    );
    let _socket = std::os::unix::net::UnixListener::bind(bench.root.join("socket")).unwrap();
    bench.link("device", "/dev/zero");
    bench.refuses("device", "leads out").await;
    bench.set(|settings| settings.workbench.roots.push("/dev".into()));
    for path in ["/project/pipe", "/project/socket", "/dev/zero"] {
        assert_has(&bench.read(path).await.unwrap_err(), "not a regular file");
    }
    bench
        .refuses_to_write("/project/pipe", "not a regular file")
        .await;
    let found = bench
        .text(
            "find",
            json!({ "query": "x", "mode": "content", "path": "/project" }),
        )
        .await;
    assert_has(&found.unwrap(), "files_scanned: 0");
}

#[tokio::test]
async fn a_link_that_is_swapped_in_during_calls_leads_nowhere() {
    let bench = Bench::new();
    bench.write("folder/private.txt", "needle from inside\n");
    bench.link("link", &bench.outside);
    let (root, done) = (bench.root.clone(), Arc::new(AtomicBool::new(false)));
    let swapping = done.clone();
    let swapper = std::thread::spawn(move || {
        while !swapping.load(Ordering::Relaxed) {
            for name in ["folder", "link"] {
                if fs::rename(root.join(name), root.join("swapped")).is_ok() {
                    std::thread::yield_now();
                    fs::rename(root.join("swapped"), root.join(name)).unwrap();
                }
            }
        }
    });
    let before = tree(&bench.outside);
    for _ in 0..150 {
        let read = bench.read("swapped/private.txt").await;
        let found = bench
            .text("find", json!({ "query": "needle", "mode": "content" }))
            .await;
        assert!(!format!("{read:?} {found:?}").contains("from outside"));
        let _ = bench
            .patch("*** Update File: swapped/private.txt\n@@\n+more")
            .await;
    }
    done.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
    assert_eq!(tree(&bench.outside), before);
}

#[tokio::test]
async fn secrets_are_hidden_from_every_tool_until_they_are_revealed() {
    let bench = Bench::new();
    let secrets = [
        ".env",
        "api/.ENV.local",
        "tls/server.pem",
        ".ssh/config",
        "payroll/a.txt",
    ];
    secrets
        .iter()
        .chain(&[".env.example"])
        .for_each(|path| bench.write(path, "needle\n"));
    bench.link("innocent", ".env");
    bench.set(|settings| settings.chat.deny = vec!["payroll".into()]);
    for path in secrets.into_iter().chain(["innocent"]) {
        bench.refuses(path, "is hidden").await;
    }
    let found = bench
        .text(
            "find",
            json!({ "query": "needle", "mode": "content", "include_ignored": true }),
        )
        .await;
    assert_has(
        &found.unwrap(),
        "1 matches\n/project/.env.example:1: needle\n",
    );
    assert_has(
        &bench.read(".").await.unwrap(),
        "4 entries ---\nf .env.example  7 B\nd api\nl innocent\nd tls",
    );
    assert_has(
        &bench.read("**/*.pem").await.unwrap_err(),
        "No file matches",
    );

    bench.set(|settings| settings.workbench.reveal = vec!["tls/*.pem".into()]);
    assert_has(&bench.read("tls/server.pem").await.unwrap(), "needle");
}

#[tokio::test]
async fn what_git_an_ide_or_handoff_runs_is_never_writable() {
    let bench = Bench::new();
    bench.write(".git/hooks/keep", "");
    bench.write("shared/settings.json", "{}");
    bench.write(".claude/worktrees/one/a.txt", "a\n");
    bench.link("hooks", ".git/hooks");
    bench.write("lint.sh", "");
    bench.link(".git/hooks/pre-merge", "../../lint.sh");
    bench.link(".claude/settings.json", "../shared/settings.json");
    let paths = ".git/hooks/pre-commit .GIT/config sub/.git .cursor/hooks.json b/.claude/settings.local.json .github/hooks/a.json \
        .mcp.json lint.sh hooks/pre-push shared/settings.json .claude/worktrees/one/.git";
    for path in paths.split(' ') {
        bench.refuses_to_write(path, "is protected").await;
    }
    bench.patch("*** Add File: .github/workflows/ci.yml\n+x\n*** Add File: .gitignore\n+x\n*** Delete File: .claude/worktrees/one/a.txt").await.unwrap();

    let top = bench.root.parent().unwrap();
    bench.set(|settings| settings.workbench.roots = vec![top.into()]);
    bench
        .refuses(top.join("home/config.toml").to_str().unwrap(), "is hidden")
        .await;
}

#[tokio::test]
async fn a_workspace_has_its_own_repository_and_no_other() {
    let mut bench = Bench::new();
    bench.write("ours/app/a.txt", "needle\n");
    bench.write("theirs/a.txt", "needle\n");
    bench.link("ours/over", "../theirs/a.txt");
    let [root, repository] =
        ["ours/app", "ours"].map(|path| bench.root.join(path).display().to_string());
    bench.grant = Grant::Workspace(Workspace {
        root,
        repository,
        ..Workspace::default()
    });
    assert_eq!(
        bench.workbench.start_folder(&bench.grant).unwrap(),
        "/project/ours/app"
    );
    assert_has(
        &bench.read("a.txt").await.unwrap(),
        "--- /project/ours/app/a.txt",
    );
    assert_has(
        &bench
            .text("find", json!({ "query": "a.txt" }))
            .await
            .unwrap(),
        "1 matches",
    );
    bench
        .refuses("/project/theirs/a.txt", "Use a path in /project/ours.")
        .await;
    bench.refuses("/project/ours/over", "leads out").await;
}

#[tokio::test]
async fn each_switch_acts_at_once() {
    let bench = Bench::new();
    bench.set(|settings| settings.workbench.read_only = true);
    bench
        .refuses_to_write("a", "TOOL_DISABLED: Handoff is in read-only mode")
        .await;
    bench.read(".").await.unwrap();
    assert_has(
        &bench
            .text("exec_command", json!({ "cmd": "true" }))
            .await
            .unwrap_err(),
        "read-only",
    );
    bench.set(|settings| settings.workbench.read_only = false);
    assert_has(
        &bench
            .text("exec_command", json!({ "cmd": "true" }))
            .await
            .unwrap_err(),
        "`handoff allow command`",
    );

    fs::remove_dir(&bench.root).unwrap();
    std::os::unix::fs::symlink(&bench.outside, &bench.root).unwrap();
    assert_has(
        &bench.read("private.txt").await.unwrap_err(),
        "has become a link",
    );
    bench.set(|settings| settings.workbench.unreadable = true);
    assert_has(
        &bench.read(".").await.unwrap_err(),
        "every local tool is off",
    );
}

#[tokio::test]
async fn a_git_folder_of_another_name_is_protected_and_a_denied_repository_has_no_worktree() {
    let mut bench = Bench::new();
    bench.write(".git", "gitdir: ./.bare\n");
    bench.write(".bare/config", "");
    bench
        .refuses_to_write(".bare/hooks/post-checkout", "is protected")
        .await;

    let root = bench.root.display().to_string();
    bench.grant = Grant::Workspace(Workspace {
        worktree: Some(root.clone()),
        root,
        repository: "/src/payroll".into(),
        ..Workspace::default()
    });
    bench.read(".").await.unwrap();
    bench.set(|settings| settings.chat.deny = vec!["payroll".into()]);
    assert_has(&bench.read(".").await.unwrap_err(), "TOOL_DISABLED");
}

#[tokio::test]
async fn an_ignore_file_that_never_ends_holds_no_search_up() {
    let bench = Bench::new();
    bench.write("sub/needle", "");
    bench.write("needle", "");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(bench.root.join("sub/.gitignore"))
            .status()
            .unwrap()
            .success()
    );
    for (path, found) in [
        (".", "1 matches\n/project/needle"),
        ("sub", "1 matches\n/project/sub/needle"),
    ] {
        assert_has(
            &bench
                .text("find", json!({ "query": "needle", "path": path }))
                .await
                .unwrap(),
            found,
        );
    }
}
