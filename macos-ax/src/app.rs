//! Finds the app, reads its window, and raises the window when there is no other way.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use handoff_protocol::{Problem, Reason};
use handoff_settings::{DesktopApp, Home, Kept, LiveSettings};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, sleep, timeout},
};

use crate::{
    driver::{Driver, Pressed, Target},
    labels::Labels,
    ledger::Ledger,
    problems,
    system::{AppKind, Setting},
    tree::Index,
    view::View,
    walk::Scope,
};

/// How often the window is read while a chat is open. The app sends no event for a reply.
pub const POLL: Duration = Duration::from_millis(250);
/// How long a press may take to have a visible effect.
pub const EFFECT: Duration = Duration::from_secs(6);
const GLANCE: Duration = Duration::from_millis(100);
const WAKE: Duration = Duration::from_secs(5);
const LAUNCH: Duration = Duration::from_secs(30);
const TURN_TO_USE: Duration = Duration::from_secs(20);
/// The tree catches up about a second after the window is raised.
const CATCH_UP: Duration = Duration::from_millis(1500);
/// After a raise that did not help, the window is not raised again for this long, to avoid
/// disturbing the user.
const RAISE_AGAIN: Duration = Duration::from_secs(30);

/// The lock whose holder decides which chat the app shows.
pub type WindowLock = OwnedMutexGuard<()>;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Focus {
    /// The application that had the focus before Handoff raised ChatGPT.
    previous_app: Option<String>,
    failed_at: Option<Instant>,
}

pub struct App {
    pub driver: Driver,
    home: Home,
    pub settings: LiveSettings,
    pub ledger: Ledger,
    window_lock: Arc<tokio::sync::Mutex<()>>,
    focus: Mutex<Focus>,
}

/// The window of one of the two apps, which was running when it was found.
#[derive(Clone)]
pub struct Window {
    pub app: Arc<App>,
    pub kind: AppKind,
}

impl App {
    pub fn new(driver: Driver, home: Home, settings: LiveSettings) -> Arc<Self> {
        let ledger = Ledger::load(&home);
        Arc::new(Self {
            driver,
            home,
            settings,
            ledger,
            window_lock: Arc::default(),
            focus: Mutex::default(),
        })
    }

    /// Waits for the window lock. Callers get it in order of arrival.
    pub async fn window_lock(&self) -> Result<WindowLock, Problem> {
        timeout(TURN_TO_USE, self.window_lock.clone().lock_owned())
            .await
            .map_err(|_| problems::taken())
    }

    /// Finds the app of this `kind`, or else the one in the settings, and waits for its window to
    /// show content.
    pub async fn reach(
        self: &Arc<Self>,
        kind: Option<AppKind>,
        launch: bool,
    ) -> Result<Window, Problem> {
        let kinds = match (kind, self.settings.borrow().macos.app) {
            (Some(kind), _) => vec![kind],
            (None, DesktopApp::Current) => vec![AppKind::Current],
            (None, DesktopApp::Classic) => vec![AppKind::Classic],
            (None, DesktopApp::Auto) => vec![AppKind::Current, AppKind::Classic],
        };
        let found = self.driver.run(move |control| {
            control.check_trust()?;
            match kinds.iter().find(|kind| control.is_running(**kind)) {
                Some(kind) => Ok((*kind, WAKE)),
                None if !launch => Err(problems::absent(&kinds, "not running")),
                None => match kinds
                    .iter()
                    .find(|kind| control.open(kind.bundle_id(), false))
                {
                    Some(kind) => Ok((*kind, LAUNCH)),
                    None => Err(problems::absent(&kinds, "not installed")),
                },
            }
        });
        let (kind, patience) = found.await??;
        let window = Window {
            app: self.clone(),
            kind,
        };
        let deadline = Instant::now() + patience;
        loop {
            match window.look(Scope::Chat).await {
                Ok(view) if view.composer.is_some() || view.lasting_flaw().is_some() => {
                    return Ok(window);
                }
                Err(problem) if problem.reason != Reason::DesktopAppUnreachable => {
                    return Err(problem);
                }
                last if Instant::now() >= deadline => return last.map(|_| window),
                _ => sleep(POLL).await,
            }
        }
    }
}

impl Window {
    /// Reads the window without taking the focus. Returns `None` if the app has quit.
    pub async fn look_if_running(&self, scope: Scope) -> Result<Option<View>, Problem> {
        let (kind, overrides) = (self.kind, self.app.home.path(Kept::MacosLabels));
        let look = self.app.driver.run(move |control| {
            let labels = Labels::load(&overrides)?;
            Ok(control
                .snapshot(kind, scope)?
                .map(|tree| View::new(tree, labels)))
        });
        look.await?
    }

