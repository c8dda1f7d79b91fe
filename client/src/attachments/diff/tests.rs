use std::{fs, path::Path};

use crate::{
    request::{ChangeKind, Gathered, Request, compare, gather, tests::request},
    workspace::{describe, git, tests::Project},
};

fn at(root: &Path, project: &Project, reference: &str) -> Result<Gathered, String> {
    let request = Request {
        root: root.into(),
        diff: Some(reference.into()),
        ..request(project)
    };
    gather(request).map_err(|error| error.message)
}

fn against(project: &Project, reference: &str) -> Gathered {
    at(&project.root, project, reference).unwrap()
}

fn refusal(project: &Project, reference: &str) -> String {
    at(&project.root, project, reference).unwrap_err()
}

fn text(gathered: &Gathered) -> &str {
    gathered.task.context.git_diff.as_deref().unwrap()
}

/// As `git diff --name-status` would list them.
fn changes(gathered: &Gathered) -> String {
    let files = gathered.diff.as_ref().unwrap().files.iter();
    let entries = files.map(|file| match &file.kind {
        ChangeKind::Added => format!("+{}", file.path),
        ChangeKind::Deleted => format!("-{}", file.path),
        ChangeKind::Modified => file.path.clone(),
        ChangeKind::Renamed { from } => format!("{from}>{}", file.path),
    });
    entries.collect::<Vec<_>>().join(" ")
}

/// What was left out, after checking that the model is told as the asker is.
fn left_out(gathered: &Gathered) -> Vec<String> {
    let told: Vec<_> = gathered.skipped.iter().map(ToString::to_string).collect();
    for line in &told {
        let line = format!("\n# Left out of this diff: {line}\n");
        assert!(text(gathered).contains(&line), "{}", text(gathered));
    }
    told
}

fn commit(project: &Project, name: &str, content: &str) {
    project.write(name, content);
    project.git(&format!("add --force {name}"));
    project.git("commit -m change");
}

/// For a merge or rebase that stops at a conflict.
fn conflict(project: &Project, arguments: &[&str]) {
    let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    assert!(git::run(&project.root, &[&identity, arguments].concat()).is_err());
}

/// On `topic`, which changed `a`, while `main` has gained `theirs`.
fn forked() -> Project {
    let project = Project::committed(&["a", "b"]);
    project.git("branch topic");
    commit(&project, "theirs", "a teammate's fix\n");
    project.git("switch topic");
    commit(&project, "a", "ours\n");
    project
}

fn files_in(folder: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .build();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .collect()
}

#[test]
fn q2_a_ref_means_the_branchs_own_work_and_a_range_stays_as_git_has_it() {
    let project = forked();
    project.write("staged", "staged\n");
    project.git("add staged");
    project.git("config core.splitIndex true");
    project.git("update-index --split-index");
    project.write("new/file", "untracked\n");
    project.write("empty", "");
    // The same bytes with a new time, which makes git want to refresh the index.
    project.write("b", "b");
    project.write(".git/info/exclude", "*.log");
    project.write("ignored.log", "noise");
    let before = files_in(&project.root.join(".git"));

    let ours = against(&project, "main");
    assert_eq!(changes(&ours), "a +empty +new/file +staged");
    assert!(text(&ours).contains("+++ b/new/file\n@@ -0,0 +1 @@\n+untracked\n"));
    assert!(!text(&ours).contains("teammate") && ours.skipped.is_empty() && ours.notes.is_empty());
    assert_eq!(
        changes(&against(&project, "HEAD")),
        "+empty +new/file +staged"
    );
    assert!(files_in(&project.root.join(".git")) == before);

    for range in ["main..HEAD", "main...HEAD", "main...", "..main", "HEAD^!"] {
        let gits = project.git(&format!("diff {range}"));
        assert_eq!(text(&against(&project, range)).trim(), gits, "{range}");
    }
    let compared = compare(&describe(&project.root).unwrap(), "main").unwrap();
    assert_eq!(compared.revisions.base, project.git("rev-parse HEAD^"));
    assert_eq!(compared.files, ours.diff.unwrap().files);

    project.git("switch --detach");
    assert_eq!(
        changes(&against(&project, "main")),
        "a +empty +new/file +staged"
    );
}

