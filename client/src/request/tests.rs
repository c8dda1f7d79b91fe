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
        constraints: Some(vec!["be brief".into(), key.clone()]),
        relevant_files: Some(vec![key.clone()]),
    };
    let Gathered { task, masked, .. } = gather(request).unwrap();
    assert!(!serde_json::to_string(&task).unwrap().contains(&key));
    let expected = Attachment {
        relative_path: "ci.yml".into(),
        size: 82,
        sha256: attachments::sha256(on_disk.as_bytes()),
        content: "[REDACTED]\r\n[REDACTED]".into(),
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
