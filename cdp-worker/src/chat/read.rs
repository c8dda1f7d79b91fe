//! Reading the followed turn's reply, or its research report, as Markdown.

use chromiumoxide::cdp::{
    browser_protocol::{
        dom::DescribeNodeParams,
        page::CreateIsolatedWorldParams,
        target::{FilterEntry, GetTargetsParams, TargetFilter},
    },
    js_protocol::runtime::ReleaseObjectParams,
};
use handoff_protocol::{Problem, Reason};
use serde_json::{Value, json};

use super::ChatTab;
use crate::{
    cdp::CALL_DEADLINE,
    markdown,
    tab::{Tab, WORLD, evaluation},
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
    let selector = json!(tab.selectors.list("selectors", "code_editor").join(","));
    let expression = format!(
        "({})({selector})",
        include_str!("../../page/snippets/code-blocks.js")
    );
    let reply = tab.send(evaluation(expression)).await;
    reply
        .ok()
        .and_then(|reply| reply.result.value)
        .filter(Value::is_array)
        .unwrap_or_else(|| json!([]))
}

impl ChatTab {
    pub(super) async fn read_reply(&self) -> Result<String, Problem> {
        let report = self.chat_state().research.report_html.clone();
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
        let object = element.object_id?;
        let describe = DescribeNodeParams {
            object_id: Some(object.clone()),
            ..DescribeNodeParams::default()
        };
        let described = tab.send(describe).await;
        let _ = tab.send(ReleaseObjectParams::new(object)).await;
        let frame = described.ok()?.node.frame_id?;

        let expression = format!(
            "({})({})",
            include_str!("../../page/snippets/research-report.js"),
            json!(tab.selectors.list("phrases", "research_done"))
        );
        let mut evaluate = evaluation(expression);
        // A frame of another site is a target of its own, which Chrome knows of only once it is listed.
        let frames = FilterEntry {
            r#type: Some("iframe".into()),
            exclude: None,
        };
        let filter = Some(TargetFilter::new(vec![frames]));
        let _ = tab.socket.call_browser(GetTargetsParams { filter }).await;
        let reply = match tab.socket.attach(frame.as_ref()).await {
            Ok(session) => {
                let reply = tab
                    .socket
                    .call(Some(&session), evaluate, CALL_DEADLINE)
                    .await;
                tab.socket.detach(session).await;
                reply
            }
            Err(_) => {
                let world = CreateIsolatedWorldParams {
                    world_name: Some(WORLD.into()),
                    ..CreateIsolatedWorldParams::new(frame)
                };
                evaluate.context_id = Some(tab.send(world).await.ok()?.execution_context_id);
                tab.send(evaluate).await
            }
        };
        reply.ok()?.result.value?.as_str().map(str::to_owned)
    }
}