    pub async fn look(&self, scope: Scope) -> Result<View, Problem> {
        self.look_if_running(scope)
            .await?
            .ok_or_else(|| problems::absent(&[self.kind], "not running"))
    }

    /// Reads the window, retrying until the tree is complete.
    pub async fn look_whole(&self, scope: Scope) -> Result<View, Problem> {
        let deadline = Instant::now() + EFFECT;
        loop {
            let view = self.look(scope).await?;
            match view.tree.flaw {
                None if view.has_window() => return Ok(view),
                None => return Err(problems::windowless()),
                Some(flaw) if view.lasting_flaw().is_some() || Instant::now() >= deadline => {
                    return Err(problems::flawed(flaw));
                }
                Some(_) => sleep(GLANCE).await,
            }
        }
    }

    /// Reads a complete and current view, which is safe to act on. It raises a window that is off
    /// screen or closed.
    pub async fn look_fresh(&self, scope: Scope) -> Result<View, Problem> {
        let view = self.look(scope).await?;
        if view.is_sound() {
            return Ok(view);
        }
        let rested = lock(&self.app.focus)
            .failed_at
            .is_none_or(|at| at.elapsed() >= RAISE_AGAIN);
        if !view.tree.on_screen && rested {
            self.leave_alone();
            self.raise().await?;
        }
        let view = self.look_whole(scope).await?;
        if !view.tree.on_screen {
            return Err(Reason::WindowNotVisible.into());
        }
        lock(&self.app.focus).failed_at = None;
        Ok(view)
    }

    /// Waits for a complete, on-screen view for which `passes` is true.
    pub async fn until(
        &self,
        scope: Scope,
        patience: Duration,
        mut passes: impl FnMut(&View) -> bool,
    ) -> Result<Option<View>, Problem> {
        self.until_any(scope, patience, |view| view.is_sound() && passes(view))
            .await
    }

    /// Like [`Window::until`], for a condition that even a partial tree can prove. It tolerates a
    /// stall of the app. A covered window's tree can freeze, so the window is raised halfway
    /// through the wait.
    pub async fn until_any(
        &self,
        scope: Scope,
        patience: Duration,
        mut passes: impl FnMut(&View) -> bool,
    ) -> Result<Option<View>, Problem> {
        let (start, mut raised) = (Instant::now(), false);
        loop {
            let view = match self.look(scope).await {
                Ok(view) => view,
                Err(problem) if start.elapsed() >= patience => return Err(problem),
                Err(_) => {
                    sleep(POLL).await;
                    continue;
                }
            };
            if passes(&view) {
                return Ok(Some(view));
            } else if let Some(flaw) = view.lasting_flaw() {
                return Err(problems::flawed(flaw));
            } else if start.elapsed() >= patience {
                return Ok(None);
            } else if start.elapsed() >= patience / 2 && !view.tree.frontmost && !raised {
                raised = true;
                self.raise().await?;
            } else {
                sleep(GLANCE).await;
            }
        }
    }

    /// Keeps `look_fresh` from raising the window again for a while.
    pub fn leave_alone(&self) {
        lock(&self.app.focus).failed_at = Some(Instant::now());
    }

    /// Brings the app to the front. Call [`Window::give_back_focus`] afterwards.
    pub async fn raise(&self) -> Result<(), Problem> {
        let (app, ours) = (self.app.clone(), self.kind.bundle_id());
        let raise = self.app.driver.run(move |control| {
            if let Some(other) = control.frontmost_bundle().filter(|other| other != ours) {
                lock(&app.focus).previous_app = Some(other);
            }
            control.open(ours, true)
        });
        raise.await?;
        sleep(CATCH_UP).await;
        Ok(())
    }

    /// Returns the focus to the previous application, unless the user has switched to another
    /// meanwhile.
    pub async fn give_back_focus(&self) {
        let (Some(other), ours) = (lock(&self.app.focus).previous_app.take(), self.kind) else {
            return;
        };
        let give_back = (self.app.driver)
            .run(move |control| control.is_frontmost(ours) && control.open(&other, true));
        let _ = give_back.await;
    }

    pub async fn press(&self, view: &View, index: Index) -> Pressed {
        let (kind, target) = (self.kind, Target::new(&view.tree, index));
        let press = self
            .app
            .driver
            .run(move |control| control.press(kind, &target));
        press.await.unwrap_or(Pressed::Perhaps)
    }

    pub async fn set(
        &self,
        view: &View,
        index: Index,
        name: &'static str,
        to: Setting,
    ) -> Result<(), Problem> {
        let target = Target::new(&view.tree, index);
        self.app
            .driver
            .run(move |control| control.set(&target, name, &to))
            .await
    }
}
