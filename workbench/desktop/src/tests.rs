//! Tests of the portable rules, on a fake desktop that only records its input.

use std::time::{Duration, Instant};

use handoff_protocol::Error;
use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use crate::{
    Browser, Result,
    engine::Engine,
    geometry::{Point, Rect},
    guard::Guard,
    input::{Batch, Button, ComputerInput},
    keys::Key,
    memory::{Frame, Memory},
    picture,
    platform::{Control, Platform, Window},
};

const MONITOR: Rect = Rect::new(-200, 0, 200, 100);
const BACKEND_PID: u32 = 2;

/// A desktop with a focused editor on the left half of the monitor, and the backend's browser on
/// the right.
#[derive(Default)]
struct Fake {
    pointer: Point,
    input: Vec<String>,
}

impl Fake {
    fn record(&mut self, what: impl std::fmt::Debug, down: bool) -> Result<()> {
        self.input
            .push(format!("{what:?} {}", if down { "down" } else { "up" }));
        Ok(())
    }
}

fn broken<Value>() -> Result<Value> {
    Err(Error::unavailable("broken"))
}

impl Platform for Fake {
    type Handle = ();
    fn connect() -> Result<Self> {
        Ok(Self::default())
    }
    fn check(&self) -> Result<()> {
        Ok(())
    }
    fn monitors(&self) -> Result<Vec<Rect>> {
        Ok(vec![MONITOR])
    }
    fn windows(&self) -> Result<Vec<Window>> {
        let window = |id, x| Window {
            id,
            pid: Some(id),
            bounds: Rect::new(x, 0, 100, 100),
            focused: id == 1,
            ..Window::default()
        };
        Ok(vec![window(1, -200), window(BACKEND_PID, -100)])
    }
    fn window_at(&self, point: Point) -> Result<Option<Window>> {
        Ok(self
            .windows()?
            .into_iter()
            .find(|it| it.bounds.contains(point)))
    }
    fn keyboard_target(&self) -> Result<Option<Window>> {
        Ok(self.windows()?.into_iter().next())
    }
    fn listens(&self, pid: u32, _: &[u16]) -> Result<bool> {
        Ok(pid == BACKEND_PID)
    }
    fn capture(&self, _: Rect) -> Result<RgbImage> {
        broken()
    }
    fn focus(&self, _: &Window) -> Result<()> {
        broken()
    }
    fn root(&self, _: &Window) -> Result<()> {
        broken()
    }
    fn children(&self, _: &()) -> Result<Vec<()>> {
        broken()
    }
    fn describe(&self, _: &(), _: &Window) -> Result<Control> {
        broken()
    }
    fn text_of(&self, _: &()) -> Option<String> {
        None
    }
    fn press(&self, _: &()) -> Result<bool> {
        broken()
    }
    fn set_text(&self, _: &(), _: &str) -> Result<()> {
        broken()
    }
    fn pointer(&mut self) -> Result<Point> {
        Ok(self.pointer)
    }
    fn move_pointer(&mut self, to: Point) -> Result<()> {
        self.pointer = to;
        Ok(())
    }
    fn button(&mut self, button: Button, down: bool) -> Result<()> {
        self.record((button, self.pointer.x), down)
    }
    fn scroll(&mut self, _: Point) -> Result<()> {
        broken()
    }
    fn key(&mut self, key: Key, down: bool) -> Result<()> {
        if key == Key::F9 {
            broken()
        } else {
            self.record(key, down)
        }
    }
    fn type_text(&mut self, _: &str) -> Result<()> {
        broken()
    }
    fn settle(&mut self) {}
    fn read_clipboard(&mut self) -> Result<Option<String>> {
        broken()
    }
    fn write_clipboard(&mut self, _: &str) -> Result<()> {
        broken()
    }
}

/// Runs a batch that must fail, on a half-size frame that belongs to "me". Returns the input sent.
#[track_caller]
fn refused(owner: &str, actions: Value, cause: &str) -> Vec<String> {
    let (mut platform, mut memory) = (Fake::default(), Memory::new());
    let frame = Frame {
        area: MONITOR,
        image: Rect::new(0, 0, 100, 50),
        monitors: vec![MONITOR],
        window: None,
    };
    let input = json!({ "frameId": memory.add_frame("me", frame), "actions": actions });
    let input: ComputerInput = serde_json::from_value(input).expect("well formed");
    let mut engine = Engine {
        platform: &mut platform,
        memory: &mut memory,
        owner,
        permit: &|_| Ok(()),
        guard: Guard::new(&Browser {
            ports: vec![1],
            ..Browser::default()
        }),
        deadline: Instant::now() + Duration::from_secs(3600),
    };
    let error = Batch::try_from(input)
        .and_then(|batch| engine.run(&batch))
        .expect_err("a refusal");
    assert!(error.message.contains(cause), "{error}");
    platform.input
}

fn click(x: i32) -> Value {
    json!({ "type": "click", "x": x, "y": 10 })
}

#[test]
fn a_batch_with_any_fault_does_nothing() {
    for (action, cause) in [
        (click(100), "OUT_OF_FRAME"),
        (
            json!({ "type": "click_ref", "ref": "e1" }),
            "UNKNOWN_UI_REF",
        ),
        (
            json!({ "type": "wait", "text": "x" }),
            "text does not go with",
        ),
        (
            json!({ "type": "keypress", "keys": ["ctrl+s"] }),
            "is no key",
        ),
        (
            json!({ "type": "keypress", "keys": ["alt", "tab", "enter"] }),
            "one key with its modifiers",
        ),
        (
            json!({ "type": "focus", "window": BACKEND_PID }),
            "PROTECTED_WINDOW",
        ),
    ] {
        assert!(refused("me", json!([click(1), action]), cause).is_empty());
    }
    assert!(refused("another", json!([click(1)]), "STALE_FRAME").is_empty());
}

#[test]
fn the_pointer_is_kept_from_the_backends_browser_wherever_the_focus_is() {
    let input = refused("me", json!([click(10), click(60)]), "completed_count=1");
    assert_eq!(input, ["(Left, -179) down", "(Left, -179) up"]);
    let drag = json!({ "type": "drag", "path": [{ "x": 1, "y": 1 }, { "x": 60, "y": 1 }] });
    assert!(refused("me", json!([drag]), "PROTECTED_WINDOW").is_empty());
}

#[test]
fn no_key_stays_down_after_a_failure() {
    let chord = json!([{ "type": "keypress", "keys": ["f9", "ctrl"] }]);
    assert_eq!(
        refused("me", chord, "broken"),
        ["Control down", "Control up"]
    );
}

#[test]
fn monitors_of_two_densities_make_one_picture() {
    let (red, blue) = (Rgb([255, 0, 0]), Rgb([0, 0, 255]));
    let pieces = vec![
        (MONITOR, RgbImage::from_pixel(400, 200, red)),
        (
            Rect::new(0, 0, 100, 50),
            RgbImage::from_pixel(100, 50, blue),
        ),
    ];
    let image = picture::compose(Rect::new(-200, 0, 300, 100), pieces, 450);
    assert_eq!(image.dimensions(), (450, 150));
    let pixels = [(299, 149), (300, 74), (300, 75)].map(|place| image[place]);
    assert_eq!(pixels, [red, blue, Rgb([0, 0, 0])]);
}