#[test]
fn a_repository_with_no_commit_has_only_new_files() {
    let project = Project::with(&["a", "b"]);
    project.git("init -b main");
    assert_eq!(changes(&against(&project, "HEAD")), "+a +b");
    assert!(!project.root.join(".git/index").exists());
    project.git("add a");
    assert_eq!(changes(&against(&project, "main")), "+a +b");
    assert!(refusal(&project, "other").contains("no commit yet"));
}

#[test]
fn a_merge_or_rebase_in_progress_brings_in_none_of_the_other_sides_work() {
    let project = forked();
    project.git("switch main");
    commit(&project, "a", "conflicting\n");
    project.git("switch topic");
    for (command, told) in [("merge", "A merge is"), ("rebase", "A rebase is")] {
        conflict(&project, &[command, "main"]);
        let ours = against(&project, "main");
        assert_eq!((changes(&ours), left_out(&ours)), ("a".into(), vec![]));
        assert!(text(&ours).contains("\n+<<<<<<< ") && text(&ours).contains(told));
        assert!(ours.notes[0].starts_with(told));
        project.git(&format!("{command} --abort"));
    }
}

#[test]
fn a_clone_whose_main_is_stale_missing_or_cut_off_gives_the_right_diff_or_says_why_not() {
    let project = forked();
    let clone = |name: &str, options: &str| {
        let source = project.root.display();
        project.git(&format!("clone {options} file://{source} ../{name}"));
        project.root.with_file_name(name)
    };
    let fresh = clone("fresh", "-q");
    let ours = at(&fresh, &project, "main").unwrap();
    assert_eq!(changes(&ours), "a");
    assert!(ours.notes[0].contains("against origin/main"));

    project.git("-C ../fresh branch --track main origin/main");
    project.git("-C ../fresh update-ref refs/heads/main main^");
    project.git("-C ../fresh rebase origin/main");
    assert_eq!(changes(&at(&fresh, &project, "main").unwrap()), "a");

    for (name, options) in [
        ("one", "--depth=1"),
        ("all", "--depth=1 --no-single-branch"),
    ] {
        let shallow = clone(name, options);
        let refused = at(&shallow, &project, "main").unwrap_err();
        assert!(refused.contains("git fetch --unshallow"), "{refused}");
        fs::write(shallow.join("new"), "new").unwrap();
        assert_eq!(changes(&at(&shallow, &project, "HEAD").unwrap()), "+new");
    }
    project.git("switch --orphan pages");
    commit(&project, "index.html", "<p>\n");
    assert!(refusal(&project, "main").contains("share no history"));
}

#[test]
fn worktrees_and_submodules_have_their_own_diffs() {
    let project = forked();
    project.git("worktree add -b side ../side");
    project.write("../side/new", "new\n");
    let side = project.root.with_file_name("side");
    assert_eq!(changes(&at(&side, &project, "main").unwrap()), "a +new");

    project.git(&format!(
        "-c protocol.file.allow=always submodule add {} lib",
        side.display()
    ));
    project.git("commit -m lib");
    project.git("config diff.ignoreSubmodules all");
    project.write("lib/b", "changed\n");
    project.git("init -q nested");
    let outer = against(&project, "HEAD");
    assert_eq!(
        left_out(&outer),
        [
            "lib: a submodule, of which the diff shows only the commit",
            "nested/: a git repository of its own"
        ]
    );
    assert_eq!(
        changes(&at(&project.root.join("lib"), &project, "HEAD").unwrap()),
        "b"
    );
}

