//! What a model or a file wrote stays text.

use serde_json::json;

use super::page::Page;
use crate::support::Rig;

const MARKUP: &str = "<img src=x onerror=window.ran=1>";

/// Nothing on the page could run or load anything.
async fn assert_inert(page: &mut Page, name: &str) {
    let live = "all('main :is(img, script, iframe, style, form, b, [onerror])').map((each) => each.outerHTML)";
    assert_eq!(page.value(live).await, json!([]), "{name}");
    let links = "all('main a').every((link) => link.protocol === 'http:') && !window.ran";
    assert_eq!(page.value(links).await, true, "{name}");
}

#[tokio::test]
async fn markdown_file_names_and_command_output_stay_text() {
    let rig = Rig::new();
    rig.approve(&["read", "write", "command"]);
    rig.set("workbench.sandbox", false);
    rig.write(
        &format!("src/{MARKUP}.js"),
        "</code></pre><script>window.ran = 1</script>",
    );
    let asked = rig
        .run(&["ask", "--write", "--detach", "-f", "src", MARKUP])
        .await
        .ok();
    let (task, chat) = (asked.stdout.trim(), rig.chat("hostile").await);
    chat.fetch(task).await;
    chat.add_file("<b>\u{202e}txt.exe", MARKUP).await.unwrap();
    chat.run("printf '\\033[31m<b>%s</b>\\033[0m' red; cat src/*")
        .await;
    let image = format!("http://127.0.0.1:{}/pixel.png", rig.connector_port.number);
    let (deep, wide) = (">".repeat(500), "w".repeat(3_000));
    let answer = format!(
        "<script>window.ran = 1</script>\n\nInline {MARKUP} [one](javascript:window.ran=1) <javascript:window.ran=1> \
         [two](data:text/html,x) [three](#/settings) ![beacon]({image})\n\n```\"><b>\n{MARKUP}\n```\n\n{deep} deep\n\n{wide}\n\nThe end."
    );
    chat.submit(task, &answer).await;

    let mut page = Page::open(&rig).await;
    for list in ["/", "/tasks", "/sessions"] {
        page.go(list).await;
        page.shows(MARKUP).await;
        assert_inert(&mut page, list).await;
    }
    page.go(&format!("/tasks/{task}")).await;
    page.click(&format!("src/{MARKUP}.js")).await;
    for text in [
        "</code></pre><script>",
        &format!("Inline {MARKUP} one"),
        "The end.",
    ] {
        page.shows(text).await;
    }
    assert_inert(&mut page, "the task").await;
    let links = page
        .value("all('.markdown a').map((link) => [link.textContent, link.href])")
        .await;
    assert_eq!(links, json!([["Image: beacon", image]]));

    page.click("Session").await;
    page.shows("Transcript").await;
    page.until("$('.call') && all('.call details').map((call) => (call.open = true))")
        .await;
    page.shows("<b>red</b></code></pre><script>").await;
    page.shows(&format!("+{MARKUP}")).await;
    assert_inert(&mut page, "the session").await;
    assert_eq!(
        page.value("$('main').textContent.includes('\\u202e')")
            .await,
        false
    );
    page.audit("hostile").await;
}
