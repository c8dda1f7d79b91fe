use handoff_protocol::TaskContext;

use super::*;
use crate::workspace::tests::Project;

/// Credentials are put together at run time, so that no scanner takes this file for a leak.
fn noise(length: usize) -> String {
    "q7Lm2Vx9Rb4Tz8Kc1W".chars().cycle().take(length).collect()
}

pub(crate) fn request(project: &Project) -> Request {
    Request {
        task: NewTask {
            prompt: "Why?".into(),
            ..NewTask::default()
        },
        root: project.root.clone(),
        ..Request::default()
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
        ..TaskContext::default()
    };
    let Gathered {
        mut task, masked, ..
    } = gather(request).unwrap();
    assert!(!std::mem::take(&mut task.masked_values).is_empty());
    assert!(!serde_json::to_string(&task).unwrap().contains(&key));
    let expected = Attachment {
        relative_path: "ci.yml".into(),
        size: 82,
        sha256: sha256(on_disk.as_bytes()),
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
    project.write(".git/info/exclude", "price.py");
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
fn q5_a_range_keeps_its_numbers_and_is_masked_as_within_the_whole_file() {
    let project = Project::with(&["odd:2"]);
    project.write("a.py", "one\r\ntwo\r\nthree\r\nfour");
    let key = format!(
        "-----BEGIN {0} KEY-----\n{1}\n{1}\n-----END {0} KEY-----\n",
        "PRIVATE",
        noise(64)
    );
    project.write("key.yml", key);
    let attach = |patterns: &str| {
        let patterns = patterns.split(' ').map(Into::into).collect();
        gather(Request {
            patterns,
            ..request(&project)
        })
    };
    for (patterns, expected) in [
        ("a.py:2-3", &[(2, "two\r\nthree\r\n")][..]),
        ("a.py#L2-L3", &[(2, "two\r\nthree\r\n")]),
        ("a.py:3-900", &[(3, "three\r\nfour")]),
        ("a.py:4- a.py:1", &[(1, "one\r\n"), (4, "four")]),
        ("a.py:2:17", &[(2, "two\r\n")]),
        ("a.py:2 a.py", &[(1, "one\r\ntwo\r\nthree\r\nfour")]),
        ("odd:2", &[(1, "odd:2")]),
        ("key.yml:3", &[(3, "[REDACTED]\n")]),
    ] {
        let files = attach(patterns).unwrap().task.files;
        let found = files
            .iter()
            .map(|file| (file.details.first_line(), &*file.content));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{patterns}");
    }
    assert_eq!(attach("a.py:3-9").unwrap().notes, ["a.py: lines 3-4 of 4"]);
    assert_eq!(
        lines(&attach("key.yml:3").unwrap().masked),
        ["key.yml: 1 secret"]
    );
    for (pattern, part) in [
        ("a.py:5", "its last line is 4"),
        ("a.py:0-2", "count from 1"),
        ("a.py:3-2", "lower number first"),
        ("b.py:1-2", "matches no file"),
    ] {
        let message = attach(pattern).unwrap_err().message;
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn tokens_are_estimated_by_script() {
    let estimates = ["", "a", "fn main() {}", "привет", "你好", "🙂"].map(estimate_tokens);
    assert_eq!(estimates, [0, 1, 3, 3, 2, 2]);
}
