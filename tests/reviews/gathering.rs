//! What a review sends.

use serde_json::{Value, json};

use super::{commit_all, on_a_branch, review};
use crate::support::{Rig, assert_has};

/// The task as `show` has it, its files' paths, and all that its first page shows to the model.
async fn sent(rig: &Rig, args: &[&str]) -> (Value, Vec<String>, String) {
    let id = review(rig, args).await;
    let task = rig.json(&["show", &id]).await;
    let files = task["files"].as_array().unwrap().iter();
    let paths = files.map(|file| file["relativePath"].as_str().unwrap().to_owned());
    let paths = paths.collect();
    let call = json!({ "name": "handoff_get_task", "arguments": { "taskId": id } });
    let page = rig.connector().await.request("tools/call", call).await;
    (task, paths, page["result"]["content"].to_string())
}

#[tokio::test]
async fn the_base_is_the_default_branch_or_else_the_last_commit() {
    let fresh = Rig::new();
    fresh
        .run(&["review"])
        .await
        .fails(1, "is not in a git repository");
    fresh.git(&["init", "-qb", "work"]).await;
    fresh.run(&["review"]).await.fails(1, "Nothing to review");
    fresh.write("a.py", "print(1)\n");
    assert_eq!(
        fresh.json(&["review", "--dry-run"]).await["files"][0]["relativePath"],
        "a.py"
    );
    commit_all(&fresh, "Start").await;
    fresh.write("a.py", "print(2)\n");
    assert_has(
        &fresh.run(&["review", "--dry-run"]).await.ok().stderr,
        "No default branch was found",
    );

    let rig = on_a_branch().await;
    let (task, paths, page) = sent(&rig, &["--focus", "rounding", "--effort", "high"]).await;
    assert_eq!(
        [&task["title"], &task["type"]],
        ["Review fees against main.", "code_review"]
    );
    assert_eq!(task["requested"]["effort"], "high");
    assert_eq!(paths, [".git/commits.txt", "bank.py"]);
    for part in [
        "Concentrate on this: rounding",
        "Charge a fee",
        "-    check(account)",
        "endLine",
    ] {
        assert_has(&page, part);
    }
    rig.run(&["review", "HEAD"])
        .await
        .fails(1, "Nothing to review: there is no uncommitted work");
    rig.run(&["review", "mian"])
        .await
        .fails(1, "git knows no commit mian");
    rig.run(&["review", "check the rounding"])
        .await
        .fails(2, "--focus");
    assert_has(
        &rig.run(&["review", "--dry-run"]).await.ok().stderr,
        "Review fees against main.",
    );
    rig.write("new.py", "print(3)\n");
    assert_has(
        &rig.run(&["review", "fees", "--dry-run"]).await.ok().stderr,
        "its commits are not reviewed. Leave the base out to review them against main.",
    );
    rig.git(&["clean", "-qf", "new.py"]).await;

    // A range is read from its last commit, whatever is checked out.
    rig.git(&["checkout", "-q", "main"]).await;
    rig.run(&["review"])
        .await
        .fails(1, "Nothing to review: there is no change since main");
    rig.run(&["review", "fees"])
        .await
        .fails(1, "name the range HEAD...fees");
    assert_has(&sent(&rig, &["HEAD...fees"]).await.2, "Charge a fee");
    let (_, paths, page) = sent(&rig, &["main..fees"]).await;
    assert_eq!(paths, [".git/commits.txt", "bank.py"]);
    assert_has(&page, "t# Payments.");
    assert_has(&sent(&rig, &["main^!"]).await.2, "Start");
    rig.write("new.py", "print(3)\n");
    let (task, paths, _) = sent(&rig, &[]).await;
    assert_eq!(task["title"], "Review the uncommitted work on main.");
    assert_eq!(paths, ["new.py"]);

    // The remote's word for the default branch beats the usual names.
    rig.git(&["update-ref", "refs/remotes/origin/next", "main"])
        .await;
    rig.git(&[
        "symbolic-ref",
        "refs/remotes/origin/HEAD",
        "refs/remotes/origin/next",
    ])
    .await;
    rig.git(&["checkout", "-q", "fees"]).await;
    assert_eq!(
        sent(&rig, &[]).await.0["title"],
        "Review fees against next."
    );
}

