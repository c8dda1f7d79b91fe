//! Findings on their way from the model to the user.

use std::path::Path;

use serde_json::{Value, json};

use super::{checks, commit_all, finding, on_a_branch, review};
use crate::support::{Api, ApiReply, Era, Scene, assert_has, post_tool_payload, say_skipped};

const QUOTE: &str = "account.take(amount * 2)";

#[tokio::test]
async fn a_branch_of_this_repository_comes_back_from_chromium_with_checked_findings() {
    const CHANGED: &str = "base/protocol/src/paging.rs";
    const FAULT: &str = "pub const OVERSIZE: usize = PAGE_WEIGHT * 2;";
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    if !project.join(".git").exists() {
        return say_skipped("the review of this repository, which is no git checkout here");
    }
    let scene = Scene::start(|_| {}).await;
    let source = format!("file://{}", project.display());
    scene.git(&["init", "-q"]).await;
    scene
        .git(&["config", "--global", "safe.directory", "*"])
        .await;
    scene
        .git(&["fetch", "-q", "--depth=1", &source, "HEAD"])
        .await;
    scene.git(&["checkout", "-qB", "main", "FETCH_HEAD"]).await;
    scene.git(&["branch", "bigger-pages"]).await;
    scene.write("README.md", "A teammate's rewrite.\n");
    commit_all(&scene, "Move main on").await;
    scene.git(&["checkout", "-q", "bigger-pages"]).await;
    let before = std::fs::read_to_string(scene.workspace.join(CHANGED)).unwrap();
    let (deleted, kept) = before.split_once('\n').unwrap();
    scene.write(CHANGED, format!("{kept}{FAULT}\n"));
    scene.write("docs/pages.md", "# Pages\n\nThey are twice as large.\n");
    commit_all(&scene, "Double the pages").await;
    scene.write("scripts/pages", "#!/bin/sh\nrm -r $1/pages\n");

    // The model quotes what it was sent: rightly, at a wrong line, and from its imagination.
    let deleted = deleted.to_owned();
    scene.chatgpt.work_with(move |task, hands| {
        let last_line = |path: &str| {
            let file = task.files.iter().find(|it| it.relative_path == path);
            let lines = file.unwrap().content.lines();
            (lines.clone().count(), lines.last().unwrap().to_owned())
        };
        let (fault, script) = (last_line(CHANGED), last_line("scripts/pages"));
        let findings = [
            finding(CHANGED, fault.0 - 5, &fault.1),
            finding("scripts/pages", script.0, &script.1),
            finding(CHANGED, 1, &deleted),
            finding("docs/pages.md", 3, "They are ten times as large."),
        ];
        let arguments =
            json!({ "taskId": task.id, "result": "Do not merge.", "findings": findings });
        async move {
            hands
                .call("handoff_submit_result", arguments)
                .await
                .unwrap();
            Some("Do not merge.".to_owned())
        }
    });
    scene.connect().await;
    let reviewed = scene.run(&["review"]).await.ok();
    let line = before.lines().count();
    let places = reviewed
        .stdout
        .lines()
        .filter(|line| line.contains("Charged twice"));
    assert_eq!(
        Vec::from_iter(places),
        [
            format!("{CHANGED}:{line}: high [location corrected]: Charged twice"),
            "scripts/pages:2: high [code matches]: Charged twice".into(),
            format!("{CHANGED}:1: high [deleted code]: Charged twice"),
            "docs/pages.md:3: high [CODE NOT FOUND]: Charged twice".into(),
        ]
    );
    assert_has(&reviewed.stderr, "found the quoted code of 3 of 4 findings");
    assert_has(&reviewed.stderr, "fetched 4 of 4 files");
    let record = scene.chatgpt.record();
    let task = &record.tasks[0];
    let diff = task.context["gitDiff"].as_str().unwrap();
    assert!(
        diff.contains("+rm -r $1/pages") && !diff.contains("README.md"),
        "{diff}"
    );
    let commits = &task.files[0].content;
    assert!(commits.contains("Double the pages") && !commits.contains("Move main on"));
}

