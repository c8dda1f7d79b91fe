//! The desktop tools, through the connector, on a real X server.

#![cfg(target_os = "linux")]

mod screen;

use std::pin::pin;

use serde_json::{Value, json};
use x11rb::{
    connection::Connection,
    protocol::xproto::{ConnectionExt, KeyButMask},
};

use self::screen::Screen;
use crate::support::{assert_has, eventually, word_after};

/// A word of the first line that has `part`.
fn word<'a>(text: &'a str, part: &str, index: usize) -> &'a str {
    let line = text.lines().find(|line| line.contains(part));
    line.unwrap_or_else(|| panic!("no {part}: {text}"))
        .split(' ')
        .nth(index)
        .unwrap()
}

#[tokio::test]
async fn a_gtk_program_is_seen_and_operated_within_the_rights() {
    let screen = Screen::start("window").await;
    let listed = screen.call("observe", json!({ "what": "windows" })).await;
    assert_has(&listed.unwrap(), "title=\"Fixture\"");
    let seen = screen
        .call("observe", json!({ "max_width": 320 }))
        .await
        .unwrap();
    assert_eq!(word(&seen, "frame: ", 2), "320x200");
    assert_has(&seen, "\"Save\" image_center=75,10");
    assert_has(&seen, "\"Secret\" image_center=75,60 password");
    let frame: u64 = word(&seen, "frame: ", 1).parse().unwrap();
    let act = async |actions: Value| {
        screen
            .call("computer", json!({ "frameId": frame, "actions": actions }))
            .await
    };
    let click = |name| json!({ "type": "click_ref", "ref": word(&seen, name, 0) });
    let chord = |key| json!({ "type": "keypress", "keys": ["ctrl", key] });
    let save = json!({ "type": "click", "x": 75, "y": 10 });

    // A batch with a bad action does nothing, so only the later two clicks count.
    let refused = act(json!([save, { "type": "move", "x": 320, "y": 0 }])).await;
    assert_has(&refused.unwrap_err(), "OUT_OF_FRAME");
    act(json!([save, click("Save")])).await.unwrap();
    screen.shows("saves", json!(2)).await;

    let text = "Grüße, ÉΩ! 日本語 абвгдежзийклмнопрстуф 🙂";
    act(json!([click("Name"), { "type": "type", "text": text }]))
        .await
        .unwrap();
    screen.shows("text", json!(text)).await;
    let copied = act(json!([chord("a"), chord("c"), { "type": "read_clipboard" }])).await;
    assert_has(&copied.unwrap(), text);
    act(json!([{ "type": "write_clipboard", "text": "pasted ✓" }, chord("v")]))
        .await
        .unwrap();
    screen.shows("text", json!("pasted ✓")).await;
    act(json!([{ "type": "set_value", "ref": word(&seen, "Name", 0), "text": "set" }]))
        .await
        .unwrap();
    screen.shows("text", json!("set")).await;

    let drag = json!({ "type": "drag", "path": [{ "x": 10, "y": 110 }, { "x": 100, "y": 150 }] });
    act(json!([drag, { "type": "scroll", "x": 50, "y": 150, "scroll_y": 300 }]))
        .await
        .unwrap();
    screen.shows("down", json!([21, 21])).await;
    screen.shows("up", json!([201, 101])).await;
    screen.shows("notches", json!(3)).await;

    let waited = screen
        .call("observe", json!({ "wait_for": "Fixture" }))
        .await
        .unwrap();
    let window: u64 = word_after(&waited, "window: ").parse().unwrap();
    let crop = json!({ "x": 0, "y": 0, "width": 160, "height": 100 });
    for (capture, value, size) in [
        ("captureFull", json!(true), "1280x720"),
        ("captureCrop", crop, "320x200"),
    ] {
        let focus = json!({ "frameId": frame, "actions": [{ "type": "focus", "window": window }], "captureAfter": true, capture: value });
        assert_eq!(
            word(&screen.call("computer", focus).await.unwrap(), "frame: ", 2),
            size
        );
    }

    let wait = json!({ "type": "wait", "ms": 10_000 });
    let (stopped, _) = tokio::join!(act(json!([save, wait, wait, wait, save])), async {
        screen.shows("saves", json!(3)).await;
        screen.rig.run(&["read-only", "on"]).await.ok();
    });
    let stopped = stopped.unwrap_err();
    assert!(
        stopped.contains("PARTIAL_BATCH") && stopped.contains("read-only"),
        "{stopped}"
    );
    assert_has(&act(json!([save])).await.unwrap_err(), "TOOL_DISABLED");
    screen.rig.run(&["read-only", "off"]).await.ok();

    let verify = json!({ "until": "foreground", "match": "dashboard", "timeout_ms": 10_000 });
    let posed = screen
        .call(
            "computer",
            json!({ "actions": [click("Pose")], "verify": verify }),
        )
        .await;
    assert_has(&posed.unwrap(), "verified");
    for action in [
        save.clone(),
        click("Save"),
        chord("a"),
        json!({ "type": "type", "text": "x" }),
    ] {
        assert_has(&act(json!([action])).await.unwrap_err(), "PROTECTED_WINDOW");
    }
    screen.shows("saves", json!(3)).await;
    let record = screen.rig.json(&["sessions", "export", "last"]).await["entries"].take();
    let is_screenshot = |entry: &Value| entry["tool"] == "observe" && entry["images"] == 1;
    assert!(record.as_array().unwrap().iter().any(is_screenshot));
    screen.rig.run(&["deny", "screen"]).await.ok();
    assert_has(
        &screen.call("observe", json!({})).await.unwrap_err(),
        "`handoff allow screen`",
    );
}

#[tokio::test]
async fn keys_wait_for_a_click_that_a_busy_window_manager_holds() {
    let screen = Screen::start("window").await;
    let seen = screen.call("observe", json!({})).await.unwrap();
    let (server, _) = x11rb::connect(screen.rig.env["DISPLAY"].to_str()).unwrap();
    let root = server.setup().roots[0].root;
    let act = async |actions: Value| screen.call("computer", json!({ "actions": actions })).await;
    let typing = |text| json!({ "type": "type", "text": text });
    let click = json!({ "type": "click_ref", "ref": word(&seen, "Name", 0) });

    // Save has the focus, so a space that came early would press it.
    screen.signal_window_manager(libc::SIGSTOP);
    let mut batch = pin!(act(json!([click, typing("x y")])));
    let is_held = async || {
        let pointer = server.query_pointer(root).unwrap().reply().unwrap();
        pointer.mask.contains(KeyButMask::BUTTON1).then_some(())
    };
    tokio::select! {
        ended = &mut batch => panic!("it did not wait: {ended:?}"),
        () = eventually("the click to be held", is_held) => {}
    }
    screen.rig.run(&["read-only", "on"]).await.ok();
    assert_has(&batch.await.unwrap_err(), "may yet land");
    screen.rig.run(&["read-only", "off"]).await.ok();

    let (typed, ()) = tokio::join!(act(json!([typing("a b")])), async {
        // Keys that did not wait would go out during this command.
        screen.rig.run(&["status"]).await.ok();
        screen.signal_window_manager(libc::SIGCONT);
    });
    typed.unwrap();
    screen.shows("text", json!("a b")).await;
    screen.shows("saves", Value::Null).await;
}
