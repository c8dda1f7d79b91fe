//! The deny list, and settings that must hold from the very next command.

use std::fs;

use crate::support::{Api, Rig, assert_has};

const ASK: [&str; 3] = ["ask", "--detach", "May I?"];

#[tokio::test]
async fn an_entry_holds_at_once_however_it_was_given() {
    for command in [
        &["setup", "--yes", "--deny", "."][..],
        &["setup", "--yes", "--deny", "other,workspace"],
        &["config", "set", "chat.deny", "other, Workspace"],
        &["config", "set", "chat.deny", "other", "workspace"],
    ] {
        let rig = Rig::new();
        rig.ask("Before").await;
        rig.run(command).await.ok();
        rig.run(&ASK).await.fails(1, "is never sent");
        rig.run(&["ask", "--dry-run", "And so?"])
            .await
            .fails(1, "is never sent");
        assert_eq!(rig.json(&["list"]).await.as_array().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn an_entry_that_would_protect_nothing_is_refused_and_a_dropped_one_is_named() {
    let rig = Rig::new();
    let set = async |entry| rig.run(&["config", "set", "chat.deny", entry]).await;
    for entry in ["pay*", "~/*", "$HOME/pay", "\"pay\""] {
        set(entry).await.fails(1, "takes no pattern");
        rig.run(&["setup", "--yes", "--deny", entry])
            .await
            .fails(1, "takes no pattern");
    }
    set("first").await.ok();
    assert_has(
        &set("second").await.ok().stderr,
        "first is no longer denied",
    );
}

#[tokio::test]
async fn no_task_is_taken_while_the_list_has_a_mistake() {
    let rig = Rig::new();
    rig.start_daemon().await;
    let valid = fs::read_to_string(rig.home.config()).unwrap();
    let add = |line: &str| {
        let text = valid.replace("[chat]", &format!("[chat]\n{line}"));
        handoff_settings::write_private(&rig.home.config(), text.as_bytes()).unwrap();
    };
    for line in ["deny = [secret]", "deny = ['a/b']", "denny = ['a']"] {
        add(line);
        rig.run(&ASK)
            .await
            .fails(1, "until the deny list is mended");
    }
    add("colour = 1");
    rig.run(&ASK).await.ok();
}

#[tokio::test]
async fn a_question_goes_where_the_settings_say_at_that_moment() {
    let rig = Rig::new();
    rig.set("chat.backend", "api");
    let (old, new) = (Api::start(&rig).await, Api::listen(0).await);
    rig.run(&["ask", "Public"]).await.ok();
    rig.set("api.base_url", new.base_url.as_str());
    rig.run(&["ask", "Private"]).await.ok();
    assert_eq!((old.requests().len(), new.requests().len()), (1, 1));
}

#[tokio::test]
async fn a_later_entry_holds_for_the_files_in_a_diff() {
    let rig = Rig::new();
    rig.git(&["init", "-q"]).await;
    rig.write("payroll/new.rs", "pay");
    let asked = rig.run(&["ask", "Why?", "--detach", "--diff"]).await.ok();
    let id = asked.stdout.trim();
    rig.run(&["config", "set", "chat.deny", "payroll"])
        .await
        .ok();
    rig.run(&["paste", id, "--whole"])
        .await
        .fails(1, "is never sent");
    rig.run(&["cancel", id]).await.ok();
    rig.run(&["retry", id]).await.fails(1, "is never sent");
}
