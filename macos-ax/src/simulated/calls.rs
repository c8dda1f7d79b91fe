//! The simulated app as macOS would present it.

use super::{
    SimulatedApp,
    world::{Action, EDITOR, Shape, World},
};
use crate::{
    AppKind,
    system::{AxError, Callers, Running, Setting, System, Value},
};

/// An element: its process id and its path in the tree.
type Element = (i32, String);

const EDITOR_PID: i32 = 77;

fn answers(world: &World, (pid, _): &Element) -> Result<(), AxError> {
    match world {
        _ if world.quirks.untrusted => Err(AxError(-25211)),
        _ if world.pid != Some(*pid) => Err(AxError(-25202)),
        _ if world.quirks.hung || world.now < world.stalled_until => Err(AxError(-25204)),
        _ => Ok(()),
    }
}

fn is_awake(world: &World) -> bool {
    world.kind == AppKind::Classic || world.woken_at.is_some() && !world.quirks.sleeping
}

fn of_application(world: &World, pid: i32, name: &str) -> Value<Element> {
    let element = |path: &str| Value::Element((pid, path.into()));
    match name {
        "AXMainWindow" | "AXFocusedWindow" => element("window"),
        "AXWindows" if world.quirks.other_space && !world.in_front() => Value::List(Vec::new()),
        "AXWindows" if world.kind == AppKind::Classic => {
            Value::List(vec![element("bar"), element("window")])
        }
        "AXWindows" => Value::List(vec![element("window")]),
        "AXMenuBar" => element("menus"),
        "AXFrontmost" => Value::Number(world.in_front().into()),
        "AXEnhancedUserInterface" => {
            Value::Number((world.kind == AppKind::Current && is_awake(world)).into())
        }
        _ => Value::Failed(AxError(-25205)),
    }
}

/// Generates the children of a malformed tree on demand.
fn strange_children(shape: Shape, path: &str) -> Vec<String> {
    match (shape, path.strip_prefix("odd")) {
        (Shape::Normal | Shape::Blank, _) => Vec::new(),
        (_, None) if path == "window" => vec!["odd".into()],
        (_, None) => Vec::new(),
        (Shape::Cyclic, _) => vec!["window".into()],
        (Shape::EndlessDeep, _) => vec![format!("{path}.")],
        (Shape::EndlessWide, Some(rest)) if rest.len() < 40 => {
            (0..10).map(|digit| format!("{path}{digit}")).collect()
        }
        (Shape::EndlessWide, _) => Vec::new(),
    }
}

impl System for SimulatedApp {
    type Element = Element;

    fn now(&self) -> std::time::Instant {
        self.world().now.into_std()
    }

    fn is_trusted(&self, _prompt: bool) -> bool {
        !self.world().quirks.untrusted
    }

    fn screen_is_locked(&self) -> bool {
        self.world().quirks.screen_locked
    }

    fn callers(&self) -> Callers {
        Callers {
            program: "/opt/tools/handoff".into(),
            parent: Some("/Applications/Editor.app".into()),
        }
    }

    fn running(&mut self) -> Vec<Running> {
        let world = self.world();
        let app = world.pid.map(|pid| (pid, world.bundle()));
        let all = [(EDITOR_PID, EDITOR), (78, "com.openai.codex.helper")]
            .into_iter()
            .chain(app);
        all.map(|(pid, id)| Running {
            pid,
            bundle_id: id.into(),
        })
        .collect()
    }

    fn frontmost(&self) -> Option<i32> {
        let world = self.world();
        if world.in_front() {
            world.pid
        } else {
            (!world.quirks.electron_editor).then_some(EDITOR_PID)
        }
    }

    fn open(&self, bundle_id: &str, raise: bool) -> bool {
        let mut world = self.world();
        match bundle_id {
            EDITOR => world.front = EDITOR.into(),
            _ if bundle_id == world.bundle() && !world.quirks.uninstalled => world.launch(raise),
            _ => return false,
        }
        true
    }

    fn application(&self, pid: i32) -> Option<Element> {
        Some((pid, String::new()))
    }

    fn read(
        &self,
        element: &Element,
        names: &[&'static str],
    ) -> Result<Vec<Value<Element>>, AxError> {
        let mut world = self.world();
        world.reads += 1;
        if element.0 == EDITOR_PID {
            return Ok(vec![Value::Number((!world.in_front()).into())]);
        }
        answers(&world, element)?;
        let (pid, path) = element;
        if path.is_empty() {
            world.draw();
            return Ok(names
                .iter()
                .map(|name| of_application(&world, *pid, name))
                .collect());
        }
        let drawn = world.screen.get(path);
        if drawn.map_or(!path.starts_with("odd"), |drawn| {
            drawn.fleeting && world.quirks.flaky
        }) {
            return Err(AxError(-25202));
        }
        let value = |name: &&str| match drawn
            .and_then(|drawn| drawn.attributes.iter().find(|(own, _)| own == name))
        {
            Some(("AXValue" | "AXDescription", _)) if world.quirks.unreadable_words => {
                Value::Failed(AxError(-25200))
            }
            Some((_, value)) => value.clone(),
            None if *name == "AXChildren" => {
                let own = drawn.into_iter().flat_map(|drawn| drawn.children.clone());
                let all = own.chain(strange_children(world.quirks.shape, path));
                Value::List(all.map(|path| Value::Element((*pid, path))).collect())
            }
            None => Value::Failed(AxError(-25212)),
        };
        Ok(names.iter().map(value).collect())
    }

    fn set(&self, element: &Element, name: &'static str, to: &Setting) -> Result<(), AxError> {
        let mut world = self.world();
        answers(&world, element)?;
        let in_composer = world
            .screen
            .get(&element.1)
            .is_some_and(|drawn| drawn.composer);
        match (name, to) {
            ("AXEnhancedUserInterface", _) if !world.quirks.sleeping => {
                world.woken_at = Some(world.now);
                return Err(AxError(-25208));
            }
            ("AXValue", Setting::Text(text)) if in_composer => {
                let kept = text.trim_end_matches('\n').chars();
                world.draft = kept
                    .take(world.quirks.composer_limit.unwrap_or(usize::MAX))
                    .collect();
            }
            ("AXFocused", _) if in_composer => world.menu = 0,
            _ => return Err(AxError(-25205)),
        }
        Ok(())
    }

    fn actions(&self, element: &Element) -> Result<Vec<String>, AxError> {
        let world = self.world();
        answers(&world, element)?;
        let action = world.screen.get(&element.1).and_then(|drawn| drawn.action);
        Ok(action.map(|_| "AXPress".into()).into_iter().collect())
    }

    fn press(&self, element: &Element) -> Result<(), AxError> {
        let mut world = self.world();
        answers(&world, element)?;
        let action = world
            .screen
            .get(&element.1)
            .and_then(|drawn| drawn.action)
            .ok_or(AxError(-25202))?;
        if is_awake(&world) {
            world.perform(action);
        }
        if action == Action::Send && world.quirks.send_times_out {
            Err(AxError(-25204))
        } else {
            Ok(())
        }
    }
}
