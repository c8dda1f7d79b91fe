//! Whether cost grows faster than the input: each kind of work at its usual size, and at ten times that.

use std::time::{Duration, Instant};

use handoff_client::request::{Request, gather};
use handoff_protocol::NewTask;
use handoff_secrets::masking;
use serde_json::{Value, json};

use crate::{
    report::verdict,
    support::{Api, ApiReply, Chat, Era, Rig, stop_payload, word_after},
};

const SAMPLES: usize = 7;
/// Ten, and room for noise and the processor's caches. Quadratic work gives up to a hundred.
const MAX_RATIO: f64 = 15.0;

pub async fn run() {
    println!("\nAt ten times the usual size (goal: at most {MAX_RATIO} times as long, at p50)");
    println!(
        "  {:<40}{:>18}{:>10}{:>14}{:>7}",
        "", "usual size", "usual ms", "ten times ms", "ratio"
    );
    let rig = Rig::new();
    rig.approve(&["read", "write"]);
    rig.set("work.compact_at", 4_000_000);
    let (chat, _) = rig.reading_chat("tasks").await;
    let ide = rig.mcp(Era::Discover).await;

    row("masking a prompt", 10_000, "bytes", async |bytes| {
        mask(code(bytes)).await
    })
    .await;
    row(
        "masking a text of near misses",
        10_000,
        "bytes",
        async |bytes| {
            let piece = "token=\" secret=( ://a: -eyJaaaaaaaaa --password -u a: ?sig= @ ";
            mask(piece.repeat(bytes / piece.len())).await
        },
    )
    .await;
    row("attaching files of 10 KB", 20, "files", async |count| {
        attach(&rig, count, 10_000).await
    })
    .await;
    row("attaching one file", 200_000, "bytes", async |bytes| {
        attach(&rig, 1, bytes).await
    })
    .await;
    row(
        "fetching a task, all pages",
        19_000,
        "bytes",
        async |bytes| {
            let context = json!({ "context": { "gitDiff": code(bytes / 2) } });
            let id = ide.create(&unique(code(bytes / 2)), context).await;
            timed(follow(
                &chat,
                "handoff_get_task",
                json!({ "taskId": id }),
                "nextPage",
                "page",
            ))
            .await
        },
    )
    .await;
    row(
        "fetching an attachment, all parts",
        200_000,
        "bytes",
        async |bytes| {
            rig.write("attached.rs", code(bytes));
            let files = json!({ "files": ["attached.rs"] });
            let id = ide.create(&unique(String::new()), files).await;
            let file =
                json!({ "taskId": id, "fileId": chat.fetch(&id).await["files"][0]["fileId"] });
            timed(follow(
                &chat,
                "handoff_read_file",
                file,
                "nextOffset",
                "offset",
            ))
            .await
        },
    )
    .await;
    row(
        "submitting and fetching an answer",
        19_000,
        "bytes",
        async |bytes| {
            let (id, answer) = (
                ide.create(&unique(String::new()), json!({})).await,
                code(bytes),
            );
            timed(async {
                chat.submit(&id, &answer).await;
                assert_eq!(ide.answer(&id).await.len(), answer.len());
            })
            .await
        },
    )
    .await;
    // The first is full by now, and would be asked to move.
    let (chat, _) = rig.bound_chat("tools").await;
    for (name, end) in [
        ("patching every 20th line", ""),
        ("the same, matching loosely", " "),
    ] {
        row(name, 2_000, "lines", async |lines| {
            patch(&rig, &chat, lines, end).await
        })
        .await;
    }
    row(
        "reading a file, all parts",
        100_000,
        "bytes",
        async |bytes| read(&rig, &chat, bytes).await,
    )
    .await;
    row("a reply's HTML to Markdown", 50_000, "bytes", markdown).await;
    row("the desktop app's tree to Markdown", 40, "turns", tree).await;
    row("a hook's payload", 500_000, "bytes", async |bytes| {
        let mut payload = stop_payload("nothing pending");
        payload["last_assistant_message"] = code(bytes).into();
        timed(async {
            let hook = rig.start_hook("stop", &payload).await;
            assert_eq!(hook.followup().await, None);
        })
        .await
    })
    .await;

    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let api = Api::start(&rig).await;
    row("an API's stream", 5_000, "events", async |events| {
        let deltas = vec![json!({ "content": "word " }); events];
        api.script(ApiReply::deltas(deltas, "stop"));
        timed(async {
            let asked = rig.run(&["ask", &unique("Why?".into())]).await.ok();
            assert_eq!(asked.stdout.split_whitespace().count(), events);
        })
        .await
    })
    .await;
}

