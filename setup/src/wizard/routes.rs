//! Setup's first question: by which route do tasks reach a model?

use handoff_protocol::settings::BackendKind;
use handoff_settings::{ReplyMode, Settings};

use super::Setup;

/// What one run of setup sets up.
#[derive(Clone, Copy)]
pub struct Route {
    pub backend: BackendKind,
    /// Set where the menu's entry settles it.
    pub reply: Option<ReplyMode>,
    /// The user chose it in this run, rather than keeping what they had.
    pub is_new: bool,
    /// It becomes `chat.backend`. Otherwise it is added beside that.
    pub is_default: bool,
}

impl Route {
    fn new(backend: BackendKind, reply: Option<ReplyMode>) -> Self {
        Self {
            backend,
            reply,
            is_new: true,
            is_default: true,
        }
    }

    /// Whether setup leaves out every question that it can, to reach an answer at once.
    pub fn is_quick(&self) -> bool {
        self.is_new && self.backend == BackendKind::Codex
    }

    /// Which backend is to take Pro and deep research, where one of the two has them and the
    /// default has not.
    pub fn pro_backend(&self, earlier: BackendKind) -> Option<BackendKind> {
        let (default, other) = match self.is_default {
            true => (self.backend, earlier),
            false => (earlier, self.backend),
        };
        let has_pro = other.capabilities().chatgpt && other != BackendKind::Manual;
        (has_pro && !default.capabilities().chatgpt).then_some(other)
    }
}

pub fn name(backend: BackendKind) -> &'static str {
    (backend.wording()).map_or("ChatGPT, by hand", |wording| wording.name)
}

fn menu(settings: &Settings) -> Vec<(Route, String)> {
    let codex = match handoff_codex_worker::locate(&settings.codex) {
        Some(_) => "which is installed",
        None => "which is not installed yet",
    };
    let connector = match settings.chat.reply {
        ReplyMode::Auto => ReplyMode::Auto,
        _ => ReplyMode::Mcp,
    };
    let mac = match cfg!(target_os = "macos") {
        true => "Needs the Accessibility permission",
        false => "Needs a Mac",
    };
    vec![
        (
            Route::new(BackendKind::Codex, None),
            format!(
                "Codex (quickest): your ChatGPT plan, through OpenAI's own CLI, {codex}.\n\
                 Spends the plan's Codex allowance; no Pro or deep research. Automates nothing in ChatGPT."
            ),
        ),
        (
            Route::new(BackendKind::Browser, Some(connector)),
            "The browser with the connector (for Pro): needs Chrome, a tunnel, and a plan with custom apps.\n\
             Spends Chat's allowance. OpenAI's terms do not expressly allow typing for you: some risk."
                .into(),
        ),
        (
            Route::new(BackendKind::Browser, Some(ReplyMode::Page)),
            "The browser, reading the page (for Pro and deep research): needs only Chrome.\n\
             Spends Chat's allowance. OpenAI's terms forbid extracting output: the greater risk."
                .into(),
        ),
        (
            Route::new(BackendKind::Macos, None),
            format!(
                "ChatGPT's Mac app: one chat at a time. {mac}.\n\
                 The same allowance and risks as the browser."
            ),
        ),
        (
            Route::new(BackendKind::Api, None),
            "An API, such as OpenRouter or a model on this machine.\n\
             You pay its price for each token. No risk to your ChatGPT account."
                .into(),
        ),
        (
            Route::new(BackendKind::Manual, None),
            "By hand: you paste each question and its answer.\n\
             Spends Chat's allowance. No risk to your account."
                .into(),
        ),
    ]
}

/// `is_first`: `chat.backend` is unset. The user may still have used its default, the browser.
pub fn choose(setup: &Setup, settings: &Settings, is_first: bool) -> anyhow::Result<Route> {
    let Setup { options, talk, .. } = setup;
    let earlier = settings.chat.backend;
    let has_route = settings.chat.is_set_up(&setup.home);
    let kept = Route {
        is_new: false,
        ..Route::new(earlier, None)
    };
    if let Some(backend) = options.backend {
        return Ok(Route {
            is_default: !options.add || !has_route || earlier == BackendKind::Manual,
            ..Route::new(backend, None)
        });
    }
    if options.names_a_route() || !talk.asks() {
        return Ok(kept);
    }
    let mut routes = menu(settings);
    let mut route = if is_first {
        // Whoever already uses the browser, as after an import, keeps it by pressing Enter.
        let is_page = settings.chat.reply == ReplyMode::Page;
        let usual = match has_route {
            true => 1 + usize::from(is_page),
            false => 0,
        };
        let question = "How should Handoff reach a model? It sends one test message, and you can add another route later.";
        talk.choose_from(question, &routes, usual)?
    } else {
        routes.insert(0, (kept, "Add nothing; check what is set up.".into()));
        let question = format!("Questions go to {}. Add another route?", name(earlier));
        talk.choose_from(&question, &routes, 0)?
    };
    anyhow::ensure!(
        route.backend != BackendKind::Macos || cfg!(target_os = "macos"),
        "ChatGPT's Mac app needs a Mac; run `handoff setup` again and choose another route"
    );
    if has_route && ![route.backend, BackendKind::Manual].contains(&earlier) {
        let question = format!(
            "Make it the default? If not, questions still go to {}.",
            name(earlier)
        );
        route.is_default =
            route.backend == BackendKind::Manual || talk.confirm(&question, false)?;
    }
    Ok(route)
}
