//! The single thread that holds references to the app's elements. Only snapshots leave it.

use std::{
    sync::{Arc, Weak, mpsc},
    time::{Duration, Instant},
};

use handoff_protocol::Problem;

use crate::{
    problems,
    system::{AppKind, AxError, Setting, System, Value},
    tree::{Index, Tree},
    walk::{Scope, Walk},
};

/// The deadline for one job. It exceeds the longest walk and the longest launch.
const JOB_DEADLINE: Duration = Duration::from_secs(30);
/// How long to wait before waking the app again. The current app takes two seconds to build its
/// tree, and starts over if asked again.
const WAKING: Duration = Duration::from_secs(5);
const FOCUS_SEARCH: Duration = Duration::from_secs(5);
/// The flags that turn on the app's accessibility. With both off, the current app ignores presses.
const WAKE_FLAGS: [&str; 2] = ["AXEnhancedUserInterface", "AXManualAccessibility"];

/// A node of a snapshot, to act on.
pub struct Target(Arc<()>, Index);

impl Target {
    pub fn new(tree: &Tree, index: Index) -> Self {
        Self(tree.lease.clone(), index)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pressed {
    /// The press may have worked. Only its effect can show that.
    Perhaps,
    No(&'static str),
}

/// A [`System`] without its element type.
pub trait Control {
    fn check_trust(&mut self) -> Result<(), Problem>;
    fn is_running(&mut self, kind: AppKind) -> bool;
    fn is_frontmost(&mut self, kind: AppKind) -> bool;
    fn frontmost_bundle(&mut self) -> Option<String>;
    fn open(&mut self, bundle_id: &str, raise: bool) -> bool;
    /// Reads the app's tree. Returns `None` if the app is not running.
    fn snapshot(&mut self, kind: AppKind, scope: Scope) -> Result<Option<Tree>, Problem>;
    fn press(&mut self, kind: AppKind, target: &Target) -> Pressed;
    /// Sets an attribute. Only reading it back shows whether that worked.
    fn set(&mut self, target: &Target, name: &'static str, to: &Setting);
}

struct Controller<S: System> {
    system: S,
    leases: Vec<(Weak<()>, Vec<S::Element>)>,
    prompted: bool,
    waking: Option<(i32, Instant)>,
}

impl<S: System> Controller<S> {
    fn application(&mut self, kind: AppKind) -> Option<(i32, S::Element)> {
        let running = self.system.running();
        let app = running
            .iter()
            .find(|app| app.bundle_id == kind.bundle_id())?;
        Some((app.pid, self.system.application(app.pid)?))
    }

    fn element(&self, Target(lease, index): &Target) -> Option<S::Element> {
        let mut leases = self.leases.iter();
        let (_, elements) = leases.find(|(held, _)| held.ptr_eq(&Arc::downgrade(lease)))?;
        elements.get(*index).cloned()
    }

    /// Whether any of the flags is on.
    fn is_on(&self, app: &S::Element, flags: &[&'static str]) -> bool {
        let flags = self.system.read(app, flags);
        flags.is_ok_and(|flags| flags.iter().any(Value::is_on))
    }

    fn wake(&mut self, pid: i32, app: &S::Element) {
        let now = self.system.now();
        if self
            .waking
            .is_none_or(|(woken, at)| woken != pid || now > at + WAKING)
        {
            self.waking = Some((pid, now));
            for flag in WAKE_FLAGS {
                // Setting a flag reports an error even when it works.
                let _ = self.system.set(app, flag, &Setting::On);
            }
        }
    }

    fn read(&mut self, kind: AppKind, scope: Scope) -> Result<Option<Tree>, AxError> {
        let Some((pid, app)) = self.application(kind) else {
            return Ok(None);
        };
        let [enhanced, manual] = WAKE_FLAGS;
        let names = [
            "AXMainWindow",
            "AXFocusedWindow",
            "AXWindows",
            "AXMenuBar",
            "AXFrontmost",
            "AXHidden",
            enhanced,
            manual,
        ];
        let slots: [_; 8] = self
            .system
            .read(&app, &names)?
            .try_into()
            .map_err(|_| AxError::FAILURE)?;
        let [
            main,
            focused,
            windows,
            menu_bar,
            frontmost,
            hidden,
            enhanced,
            manual,
        ] = slots;
        // Report this failure, or it would be mistaken for a window that is off screen.
        if let Value::Failed(error) = windows
            && !error.means_absent()
        {
            return Err(error);
        }
        if kind == AppKind::Classic || enhanced.is_on() || manual.is_on() {
            self.waking = None;
        } else {
            self.wake(pid, &app);
        }

        // On another Space `AXWindows` is empty, but the main and focused windows are still
        // reported.
        let listed = windows.elements();
        let mut walk = Walk::new(&self.system, kind, scope);
        let mut on_screen = false;
        for window in [main.elements(), focused.elements(), listed.clone()].concat() {
            let start = walk.nodes.len();
            walk.visit(window.clone())?;
            if let Some(node) = walk
                .nodes
                .get(start)
                .filter(|node| node.subrole != "AXSystemDialog")
            {
                on_screen = listed.contains(&window) && !node.minimized && !hidden.is_on();
                break;
            }
        }
        if scope == Scope::All {
            menu_bar
                .elements()
                .into_iter()
                .try_for_each(|bar| walk.visit(bar))?;
        }
        let Walk {
            nodes,
            elements,
            flaw,
            ..
        } = walk;
        let mut tree = Tree::new(kind, nodes);
        (tree.flaw, tree.on_screen, tree.frontmost) = (flaw, on_screen, frontmost.is_on());
        self.leases.retain(|(lease, _)| lease.strong_count() > 0);
        self.leases.push((Arc::downgrade(&tree.lease), elements));
        Ok(Some(tree))
    }
}

impl<S: System> Control for Controller<S> {
    fn check_trust(&mut self) -> Result<(), Problem> {
        let prompt = !std::mem::replace(&mut self.prompted, true);
        if self.system.is_trusted(prompt) {
            return Ok(());
        }
        Err(problems::untrusted(&self.system.callers()))
    }

    fn is_running(&mut self, kind: AppKind) -> bool {
        self.application(kind).is_some()
    }

    fn is_frontmost(&mut self, kind: AppKind) -> bool {
        (self.application(kind)).is_some_and(|(_, app)| self.is_on(&app, &["AXFrontmost"]))
    }

    /// macOS is reported not to name the focused application when it is an Electron editor. In that
    /// case each application is asked.
    fn frontmost_bundle(&mut self) -> Option<String> {
        let mut running = self.system.running().into_iter();
        let front = match self.system.frontmost() {
            Some(pid) => running.find(|app| app.pid == pid),
            None => {
                let deadline = self.system.now() + FOCUS_SEARCH;
                let mut in_time = running.take_while(|_| self.system.now() < deadline);
                in_time.find(|app| {
                    let app = self.system.application(app.pid);
                    app.is_some_and(|app| self.is_on(&app, &["AXFrontmost"]))
                })
            }
        };
        Some(front?.bundle_id)
    }

    fn open(&mut self, bundle_id: &str, raise: bool) -> bool {
        self.system.open(bundle_id, raise)
    }

    fn snapshot(&mut self, kind: AppKind, scope: Scope) -> Result<Option<Tree>, Problem> {
        // Behind a locked screen, a window's tree nests endlessly. Check before and after, as the
        // screen may lock during the read.
        if self.system.screen_is_locked() && self.is_running(kind) {
            return Err(problems::locked());
        }
        let tree = self.read(kind, scope);
        if self.system.screen_is_locked() && !matches!(tree, Ok(None)) {
            return Err(problems::locked());
        }
        tree.map_err(|error| match error {
            AxError::UNTRUSTED => problems::untrusted(&self.system.callers()),
            AxError(code) => problems::unresponsive(format_args!("error {code}")),
        })
    }

    fn press(&mut self, kind: AppKind, target: &Target) -> Pressed {
        let (Some((_, app)), Some(element)) = (self.application(kind), self.element(target)) else {
            return Pressed::No("the app has quit");
        };
        if kind == AppKind::Current && !self.is_on(&app, &WAKE_FLAGS) {
            return Pressed::No("the app has its accessibility switched off");
        }
        let actions = self.system.actions(&element).unwrap_or_default();
        if !actions.iter().any(|action| action == "AXPress") {
            return Pressed::No("it offers no press");
        }
        match self.system.press(&element) {
            Err(error) if error.proves_undone() => Pressed::No("macOS refused the press"),
            _ => Pressed::Perhaps,
        }
    }

    fn set(&mut self, target: &Target, name: &'static str, to: &Setting) {
        if let Some(element) = self.element(target) {
            let _ = self.system.set(&element, name, to);
        }
    }
}

type Job = Box<dyn FnOnce(&mut dyn Control) + Send>;

/// A handle to the thread, which ends when this is dropped. The default has no thread, for systems
/// other than macOS.
#[derive(Default)]
pub struct Driver(Option<mpsc::Sender<Job>>);

impl Driver {
    pub fn start<S: System>(system: impl FnOnce() -> S + Send + 'static) -> Self {
        let (jobs, inbox) = mpsc::channel::<Job>();
        // If the thread cannot start, the inbox is dropped and every job fails.
        let _ = std::thread::Builder::new()
            .name("accessibility".into())
            .spawn(move || {
                let mut controller = Controller {
                    system: system(),
                    leases: Vec::new(),
                    prompted: false,
                    waking: None,
                };
                inbox.into_iter().for_each(|job| job(&mut controller));
            });
        Self(Some(jobs))
    }

    pub fn check_system(&self) -> Result<(), Problem> {
        self.0.as_ref().map(drop).ok_or_else(problems::needs_a_mac)
    }

    /// Runs a job on the thread. After an error the job may still be running, but one that has not
    /// started never will.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Control) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let jobs = self.0.as_ref().ok_or_else(problems::needs_a_mac)?;
        let (reply, outcome) = mpsc::channel();
        let waiting = Arc::new(());
        let waiter = Arc::downgrade(&waiting);
        let _ = jobs.send(Box::new(move |control| {
            if waiter.strong_count() > 0 {
                let _ = reply.send(job(control));
            }
        }));
        // A blocking wait has a real-time deadline, and keeps a test's paused clock from advancing.
        let outcome = tokio::task::spawn_blocking(move || outcome.recv_timeout(JOB_DEADLINE)).await;
        drop(waiting);
        outcome
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| problems::unresponsive("a call did not return"))
    }
}
