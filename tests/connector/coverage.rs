//! An outcome says which files the model fetched.

use serde_json::{Value, json};

use crate::support::{Era, Pages, Rig, assert_has};

async fn ask(rig: &Rig, args: &[&str]) -> String {
    let asked = rig.run(&[&["ask", "--detach"], args].concat()).await;
    asked.ok().stdout.trim().into()
}

async fn coverage(rig: &Rig, id: &str) -> Value {
    rig.json(&["show", id]).await["coverage"].take()
}

#[tokio::test]
async fn q7_both_sides_are_told_that_three_of_sixty_files_were_fetched() {
    let rig = Rig::new();
    for number in 10..70 {
        rig.write(&format!("src/{number}.rs"), "let value = 1;\n".repeat(100));
    }
    let id = ask(&rig, &["Review.", "-f", "src"]).await;
    let chatgpt = rig.connector().await;
    // Overlapping reads make a file whole, and repeated ones do not.
    for (file, offset, bytes) in [
        (10, 0, 9_999),
        (11, 0, 9_999),
        (12, 700, 9_999),
        (12, 0, 800),
        (13, 0, 750),
        (13, 0, 750),
        (14, 9_999, 1),
    ] {
        let part = json!({ "taskId": id, "path": format!("src/{file}.rs"), "offset": offset, "maxBytes": bytes });
        chatgpt.call("handoff_read_file", part).await.unwrap();
    }
    rig.kill_daemon().await;
    rig.start_daemon().await;
    let told = "fetched 3 of 60 files, and part of 1 more.\nFetched: src/10.rs, src/11.rs, src/12.rs\n\
                Partly fetched: src/13.rs (50%)\nNot fetched: src/14.rs, src/15.rs";
    let reply = chatgpt
        .submit(&id, "I reviewed all 60 files.")
        .await
        .unwrap();
    assert_has(reply["coverage"].as_str().unwrap(), told);
    let waited = rig.run(&["wait", &id]).await.ok();
    assert_eq!(waited.stdout, "I reviewed all 60 files.");
    assert_has(&waited.stderr, told);
    let ide = rig.mcp(Era::Discover).await;
    let result = ide
        .call("handoff_get_result", json!({ "taskId": id }))
        .await;
    assert_has(result.unwrap()["coverage"].as_str().unwrap(), told);
    let at_answer = rig.json(&["wait", &id]).await["coverage"].take();
    assert_eq!(at_answer["notFetched"].as_array().unwrap().len(), 56);

    // What is fetched afterwards stands behind an addendum, but not behind the answer.
    Pages::fetch(&rig.chat("").await, &id).await;
    assert_eq!(coverage(&rig, &id).await, at_answer);
    let reply = chatgpt.submit(&id, "Now I have.").await.unwrap();
    assert_eq!(reply["coverage"], "You fetched 60 of 60 files.");
    let later = coverage(&rig, &id).await;
    assert_eq!(later["fetched"], at_answer["fetched"]);
    assert_eq!(later["fetchedByLastAddendum"], 60);

    let retried = rig.json(&["retry", &id]).await;
    let retried = retried["taskId"].as_str().unwrap();
    chatgpt.submit(retried, "A guess.").await.unwrap();
    assert_eq!(
        coverage(&rig, retried).await["summary"],
        "fetched 0 of 60 files"
    );
}

#[tokio::test]
async fn unfetched_pages_of_the_question_are_told_and_a_pasted_task_claims_nothing() {
    let rig = Rig::new();
    let chatgpt = rig.connector().await;
    let long = ask(&rig, &[&"word ".repeat(12_000)]).await;
    chatgpt.answer(&long, "Fine.").await;
    assert_eq!(
        coverage(&rig, &long).await["summary"],
        "fetched 1 of the 3 pages that hold the prompt and its context"
    );

    rig.write("a.rs", "let value = 1;\n".repeat(3_000));
    let pasted = ask(&rig, &["Why?", "-f", "a.rs"]).await;
    let whole = rig.run(&["paste", &pasted, "--whole"]).await.ok().stdout;
    assert_has(&whole, "\n3000\tlet value = 1;\n");
    chatgpt.fetch(&pasted).await;
    rig.run_with_stdin(&["answer", &pasted], "Because.")
        .await
        .ok();
    assert_eq!(coverage(&rig, &pasted).await, Value::Null);
}
