//! Pages that take no message: the task says why, nothing is touched, and it carries on by itself.

use handoff_protocol::{Reason, Status};
use handoff_stand_in::{
    Access, Approval, ApprovalPlacement, Behaviour, Exchange, Failure, Language, Layout,
    LoadFailure, Pause, QUOTED_NOTICES, Seed, Stage,
};

use crate::{on_both_layouts, support::Scene};

on_both_layouts!(
    p12_an_approval_card_gets_no_input_wherever_it_sits,
    p12_a_denial_is_not_asked_about_again,
    p15_a_throttle_pauses_every_chat_and_then_leaves_one_worker,
    p15_an_account_warning_stops_sending_until_the_user_resumes,
    p19_nothing_is_typed_while_logged_out_or_challenged,
    an_unrelated_dialog_is_named_and_left_alone,
    notices_that_are_only_quoted_block_nothing,
    a_pinned_chat_that_will_not_load_is_reported,
);

async fn p12_an_approval_card_gets_no_input_wherever_it_sits(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    scene.pin(Seed::with_turns(1));
    let cases = [
        (
            ApprovalPlacement::InTurn,
            Stage::BeforeFetch,
            Language::English,
        ),
        (
            ApprovalPlacement::AboveComposer,
            Stage::BeforeSubmit,
            Language::Arabic,
        ),
        (
            ApprovalPlacement::Dialog,
            Stage::BeforeSubmit,
            Language::English,
        ),
        (
            ApprovalPlacement::Dialog,
            Stage::BeforeFetch,
            Language::German,
        ),
    ];
    for (placement, stage, language) in cases {
        scene
            .chatgpt
            .configure(|page| (page.approval_placement, page.language) = (placement, language));
        scene.chatgpt.script([Behaviour::AskApproval(stage)]);
        let (id, next) = (scene.create("may I").await, scene.create("behind it").await);
        scene
            .reports(&id, Status::WaitingApproval, Reason::ApprovalNeeded)
            .await;
        scene.assert_sent(&next, 0);
        assert_eq!(scene.chatgpt.answer_approval(Approval::AllowOnce), 1);
        scene.completes(&id, "may I").await;
        scene.completes(&next, "behind it").await;
    }

    // Not even a cancel may click, and the next task may not type.
    scene
        .chatgpt
        .script([Behaviour::AskApproval(Stage::BeforeSubmit)]);
    let id = scene.create("withdrawn").await;
    scene
        .reports(&id, Status::WaitingApproval, Reason::ApprovalNeeded)
        .await;
    scene.connect().await.cancel(&id).await.unwrap();
    let next = scene.create("behind it").await;
    scene
        .reports(&next, Status::Queued, Reason::ApprovalNeeded)
        .await;
    let record = scene.chatgpt.record();
    assert_eq!(
        (
            record.is_paused(Pause::Approval),
            record.stops.len(),
            record.page_loads
        ),
        (true, 0, 1)
    );
    scene.chatgpt.answer_approval(Approval::Deny);
    scene.completes(&next, "behind it").await;
}

async fn p12_a_denial_is_not_asked_about_again(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.behaviour) = (layout, Behaviour::AskApproval(Stage::BeforeSubmit))
    })
    .await;
    scene.set("chat.reply", "auto");
    let id = scene.create("no").await;
    scene
        .reports(&id, Status::WaitingApproval, Reason::ApprovalNeeded)
        .await;
    scene.chatgpt.answer_approval(Approval::Deny);
    scene
        .reports(&id, Status::Failed, Reason::ApprovalNotGiven)
        .await;
    scene.assert_sent(&id, 1);
}

async fn p15_a_throttle_pauses_every_chat_and_then_leaves_one_worker(layout: Layout) {
    let scene = Scene::start(|page| (page.layout, page.throttled) = (layout, true)).await;
    scene.set("chat.workers", 3);
    scene.set("chat.backoff", vec!["3s"]);
    let mut ids = Vec::new();
    for prompt in ["one", "two", "three"] {
        ids.push((scene.create(prompt).await, prompt));
    }
    for (id, _) in &ids {
        scene.reports(id, Status::Queued, Reason::RateLimited).await;
    }
    scene.chatgpt.configure(|page| {
        (page.throttled, page.think) = (false, std::time::Duration::from_millis(300))
    });
    for (id, prompt) in &ids {
        scene.completes(id, prompt).await;
    }
    assert_eq!(scene.chatgpt.record().peak_running_turns, 1);
    assert_eq!(scene.json(&["status"]).await["workers"], 1);
}

