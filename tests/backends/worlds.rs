//! Each real backend, with the synthetic ChatGPT or API that it talks to.

use std::sync::Arc;

use handoff_cdp_worker::BrowserBackend;
use handoff_macos_ax::{AppKind, simulated::SimulatedApp};
use handoff_protocol::backend::Backend;
use handoff_secrets::KeyStore;
use handoff_settings::{BrowserEndpoint, LiveSettings, ReplyMode, Settings};
use handoff_stand_in::{Behaviour, Stage};
use tokio::sync::watch;

use crate::support::{Api, ApiReply, Codex, Rig, Scene, eventually};

pub enum Remote {
    Page(Box<Scene>),
    App(SimulatedApp, Rig),
    Api(Api, Rig),
    /// The synthetic Codex, and the API that plays its model.
    Codex(Api, Rig),
}

pub struct World {
    pub remote: Remote,
    settings: watch::Sender<Arc<Settings>>,
}

impl World {
    pub async fn browser() -> Self {
        let scene = Scene::start(|_| {}).await;
        let (url, endpoint) = (scene.chatgpt.url().into(), scene.chrome.endpoint());
        Self::new(Remote::Page(scene.into()), |settings| {
            settings.chat.url = url;
            settings.browser.endpoint = BrowserEndpoint::Url(endpoint);
        })
    }

    pub async fn macos_current() -> Self {
        Self::macos(AppKind::Current)
    }

    pub async fn macos_classic() -> Self {
        Self::macos(AppKind::Classic)
    }

    pub fn macos(kind: AppKind) -> Self {
        Self::new(Remote::App(SimulatedApp::new(kind), Rig::new()), |_| {})
    }

    pub async fn api() -> Self {
        let api = Api::listen(0).await;
        let url = api.base_url.clone();
        Self::new(Remote::Api(api, Rig::new()), |settings| {
            settings.api.base_url = url;
            settings.api.model = Some(Api::MODEL.into());
        })
    }

    pub async fn codex() -> Self {
        let rig = Rig::new();
        let Codex {
            api, program, home, ..
        } = Codex::install(&rig).await;
        Self::new(Remote::Codex(api, rig), |settings| {
            (settings.codex.path, settings.codex.home) = (Some(program), Some(home));
        })
    }

    fn new(remote: Remote, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        settings.chat.url = "http://127.0.0.1/".into();
        settings.chat.reply = ReplyMode::Page;
        change(&mut settings);
        let settings = watch::Sender::new(Arc::new(settings));
        let world = Self { remote, settings };
        world.rig().home.create().unwrap();
        world
    }

    pub fn rig(&self) -> &Rig {
        match &self.remote {
            Remote::Page(scene) => scene,
            Remote::App(_, rig) | Remote::Api(_, rig) | Remote::Codex(_, rig) => rig,
        }
    }

    pub fn settings(&self) -> LiveSettings {
        self.settings.subscribe()
    }

    pub fn change(&self, change: impl FnOnce(&mut Settings)) {
        (self.settings).send_modify(|settings| change(Arc::make_mut(settings)));
    }

    /// Each is a new daemon's, and not yet started.
    pub fn backend(&self) -> Arc<dyn Backend> {
        let (home, settings) = (self.rig().home.clone(), self.settings());
        let keys = Arc::new(KeyStore::new(home.clone(), false));
        match &self.remote {
            Remote::Page(_) => Arc::new(BrowserBackend::new(home, settings, Default::default())),
            Remote::App(app, _) => Arc::new(app.backend(home, settings)),
            Remote::Api(..) => Arc::new(handoff_api_worker::backend(&home, settings, keys)),
            Remote::Codex(..) => Arc::new(handoff_codex_worker::backend(
                &home,
                settings,
                keys.secrets.clone(),
            )),
        }
    }

    /// For the next message.
    pub fn reply_with(&self, text: &'static str) {
        match &self.remote {
            Remote::Page(scene) => scene.chatgpt.answer_with(move |_| text.into()),
            Remote::App(app, _) => app.reply_with(text),
            Remote::Api(api, _) | Remote::Codex(api, _) => api.script(ApiReply::text(text)),
        }
    }

    /// The next turn does not end by itself.
    pub fn hold(&self) {
        match &self.remote {
            Remote::Page(scene) => scene.chatgpt.script([Behaviour::Hold(Stage::BeforeSubmit)]),
            Remote::App(app, _) => app.hold(),
            Remote::Api(api, _) | Remote::Codex(api, _) => api.hold(),
        }
    }

    /// As counted on the far side.
    pub fn sends(&self) -> usize {
        match &self.remote {
            Remote::Page(scene) => scene.chatgpt.record().messages.len(),
            Remote::App(app, _) => app.sends(),
            Remote::Api(api, _) | Remote::Codex(api, _) => api.requests().len(),
        }
    }

    pub async fn has_received(&self, count: usize) {
        let arrived = async || (self.sends() == count).then_some(());
        eventually("the messages to arrive", arrived).await;
    }

    /// Waits until the far side has been told to stop.
    pub async fn is_stopped(&self) {
        match &self.remote {
            Remote::Page(scene) => drop(scene.sees(|record| record.stops.len() == 1).await),
            Remote::App(app, _) => {
                eventually("a stop", async || (app.stops() == 1).then_some(())).await
            }
            Remote::Api(api, _) | Remote::Codex(api, _) => api.ended(1).await,
        }
    }
}
