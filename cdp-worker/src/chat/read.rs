//! Reading the followed turn's reply, or its research report, as Markdown.

use handoff_protocol::{Problem, Reason};
use serde_json::{Value, json};

use super::Shared;
use crate::{
    cdp::CALL_DEADLINE,
    markdown,
    tab::{Tab, WORLD, attach_to},
};

fn unreadable(note: impl std::fmt::Display) -> Problem {
    Problem::with_note(Reason::ReplyUnreadable, note)
}

pub async fn convert(
    html: String,
) -> Result<Result<markdown::Converted, markdown::Error>, Problem> {
    tokio::task::spawn_blocking(move || markdown::convert(&html))
        .await
        .map_err(|_| unreadable("it could not be converted"))
}

/// A long code block is only partly in the document. Its editor has all of it, in the page's own world.
pub async fn whole_code_blocks(tab: &Tab) -> Value {
    let selector = json!(tab.knowledge.list("selectors", "code_editor").join(","));
    let expression = format!(
        "({})({selector})",
        include_str!("../../page/snippets/code-blocks.js")
    );
    let reply = tab
        .send(
            "Runtime.evaluate",
            json!({ "expression": expression, "returnByValue": true }),
        )
        .await;
    reply
        .ok()
        .map(|mut reply| reply["result"]["value"].take())
        .filter(Value::is_array)
        .unwrap_or_else(|| json!([]))
}

impl Shared {
    pub(super) async fn read_reply(&self) -> Result<String, Problem> {
        let report = self.memory().research.report_html.clone();
        let html = match report {
            Some(report) => report,
            None => self.reply_html(json!([])).await?,
        };
        let reply = match convert(html).await? {
            Err(markdown::Error::PartialCode { .. }) => {
                convert(self.reply_html(whole_code_blocks(self.tab()).await).await?).await?
            }
            reply => reply,
        };
        Some(reply.map_err(unreadable)?.markdown)
            .filter(|reply| !reply.trim().is_empty())
            .ok_or_else(|| unreadable("the turn holds no reply"))
    }

    async fn reply_html(&self, code_blocks: Value) -> Result<String, Problem> {
        self.tab()
            .call("replyHtml", json!([code_blocks]))
            .await
            .map_err(|problem| match problem.reason {
                Reason::ChoiceNeeded => {
                    problem.with_action("Choose one in the chat, then run `handoff recover ID`.")
                }
                _ => unreadable("the page did not answer"),
            })
    }

    /// The report in the followed turn's frame, once the research is done.
    pub(super) async fn finished_report(&self) -> Option<String> {
        let tab = self.tab();
        let element = tab
            .run("() => handoffCall.researchFrame()", [], CALL_DEADLINE)
            .await
            .ok()?;
        let handle = json!({ "objectId": element["objectId"].as_str()? });
        let described = tab.send("DOM.describeNode", handle.clone()).await;
        drop(tab.send("Runtime.releaseObject", handle));
        let frame = described.ok()?["node"]["frameId"].as_str()?.to_owned();

        let expression = format!(
            "({})({})",
            include_str!("../../page/snippets/research-report.js"),
            json!(tab.knowledge.list("phrases", "research_done"))
        );
        let mut evaluate = json!({ "expression": expression, "returnByValue": true });
        // A frame of another site is a target of its own, which Chrome knows of only once it is listed.
        drop(tab.socket.call_browser(
            "Target.getTargets",
            json!({ "filter": [{ "type": "iframe" }] }),
        ));
        let reply = match attach_to(&tab.socket, &frame).await {
            Ok(session) => {
                let reply = tab
                    .socket
                    .call(Some(&session), "Runtime.evaluate", evaluate, CALL_DEADLINE)
                    .await;
                drop(
                    tab.socket
                        .call_browser("Target.detachFromTarget", json!({ "sessionId": session })),
                );
                reply
            }
            Err(_) => {
                let world = tab
                    .send(
                        "Page.createIsolatedWorld",
                        json!({ "frameId": frame, "worldName": WORLD }),
                    )
                    .await
                    .ok()?;
                evaluate["contextId"] = world["executionContextId"].clone();
                tab.send("Runtime.evaluate", evaluate).await
            }
        };
        reply.ok()?["result"]["value"].as_str().map(str::to_owned)
    }
}
