//! Setup's opening questions. One that a flag or the settings answer is not asked.

use std::{
    env,
    path::{self, Path},
};

use handoff_protocol::{
    Effort,
    settings::{BackendKind, TunnelKind},
};
use handoff_settings::{
    ApiSettings, CodexSettings, Home, ReplyMode, Resolved, Settings, deny,
    edit::{self, Change},
};
use handoff_terminal::{self as terminal, args::WrongCall};
use toml_edit::Value;

use super::{
    Options, Setup,
    routes::{self, Route},
};

const TERMS: &str = "\
Handoff will type into ChatGPT for you. OpenAI's terms do not expressly allow that, so it may put
your account at risk; the backends `codex`, `api` and `manual` automate nothing in ChatGPT.";
const READING_RISK: &str = "\
Replies will be read off ChatGPT's page. OpenAI's terms forbid extracting output automatically,
so this is the greater risk to your account.";

const PROJECT: &str = "\n\
Each task gets a new chat. To keep those out of ChatGPT's sidebar, create a Project there, open it,
and paste its address. Chats in one Project can draw on each other.
The Project's address [none]:";

const REPLIES: [(ReplyMode, &str); 3] = [
    (
        ReplyMode::Mcp,
        "Through the connector (recommended). ChatGPT hands the answer in itself. It needs a\n\
         tunnel, and a plan and model that may use custom apps.",
    ),
    (
        ReplyMode::Page,
        "Read off ChatGPT's page. No tunnel or app is needed, but OpenAI's terms forbid\n\
         extracting output automatically: your account is at greater risk.",
    ),
    (
        ReplyMode::Auto,
        "The connector, and the page when that cannot work, with the same risk.",
    ),
];

const TUNNELS: [(TunnelKind, &str); 5] = [
    (
        TunnelKind::Openai,
        "OpenAI's Secure MCP tunnel (recommended): no public address. Needs an OpenAI Platform key,\n\
         and tunnel-client (`brew install openai/tools/tunnel-client`). Some personal plans cannot use it.",
    ),
    (
        TunnelKind::Ngrok,
        "ngrok: a free account has one fixed address.",
    ),
    (
        TunnelKind::Cloudflared,
        "A named Cloudflare tunnel, on a domain of yours.",
    ),
    (
        TunnelKind::CloudflaredQuick,
        "A quick Cloudflare tunnel, for a trial only: no account, but each start gives a new\n\
         address, and you must add the app again.",
    ),
    (TunnelKind::None, "A tunnel that you run yourself."),
];

pub struct Choices {
    changes: Vec<(&'static str, Option<Value>)>,
    pub route: Route,
    /// Whether ChatGPT is to use the connector.
    pub connector: bool,
    /// Setup has saved nothing before, so its optional questions are new to the user.
    is_first: bool,
}

impl Choices {
    pub fn ask(setup: &Setup) -> anyhow::Result<Self> {
        let Setup { options, talk, .. } = setup;
        let before = edit::change(&setup.home, &[])?.resolved().clone();
        let is_default = |key: &str| {
            let mut settings = before.report.settings.iter();
            settings.any(|setting| setting.key == key && setting.source == "default")
        };
        let is_first = is_default("chat.backend");
        let route = routes::choose(setup, &before.settings, is_first)?;
        let mut choices = Self {
            changes: Vec::new(),
            route,
            connector: false,
            is_first,
        };
        let backend = route.backend;
        if backend == BackendKind::Api && options.effort.is_some() {
            return Err(
                WrongCall("The API has no usual effort; pass --effort to `handoff ask`").into(),
            );
        }
        if backend == BackendKind::Codex && options.effort == Some(Effort::Pro) {
            return Err(WrongCall("Codex has no Pro; add the browser for that, with `handoff setup --backend browser --add`").into());
        }
        if route.is_default {
            choices.set("chat.backend", backend);
        }
        // `--backend` alone replaces the earlier route, which may be what the user wants to be rid of.
        if before.settings.chat.is_set_up(&setup.home)
            && (options.add || options.backend.is_none())
            && let Some(pro) = route.pro_backend(before.settings.chat.backend)
        {
            choices.set("chat.pro_backend", pro);
        }
        if let Some(reply) = route.reply {
            choices.set("chat.reply", reply);
        }
        choices.take_flags(options, backend, &before.settings);
        // A bad flag is refused before the first question.
        let settings = choices.now(setup)?.settings;

        match backend {
            BackendKind::Api => choices.ask_for_api(setup, &settings)?,
            BackendKind::Codex => choices.record_codex(&settings.codex),
            BackendKind::Manual => choices.connector = has_tunnel(&settings),
            _ if !backend.capabilities().chatgpt => {}
            _ => {
                talk.say(TERMS)?;
                let mut reply = settings.chat.reply;
                if options.reply.or(route.reply).is_none() && is_default("chat.reply") {
                    reply = talk.choose("How should answers come back?", &REPLIES)?;
                    choices.set("chat.reply", reply);
                }
                if reply != ReplyMode::Mcp {
                    talk.say(READING_RISK)?;
                }
                choices.connector = reply != ReplyMode::Page;
            }
        }
        if choices.connector {
            choices.ask_for_tunnel(setup, &settings)?;
            if settings.chat.app.is_none() {
                choices.set("chat.app", "Handoff");
            }
        }
        choices.ask_for_deny_list(setup, &settings)?;
        choices.offer_project(setup, &settings)?;
        Ok(choices)
    }