#[test]
fn renames_and_odd_names_show_whatever_the_users_settings_are() {
    let project = Project::committed(&["kept", "old", "gone"]);
    project.write(".git/info/attributes", "* diff=custom");
    for setting in [
        "diff.external false",
        "diff.custom.textconv false",
        "color.ui always",
        "diff.noprefix true",
        "diff.renames false",
        "diff.context 0",
        "diff.orderFile absent",
        "diff.autoRefreshIndex false",
        "status.showUntrackedFiles no",
    ] {
        project.git(&format!("config {setting}"));
    }
    fs::rename(project.root.join("old"), project.root.join("renamed")).unwrap();
    fs::remove_file(project.root.join("gone")).unwrap();
    project.git("rm --cached kept");
    for name in ["-x", ":(top)y", "a b\t\"c\"\n", "é*"] {
        project.write(name, format!("{name} is new\n"));
    }
    project.write("../outside", "private");
    std::os::unix::fs::symlink("../outside", project.root.join("link")).unwrap();
    let ours = against(&project, "HEAD");
    assert_eq!(
        changes(&ours),
        "+-x +:(top)y +a b\t\"c\"\n -gone +link old>renamed +é*"
    );
    assert!(text(&ours).contains("diff --git a/é* b/é*\nnew file mode 100644\n"));
    assert!(text(&ours).contains("\n+../outside\n") && !text(&ours).contains("private"));
}