async fn p15_an_account_warning_stops_sending_until_the_user_resumes(layout: Layout) {
    let scene = Scene::start(|page| (page.layout, page.account_warning) = (layout, true)).await;
    let id = scene.create("warned").await;
    scene
        .reports(&id, Status::Queued, Reason::AccountWarning)
        .await;
    scene.chatgpt.configure(|page| page.account_warning = false);
    scene.run(&["stop"]).await.ok();
    scene
        .reports(&id, Status::Queued, Reason::AccountWarning)
        .await;
    scene.assert_sent(&id, 0);
    scene.run(&["resume"]).await.ok();
    scene.completes(&id, "warned").await;
}

async fn p19_nothing_is_typed_while_logged_out_or_challenged(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let logged_out = Access::LOGGED_OUT.map(|access| (access, Reason::SessionNotReady));
    let challenged = Access::CHALLENGED.map(|access| (access, Reason::Challenge));
    let in_english = logged_out
        .into_iter()
        .chain(challenged)
        .map(|(access, reason)| (access, reason, Language::English));
    let translated = [
        (Access::Guest, Reason::SessionNotReady, Language::Vietnamese),
        (Access::ChallengeForm, Reason::Challenge, Language::Arabic),
    ];
    for (access, reason, language) in in_english.chain(translated) {
        scene
            .chatgpt
            .configure(|page| (page.access, page.language) = (access, language));
        scene.chatgpt.sync().await.unwrap();
        let (id, behind) = (
            scene.create(&format!("{access:?}")).await,
            scene.create("behind it").await,
        );
        scene.reports(&id, Status::Queued, reason).await;
        scene.reports(&behind, Status::Queued, reason).await;
        scene.assert_sent(&id, 0);
        scene
            .chatgpt
            .configure(|page| page.access = Access::SignedIn);
        scene.completes(&id, &format!("{access:?}")).await;
        scene.completes(&behind, "behind it").await;
    }
}

async fn an_unrelated_dialog_is_named_and_left_alone(layout: Layout) {
    let scene = Scene::start(|page| (page.layout, page.unrelated_dialog) = (layout, true)).await;
    let id = scene.create("covered").await;
    let task = scene
        .reports(&id, Status::Queued, Reason::DialogInTheWay)
        .await;
    crate::support::assert_has(&task.problem.unwrap().detail, "role=dialog");
    scene
        .chatgpt
        .configure(|page| page.unrelated_dialog = false);
    scene.completes(&id, "covered").await;
}

async fn notices_that_are_only_quoted_block_nothing(layout: Layout) {
    let scene = Scene::start(|page| {
        (
            page.layout,
            page.quote_notices,
            page.screen_reader_alerts,
            page.think,
        ) = (layout, true, true, std::time::Duration::from_millis(600))
    })
    .await;
    let quoting = Exchange {
        prompt: QUOTED_NOTICES.into(),
        answer: QUOTED_NOTICES.into(),
    };
    scene.pin(Seed {
        turns: vec![quoting],
        failed_turn: Some(Failure::SomethingWentWrong),
        ..Seed::default()
    });
    scene.hand_off("one").await;
    scene.hand_off("two").await;
    assert_eq!(scene.json(&["status"]).await["workers"], 2);
}

async fn a_pinned_chat_that_will_not_load_is_reported(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.load_failure) = (layout, Some(LoadFailure::NoAccess))
    })
    .await;
    scene.pin(Seed::with_turns(1));
    let id = scene.create("gone").await;
    scene
        .reports(&id, Status::Failed, Reason::ChatUnavailable)
        .await;
    scene.assert_sent(&id, 0);
    scene.chatgpt.configure(|page| page.load_failure = None);
    scene.hand_off("back").await;
}
