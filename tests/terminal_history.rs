//! Living with many tasks: search, threads, short ids, clearing up, and what a terminal shows.

use serde_json::{Value, json};

use crate::support::{Api, Era, Pty, Rig, Running, assert_has};

async fn answered(rig: &Rig, prompt: &str, answer: &str) -> String {
    let id = rig.ask(prompt).await;
    rig.run_with_stdin(&["answer", &id], answer).await.ok();
    id
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_terminal_and_the_agent_search_this_repository() {
    let rig = Rig::new();
    let id = answered(&rig, "Check my Résumé", "Mention the 数据库 work.").await;
    rig.ask("Something else").await;
    let mut elsewhere = rig.command(&["ask", "--detach", "Another resume"]);
    elsewhere.stdin(std::process::Stdio::null());
    Running::start(elsewhere.current_dir(rig.folder("elsewhere")))
        .finish()
        .await
        .ok();

    let table = rig.run(&["list", "RESUME", "数据"]).await.ok().stdout;
    assert_has(&table, "Check my Résumé\n    Mention the 数据库 work.\n");
    assert_eq!(each(&rig.json(&["list", "resume"]).await, "taskId"), [&id]);
    assert_eq!(
        each(&rig.json(&["list", "resume", "--all"]).await, "excerpt").len(),
        2
    );
    assert_eq!(
        rig.json(&["list", "resume", "--status", "queued"]).await,
        json!([])
    );
    assert_has(
        &rig.run(&["list", "zebra"]).await.ok().stderr,
        "No such tasks",
    );

    let ide = rig.mcp(Era::Discover).await;
    let found = ide
        .call("handoff_list_tasks", json!({ "query": "mention" }))
        .await;
    assert_eq!(
        each(&found.unwrap()["tasks"], "excerpt"),
        ["Mention the 数据库 work."]
    );
}

#[tokio::test]
async fn a_thread_has_its_follow_ups_retries_and_turns_in_order() {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let _api = Api::start(&rig).await;
    let first = rig.json(&["ask", "First"]).await;
    let first = first["taskId"].as_str().unwrap();
    rig.run(&["ask", "Unrelated"]).await.ok();
    rig.run(&["ask", "Second", "--follow-up", &first[20..]])
        .await
        .ok();
    rig.run(&["retry", "last"]).await.ok();
    for id in [first, "last"] {
        let thread = &rig.json(&["show", id]).await["thread"];
        assert_eq!(each(thread, "relation"), ["question", "follow_up", "retry"]);
        assert_eq!(each(thread, "title"), ["First", "Second", "Second"]);
    }
    assert_has(
        &rig.run(&["show", first]).await.ok().stdout,
        &format!("> {first}  question"),
    );

    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    rig.run(&["work", "Tidy", "--detach"]).await.ok();
    rig.queued("Turn 1").await;
    let job = rig.json(&["show", "last"]).await;
    assert_eq!(each(&job["thread"], "relation"), ["job", "turn"]);
    assert_has(
        &rig.run(&["show", "last"]).await.ok().stdout,
        "\nObjective\n\nTidy",
    );
    let part = &job["taskId"].as_str().unwrap()[20..];
    rig.run(&["sessions", "show", part]).await.ok();
}

#[tokio::test]
async fn rm_takes_several_ids_or_parts_of_them_and_a_mistake_removes_nothing() {
    let rig = Rig::new();
    let (one, two) = (
        answered(&rig, "One", "1").await,
        answered(&rig, "Two", "2").await,
    );
    let open = rig.ask("Open").await;
    let ambiguous = rig
        .run(&["rm", &one, "ho_0"])
        .await
        .fails(1, "Several tasks");
    assert_has(&ambiguous.stderr, &format!("{two}  Two"));
    rig.run(&["rm", &one, "UUUU"])
        .await
        .fails(1, "Nothing was removed: Task not found: UUUU");
    rig.run(&["rm", &one, &open])
        .await
        .fails(1, "handoff cancel");

    let by_chance = rig.run(&["rm", &two[24..]]).await.fails(2, "--yes");
    assert_has(&by_chance.stderr, &two);

    let removed = rig
        .json(&["rm", &one[18..].to_lowercase(), &two, &one])
        .await;
    assert_eq!(each(&removed, "taskId"), [&one, &two]);
    assert_eq!(each(&rig.json(&["list"]).await, "taskId"), [&open]);
}

#[tokio::test]
async fn rm_older_than_says_what_will_go_asks_and_leaves_open_tasks() {
    let rig = Rig::new();
    let open = rig.ask("Open").await;
    let old = [
        answered(&rig, "One", "1").await,
        answered(&rig, "Two", "2").await,
    ];
    rig.run(&["rm", "--all"])
        .await
        .fails(2, "--older-than <TIME>");
    rig.run(&["rm", "--older-than", "30"])
        .await
        .fails(2, "unit");
    assert_eq!(
        rig.json(&["rm", "--older-than", "30d", "--yes"]).await,
        json!([])
    );
    let all_ended = ["rm", "--older-than", "1ms"];
    assert_has(&rig.run(&all_ended).await.fails(2, "--yes").stderr, &old[0]);
    for (reply, outcome) in [("", "Nothing was removed."), ("y", "Removed 2 tasks.")] {
        let mut terminal = Pty::start(rig.command(&all_ended));
        terminal.answers("Delete these 2 tasks", reply).await;
        assert!(!terminal.shows(outcome).await.contains(&open));
    }
    assert_eq!(each(&rig.json(&["list"]).await, "taskId"), [&open]);
}

#[tokio::test]
async fn status_fits_a_screen_and_says_why_tasks_wait() {
    let rig = Rig::new();
    for number in 0..12 {
        rig.ask(&format!("Question {number}")).await;
    }
    let status = rig.run(&["status"]).await.ok().stdout;
    for part in [
        "Question 0",
        "AWAITING_PASTE",
        "and 8 more",
        "chat.backend = manual",
    ] {
        assert_has(&status, part);
    }
    assert!(
        status.lines().count() < 24 && !status.contains("chat.workers"),
        "{status}"
    );
    rig.run(&["stop"]).await.ok();
    assert_has(&rig.run(&["status"]).await.ok().stdout, "12 open");
}

#[tokio::test]
async fn an_answer_is_rendered_only_on_a_terminal() {
    let rig = Rig::new();
    let answer = "# Plan\n\nUse **two** locks.\n\n|a|b|\n|-|-|\n|1|2|\n\nThe end";
    answered(&rig, "How?", answer).await;
    assert_eq!(rig.run(&["wait", "last"]).await.ok().stdout, answer);
    for command in ["wait", "show"] {
        let screen = Pty::start(rig.command(&[command, "last"]))
            .shows("The end")
            .await;
        assert!(
            screen.contains("\u{1b}[1mtwo") && screen.contains('┌'),
            "{screen:?}"
        );
    }
    let mut plain = rig.command(&["show", "last"]);
    plain.env("NO_COLOR", "1");
    let screen = Pty::start(plain).shows("The end").await;
    assert!(
        screen.contains("**two**") && !screen.contains('\u{1b}'),
        "{screen:?}"
    );
}

#[tokio::test]
async fn a_list_fits_the_terminal_with_ids_that_still_name_their_tasks() {
    let rig = Rig::new();
    let title = format!("Start {}", "日本語".repeat(22));
    let id = answered(&rig, &title, "Yes").await;
    assert_has(&rig.run(&["list"]).await.ok().stdout, &id);
    let screen = Pty::start(rig.command(&["list"])).shows("…").await;
    let short = screen.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(short, &id[id.len() - 8..]);
    assert_eq!(rig.json(&["show", short]).await["title"], title);
    assert_eq!(each(&rig.json(&["list", short]).await, "taskId"), [&id]);
    let agent = rig.mcp(Era::Discover).await;
    let result = agent.call("handoff_get_result", json!({ "taskId": short }));
    assert_eq!(result.await.unwrap()["result"], "Yes");
}

#[tokio::test]
async fn removing_a_task_spares_its_follow_ups_and_their_thread() {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let _api = Api::start(&rig).await;
    let mut ids = Vec::new();
    for args in [
        &["ask", "First"][..],
        &["ask", "Second", "--follow-up", "last"],
        &["ask", "Third", "--follow-up", "last"],
        &["ask", "Fourth", "--follow-up", "last"],
    ] {
        ids.push(rig.json(args).await["taskId"].as_str().unwrap().to_owned());
    }
    rig.run(&["rm", &ids[2]]).await.ok();
    rig.run(&["rm", &ids[1]]).await.ok();
    for id in [&ids[0], &ids[3]] {
        let thread = &rig.json(&["show", id]).await["thread"];
        assert_eq!(each(thread, "title"), ["First", "Fourth"]);
    }
    assert_has(
        &rig.run(&["show", &ids[3]]).await.ok().stdout,
        &format!("{} (removed)", ids[2]),
    );
    let next = rig.run(&["ask", "More", "--follow-up", &ids[3]]).await;
    assert_has(
        &next.ok().stderr,
        "An earlier task in this chat was removed",
    );
    rig.run(&["retry", &ids[3]]).await.ok();
    assert_eq!(rig.json(&["wait", "last"]).await["status"], "COMPLETED");

    // Nothing listens there, so the next follow-up stays queued.
    let nowhere = crate::support::Port::reserve();
    let address = format!("http://127.0.0.1:{}/v1", nowhere.number);
    rig.set("api.base_url", address);
    let args = ["ask", "Fifth", "--detach", "--follow-up", &ids[0]];
    let open = rig.run(&args).await.ok().stdout;
    rig.run(&["rm", &ids[0]])
        .await
        .fails(1, &format!("handoff cancel {}", open.trim()));
}

#[tokio::test]
async fn a_review_is_found_by_the_words_of_its_findings_and_not_by_their_json() {
    let rig = Rig::new();
    let args = ["ask", "Check", "--type", "code_review", "--detach"];
    let id = rig.run(&args).await.ok().stdout.trim().to_owned();
    let findings =
        json!({ "findings": [{ "severity": "high", "title": "Overdraws", "file": "a.py" }] });
    rig.write("reply", format!("One defect.\n\n```json\n{findings}\n```"));
    rig.run(&["answer", &id, "reply"]).await.ok();
    for (word, excerpts) in [
        ("defect", &["One defect."][..]),
        ("overdraws", &["Overdraws a.py"]),
        ("severity", &[]),
        ("unchecked", &[]),
    ] {
        assert_eq!(each(&rig.json(&["list", word]).await, "excerpt"), excerpts);
    }

    // JSON that does not repeat the stored findings is part of the text.
    let other = rig.ask("Other").await;
    let result = json!({ "findings": [{ "title": "Okapi", "file": "b.py" }] }).to_string();
    let submit = json!({ "taskId": other, "result": result, "findings": findings["findings"] });
    let chatgpt = rig.connector().await;
    chatgpt.call("handoff_submit_result", submit).await.unwrap();
    assert_eq!(
        each(&rig.json(&["list", "okapi"]).await, "taskId"),
        [&other]
    );
}