#[tokio::test]
async fn an_agent_is_resumed_and_reads_every_finding_within_its_page_size() {
    let rig = on_a_branch().await;
    let ide = rig.mcp(Era::Discover).await;
    let created = ide
        .call("handoff_review", json!({ "base": "main", "focus": "fees" }))
        .await
        .unwrap();
    let id = created["taskId"].as_str().unwrap();
    let mut payload = post_tool_payload("reviewer", id);
    payload["tool_name"] = "MCP:handoff_review".into();
    payload["tool_output"] =
        json!({ "content": [{ "type": "text", "text": created.to_string() }] })
            .to_string()
            .into();
    rig.hook("post-tool", &payload).await;

    // The check is against the snapshot, not against what the file has become.
    rig.write("bank.py", "");
    let mut findings = vec![finding("bank.py", 1, QUOTE); 60];
    findings[0]["detail"] = "\"\n".repeat(20_000).into();
    findings.push(finding("../../etc/passwd", 1, "root"));
    let arguments =
        json!({ "taskId": id, "result": "Bad.", "findings": json!(findings).to_string() });
    let chatgpt = rig.connector().await;
    chatgpt
        .call("handoff_submit_result", arguments.clone())
        .await
        .unwrap();
    let again = chatgpt
        .call("handoff_submit_result", arguments)
        .await
        .unwrap();
    assert_eq!(again["idempotent"], true);
    assert_has(&rig.stop_hook("reviewer").await.unwrap(), id);

    let (mut read, mut page) = (Vec::new(), json!(1));
    while !page.is_null() {
        let mut result = ide
            .call("handoff_get_result", json!({ "taskId": id, "page": page }))
            .await
            .unwrap();
        assert!(json!(format!("{result:#}")).to_string().len() < 12_000);
        if page == 1 {
            assert_eq!(result["result"], "Bad.");
            assert_has(result["findingsChecked"].as_str().unwrap(), "60 of 61");
        }
        read.extend(result["findings"].as_array().cloned().unwrap_or_default());
        page = result["nextPage"].take();
    }
    let mut expected = vec!["bank.py:3 corrected"; 60];
    expected.push("../../etc/passwd:1 outside");
    assert_eq!(checks(&read.into()), expected);
    let shown = rig.json(&["show", id]).await;
    assert_eq!(shown["findings"][0]["detail"], findings[0]["detail"]);
    assert_eq!(shown["findings"][0]["claimed"], "bank.py:1");

    // The same text with a new finding is an addendum.
    let more = json!({ "taskId": id, "result": "Bad.", "findings": [finding("bank.py", 2, "check(account)")] });
    assert_eq!(
        chatgpt.call("handoff_submit_result", more).await.unwrap()["addendum"],
        true
    );
    let shown = rig.run(&["show", id]).await.ok().stdout;
    assert_has(
        &shown,
        "\n\"../../etc/passwd:1\": high [OUTSIDE THE WORKSPACE]",
    );
    assert_has(
        &shown,
        "\nbank.py:3: high [deleted code]: Charged twice\n    | check(account)\n",
    );
}

#[tokio::test]
async fn no_shape_of_findings_costs_the_answer() {
    let rig = on_a_branch().await;
    let chatgpt = rig.connector().await;
    let odd = json!([null, 7, "It leaks.", [[]], { "line": -1e300, "file": {}, "severity": [] }]);
    for (given, findings, other) in [
        (json!(true), None, json!({ "findings": true })),
        (
            json!("[{\"file\": }]"),
            None,
            json!({ "findings": "[{\"file\": }]" }),
        ),
        (json!([]), Some(0), Value::Null),
        (odd, Some(5), Value::Null),
        (
            json!(vec!["x"; 201]),
            Some(200),
            json!({ "findings": ["x"] }),
        ),
    ] {
        let id = review(&rig, &[]).await;
        let arguments = json!({ "taskId": id, "result": "Fine.", "findings": given });
        chatgpt
            .call("handoff_submit_result", arguments)
            .await
            .unwrap();
        let task = rig.json(&["wait", &id]).await;
        assert_eq!(
            (&task["result"], &task["metadata"]["other"]),
            (&json!("Fine."), &other)
        );
        assert_eq!(task["findings"].as_array().map(Vec::len), findings);
    }
    let id = review(&rig, &[]).await;
    let broken = "Fine.\n```json\n{\"findings\": [{\"file\": \n```";
    chatgpt.submit(&id, broken).await.unwrap();
    let plain = rig.run(&["wait", &id]).await.ok();
    assert_eq!(plain.stdout, broken);
    assert_has(&plain.stderr, "Handoff has checked nothing in it");
}

#[tokio::test]
async fn a_second_opinion_goes_to_another_backend_whose_reply_holds_the_findings() {
    let rig = on_a_branch().await;
    let api = Api::start(&rig).await;
    let first = review(&rig, &["--model", "GPT-6", "--effort", "pro"]).await;
    let block = json!({ "findings": [finding("bank.py", 2, QUOTE)] });
    let reply = format!("One defect.\n\n```json\n{block:#}\n```\n");
    rig.run_with_stdin(&["answer", &first], &reply).await.ok();
    let harder = rig.json(&["retry", &first, "--effort", "high"]).await;
    assert_eq!(
        harder["requested"],
        json!({ "model": "GPT-6", "effort": "high" })
    );

    api.script(ApiReply::text(&reply));
    let second = rig
        .json(&["retry", &first, "--backend", "api", "--model", Api::MODEL])
        .await;
    assert_eq!(second["requested"], json!({ "model": Api::MODEL }));
    let second = second["taskId"].as_str().unwrap();
    let printed = rig.run(&["wait", second]).await.ok().stdout;
    assert_eq!(
        printed,
        format!(
            "One defect.\n\nbank.py:3: high [location corrected]: Charged twice\n    | {QUOTE}\n    \
             Each payment doubles.\n    Fix: Add the fee.\n    The model gave bank.py:2.\n"
        )
    );
    assert_has(
        &api.requests()[0].said_by("user").concat(),
        "json code block",
    );
    for id in [first.as_str(), second] {
        let task = rig.json(&["show", id]).await;
        assert_eq!(
            task["result"].as_str().unwrap().trim_end(),
            reply.trim_end()
        );
        assert_eq!(checks(&task["findings"]), ["bank.py:3 corrected"]);
    }

    let by_api = format!("{} (api)", Api::MODEL);
    let listed = rig.run(&["list"]).await.ok().stdout;
    let rows: Vec<_> = listed.lines().collect();
    for (row, who) in rows
        .iter()
        .zip(["ANSWERED BY", by_api.as_str(), " - ", " manual "])
    {
        assert_has(row, who);
    }
    let ide = rig.mcp(Era::Discover).await;
    let tasks = ide.call("handoff_list_tasks", json!({})).await.unwrap();
    assert_eq!(tasks["tasks"][0]["answeredBy"], by_api);
}
