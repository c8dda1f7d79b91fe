//! Model, effort and deep research: as asked and read back, or nothing is sent.

use std::time::Duration;

use handoff_protocol::{Effort, ModelChoice, Reason, Status, TaskId, Via};
use handoff_stand_in::{
    self as stand_in, Behaviour, Language, Layout, Pause, Question, Settings, Wait,
};

use crate::{
    on_both_layouts,
    support::{Scene, assert_has},
};

on_both_layouts!(
    the_choice_is_made_read_back_and_recorded,
    a_choice_that_cannot_be_had_fails_before_anything_is_sent,
    a_downgrade_after_the_send_is_recorded,
    deep_research_is_switched_on_waited_for_and_read_from_its_frame,
);

pub fn choice(model: Option<&str>, effort: Option<Effort>) -> ModelChoice {
    ModelChoice {
        model: model.map(Into::into),
        effort,
        deep_research: false,
    }
}

pub async fn ask_for(scene: &Scene, choice: ModelChoice) -> TaskId {
    scene
        .create_with("think", |task| task.choice = choice)
        .await
}

async fn the_choice_is_made_read_back_and_recorded(layout: Layout) {
    let scene = Scene::start(|page| {
        (page.layout, page.picker_delay) = (layout, Duration::from_millis(400))
    })
    .await;
    scene.set("chat.app", "Handoff");
    let cases = [
        (
            Language::English,
            choice(Some("gpt-5.5 MINI"), Some(Effort::Pro)),
            Some("GPT-5.5 mini"),
            "gpt-5-5-mini",
            stand_in::Effort::Pro,
        ),
        (
            Language::Arabic,
            choice(Some("o3"), Some(Effort::Instant)),
            Some("o3"),
            "o3",
            stand_in::Effort::Instant,
        ),
        (
            Language::German,
            choice(Some("GPT-5.5"), Some(Effort::ExtraHigh)),
            Some("GPT-5.5"),
            "gpt-5-5",
            stand_in::Effort::ExtraHigh,
        ),
    ];
    for (language, asked, label, slug, effort) in cases {
        scene.chatgpt.configure(|page| page.language = language);
        let id = ask_for(&scene, asked.clone()).await;
        scene.completes(&id, "think").await;
        let message = scene.chatgpt.record().messages.last().unwrap().clone();
        assert_eq!(
            (message.model.as_str(), message.effort, message.has_chip),
            (slug, effort, true)
        );
        let task = scene.connect().await.task(&id).await.unwrap();
        assert_eq!(
            task.answered_by.unwrap().selected,
            choice(label, asked.effort)
        );
    }
}

#[tokio::test]
async fn models_and_efforts_are_found_by_name_whatever_the_picker_has() {
    use stand_in::Effort::*;
    let scene = Scene::start(|_| {}).await;
    let five = [Instant, Medium, High, ExtraHigh, Pro];
    let six = [Instant, Light, Medium, High, ExtraHigh, Pro];
    let cases: [(&[_], _, _, _, _); 5] = [
        (&five, 0, ("GPT-6", Effort::High), "GPT-6", ("gpt-6", High)),
        (
            &five[..4],
            0,
            ("6.2", Effort::ExtraHigh),
            "GPT-6.2",
            ("gpt-6-2", ExtraHigh),
        ),
        (
            &six,
            0,
            ("gpt 5.2", Effort::High),
            "GPT-5.2",
            ("gpt-5-2", High),
        ),
        (
            &[Pro, Medium, Light, Instant],
            0,
            ("5.5", Effort::Instant),
            "GPT-5.5",
            ("gpt-5-5", Instant),
        ),
        (
            &five,
            1,
            ("GPT-5.5", Effort::Pro),
            "GPT-5.5",
            ("gpt-5-5", Pro),
        ),
    ];
    for (steps, taken_back, (model, effort), recorded, sent) in cases {
        scene.chatgpt.configure(|page| {
            (page.efforts, page.picker_takes_back) = (steps.into(), taken_back);
        });
        let id = ask_for(&scene, choice(Some(model), Some(effort))).await;
        scene.completes(&id, "think").await;
        let message = scene.chatgpt.record().messages.last().unwrap().clone();
        assert_eq!((message.model.as_str(), message.effort), sent);
        let task = scene.connect().await.task(&id).await.unwrap();
        assert_eq!(
            task.answered_by.unwrap().selected,
            choice(Some(recorded), Some(effort))
        );
        super::own_choice::new_chats_get(&scene, "gpt-5-5", Medium).await;
    }
}

#[tokio::test]
async fn what_a_task_that_names_nothing_gets_is_recorded_even_if_the_picker_is_late() {
    let scene = Scene::start(|page| page.picker_delay = Duration::from_millis(800)).await;
    for (slug, shown) in [("gpt-5-5", None), ("gpt-6-2", Some("6.2"))] {
        scene.chatgpt.configure(|page| page.model = slug.into());
        scene.chatgpt.sync().await.unwrap();
        let id = scene.hand_off(slug).await;
        let task = scene.connect().await.task(&id).await.unwrap();
        assert_eq!(
            task.answered_by.unwrap().selected,
            choice(shown, Some(Effort::Medium))
        );
    }
}