    pub fn change(&self, home: &Home) -> anyhow::Result<Change> {
        edit::change(home, &self.changes)
    }

    fn now(&self, setup: &Setup) -> anyhow::Result<Resolved> {
        Ok(self.change(&setup.home)?.resolved().clone())
    }

    fn set(&mut self, key: &'static str, value: impl ToString) {
        self.changes.push((key, Some(value.to_string().into())));
    }

    fn take_flags(&mut self, options: &Options, backend: BackendKind, before: &Settings) {
        let implied = (options.tunnel_id.as_ref()).map(|_| TunnelKind::Openai);
        // These two kinds take no address, so a given address must be that of the user's own
        // tunnel.
        let has_no_address = matches!(
            before.tunnel.kind,
            TunnelKind::Openai | TunnelKind::CloudflaredQuick
        );
        let own = (options.public_url.is_some() && has_no_address).then_some(TunnelKind::None);
        let tunnel = options.tunnel.or(implied).or(own);
        if tunnel.is_some_and(|kind| kind != before.tunnel.kind) {
            // The address was the old tunnel's.
            self.changes.push(("connector.public_url", None));
        }
        let (model, effort) = match backend {
            BackendKind::Api => ("api.model", "chat.effort"),
            BackendKind::Codex => ("codex.model", "codex.effort"),
            _ => ("chat.model", "chat.effort"),
        };
        let flags = [
            ("chat.reply", options.reply.map(|mode| mode.to_string())),
            ("chat.app", options.app.clone()),
            ("chat.url", options.chat_url.clone()),
            (model, options.model.clone()),
            (effort, options.effort.map(|step| step.to_string())),
            ("tunnel.kind", tunnel.map(|kind| kind.to_string())),
            ("tunnel.id", options.tunnel_id.clone()),
            ("connector.public_url", options.public_url.clone()),
            ("api.base_url", options.api_url.clone()),
        ];
        for (key, value) in flags {
            value.into_iter().for_each(|value| self.set(key, value));
        }
    }

    /// Saves where this terminal finds Codex. A daemon that a coding agent starts has other variables.
    fn record_codex(&mut self, settings: &CodexSettings) {
        if settings.home.is_none()
            && let Some(Ok(home)) = env::var_os("CODEX_HOME").map(path::absolute)
        {
            self.set("codex.home", home.display());
        }
        if settings.path.is_none() || handoff_codex_worker::locate(settings).is_none() {
            let found = handoff_codex_worker::locate(&CodexSettings::default());
            // Version managers put a link on PATH that lasts only as long as the shell.
            let lasting = |path: path::PathBuf| {
                Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
            };
            let path = found
                .and_then(lasting)
                .map(|path| path.display().to_string().into());
            self.changes.push(("codex.path", path));
        }
    }

    fn ask_for_api(&mut self, setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
        if settings.api.model.is_some() {
            return Ok(());
        }
        let usual = ApiSettings::default().base_url;
        if setup.options.api_url.is_none() && settings.api.base_url == usual {
            let prompt = format!("The API's address [{usual}]:");
            self.take_answer(setup, "api.base_url", &prompt)?;
        }
        self.require(
            setup,
            "api.model",
            "The model's name:",
            "The API needs --model",
        )
    }

    fn ask_for_tunnel(&mut self, setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
        let mut kind = settings.tunnel.kind;
        if setup.options.tunnel.is_none() && !has_tunnel(settings) {
            if !setup.talk.asks() {
                return missing(
                    setup,
                    "The connector needs a tunnel: pass --tunnel KIND, or --public-url for your own. \
                     --backend codex and --reply page need none, and --hosts-only sets up only your coding agents",
                );
            }
            let question = "How should ChatGPT reach this machine?";
            kind = setup.talk.choose(question, &TUNNELS)?;
            self.set("tunnel.kind", kind);
        }
        let port = settings.connector.port;
        let address = |source: &str| {
            format!("{source} to http://127.0.0.1:{port}.\nIts public address (https://…):")
        };
        let (key, prompt, flag) = match kind {
            TunnelKind::Openai if settings.tunnel.id.is_none() => (
                "tunnel.id",
                "Create a tunnel at https://platform.openai.com/settings/organization/tunnels\n\
                 Under \"ChatGPT workspaces\" choose yours, or ChatGPT will not offer the tunnel.\n\
                 Its id (tunnel_…):"
                    .into(),
                "OpenAI's tunnel needs --tunnel-id",
            ),
            TunnelKind::Cloudflared if settings.connector.public_url.is_none() => (
                "connector.public_url",
                address("In Cloudflare's dashboard, create a tunnel and route a hostname"),
                "A named Cloudflare tunnel needs --public-url",
            ),
            TunnelKind::None if settings.connector.public_url.is_none() => (
                "connector.public_url",
                address("Point your tunnel"),
                "Your own tunnel needs --public-url",
            ),
            _ => return Ok(()),
        };
        self.require(setup, key, &prompt, flag)
    }