#[test]
fn what_is_left_out_is_told_to_both_sides() {
    let tracked = [
        "top",
        "api/a",
        "api/b",
        "api/.env",
        "api/[x].pem",
        "api/logo",
    ];
    let project = Project::committed(&tracked);
    for name in tracked {
        project.write(name, "changed\n");
    }
    project.git("add api/b");
    project.write("api/b", "api/b");
    project.write("api/logo", "\0");
    project.write("api/new.bin", "\0");
    project.write("api/new.key", "changed\n");
    project.write("api/data.csv", "1\n".repeat(1 << 20));
    project.write("other", "changed\n");
    let plot = format!("{{\n \"image/png\": \"{}\"\n}}\n", "A".repeat(9_000));
    project.write("api/plot.ipynb", plot);
    (0..1_001).for_each(|number| project.write(&format!("api/modules/{number}/a"), "a"));
    let ours = at(&project.root.join("api"), &project, "HEAD").unwrap();
    assert!(text(&ours).starts_with("diff --git a/a b/a\n") && text(&ours).len() < 2_000);
    assert_eq!(text(&ours).matches("\n+changed\n").count(), 1);
    assert_eq!(
        left_out(&ours),
        [
            "..: changed files outside the workspace (2)",
            ".env: an environment file",
            "[x].pem: a key or credentials file",
            "b: its staged change, which the working tree no longer has",
            "data.csv: untracked and over 1 MiB; attach it by name",
            "logo: a binary file, which the diff only names",
            "modules/: too many untracked files (1001); `git add` those that belong",
            "new.bin: a binary file",
            "new.key: a key or credentials file",
            "plot.ipynb: the data of its images",
        ]
    );
    assert_eq!(
        Vec::from_iter(ours.task.context.diff_paths()),
        ["a", "logo", "plot.ipynb"]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_secret_file_stays_out_under_a_name_that_is_not_utf8() {
    let project = Project::committed(&["a"]);
    let folder = project.root.join(git::os_string(b"caf\xe9"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join(".env"), "hidden\n").unwrap();
    project.git("add .");
    fs::write(folder.join("new"), "shown\n").unwrap();
    let ours = against(&project, "HEAD");
    assert!(text(&ours).contains("\n+shown\n") && !text(&ours).contains("hidden"));
}

#[test]
fn a_long_diff_becomes_an_attachment() {
    let project = Project::committed(&["a.rs"]);
    project.write("a.rs", "a line\n".repeat(20_000));
    let task = against(&project, "main").task;
    assert_eq!(task.context.git_diff, None);
    assert_eq!(task.files[0].relative_path, ".git/changes.diff");
    assert_eq!(task.files[0].content.matches("+a line\n").count(), 20_000);
}

#[test]
fn a_diff_that_cannot_be_taken_says_why() {
    let project = Project::committed(&["a.rs", ".env"]);
    project.write(".env", "changed");
    let blob = project.git("rev-parse HEAD:.env");
    for (reference, part) in [
        ("HEAD", "is empty (.env: an environment file)"),
        ("absent", "against absent: git knows no commit absent"),
        ("a.rs", "against a.rs: git knows no commit a.rs"),
        ("--output=written", "is not a git ref"),
        ("HEAD..--output=written", "is not a git ref"),
        ("HEAD:.env", "is not a git ref"),
        (&format!("{blob}..{blob}"), "cannot take the diff"),
    ] {
        let message = refusal(&project, reference);
        assert!(message.contains(part), "{message}");
    }
    assert!(refusal(&Project::with(&[]), "HEAD").contains("is not in a git repository"));
}

#[test]
fn a_filter_of_the_repositorys_own_is_not_run_and_its_files_stay_out() {
    let project = Project::committed(&["a", "b.vault", "same.vault"]);
    project.write(".git/info/attributes", "*.vault filter=crypt");
    let filter = "[filter \"crypt\"]\nclean = touch ../ran && base64\nrequired = true\n";
    project.write(".git/more", filter);
    project.git("config include.path more");
    project.write("a", "changed\n");
    project.write("same.vault", "same.vault");
    project.write("b.vault", "plain words\n");
    project.write("new.vault", "plain words\n");
    let review = Request {
        review: Some(Default::default()),
        ..request(&project)
    };
    let ours = gather(review).unwrap();
    assert!(!project.root.with_file_name("ran").exists());
    assert_eq!((changes(&ours), ours.task.files.len()), ("a".into(), 1));
    let why = "passed through a filter of this repository, which Handoff does not run";
    assert_eq!(
        left_out(&ours),
        [format!("b.vault: {why}"), format!("new.vault: {why}")]
    );
}

#[test]
fn an_excluded_folder_is_named_once_and_crowds_out_nothing() {
    let project = Project::committed(&["web/vendor/a", "web/vendor/b/c", "web/vendors"]);
    for name in ["web/vendor/a", "web/vendor/b/c", "web/vendors", "web/new"] {
        project.write(name, "changed\n");
    }
    (0..1_001).for_each(|number| project.write(&format!("web/modules/{number}"), "a"));
    let ours = gather(Request {
        diff: Some("HEAD".into()),
        patterns: vec!["!vendor".into(), "!web/modules".into()],
        ..request(&project)
    })
    .unwrap();
    assert_eq!(changes(&ours), "+web/new web/vendors");
    assert_eq!(
        left_out(&ours),
        [
            "web/modules/: excluded by a `!` pattern",
            "web/vendor/: excluded by a `!` pattern"
        ]
    );
}

#[test]
fn a_hunks_heading_holds_no_credential_that_git_cut_short() {
    let project = Project::committed(&["a.py"]);
    let password = "q7Lm2Vx9Rb4Tz8Kc1W".repeat(4);
    let source = |last: &str| {
        let gap = "\n".repeat(9);
        format!("URL = 'postgres://app:{password}@db/app'{gap} {last}{gap}def pay():{gap} {last}\n")
    };
    project.write("a.py", source("old"));
    project.git("commit -am second");
    project.write("a.py", source("new"));
    let ours = against(&project, "HEAD");
    assert!(!text(&ours).contains("q7Lm"), "{}", text(&ours));
    assert!(text(&ours).contains(" @@\n") && text(&ours).contains(" @@ def pay():\n"));
}

#[test]
fn a_key_file_is_refused_from_inside_its_own_folder() {
    let project = Project::committed(&[".aws/credentials", ".ssh/deploy"]);
    for (folder, name) in [(".aws", "credentials"), (".ssh", "deploy")] {
        let root = project.root.join(folder);
        fs::write(root.join(name), "changed").unwrap();
        let by_diff = at(&root, &project, "HEAD").unwrap_err();
        let by_name = gather(Request {
            root,
            patterns: vec![name.into()],
            ..request(&project)
        });
        for refusal in [by_diff, by_name.unwrap_err().message] {
            assert!(refusal.contains("a key or credentials file"), "{refusal}");
        }
    }
}