async fn a_choice_that_cannot_be_had_fails_before_anything_is_sent(layout: Layout) {
    let scene = Scene::start(|page| page.layout = layout).await;
    let research = ModelChoice {
        deep_research: true,
        ..ModelChoice::default()
    };
    type Case = (fn(&mut Settings), ModelChoice, &'static str);
    let cases: [Case; 7] = [
        (
            |_| {},
            choice(Some("GPT-5"), None),
            "the picker offers GPT-5.5, GPT-5.5 Pro, GPT-5.5 mini, o3, 6.2, 6, GPT-5.2",
        ),
        (
            |page| page.model_mut("o3").unwrap().locked = true,
            choice(Some("o3"), None),
            "locked",
        ),
        (
            |page| page.locked_efforts = vec![stand_in::Effort::Pro],
            choice(Some("6"), Some(Effort::Pro)),
            "the slider reaches instant, medium, high, extra_high",
        ),
        (
            |page| page.efforts.truncate(3),
            choice(None, Some(Effort::ExtraHigh)),
            "extra_high",
        ),
        (
            |page| page.usage_limited = true,
            choice(None, Some(Effort::High)),
            "high",
        ),
        (
            |page| page.picker_ignores_choices = true,
            choice(Some("o3"), None),
            "did not keep",
        ),
        (|_| {}, research, "cannot answer through the connector"),
    ];
    for (change, asked, detail) in cases {
        scene.chatgpt.configure(|page| {
            *page = Settings {
                layout,
                effort: page.effort,
                model: page.model.clone(),
                ..Settings::default()
            };
            change(page);
        });
        scene.chatgpt.sync().await.unwrap();
        let id = ask_for(&scene, asked).await;
        let task = scene
            .reports(&id, Status::Failed, Reason::ModelUnavailable)
            .await;
        assert_has(&task.problem.unwrap().detail, detail);
        scene.assert_sent(&id, 0);
    }
    // What a failed choice left in the picker must not become the next task's.
    scene.hand_off("as the page has it").await;
    let message = scene.chatgpt.record().messages[0].clone();
    assert_eq!(
        (message.model.as_str(), message.effort),
        ("gpt-5-5", stand_in::Effort::Medium)
    );
}

async fn a_downgrade_after_the_send_is_recorded(layout: Layout) {
    let scene =
        Scene::start(|page| (page.layout, page.think) = (layout, Duration::from_millis(300))).await;
    scene.chatgpt.script([Behaviour::UsageLimit {
        fallback: "gpt-5-5-mini".into(),
    }]);
    let id = ask_for(&scene, choice(Some("GPT-5.5 Pro"), None)).await;
    scene.completes(&id, "think").await;
    let client = scene.connect().await;
    let recorded = async || {
        client
            .task(&id)
            .await
            .unwrap()
            .answered_by
            .filter(|by| by.downgraded && (layout == Layout::Shell || by.reply_model.is_some()))
    };
    let answered_by = crate::support::eventually("the downgrade", recorded).await;
    assert_eq!(
        answered_by.reply_model.as_deref(),
        (layout == Layout::Classic).then_some("gpt-5-5-mini")
    );
    assert_has(
        &scene.run(&["wait", id.as_str()]).await.ok().stderr,
        "another model",
    );
}

async fn deep_research_is_switched_on_waited_for_and_read_from_its_frame(layout: Layout) {
    let scene = Scene::start(|page| {
        (
            page.layout,
            page.research.duration,
            page.research.survives_send,
        ) = (layout, Wait::UntilReleased, true)
    })
    .await;
    scene.set("chat.reply", "auto");
    scene.set("timeouts.save", "3s");
    scene.set("timeouts.app_list", "2s");
    let report = "# Findings\n\n- one\n- two";
    scene.chatgpt.answer_with(move |question: &Question| {
        if question.task.is_some() {
            "by tool"
        } else {
            report
        }
        .into()
    });
    let research = ModelChoice {
        deep_research: true,
        ..ModelChoice::default()
    };
    let id = ask_for(&scene, research.clone()).await;
    scene.sees(|record| record.is_paused(Pause::Research)).await;
    scene.chatgpt.release();
    assert_eq!(scene.answer(&id).await.trim_end(), report);
    let task = scene.connect().await.task(&id).await.unwrap();
    assert_eq!(
        (task.via, task.answered_by.unwrap().selected.deep_research),
        (Some(Via::Page), true)
    );

    let plain = scene
        .create_with("no research now", |task| task.follow_up_to = Some(id))
        .await;
    assert_eq!(scene.answer(&plain).await, "by tool");
    let researched: Vec<_> = scene
        .chatgpt
        .record()
        .messages
        .iter()
        .map(|message| message.deep_research)
        .collect();
    assert_eq!(researched, [true, false]);

    scene
        .chatgpt
        .configure(|page| page.research.asks_first = true);
    let id = ask_for(&scene, research.clone()).await;
    scene
        .reports(&id, Status::Failed, Reason::ResearchNotStarted)
        .await;
    assert_has(
        &scene.run(&["recover", id.as_str()]).await.ok().stdout,
        "Before I start",
    );
    scene
        .chatgpt
        .configure(|page| page.research.offered = false);
    scene.chatgpt.sync().await.unwrap();
    let id = ask_for(&scene, research).await;
    scene
        .reports(&id, Status::Failed, Reason::ModelUnavailable)
        .await;
    scene.assert_sent(&id, 0);
}