    fn ask_for_deny_list(&mut self, setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
        let prompt = "\nRepositories that must never be sent, as paths or folder names with commas between [none]:";
        let mut given = setup.options.deny.clone();
        let asks = self.is_first && !self.route.is_quick() && given.is_empty();
        let list = loop {
            if asks {
                given = vec![setup.talk.line(prompt)?];
            }
            let mut list = settings.chat.deny.clone();
            for entry in given.iter().flat_map(|text| deny::entries(text)) {
                let entry = anchored(entry)?;
                if !list.contains(&entry) {
                    list.push(entry);
                }
            }
            if list == settings.chat.deny {
                return Ok(());
            }
            let change = ("chat.deny", Some(list.iter().collect()));
            match edit::change(&setup.home, std::slice::from_ref(&change)) {
                Ok(checked) => {
                    self.changes.push(change);
                    break checked.resolved().settings.chat.deny.join(", ");
                }
                Err(error) if asks => terminal::note(format_args!("{error:#}")),
                Err(error) => return Err(error),
            }
        };
        setup.talk.say(format_args!("Never sent: {list}"))
    }

    fn offer_project(&mut self, setup: &Setup, settings: &Settings) -> anyhow::Result<()> {
        let chat = &settings.chat;
        let starts_at_home = url::Url::parse(&chat.url).is_ok_and(|url| url.path() == "/");
        let is_offered = self.route.backend.capabilities().web_page
            && (self.is_first || self.route.is_new)
            && starts_at_home
            && chat.worker_url.is_none()
            && setup.options.chat_url.is_none();
        while is_offered && let Some(address) = ask_for_setting(setup, "chat.url", PROJECT)? {
            if !address.contains("/c/") {
                self.set("chat.url", address);
                break;
            }
            terminal::note("That is one chat's address. A Project's ends in /project.");
        }
        Ok(())
    }

    /// Asks until the setting takes the answer. `false`: none was given.
    fn take_answer(
        &mut self,
        setup: &Setup,
        key: &'static str,
        prompt: &str,
    ) -> anyhow::Result<bool> {
        let answer = ask_for_setting(setup, key, prompt)?;
        let given = answer.is_some();
        answer.into_iter().for_each(|answer| self.set(key, answer));
        Ok(given)
    }

    fn require(
        &mut self,
        setup: &Setup,
        key: &'static str,
        prompt: &str,
        without_flag: &'static str,
    ) -> anyhow::Result<()> {
        if !setup.talk.asks() {
            return missing(setup, without_flag);
        }
        while !self.take_answer(setup, key, prompt)? {}
        Ok(())
    }
}

/// Asks until the answer is empty, or one that the setting takes.
pub fn ask_for_setting(setup: &Setup, key: &str, prompt: &str) -> anyhow::Result<Option<String>> {
    loop {
        let answer = setup.talk.line(prompt)?;
        if answer.is_empty() {
            return Ok(None);
        }
        match edit::change(&setup.home, &[(key, Some(answer.as_str().into()))]) {
            Ok(_) => return Ok(Some(answer)),
            Err(error) => terminal::note(format_args!("{error:#}")),
        }
    }
}

fn has_tunnel(settings: &Settings) -> bool {
    settings.tunnel.kind != TunnelKind::None || settings.connector.public_url.is_some()
}

/// Fails for a missing flag. A dry run only mentions it, and goes on.
fn missing(setup: &Setup, message: &'static str) -> anyhow::Result<()> {
    match setup.options.dry_run {
        true => setup.talk.say(format_args!("{message}.")),
        false => Err(WrongCall(message).into()),
    }
}

/// A relative path starts at the current folder; a bare name stands for any folder of that name.
fn anchored(entry: &str) -> anyhow::Result<String> {
    let path = Path::new(entry);
    if path.starts_with("~") || path.file_name() == Some(path.as_os_str()) {
        return Ok(entry.into());
    }
    let whole = path.canonicalize().or_else(|_| path::absolute(path))?;
    Ok(whole.display().to_string())
}
