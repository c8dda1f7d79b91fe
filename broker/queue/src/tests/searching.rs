//! What a search finds, and that a removal leaves nothing in the index.

use handoff_protocol::{NewTask, TaskId, api::TaskSearch, settings::BackendKind};

use super::{
    damage::tamper,
    rig::{Rig, question, submit},
};

async fn by_hand() -> Rig {
    Rig::with(|chat| chat.backend = BackendKind::Manual).await
}

async fn hits(rig: &Rig, words: &str) -> Vec<(TaskId, String)> {
    let search = TaskSearch {
        words: words.into(),
        ..TaskSearch::default()
    };
    let found = rig.queue.search(&search).await.unwrap().into_iter();
    found
        .map(|task| (task.task_id, task.excerpt.unwrap()))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn words_are_found_in_any_case_spelling_and_script() {
    let rig = by_hand().await;
    let cases: &[(&str, &[&str], &[&str])] = &[
        (
            "My Résumé",
            &["RÉSUMÉ", "resume", "re\u{301}sum", "my resume"],
            &["sume", "resume zebra"],
        ),
        ("Cafe\u{301} noir", &["café", "CAFE", "ｃａｆｅ"], &["ca"]),
        ("Straße, Łódź, œuvre", &["STRASSE", "lodz", "oeuvre"], &[]),
        ("Đường Việt", &["duong viet"], &[]),
        ("οδός Ёлка", &["ΟΔΟΣ", "елка"], &[]),
        ("مُحَمَّد שָׁלוֹם", &["محمد", "שלום"], &[]),
        (
            "数据库的锁用Redis吗",
            &["锁", "数据", "据库的", "redis", "用redis"],
            &["数库"],
        ),
        (
            "デッドロックの原因",
            &["ロック", "テ\u{3099}ット\u{3099}", "ﾛｯｸ"],
            &["テット"],
        ),
        ("교착상태를 해결", &["상태", "\u{1112}\u{1162}"], &["사"]),
        ("ภาษาไทยง่าย", &["ไทย", "ง่าย"], &["งาย"]),
        ("किताब पढ़ो", &["किताब"], &["कताब"]),
        (
            "Edit __init__.py 🚀",
            &["__init__.py", "init", "🚀"],
            &["py.init"],
        ),
        (
            "this OR that",
            &["OR", "\"this", "(that) *", "^this -that"],
            &["this OR absent", "text:this", "NEAR(this", "*", "\"", "\0"],
        ),
    ];
    for (text, found, missed) in cases {
        let id = rig.ask(text).await;
        for words in *found {
            assert_eq!(
                hits(&rig, words).await,
                [(id.clone(), text.to_string())],
                "{words}"
            );
        }
        for words in *missed {
            assert_eq!(hits(&rig, words).await, [], "{words}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn later_text_is_found_with_an_excerpt_and_leaves_with_its_task() {
    let rig = by_hand().await;
    let titled = NewTask {
        title: Some("Walrus".into()),
        ..question("Why?")
    };
    let (kept, id) = (rig.ask("A walrus").await, rig.create(titled).await);
    assert_eq!(hits(&rig, "okapi").await, []);
    let filler = "filler ".repeat(50);
    let answer = format!("{filler}the\n\nOkapi\u{1b}lives {filler}");
    submit(&rig.queue, &id, &answer).await.unwrap();
    let (_, excerpt) = hits(&rig, "walrus okapi why").await.remove(0);
    assert!(
        excerpt.starts_with("…filler filler filler the Okapi lives filler"),
        "{excerpt}"
    );
    submit(&rig.queue, &id, "# A quagga is 2**10 in `src/**/*.rs`")
        .await
        .unwrap();
    assert_eq!(
        hits(&rig, "quagga").await,
        [(id.clone(), "# A quagga is 2**10 in `src/**/*.rs`".into())]
    );

    rig.queue.remove(&id).await.unwrap();
    let file = std::fs::read(rig.machine.home.database()).unwrap();
    let file = String::from_utf8_lossy(&file);
    assert!(!file.contains("kapi") && !file.contains("uagga"));
    // The next task takes the removed one's number.
    rig.ask("Another").await;
    assert_eq!(hits(&rig, "okapi").await, []);
    assert_eq!(hits(&rig, "walrus").await, [(kept, "A walrus".into())]);
}

#[tokio::test(start_paused = true)]
async fn what_is_left_of_a_damaged_task_is_found() {
    let rig = by_hand().await;
    let id = rig.ask("okapi").await;
    let damage = "UPDATE questions SET prompt = prompt || CAST(x'ff' AS TEXT); \
                  UPDATE tasks SET title = CAST(x'ff00' AS TEXT), status = 'SLEEPING'";
    tamper(&rig.machine.home, damage).await;
    assert_eq!(hits(&rig, "okapi").await, [(id, "okapi\u{fffd}".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_task_is_as_old_as_its_newest_part() {
    let rig = by_hand().await;
    let (owner, part) = (rig.ask("Owner").await, rig.ask("Part").await);
    for id in [&owner, &part] {
        submit(&rig.queue, id, "Done").await.unwrap();
    }
    let link = "UPDATE tasks SET finished_at = 10 WHERE title = 'Owner'; \
                UPDATE tasks SET finished_at = 30, part_of = (SELECT id FROM tasks WHERE title = 'Owner') \
                WHERE title = 'Part'";
    tamper(&rig.machine.home, link).await;
    for (cutoff, expected) in [(20, vec![]), (40, vec![owner])] {
        let search = TaskSearch {
            removable_before: Some(handoff_protocol::Timestamp(cutoff)),
            ..TaskSearch::default()
        };
        let found = rig.queue.search(&search).await.unwrap().into_iter();
        assert_eq!(Vec::from_iter(found.map(|task| task.task_id)), expected);
    }
}
