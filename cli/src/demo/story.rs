//! The demo's steps, each printed once it has really happened.

use std::{
    fmt::Display,
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use handoff_client::Client;
use handoff_protocol::TaskId;
use handoff_stand_in::{Behaviour, Record, Stage, StandIn};
use handoff_terminal as terminal;
use serde_json::json;

use super::{
    agent::{Hook, Tools},
    sandbox::Sandbox,
};

const OPENING: &str = "\
ChatGPT is simulated here: a page on this machine and a scripted model stand in for it, and the
demo plays the coding agent. The daemon, the browser, the MCP server and the hooks are the real ones.
No account is used, and nothing leaves this machine.
";
const QUESTION: &str = "Can two transfers in opposite directions deadlock?";
const FILE_NAME: &str = "transfer.rs";
const FILE: &str = "\
fn transfer(from: &Mutex<u64>, to: &Mutex<u64>, amount: u64) {
    let (mut from, mut to) = (from.lock(), to.lock());
    *from -= amount;
    *to += amount;
}
";
/// For the whole story, which takes a few seconds.
const DEADLINE: Duration = Duration::from_secs(120);

/// Prints each step with the time since the one before.
struct Steps(Instant);

impl Steps {
    fn done(&mut self, who: &str, what: impl Display) -> anyhow::Result<()> {
        let took = std::mem::replace(&mut self.0, Instant::now()).elapsed();
        terminal::print(format_args!("{:>6} ms  {who:<8} {what}", took.as_millis()))
    }

    fn quote(&self, text: &str) -> anyhow::Result<()> {
        terminal::print(format_args!("{:20}> {text}", ""))
    }
}

pub async fn tell(sandbox: &mut Sandbox, chatgpt: &StandIn) -> anyhow::Result<()> {
    terminal::print(OPENING)?;
    let story = async {
        let mut steps = Steps(Instant::now());
        let daemon = set_up(sandbox, chatgpt, &mut steps).await?;
        hand_off(sandbox, chatgpt, &daemon, &mut steps).await
    };
    let answer = tokio::time::timeout(DEADLINE, story).await;
    let answer = answer.context("The demo is stuck; try again when the machine is less busy")??;
    terminal::print(format_args!(
        "\nThe answer, from the simulated ChatGPT:\n\n{answer}"
    ))
}

async fn set_up(
    sandbox: &mut Sandbox,
    chatgpt: &StandIn,
    steps: &mut Steps,
) -> anyhow::Result<Client> {
    let daemon = sandbox.start_daemon().await?;
    chatgpt.set_connector(daemon.connector().await?.local);
    steps.done("daemon", "started in a throw-away home")?;

    if let Some(problem) = daemon.diagnosis().await?.problem {
        bail!(
            "The browser did not open the simulated page. {} Set CHATGPT_MCP_CHROME_PATH to a Chrome or Chromium that works. Its last output:\n{}",
            problem.detail,
            sandbox.browser_output()
        );
    }
    let url = chatgpt.url();
    steps.done(
        "daemon",
        format_args!("started a headless browser and opened a chat at {url}"),
    )?;
    Ok(daemon)
}

async fn hand_off(
    sandbox: &Sandbox,
    chatgpt: &StandIn,
    daemon: &Client,
    steps: &mut Steps,
) -> anyhow::Result<String> {
    fs::write(sandbox.workspace().join(FILE_NAME), FILE)?;
    // The model would otherwise answer before the agent has ended its turn.
    chatgpt.script([Behaviour::Hold(Stage::BeforeFetch)]);
    let tools = Tools::connect(sandbox).await?;
    let count = tools.count().await?;
    steps.done(
        "agent",
        format_args!("started `handoff mcp` and found {count} tools"),
    )?;

    let arguments = json!({ "type": "code_review", "prompt": QUESTION, "files": [FILE_NAME] });
    let created = tools.call("handoff_create_task", arguments).await?;
    let id: TaskId = serde_json::from_value(created["taskId"].clone())?;
    steps.done(
        "agent",
        format_args!("called handoff_create_task with {FILE_NAME}, and got {id}"),
    )?;
    steps.quote(QUESTION)?;

    let sees = async |condition: &dyn Fn(&Record) -> bool| match chatgpt.wait_for(condition).await {
        Ok(record) => Ok(record),
        Err(error) => Err(match daemon.task(&id).await?.problem {
            Some(problem) => error.context(problem),
            None => error,
        }),
    };
    let record = sees(&|record| !record.paused.is_empty()).await?;
    steps.done("daemon", "typed one line into the chat and sent it")?;
    for message in &record.messages {
        // The editor's Markdown escapes, which the page does not show.
        steps.quote(&message.text.replace('\\', ""))?;
    }

    let post_tool = Hook::post_tool(sandbox, &created).await?;
    post_tool.reply("additional_context").await?;
    steps.done(
        "hook",
        "post-tool tied the task to the coding agent's conversation",
    )?;

    let stop = Hook::stop(sandbox).await?;
    steps.done("agent", "ended its turn, which starts the stop hook")?;

    chatgpt.release();
    sees(&|record| record.task(id.as_str()).is_some()).await?;
    steps.done("ChatGPT", "(simulated) read the task and its file over MCP")?;

    let record = sees(&|record| !record.submits_for(id.as_str()).is_empty()).await?;
    steps.done("ChatGPT", "(simulated) called handoff_submit_result")?;

    let followup = stop.reply("followup_message").await?;
    steps.done("hook", "stop resumed the agent")?;
    steps.quote(&followup)?;

    let arguments = json!({ "taskId": id });
    let outcome = tools.call("handoff_get_result", arguments).await?;
    let answer = outcome["result"].as_str();
    let answer = answer.with_context(|| format!("The task has no answer: {outcome}"))?;
    let submits = record.submits_for(id.as_str());
    ensure!(
        submits
            .iter()
            .all(|call| call.arguments["result"] == answer),
        "The answer changed on its way back; please report this as a bug"
    );
    steps.done(
        "agent",
        "called handoff_get_result and got the exact answer",
    )?;
    Ok(answer.into())
}
