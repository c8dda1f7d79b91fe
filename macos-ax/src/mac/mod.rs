//! The real [`System`].

pub mod ffi;

use std::{
    collections::HashMap,
    iter,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use self::ffi::Element;
use crate::system::{AxError, Callers, Running, Setting, System, Value};

const OPEN_DEADLINE: Duration = Duration::from_secs(10);
const LAUNCHD: i32 = 1;

pub struct Mac {
    system_wide: Option<Element>,
    /// The application that started Handoff. It is found at startup, because a daemon soon loses
    /// its parent.
    parent: Option<PathBuf>,
    /// Bundle ids cached by process, so that each `Info.plist` is read once.
    bundle_ids: HashMap<(i32, PathBuf), Option<String>>,
}

/// The identifier of the bundle whose main program this is.
fn bundle_id(program: &Path) -> Option<String> {
    let folder = program
        .parent()
        .filter(|folder| folder.ends_with("Contents/MacOS"))?;
    let info = plist::Value::from_file(folder.with_file_name("Info.plist")).ok()?;
    let entry = |key| info.as_dictionary()?.get(key)?.as_string();
    (program.file_name()? == entry("CFBundleExecutable")?)
        .then_some(entry("CFBundleIdentifier")?.to_owned())
}

/// The nearest ancestor process that is an application, or else the parent process.
fn parent() -> Option<PathBuf> {
    let first = ffi::parent_of(std::process::id().cast_signed());
    let programs: Vec<_> = iter::successors(first, |pid| ffi::parent_of(*pid))
        .take_while(|pid| *pid > LAUNCHD)
        .take(64)
        .filter_map(ffi::program_of)
        .collect();
    let is_app = |path: &&Path| path.extension().is_some_and(|extension| extension == "app");
    let app = programs
        .iter()
        .find_map(|program| program.ancestors().filter(is_app).last());
    app.map(Path::to_owned)
        .or_else(|| programs.first().cloned())
}

impl Mac {
    pub fn new() -> Self {
        Self {
            system_wide: Element::system_wide(),
            parent: parent(),
            bundle_ids: HashMap::new(),
        }
    }
}

impl System for Mac {
    type Element = Element;

    fn is_trusted(&self, prompt: bool) -> bool {
        ffi::is_trusted(prompt)
    }

    fn screen_is_locked(&self) -> bool {
        ffi::screen_is_locked()
    }

    fn callers(&self) -> Callers {
        let program = ffi::program_of(std::process::id().cast_signed());
        Callers {
            program: program.map_or("handoff".into(), |path| path.display().to_string()),
            parent: self.parent.as_ref().map(|path| path.display().to_string()),
        }
    }

    fn running(&mut self) -> Vec<Running> {
        let mut known = std::mem::take(&mut self.bundle_ids);
        let mut running = Vec::new();
        for pid in ffi::pids() {
            let Some(process) = ffi::program_of(pid).map(|program| (pid, program)) else {
                continue;
            };
            let id = known
                .remove(&process)
                .unwrap_or_else(|| bundle_id(&process.1));
            running.extend(id.clone().map(|bundle_id| Running { pid, bundle_id }));
            self.bundle_ids.insert(process, id);
        }
        running
    }

    fn frontmost(&self) -> Option<i32> {
        let mut slots = self
            .system_wide
            .as_ref()?
            .read(&["AXFocusedApplication"])
            .ok()?;
        slots.pop()?.elements().first()?.pid()
    }

    /// Uses `/usr/bin/open`, the only way for a background process to raise an application.
    fn open(&self, bundle_id: &str, raise: bool) -> bool {
        let started = Command::new("/usr/bin/open")
            .args((!raise).then_some("-g"))
            .args(["-b", bundle_id])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let Ok(mut child) = started else {
            return false;
        };
        let deadline = Instant::now() + OPEN_DEADLINE;
        while Instant::now() < deadline {
            if let Ok(Some(status)) = child.try_wait() {
                return status.success();
            }
            thread::sleep(Duration::from_millis(20));
        }
        // A timeout means that the application was found but is slow to start.
        let _ = child.kill();
        let _ = child.wait();
        true
    }

    fn application(&self, pid: i32) -> Option<Element> {
        Element::application(pid)
    }

    fn read(
        &self,
        element: &Element,
        names: &[&'static str],
    ) -> Result<Vec<Value<Element>>, AxError> {
        element.read(names)
    }

    fn set(&self, element: &Element, name: &'static str, to: &Setting) -> Result<(), AxError> {
        element.set(name, to)
    }

    fn actions(&self, element: &Element) -> Result<Vec<String>, AxError> {
        element.actions()
    }

    fn press(&self, element: &Element) -> Result<(), AxError> {
        element.press()
    }
}
