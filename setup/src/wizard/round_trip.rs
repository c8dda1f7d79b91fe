//! Sends one real question, which alone shows whether this plan and model can use the connector.

use anyhow::bail;
use handoff_protocol::{
    AnsweredBy, ModelChoice, NewTask, Reason, Status, TaskId, TaskView, Via, Workspace,
    api::{ListQuery, Progress},
    settings::BackendKind,
};
use handoff_settings::{ReplyMode, Settings, edit};

use super::{Setup, choices, routes::Route};
use crate::{dialogue::AGAIN, test_message};

const TITLE: &str = "Setup's test";

const CHOICES: &str = "\
You can:
- try another model:                       handoff setup --model NAME
- read the page when the connector fails:  handoff setup --reply auto
  (OpenAI's terms forbid extracting output automatically, so this risks your account)
- use your plan through Codex:             handoff setup --backend codex
- use an API in place of ChatGPT:          handoff setup --backend api
- paste questions and answers by hand:     handoff setup --backend manual";

/// `false`: the user chose not to.
pub async fn prove(setup: &Setup, route: Route) -> anyhow::Result<bool> {
    let Setup { client, talk, .. } = setup;
    if setup.options.no_test {
        return Ok(false);
    }
    talk.heading("A real round trip")?;
    let mut id = match left_open(setup, route).await? {
        Some(id) => {
            talk.say("The last setup's test message is still open; waiting for that one.")?;
            id
        }
        None if route.is_quick()
            || talk.confirm("Send one test message on your account?", true)? =>
        {
            send(setup, route.backend).await?
        }
        None => return Ok(false),
    };
    let (Progress { task, answer, .. }, settings) = loop {
        let progress = test_message::follow(client, &id, setup.options.patience).await?;
        let TaskView {
            problem, requested, ..
        } = &progress.task;
        match problem {
            // The model that the user typed is not in the picker, so ask again.
            Some(problem)
                if problem.reason == Reason::ModelUnavailable
                    && requested.model.is_some()
                    && talk.asks() =>
            {
                talk.say(&problem.detail)?;
                client.remove(&id).await?;
                id = send(setup, route.backend).await?;
            }
            // ChatGPT reaches the connector as the app is created, which is before it is installed.
            Some(problem) if problem.reason == Reason::AppNotOffered && talk.asks() => {
                talk.say(format_args!("{} {}", problem.detail, problem.fix()))?;
                if !talk.confirm("Try again now?", true)? {
                    break (progress, setup.settings()?);
                }
                client.remove(&id).await?;
                id = send(setup, route.backend).await?;
            }
            _ => break (progress, setup.settings()?),
        }
    };
    let prompt = client.question(&id).await?.prompt;
    let token = prompt.rsplit(' ').next().unwrap_or_default();
    if answer.is_some_and(|answer| answer.result.contains(token)) {
        report(setup, &settings, route.backend, &task)?;
        // Save the model only after it has worked, so that a mistyped name does not fail every
        // task.
        if let (Some(model), None) = (task.requested.model, settings.chat.model) {
            setup
                .save(&edit::change(
                    &setup.home,
                    &[("chat.model", Some(model.into()))],
                )?)
                .await?;
        }
        client.remove(&id).await?;
        return Ok(true);
    }

    if task.status.is_open() {
        test_message::cancel(client, &id).await?;
    }
    client.mark_fetched(&task).await;
    let Some(problem) = &task.problem else {
        let what = match task.status {
            Status::Completed => "An answer came back, but not the one asked for",
            _ => "The test was cancelled",
        };
        bail!("{what}; see `handoff show {id}`. {AGAIN}");
    };
    let (reason, detail) = (problem.reason, &problem.detail);
    let limit = match reason {
        _ if settings.chat.reply != ReplyMode::Mcp => None,
        Reason::NotFetched | Reason::ToolsRefused => Some("cannot use custom apps"),
        Reason::NotSubmitted | Reason::CallRefused => {
            Some("may read a task but not hand in an answer")
        }
        _ => None,
    };
    match limit {
        None if reason == Reason::ModelUnavailable && route.backend.capabilities().chatgpt => {
            bail!(
                "{reason}: {detail} Run `handoff setup` with another --model or --effort, or unset `chat.model` and `chat.effort`"
            )
        }
        Some(limit) => bail!(
            "{reason}: {detail}\nIt looks as if {} {limit} on your plan. {CHOICES}",
            model(&task)
        ),
        None => bail!("{reason}: {detail} {} {AGAIN}", problem.fix()),
    }
}

/// The test's workspace is the home, so that it names no repository and the deny list does not
/// apply.
fn workspace(setup: &Setup) -> Workspace {
    let root = setup.home.root().display().to_string();
    Workspace {
        repository: root.clone(),
        root,
        ..Workspace::default()
    }
}

/// An interrupted setup leaves its test running, and the next one does not send a second.
async fn left_open(setup: &Setup, route: Route) -> anyhow::Result<Option<TaskId>> {
    let query = ListQuery {
        repository: Some(workspace(setup).repository),
        ..ListQuery::default()
    };
    let mut tasks = setup.client.list(&query).await?.into_iter();
    let open = tasks.find(|task| task.title == TITLE && task.status.is_open());
    let Setup { options, .. } = setup;
    let is_outdated = options.model.is_some() || options.effort.is_some() || route.is_new;
    let is_elsewhere = |task: &TaskView| {
        (task.answered_by.as_ref()).is_some_and(|by| by.backend != route.backend.to_string())
    };
    match open {
        Some(task) if is_outdated && task.status == Status::Queued || is_elsewhere(&task) => {
            test_message::cancel(&setup.client, &task.task_id).await?;
            Ok(None)
        }
        open => Ok(open.map(|task| task.task_id)),
    }
}

async fn send(setup: &Setup, backend: BackendKind) -> anyhow::Result<TaskId> {
    let chat = setup.settings()?.chat;
    let prompt =
        "Which model should answer, by its name in ChatGPT's picker? [the one selected there]:";
    let model = match backend.capabilities().web_page && chat.model.is_none() {
        true => choices::ask_for_setting(setup, "chat.model", prompt)?,
        false => None,
    };
    let task = NewTask {
        prompt: test_message::prompt(&test_message::token()),
        title: Some(TITLE.into()),
        workspace: workspace(setup),
        backend: Some(backend),
        choice: ModelChoice {
            model,
            ..ModelChoice::default()
        },
        ..NewTask::default()
    };
    Ok(setup.client.create(&task).await?.task.task_id)
}

fn report(
    setup: &Setup,
    settings: &Settings,
    backend: BackendKind,
    task: &TaskView,
) -> anyhow::Result<()> {
    let (talk, model) = (&setup.talk, model(task));
    if task.answered_by.as_ref().is_some_and(|by| by.downgraded) {
        talk.say(format_args!("warning: {}", AnsweredBy::DOWNGRADE_WARNING))?;
    }
    if !backend.capabilities().chatgpt {
        talk.done(format_args!("An answer came from {model}"))
    } else if task.via == Some(Via::Mcp) {
        talk.done(format_args!(
            "An answer came from {model}, which fetched the task and handed it in through the connector"
        ))
    } else if settings.chat.reply == ReplyMode::Auto {
        talk.done(format_args!(
            "An answer came from {model}, but it did not use the connector: its replies are read off the page"
        ))
    } else {
        talk.done(format_args!(
            "An answer came from {model}, read off the page"
        ))
    }
}

fn model(task: &TaskView) -> &str {
    let by = task.answered_by.as_ref();
    let name = by.and_then(|by| by.selected.model.as_ref().or(by.reply_model.as_ref()));
    let name = name.or(task.requested.model.as_ref());
    name.map_or("the selected model", String::as_str)
}