#[tokio::test]
async fn no_kind_or_number_of_changed_files_stops_a_review() {
    let rig = on_a_branch().await;
    let big = |last: &str| format!("{}{last}\n", "a line of a lock file\n".repeat(20_000));
    rig.write("big.lock", big("old"));
    rig.write("gone.py", "print('gone')\n");
    commit_all(&rig, "Prepare").await;
    rig.git(&["branch", "-f", "main"]).await;
    let token = format!("ghp_{}", "q7Lm2Vx9Rb4Tz8Kc1W".repeat(2));
    rig.write("big.lock", big("new"));
    rig.write(".env", "PASSWORD=opensesame\n");
    rig.write("logo.bin", b"\0\x01\x02");
    rig.write("[id] *.py", format!("key = '{token}'\n"));
    rig.write("vendor/lib.py", "print('vendored')\n");
    std::fs::write(rig.folder("outside").join("x"), "private words").unwrap();
    std::os::unix::fs::symlink("../outside/x", rig.workspace.join("link")).unwrap();
    rig.git(&["rm", "-q", "gone.py"]).await;
    commit_all(&rig, &format!("Use {token}")).await;
    let (_, paths, page) = sent(&rig, &["-f", "!vendor"]).await;
    assert_eq!(paths, [".git/commits.txt", "[id] *.py"]);
    for part in [
        "-print('gone')",
        "(1): big.lock",
        "Left out of this diff: .env",
        "logo.bin",
    ] {
        assert_has(&page, part);
    }
    for hidden in [token.as_str(), "opensesame", "private words", "vendored"] {
        assert!(!page.contains(hidden), "{hidden}");
    }

    for number in 0..520 {
        rig.write(&format!("many/{number}.py"), "print(1)\n");
    }
    commit_all(&rig, "Add many").await;
    rig.git(&["branch", "-f", "main"]).await;
    for number in 0..520 {
        rig.write(&format!("many/{number}.py"), "print(2)\n");
    }
    let planned = rig.json(&["review", "--dry-run"]).await;
    assert_eq!(planned["files"].as_array().unwrap().len(), 498);
    assert_has(&planned["notes"].to_string(), "(22): many/");
}

#[tokio::test]
async fn a_follow_up_does_not_take_another_branchs_files_for_changes() {
    let rig = on_a_branch().await;
    rig.write("fee.py", "FEE = 1\n");
    commit_all(&rig, "Add the fee").await;
    rig.git(&["checkout", "-q", "main"]).await;
    let (task, paths, _) = sent(&rig, &["main..fees"]).await;
    assert_eq!((paths.len(), &task["changedFiles"]), (3, &json!([])));
    let follow_up = ["ask", "Sure?", "--dry-run", "--follow-up", "last"];
    assert_eq!(rig.json(&follow_up).await["files"], json!([]));
}

#[tokio::test]
async fn a_finding_is_checked_against_the_newest_diff_whether_short_or_long() {
    let rig = on_a_branch().await;
    review(&rig, &[]).await;
    for (code, gone) in [
        ("first()\n".repeat(20_000), "account.take(amount * 2)"),
        ("second()\n".into(), "first()"),
    ] {
        rig.write("bank.py", code);
        let id = review(&rig, &["--follow-up", "last"]).await;
        let findings = [super::finding("bank.py", 1, gone)];
        let answer = json!({ "taskId": id, "result": "No.", "findings": findings });
        let chatgpt = rig.connector().await;
        chatgpt.call("handoff_submit_result", answer).await.unwrap();
        let task = rig.json(&["show", &id]).await;
        assert_eq!(super::checks(&task["findings"]), ["bank.py:1 not_found"]);
    }
}

#[tokio::test]
async fn a_finding_keeps_its_path_on_a_terminal() {
    let rig = on_a_branch().await;
    rig.write("pkg/__init__.py", "pay()\n");
    let id = review(&rig, &[]).await;
    let findings = [super::finding("pkg/__init__.py", 1, "pay()")];
    let answer = json!({ "taskId": id, "result": "**No.**", "findings": findings });
    let chatgpt = rig.connector().await;
    chatgpt.call("handoff_submit_result", answer).await.unwrap();
    for command in ["wait", "show"] {
        let mut terminal = crate::support::Pty::start(rig.command(&[command, &id]));
        assert!(
            !terminal
                .shows("pkg/__init__.py:1: high")
                .await
                .contains("**")
        );
    }
}