async fn row(name: &str, usual: usize, unit: &str, measure: impl AsyncFn(usize) -> Duration) {
    let mut times = [Vec::new(), Vec::new()];
    // In turn, so that a change in the machine's load weighs on both.
    for _ in 0..SAMPLES {
        times[0].push(measure(usual).await);
        times[1].push(measure(10 * usual).await);
    }
    let [small, large] = times.map(|mut times| {
        times.sort();
        times[SAMPLES / 2].as_secs_f64() * 1000.0
    });
    let (size, ratio) = (format!("{usual} {unit}"), large / small);
    let verdict = verdict(ratio <= MAX_RATIO);
    println!("  {name:<40}{size:>18}{small:>10.2}{large:>14.2}{ratio:>7.1}  {verdict}");
}

async fn timed(work: impl Future<Output = ()>) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// With names that look like credentials', and one credential in each hundred lines.
fn code(bytes: usize) -> String {
    let line = |number: usize| match number % 100 {
        0 => format!("    let password = \"sw0rdf1sh{number}\";\n"),
        _ => format!("    let token = parse(\"key\", {number})?; // as in task-{number}\n"),
    };
    let letters = (0..).flat_map(|number| line(number).into_bytes());
    letters.take(bytes).map(char::from).collect()
}

/// The same question again would be the same task.
fn unique(prompt: String) -> String {
    format!("{}\n{prompt}", rand::random::<u64>())
}

async fn mask(mut text: String) -> Duration {
    timed(async {
        drop(std::hint::black_box(
            masking::Mask::default().apply(&mut text),
        ))
    })
    .await
}

async fn attach(rig: &Rig, count: usize, bytes: usize) -> Duration {
    let (folder, content) = (format!("{count}-of-{bytes}"), code(bytes));
    (0..count).for_each(|number| rig.write(&format!("{folder}/{number}.rs"), &content));
    let request = Request {
        task: NewTask {
            prompt: "Why?".into(),
            ..NewTask::default()
        },
        root: rig.workspace.clone(),
        patterns: vec![folder],
        ..Request::default()
    };
    timed(async { assert_eq!(gather(request).unwrap().task.files.len(), count) }).await
}

/// Calls again for as long as the reply has `next`, which is the next call's `argument`.
async fn follow(chat: &Chat, tool: &str, mut arguments: Value, next: &str, argument: &str) {
    loop {
        let reply = chat.call(tool, arguments.clone()).await.unwrap();
        match serde_json::from_str::<Value>(&reply).unwrap().get(next) {
            Some(place) => arguments[argument] = place.clone(),
            None => return,
        }
    }
}

/// The file's lines have `end`, and the patch's do not.
async fn patch(rig: &Rig, chat: &Chat, lines: usize, end: &str) -> Duration {
    let line = |number| format!("let value = compute({number});");
    let file = (0..lines).map(|number| format!("{}{end}\n", line(number)));
    rig.write("patched.rs", file.collect::<String>());
    let chunk = |number| {
        format!(
            "@@\n {}\n-{}\n+changed();\n",
            line(number),
            line(number + 1)
        )
    };
    let chunks: String = (0..lines).step_by(20).map(chunk).collect();
    let patch = format!("*** Begin Patch\n*** Update File: patched.rs\n{chunks}*** End Patch");
    timed(async {
        drop(
            chat.call("apply_patch", json!({ "patch": patch }))
                .await
                .unwrap(),
        )
    })
    .await
}

async fn read(rig: &Rig, chat: &Chat, bytes: usize) -> Duration {
    const GOES_ON: &str = "continue from line ";
    rig.write("read.rs", code(bytes));
    timed(async {
        let mut part = chat.read("read.rs").await.unwrap();
        while part.contains(GOES_ON) {
            let line: u64 = word_after(&part, GOES_ON).parse().unwrap();
            let arguments = json!({ "paths": ["read.rs"], "start_line": line });
            part = chat.call("read", arguments).await.unwrap();
        }
    })
    .await
}

async fn markdown(bytes: usize) -> Duration {
    let piece = "<h2>A plan</h2><p>Take the <strong>lock</strong> before <code>flush</code>, *not* \
        <a href=\"https://example.com/\">after</a>.</p><ul><li>First<ul><li>then</li></ul></li></ul>\
        <pre><code class=\"language-rust\">guard.flush();\n</code></pre>\
        <table><tr><th>Case</th><th>Cost</th></tr><tr><td>warm</td><td>low</td></tr></table>";
    let html = piece.repeat(bytes / piece.len());
    timed(async { drop(handoff_cdp_worker::markdown::from_html(&html).unwrap()) }).await
}

async fn tree(turns: usize) -> Duration {
    let (_, times) = crate::tree::long_chat(turns).time_parsing(1).await;
    times[0]
}
