//! Which backend a task goes to, the fallback, and the deny list.

use handoff_protocol::{
    Effort, ModelChoice, NewTask, Reason::*, Status::*, TaskId, Via, Workspace, backend::Delivery,
    message::MessageKind, settings::BackendKind,
};
use handoff_settings::Fallback;

use super::rig::{MINUTE, Rig, SECOND, question};

fn on(backend: BackendKind, prompt: &str) -> NewTask {
    NewTask {
        backend: Some(backend),
        ..question(prompt)
    }
}

fn following(parent: &TaskId) -> NewTask {
    NewTask {
        follow_up_to: Some(parent.clone()),
        ..question("and then?")
    }
}

async fn with_fallback() -> Rig {
    Rig::with(|chat| (chat.fallback, chat.workers) = (Fallback::Api, 1)).await
}

/// No time passes: an API's reply needs no settling.
async fn reply_from_api(rig: &Rig, id: &TaskId) {
    rig.machine.api.end_turn(id);
    assert_eq!(rig.standing(id).await, (Completed, None));
    let task = rig.queue.task(id).await.unwrap();
    assert_eq!(
        (task.via, task.answered_by.unwrap().backend),
        (Some(Via::Api), "api".into())
    );
}

#[tokio::test(start_paused = true)]
async fn the_api_gets_the_whole_task_and_none_of_chatgpts_limits_or_names() {
    let rig = Rig::with(|chat| {
        chat.min_send_gap = MINUTE;
        (chat.model, chat.effort) = (Some("GPT".into()), Some(Effort::High));
    })
    .await;
    rig.ask("starts the gap").await;
    assert_eq!(
        rig.script.state().drafts[0].choice.model.as_deref(),
        Some("GPT")
    );
    rig.script.set_tunnel_down(true);
    rig.queue.pause_if_limited(AccountWarning).await;

    let id = rig.create(on(BackendKind::Api, "whole")).await;
    assert_eq!(rig.machine.api.committed(&id), [MessageKind::Whole]);
    assert_eq!(
        rig.machine.api.state().drafts[0].choice,
        ModelChoice::default()
    );
    reply_from_api(&rig, &id).await;
}

#[tokio::test(start_paused = true)]
async fn a_blocked_backend_holds_only_its_own_tasks() {
    let rig = Rig::new().await;
    rig.machine.api.block(Some(ApiUnreachable));
    let first = rig.create(on(BackendKind::Api, "1")).await;
    let second = rig.create(on(BackendKind::Api, "2")).await;
    let usual = rig.ask("3").await;
    assert_eq!(rig.standing(&usual).await, (Dispatched, None));
    assert_eq!(rig.standing(&second).await, (Queued, Some(ApiUnreachable)));
    rig.machine.api.block(None);
    rig.settle().await;
    assert_eq!(rig.machine.api.order(), [first, second]);
}

#[tokio::test(start_paused = true)]
async fn the_desktop_app_takes_one_task_at_a_time_and_shares_the_accounts_pause() {
    let rig = Rig::with(|chat| chat.backend = BackendKind::Macos).await;
    let ids = [rig.ask("1").await, rig.ask("2").await];
    assert_eq!(rig.machine.mac.order(), ids[..1]);
    rig.queue.pause_if_limited(RateLimited).await;
    rig.queue.cancel(&ids[0]).await.unwrap();
    assert_eq!(rig.standing(&ids[1]).await, (Queued, Some(RateLimited)));
    rig.pass(5 * MINUTE + SECOND).await;
    assert_eq!(rig.machine.mac.order(), ids);
}

#[tokio::test(start_paused = true)]
async fn with_the_manual_backend_only_a_task_that_names_another_is_sent() {
    let rig = Rig::new().await;
    let parent = rig.ask("sent").await;
    let follow_up = rig.create(following(&parent)).await;
    rig.machine
        .change(|chat| chat.backend = BackendKind::Manual);
    rig.answer(&parent).await;
    assert_eq!(
        rig.standing(&follow_up).await,
        (Queued, Some(AwaitingPaste))
    );
    let named = rig.create(on(BackendKind::Api, "named")).await;
    reply_from_api(&rig, &named).await;
}

