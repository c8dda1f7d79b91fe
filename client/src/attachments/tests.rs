use std::{fs, os::unix::fs::symlink};

use super::*;
use crate::workspace::tests::Project;

fn collect_in(project: &Project, base: &str, patterns: &str) -> Result<[String; 2], Error> {
    collect_with(Reach::Workspace, project, base, patterns)
}

fn collect_with(
    reach: Reach,
    project: &Project,
    base: &str,
    patterns: &str,
) -> Result<[String; 2], Error> {
    let patterns: Vec<_> = patterns.split(' ').map(String::from).collect();
    let mut collector = Collector::default();
    collector.add_files(
        (&project.root, &project.root.join(base), reach),
        &patterns,
        None,
        false,
    )?;
    let Collector { files, skipped, .. } = collector;
    let names: Vec<_> = files.into_iter().map(|file| file.relative_path).collect();
    let skipped: Vec<_> = skipped.iter().map(Skipped::to_string).collect();
    Ok([names.join(" "), skipped.join("; ")])
}

fn names(project: &Project, patterns: &str) -> String {
    let [names, _] = collect_in(project, "", patterns).unwrap();
    names
}

fn refusal(project: &Project, patterns: &str) -> String {
    collect_in(project, "", patterns).unwrap_err().message
}

#[test]
fn paths_folders_globs_and_exclusions_select_files() {
    let project = Project::with(&[
        "!odd",
        "a.rs",
        "app/[id]/page.tsx",
        "app/i/page.tsx",
        "src/.hidden",
        "src/b.rs",
        "src/deep/c.rs",
        "src/deep/c.test.ts",
    ]);
    let absolute = format!("{0}/a.rs {0}/src/*.rs", project.root.display());
    for (patterns, expected) in [
        ("src/b.rs ./a.rs src/../a.rs", "a.rs src/b.rs"),
        ("src/deep/", "src/deep/c.rs src/deep/c.test.ts"),
        ("*.rs", "a.rs"),
        ("**/*.rs", "a.rs src/b.rs src/deep/c.rs"),
        ("src/*", "src/.hidden src/b.rs"),
        ("src/*/*.{rs,go}", "src/deep/c.rs"),
        ("src !*.test.ts", "src/.hidden src/b.rs src/deep/c.rs"),
        ("!deep/ src", "src/.hidden src/b.rs"),
        ("**/*.rs !src/deep/**", "a.rs src/b.rs"),
        ("a.rs src/b.rs !./a.rs !absent", "src/b.rs"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx"),
        ("app !app/[id]", "app/i/page.tsx"),
        ("**/[id]/*", "app/[id]/page.tsx app/i/page.tsx"),
        ("!odd", "!odd"),
        (&absolute, "a.rs src/b.rs"),
    ] {
        assert_eq!(names(&project, patterns), expected, "{patterns}");
    }
    let [from_src, _] = collect_in(&project, "src", "*.rs ../a.rs").unwrap();
    assert_eq!(from_src, "a.rs src/b.rs");
}

#[test]
fn ignored_files_are_taken_only_by_name() {
    let files = ["src/a.rs", "src/out.log", "dist/b.js"];
    let repository = Project::with(&files);
    repository.git("init");
    repository.write("../.gitignore", "*");
    for project in [repository, Project::with(&files)] {
        project.write(".gitignore", "*.log\ndist/\n");
        assert_eq!(names(&project, "."), ".gitignore src/a.rs");
        assert_eq!(names(&project, "src"), "src/a.rs");
        assert_eq!(names(&project, "src/out.log dist"), "dist/b.js src/out.log");
    }
}

#[test]
fn q3_a_committed_file_is_taken_whatever_gitignore_lists() {
    let project =
        Project::committed(&["web/a.ts", "web/lib/api.ts", "web/lib/gone.ts", "web/b.log"]);
    project.write(".gitignore", "lib/\n*.log\n");
    project.write("web/lib/built.ts", "");
    fs::remove_file(project.root.join("web/lib/gone.ts")).unwrap();
    for (patterns, expected) in [
        ("web", "web/a.ts web/b.log web/lib/api.ts"),
        ("**/*.ts", "web/a.ts web/lib/api.ts"),
        ("web/*.log", "web/b.log"),
        ("web !lib", "web/a.ts web/b.log"),
    ] {
        assert_eq!(collect_in(&project, "", patterns).unwrap(), [expected, ""]);
    }
}

#[test]
fn q5_a_person_may_name_what_is_outside_but_no_key_and_nothing_through_a_link() {
    let project = Project::with(&[
        "a.rs",
        "../logs/a.log",
        "../logs/.env",
        "../.ssh/config",
        "../b",
    ]);
    symlink("../b", project.root.join("escape")).unwrap();
    symlink("..", project.root.join("up")).unwrap();
    symlink("../b", project.root.join("../logs/link")).unwrap();
    symlink(".ssh/config", project.root.join("../innocent")).unwrap();
    let above = project.root.parent().unwrap().to_str().unwrap();
    let attach = |patterns: &str| match collect_with(Reach::Anywhere, &project, "", patterns) {
        Ok(found) => found.join(" | ").replace(above, "^"),
        Err(error) => error.message,
    };
    assert_eq!(
        attach("../logs/a.log ../project/a.rs"),
        "^/logs/a.log a.rs | "
    );
    assert_eq!(attach(&format!("{above}/logs/*.log")), "^/logs/a.log | ");
    assert_eq!(
        attach("../logs"),
        "^/logs/a.log | ^/logs/.env: an environment file; ^/logs/link: outside the workspace"
    );
    for (pattern, why) in [
        ("../.ssh/config", "a key or"),
        ("../innocent", "a key or"),
        ("../logs/.env", "an environment"),
        ("escape", "outside"),
        ("up/b", "outside"),
    ] {
        let refused = attach(pattern);
        assert!(
            refused.starts_with(&format!("cannot attach {pattern}: it is {why}")),
            "{refused}"
        );
    }
}

#[test]
fn what_is_refused_by_name_is_skipped_in_a_folder() {
    let project = Project::committed(&["a.rs", ".Env", "tls.pem", "../outside"]);
    project.write("image.png", b"\x89PNG\0");
    let link = |target, name| symlink(target, project.root.join(name)).unwrap();
    link("../outside", "escape");
    link(".Env", "innocent.txt");
    link(".git/config", "settings");
    link("absent", "broken");
    let made = std::process::Command::new("mkfifo")
        .arg(project.root.join("pipe"))
        .status();
    assert!(made.unwrap().success());
    let reasons = [
        (".Env", "an environment file"),
        ("broken", "unreadable (entity not found)"),
        ("escape", "outside the workspace"),
        ("image.png", "a binary file"),
        ("innocent.txt", "an environment file"),
        ("pipe", "not a regular file"),
        ("settings", "internal to version control"),
        ("tls.pem", "a key or credentials file"),
    ];
    let skipped = reasons.map(|(name, why)| format!("{name}: {why}"));
    let found = collect_in(&project, "", ". *").unwrap();
    assert_eq!(found, ["a.rs".into(), skipped.join("; ")]);

    link("..", "up");
    let outside = ["../outside", "../absent", "../*", "up", "up/outside"];
    let internal = [".git", ".git/HEAD", ".git/*"];
    for (name, why) in (reasons.into_iter())
        .chain(outside.map(|name| (name, "outside the workspace")))
        .chain(internal.map(|name| (name, "internal to version control")))
    {
        let message = refusal(&project, &format!(". {name}"));
        let expected = format!("cannot attach {name}: it is {why}; ");
        assert!(message.starts_with(&expected), "{message}");
    }
}

#[test]
fn a_link_and_its_target_are_one_file() {
    let project = Project::with(&["real.md"]);
    symlink("real.md", project.root.join("link.md")).unwrap();
    symlink(".", project.root.join("loop")).unwrap();
    assert_eq!(names(&project, "link.md"), "link.md");
    assert_eq!(names(&project, "real.md link.md"), "real.md");
    assert_eq!(names(&project, "link.md loop/real.md"), "real.md");
    let found = collect_in(&project, "", ".").unwrap();
    assert_eq!(found, ["real.md", "loop: a link to a folder"]);
}

#[test]
fn selecting_nothing_is_an_error() {
    let project = Project::with(&["a.rs", "keys/a.pem"]);
    for (patterns, start) in [
        ("a.rs b.rs", "b.rs matches no file in /"),
        ("a.rs/x", "a.rs/x matches no file"),
        ("**/*.go", "**/*.go matches no file"),
        ("nul\0", "nul\0 matches no file"),
        ("{a", "{a is neither a file nor a valid glob"),
        ("", "a file pattern is empty"),
        ("a.rs !", "a file pattern is empty"),
        ("!a.rs", "every file is excluded"),
        ("keys", "every file that matches was skipped (keys/a.pem: "),
    ] {
        let message = refusal(&project, patterns);
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn past_the_limits_the_largest_files_are_named() {
    let project = Project::with(&["small"]);
    for (name, start, size) in [("big.log", "a", 20 << 20), ("film.mp4", "\0", 30 << 20)] {
        project.write(name, start.repeat(text::SNIFFED_BYTES));
        let file = fs::File::options()
            .write(true)
            .open(project.root.join(name));
        file.unwrap().set_len(size).unwrap();
    }
    assert_eq!(
        refusal(&project, "."),
        "2 files (20.1 MiB) would be attached, and the limit is 500 files and 20 MiB; narrow the \
         patterns, or exclude some with `!`. The largest: big.log (20.0 MiB), small (5 B)"
    );
    let found = collect_in(&project, "", ". !big.log").unwrap();
    assert_eq!(found, ["small", "film.mp4: a binary file"]);

    let fill = |range: std::ops::Range<_>| range.for_each(|n| project.write(&format!("n/{n}"), ""));
    fill(0..500);
    assert_eq!(names(&project, "n").split(' ').count(), 500);
    assert!(refusal(&project, "n small").starts_with("501 files (5 B)"));
    fill(500..5_100);
    assert!(refusal(&project, "n").starts_with("more than 5000 files"));
}
