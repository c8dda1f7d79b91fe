use handoff_protocol::TaskContext;

use super::*;
use crate::workspace::tests::Project;

/// Credentials are put together at run time, so that no scanner takes this file for a leak.
fn noise(length: usize) -> String {
    "q7Lm2Vx9Rb4Tz8Kc1W".chars().cycle().take(length).collect()
}

fn request(project: &Project) -> Request {
    Request {
        task: NewTask {
            prompt: "Why?".into(),
            ..NewTask::default()
        },
        root: project.root.clone(),
        base: None,
        patterns: Vec::new(),
        diff: None,
    }
}

fn against(project: &Project, reference: &str) -> Result<Gathered, Error> {
    gather(Request {
        diff: Some(reference.into()),
        ..request(project)
    })
}

fn lines(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

#[test]
fn every_field_is_masked_and_the_hash_is_of_the_file_on_disk() {
    let key = format!("ghp_{}", noise(36));
    let on_disk = format!("{key}\r\n{key}");
    let project = Project::with(&[]);
    project.write("ci.yml", &on_disk);
    let mut request = request(&project);
    request.patterns = vec!["ci.yml".into()];
    request.task.title = Some(key.clone());
    request.task.prompt = key.clone();
    request.task.context = TaskContext {
        objective: Some(key.clone()),
        current_approach: Some(key.clone()),
        git_diff: Some(key.clone()),
        guessed_encodings: None,
        constraints: Some(vec!["be brief".into(), key.clone()]),
        relevant_files: Some(vec![key.clone()]),
    };
    let Gathered {
        mut task, masked, ..
    } = gather(request).unwrap();
    assert!(!std::mem::take(&mut task.masked_values).is_empty());
    assert!(!serde_json::to_string(&task).unwrap().contains(&key));
    let expected = Attachment {
        relative_path: "ci.yml".into(),
        size: 82,
        sha256: attachments::sha256(on_disk.as_bytes()),
        content: "[REDACTED]\r\n[REDACTED]".into(),
        ..Attachment::default()
    };
    assert_eq!(task.files, [expected]);
    assert_eq!(
        lines(&masked),
        [
            "title: 1 GitHub token",
            "prompt: 1 GitHub token",
            "context.objective: 1 GitHub token",
            "context.currentApproach: 1 GitHub token",
            "context.gitDiff: 1 GitHub token",
            "context.constraints[1]: 1 GitHub token",
            "context.relevantFiles[0]: 1 GitHub token",
            "ci.yml: 2 GitHub tokens",
        ]
    );
}

#[test]
fn f18_a_value_is_masked_in_the_whole_task_whichever_part_shows_what_it_is() {
    let (project, value) = (Project::with(&[]), noise(12));
    project.write("a.js", format!("login('{value}')"));
    project.write("z.yml", format!("password: {value}"));
    let mut request = request(&project);
    request.patterns = vec![".".into()];
    request.task.prompt = format!("Why is {value} refused?");
    let Gathered { task, masked, .. } = gather(request).unwrap();
    assert_eq!(task.prompt, "Why is [REDACTED] refused?");
    assert_eq!(task.files[0].content, "login('[REDACTED]')");
    assert_eq!(
        lines(&masked),
        ["prompt: 1 secret", "a.js: 1 secret", "z.yml: 1 password"]
    );
}

#[test]
fn a_hunk_from_the_middle_of_a_key_is_masked() {
    let project = Project::committed(&["deploy.yml"]);
    let key = |changed: &str| {
        let line = |number| format!("  {}{number:02}\n", noise(62));
        let armour = |word| format!("  -----{word} {} KEY-----\n", "PRIVATE");
        let lines = (0..20)
            .map(line)
            .collect::<String>()
            .replace("10\n", changed);
        format!("tls: |\n{}{lines}{}", armour("BEGIN"), armour("END"))
    };
    project.write("deploy.yml", key("AA\n"));
    project.git("commit -am second");
    project.write("deploy.yml", key("BB\n"));
    let diff = against(&project, "HEAD")
        .unwrap()
        .task
        .context
        .git_diff
        .unwrap();
    assert!(
        diff.contains("\n-  [REDACTED]\n+  [REDACTED]\n") && !diff.contains("q7Lm"),
        "{diff}"
    );
}

#[test]
fn f29_a_guessed_encoding_is_named_to_the_asker_and_the_model() {
    let project = Project::committed(&["a.txt", "b.txt"]);
    project.write("a.txt", b"// Gr\xf6\xdfe \xe4ndern\n");
    project.write("b.txt", "Größe\n");
    project.write("price.py", b"price = '\xa35'\n");
    let mut request = request(&project);
    (request.patterns, request.diff) = (vec!["price.py".into()], Some("HEAD".into()));
    let Gathered { task, guessed, .. } = gather(request).unwrap();
    let told = lines(&guessed);
    assert!(told[0].starts_with("price.py: not UTF-8, so read as windows-125"));
    assert_eq!(told[1..], ["a.txt: not UTF-8, so read as windows-1252"]);
    assert_eq!(task.context.guessed_encodings, Some(told));
    let diff = task.context.git_diff.unwrap();
    assert!(
        diff.contains("+// Größe ändern\n") && diff.contains("+Größe\n"),
        "{diff}"
    );
}

#[test]
fn the_task_is_checked() {
    let project = Project::with(&[]);
    let mut request = request(&project);
    request.task.prompt = " ".into();
    let message = gather(request).unwrap_err().message;
    assert!(message.starts_with("prompt is empty"), "{message}");
}

#[test]
fn a_diff_is_plain_and_holds_only_what_could_be_attached() {
    let project = Project::committed(&["top.rs", "api/é.rs", "api/.env", "api/[x].pem"]);
    for name in ["top.rs", "api/é.rs", "api/.env", "api/[x].pem", "api/new"] {
        project.write(name, "changed\n");
    }
    project.write(".git/info/attributes", "* diff=custom");
    for setting in [
        "diff.external false",
        "diff.custom.textconv false",
        "color.ui always",
    ] {
        project.git(&format!("config {setting}"));
    }
    let gathered = gather(Request {
        root: project.root.join("api"),
        diff: Some("HEAD".into()),
        ..request(&project)
    });
    let Gathered { task, skipped, .. } = gathered.unwrap();
    let diff = task.context.git_diff.unwrap();
    assert!(diff.starts_with("diff --git a/é.rs b/é.rs\n"), "{diff}");
    assert_eq!(diff.matches("\n+changed\n").count(), 1, "{diff}");
    assert_eq!(
        lines(&skipped),
        [
            ".env: an environment file",
            "[x].pem: a key or credentials file",
            "new: untracked, so not in the diff",
        ]
    );
}

#[test]
fn a_long_diff_becomes_an_attachment() {
    let project = Project::committed(&["a.rs"]);
    project.write("a.rs", "a line\n".repeat(20_000));
    let task = against(&project, "main").unwrap().task;
    assert_eq!(task.context.git_diff, None);
    assert_eq!(task.files[0].relative_path, ".git/changes.diff");
    assert_eq!(task.files[0].content.matches("+a line\n").count(), 20_000);
}

#[test]
fn a_diff_that_cannot_be_taken_says_why() {
    let project = Project::committed(&["a.rs", ".env"]);
    project.write(".env", "changed");
    for (reference, part) in [
        ("HEAD", "is empty (.env: an environment file)"),
        ("absent", "cannot take the diff against absent: git says"),
        ("a.rs", "cannot take the diff against a.rs: git says"),
        ("--output=written", "is not a git ref"),
        ("HEAD:.env", "is not a git ref"),
    ] {
        let message = against(&project, reference).unwrap_err().message;
        assert!(message.contains(part), "{message}");
    }
    let message = against(&Project::with(&[]), "HEAD").unwrap_err().message;
    assert!(message.contains("is not in a git repository"), "{message}");
}

#[test]
fn tokens_are_estimated_by_script() {
    let estimates = ["", "a", "fn main() {}", "привет", "你好", "🙂"].map(estimate_tokens);
    assert_eq!(estimates, [0, 1, 3, 3, 2, 2]);
}