#[tokio::test(start_paused = true)]
async fn without_the_opt_in_nothing_falls_back() {
    let rig = Rig::new().await;
    rig.script.block(Some(SessionNotReady));
    let id = rig.ask("stays").await;
    rig.pass(MINUTE).await;
    assert_eq!(rig.standing(&id).await, (Queued, Some(SessionNotReady)));
    assert_eq!(rig.machine.api.order(), []);
}

#[tokio::test(start_paused = true)]
async fn tasks_fall_back_in_turn_and_the_rest_stay_for_chatgpts_return() {
    for cause in [SessionNotReady, RateLimited] {
        let rig = with_fallback().await;
        rig.script.block(Some(cause));
        let ids = [rig.ask("1").await, rig.ask("2").await, rig.ask("3").await];
        let follow_up = rig.create(following(&ids[0])).await;
        rig.pass(SECOND).await;
        assert_eq!(rig.machine.api.order(), ids[..1], "{cause}");
        reply_from_api(&rig, &ids[0]).await;
        reply_from_api(&rig, &follow_up).await;
        rig.pass(SECOND).await;
        assert_eq!(
            rig.machine.api.order(),
            [&ids[0], &follow_up, &ids[1]].map(Clone::clone)
        );

        rig.script.block(None);
        rig.pass(6 * MINUTE).await;
        assert_eq!(rig.script.order(), ids[2..], "{cause}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_that_may_have_been_sent_or_asks_for_chatgpt_never_falls_back() {
    let rig = Rig::with(|chat| chat.fallback = Fallback::Api).await;
    rig.script
        .state()
        .deliveries
        .extend([Delivery::Unknown, Delivery::Unknown]);
    let doubtful = rig.ask("may have gone").await;
    rig.script.block(Some(SessionNotReady));
    let mut particular = question("a model by name");
    particular.choice.model = Some("Pro".into());
    for task in [
        particular,
        on(BackendKind::Browser, "here"),
        following(&doubtful),
    ] {
        rig.create(task).await;
    }
    rig.pass(MINUTE).await;
    assert_eq!(
        rig.standing(&doubtful).await,
        (TimedOut, Some(DeliveryUnknown))
    );
    assert_eq!(rig.machine.api.order(), []);
}

#[tokio::test(start_paused = true)]
async fn a_challenge_or_an_account_warning_is_no_cause_to_fall_back() {
    for cause in [Challenge, AccountWarning, BrowserUnreachable] {
        let rig = with_fallback().await;
        rig.script.block(Some(cause));
        let id = rig.ask("stays").await;
        rig.pass(SECOND).await;
        assert_eq!(rig.standing(&id).await, (Queued, Some(cause)));
    }
}

#[tokio::test(start_paused = true)]
async fn turning_the_fallback_off_takes_back_what_it_has_not_sent() {
    let rig = with_fallback().await;
    rig.script.block(Some(SessionNotReady));
    rig.machine.api.block(Some(ApiBusy));
    let id = rig.ask("undecided").await;
    assert_eq!(rig.standing(&id).await, (Queued, Some(ApiBusy)));
    rig.machine.change(|chat| chat.fallback = Fallback::None);
    rig.machine.api.block(None);
    rig.script.block(None);
    rig.pass(SECOND).await;
    assert_eq!(
        (rig.script.order(), rig.machine.api.order()),
        (vec![id], vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn with_both_down_a_task_goes_to_whichever_comes_back() {
    for api_is_first in [false, true] {
        let rig = with_fallback().await;
        rig.script.block(Some(SessionNotReady));
        rig.machine.api.block(Some(ApiUnreachable));
        let id = rig.ask("either").await;
        rig.pass(MINUTE).await;
        assert_eq!(rig.standing(&id).await, (Queued, Some(SessionNotReady)));
        let (back, wait) = match api_is_first {
            true => (&rig.machine.api, 5 * MINUTE),
            false => (&rig.script, SECOND),
        };
        back.block(None);
        rig.pass(wait).await;
        assert_eq!(back.order(), [id]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_falling_back_sends_nothing_again() {
    let rig = with_fallback().await;
    rig.script.block(Some(SessionNotReady));
    let id = rig.ask("once").await;
    rig.script.block(None);
    let rig = rig.crash().await;
    reply_from_api(&rig, &id).await;
    assert_eq!(
        (rig.script.order(), rig.machine.api.order()),
        (vec![], vec![id])
    );
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_keeps_to_its_backend_and_the_last_task_takes_the_chat_with_it() {
    let rig = Rig::new().await;
    let parent = rig.create(on(BackendKind::Api, "first")).await;
    reply_from_api(&rig, &parent).await;
    let elsewhere = NewTask {
        backend: Some(BackendKind::Browser),
        ..following(&parent)
    };
    let refusal = rig.queue.create(elsewhere, None).await.unwrap_err();
    assert!(refusal.message.contains("went to the api backend"));
    let follow_up = rig.create(following(&parent)).await;
    reply_from_api(&rig, &follow_up).await;

    let url = rig.queue.task(&parent).await.unwrap().chat_url.unwrap();
    rig.queue.remove(&parent).await.unwrap();
    assert_eq!(rig.machine.api.state().forgotten, [""; 0]);
    rig.queue.remove(&follow_up).await.unwrap();
    assert_eq!(rig.machine.api.state().forgotten, [url]);
}

#[tokio::test(start_paused = true)]
async fn tasks_for_one_existing_chat_take_turns_in_it() {
    let rig = Rig::new().await;
    let url = "http://127.0.0.1/c/theirs";
    let mut ids = Vec::new();
    for prompt in ["1", "2"] {
        let task = NewTask {
            chat: Some(url.into()),
            ..question(prompt)
        };
        ids.push(rig.create(task).await);
    }
    assert_eq!(rig.script.order(), ids[..1]);
    rig.answer(&ids[0]).await;
    assert_eq!(rig.script.order(), ids);
    for id in &ids {
        assert_eq!(
            rig.queue.task(id).await.unwrap().chat_url.as_deref(),
            Some(url)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_repository_put_on_the_deny_list_is_kept_back_at_every_door() {
    let rig = Rig::with(|chat| chat.workers = 1).await;
    let secret = |prompt| NewTask {
        workspace: Workspace {
            root: "/src/payroll".into(),
            ..Workspace::default()
        },
        ..question(prompt)
    };
    let sent = rig.create(secret("sent")).await;
    let queued = rig.create(secret("queued")).await;
    rig.machine
        .change(|chat| chat.deny = vec!["payroll".into()]);

    let withheld = rig.queue.fetch(&sent).await.unwrap_err().message;
    assert!(
        withheld.contains("keep") && !withheld.contains("payroll"),
        "{withheld}"
    );
    let pasted = rig.queue.paste(&queued, true).await.unwrap_err();
    rig.queue.cancel(&sent).await.unwrap();
    assert_eq!(
        rig.standing(&queued).await,
        (Failed, Some(RepositoryDenied))
    );
    let created = rig.queue.create(secret("new"), None).await.unwrap_err();
    let by_hand = handoff_protocol::api::Retry {
        manual: true,
        ..Default::default()
    };
    let retried = rig.queue.retry(&queued, by_hand, None).await.unwrap_err();
    for refusal in [pasted, created, retried] {
        assert!(
            refusal.message.starts_with("/src/payroll is never sent"),
            "{refusal}"
        );
    }
    assert_eq!(rig.script.order(), [sent]);
}
