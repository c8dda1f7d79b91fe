//! `handoff setup`.
//!
//! Setup keeps no record of its own. Each step looks at the real state and does what is missing,
//! so a second run repairs, and an interrupted one resumes.

mod app;
mod backend;
mod choices;
mod keys;
mod notifications;
mod options;
mod round_trip;
mod routes;
mod tunnel;

use std::process::ExitCode;

use handoff_client::Client;
use handoff_protocol::settings::{BackendKind, TunnelKind};
use handoff_settings::{Home, Kept, Settings};

pub use self::{app::ADDRESS_FOLLOWS, options::Options};
use handoff_settings::{self as settings, edit::Change};
use handoff_terminal::args::WrongCall;

use self::{choices::Choices, routes::Route};
use crate::dialogue::{Dialogue, exit_code};
use crate::{hosts, import, service};

const PRIVACY: &str = "\
Questions and attached files go to your ChatGPT account, under its settings:
- Training: on a personal plan, turn off Settings > Data controls > Improve the model for
  everyone if your code must not be trained on.
- Memory: with it on (Settings > Personalization), one repository's chats can colour another's
  answers, and your own chats too.
`handoff setup --deny FOLDER` keeps a repository from ever being sent.";

const CODEX_PRIVACY: &str = "\
Questions and attached files go where your Codex sends its own, under that account's data controls.
`handoff setup --deny FOLDER` keeps a repository from ever being sent.";

const MANUAL: &str = "\
Handoff sends nothing itself. For each task:
1. `handoff paste ID --whole` prints it; paste that into ChatGPT.
2. `handoff answer ID` takes the reply, and wakes your agent.
With the connector (`handoff setup --tunnel KIND`) you paste one line, and the answer comes back
by itself.";

/// What every step works with.
struct Setup {
    home: Home,
    options: Options,
    talk: Dialogue,
    client: Client,
}

pub async fn run(home: Home, options: Options) -> anyhow::Result<ExitCode> {
    let talk = Dialogue::open(options.yes, options.dry_run)?;
    if options.hosts_only {
        let old = not_yet_imported(&home);
        let are_set = install_hosts(&home, &options, &talk)?;
        if let Some(old) = old {
            talk.say(format_args!(
                "`{}` takes over chatgpt-mcp's tasks and settings.",
                old.command()
            ))?;
        }
        return Ok(exit_code(are_set));
    }
    if options.hosts.is_remote(&home) {
        return Err(WrongCall(
            "The daemon is on another machine, so run `handoff setup` there and add --hosts-only here; --local goes back to a daemon on this one",
        )
        .into());
    }
    let setup = Setup {
        client: Client::local(home.clone())?,
        home,
        options,
        talk,
    };
    setup.run().await.map(exit_code)
}

/// A second import would bring back what the user has removed since.
fn not_yet_imported(home: &Home) -> Option<import::Found> {
    import::find(home).filter(|_| !home.path(Kept::Imported).exists())
}

/// Says whether every host's files are as they should be.
fn install_hosts(home: &Home, options: &Options, talk: &Dialogue) -> anyhow::Result<bool> {
    let mut confirm = |question: &str| talk.confirm(question, true);
    hosts::install(home, &options.hosts, options.dry_run, &mut confirm)
}

impl Setup {
    async fn run(&self) -> anyhow::Result<bool> {
        let Self { options, talk, .. } = self;
        // Import first, because it may answer some questions, and setup replaces the Cursor entry
        // that leads to the old files.
        self.offer_import().await?;
        let choices = Choices::ask(self)?;
        let change = choices.change(&self.home)?;
        self.save(&change).await?;
        let (route, saved) = (choices.route, &change.resolved().settings);
        // The steps below are about this run's route, also where it is not the default.
        let mut settings = saved.clone();
        settings.chat.backend = route.backend;
        let settings = &settings;
        keys::gather(self, settings, choices.connector)?;

        let is_only_route = route.is_default && saved.chat.pro_backend.is_none();
        if is_only_route && !choices.connector && settings.tunnel.kind != TunnelKind::None {
            talk.say("Your tunnel is no longer needed, but keeps running; `handoff config unset tunnel.kind` ends it.")?;
        }

        talk.heading("Your coding agents")?;
        let hosts_are_set = match route.is_quick() {
            true => self.install_all_hosts()?,
            false => install_hosts(&self.home, options, talk)?,
        };

        if options.dry_run {
            self.offer_service(route).await?;
            let rest = outlook(settings, choices.connector, options.no_test);
            talk.say(format_args!("\nNothing was written or started.{rest}"))?;
            return Ok(hosts_are_set);
        }

        backend::ready(self, settings).await?;
        if choices.connector {
            let status = tunnel::bring_up(self).await?;
            app::add(self, settings, status).await?;
        }
        if settings.chat.backend.capabilities().chatgpt {
            talk.heading("Your data")?;
            talk.say(PRIVACY)?;
        } else if route.is_quick() {
            talk.heading("Your data")?;
            talk.say(CODEX_PRIVACY)?;
        }
        notifications::try_one(self, settings).await?;
        self.offer_service(route).await?;

        let ending = if settings.chat.backend == BackendKind::Manual {
            if !choices.connector {
                talk.heading("Sending by hand")?;
                talk.say(MANUAL)?;
            }
            "Handoff is set up."
        } else if self.prove(route, choices.connector).await? {
            "Handoff works."
        } else {
            "Handoff is set up, but no round trip was tried; `handoff canary --runs 1` makes one."
        };
        let routing = routing(saved, route);
        talk.say(format_args!(
            "\n{ending}\n{routing}Restart your coding agents and tell one to \"ask ChatGPT\", or run: handoff ask \"Say hello\""
        ))?;
        anyhow::ensure!(
            hosts_are_set,
            "Not every coding agent is set up, as shown above; mend that, then run `handoff setup --hosts-only`"
        );
        Ok(true)
    }

    /// As [`install_hosts`], with one question for all of them.
    fn install_all_hosts(&self) -> anyhow::Result<bool> {
        let Self {
            home,
            options,
            talk,
            ..
        } = self;
        let names = Vec::from_iter(
            hosts::wanted(&options.hosts)?
                .iter()
                .map(|host| host.title()),
        );
        // The question comes after the first agent's list of files.
        let question = match &names[..] {
            [name] => format!("Set up {name}?"),
            _ => format!("Set up {}, each with files like these?", names.join(", ")),
        };
        let mut answer = None;
        let mut confirm = |_: &str| match answer {
            Some(answer) => Ok(answer),
            None => talk
                .confirm(&question, true)
                .inspect(|given| answer = Some(*given)),
        };
        hosts::install(home, &options.hosts, options.dry_run, &mut confirm)
    }

    /// `false`: the user chose not to.
    async fn prove(&self, route: Route, uses_connector: bool) -> anyhow::Result<bool> {
        let outcome = round_trip::prove(self, route).await;
        if outcome.is_err() && uses_connector {
            tunnel::mention_if_suspect(self).await?;
        }
        outcome
    }

    /// Saves the settings, and returns once no daemon is running with other ones.
    async fn save(&self, change: &Change) -> anyhow::Result<()> {
        if change.is_empty() {
            return Ok(());
        }
        if self.options.dry_run {
            return self.talk.say(change.diff().trim_end());
        }
        change.apply()?;
        let path = self.home.config();
        self.talk
            .done(format_args!("Saved in {}", path.display()))?;

        let wanted = change.resolved().report.settings.iter();
        if let Some(status) = self.client.status().await?
            && (wanted.zip(&status.settings.settings))
                .any(|(ours, theirs)| ours.value != theirs.value)
        {
            // It was started with other variables, or the change needs a restart.
            self.client.stop().await?;
            self.talk.done("Stopped a daemon that had other settings")?;
        }
        Ok(())
    }

    /// Its failure does not end the setup.
    async fn offer_import(&self) -> anyhow::Result<()> {
        let Some(found) = not_yet_imported(&self.home) else {
            return Ok(());
        };
        let (talk, later) = (&self.talk, found.command());
        talk.say(format_args!("Found chatgpt-mcp: {found}"))?;
        let question =
            "Import its tasks and settings? Its files stay as they are, and nothing is sent.";
        if self.options.no_import || !talk.confirm(question, true)? {
            return talk.say(format_args!("Not imported; `{later}` does it later.\n"));
        }
        match import::offer(&self.home, found, self.options.dry_run).await {
            Ok(()) => talk.say(""),
            Err(error) => talk.say(format_args!("warning: {error:#}\n`{later}` tries again.\n")),
        }
    }

    /// Handoff works without it, so its failure does not end the setup.
    async fn offer_service(&self, route: Route) -> anyhow::Result<()> {
        let Self { options, talk, .. } = self;
        let installed = service::status(&self.home).await;
        let offered = talk.asks() && !route.is_quick() && service::is_possible();
        if options.no_service || !(options.service || offered || installed.is_some()) {
            return Ok(());
        }
        talk.heading("Starting at login")?;
        match installed {
            Some(installed) if installed.fault.is_none() => return talk.done(installed.account()),
            Some(_) => {}
            None if options.service => {}
            None => {
                talk.say("The daemon starts when it is needed. As a service, it and its tunnel are up before that.")?;
                if !talk.confirm("Install the service?", false)? {
                    return talk.say("Not installed; `handoff service install` does it later.");
                }
            }
        }
        match service::install(&self.home, options.dry_run).await {
            Err(error) if !options.service => talk.say(format_args!("warning: {error:#}")),
            outcome => outcome,
        }
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        Ok(settings::load(&self.home)?.settings)
    }
}

/// Which questions go where, if there is more to say than "all of them".
fn routing(settings: &Settings, route: Route) -> String {
    let chat = &settings.chat;
    let usual = routes::name(chat.backend);
    match chat
        .pro_backend
        .filter(|_| !chat.backend.capabilities().chatgpt)
    {
        Some(pro) if route.is_default || pro == route.backend => format!(
            "Questions go to {usual}, and those for Pro or deep research to {}.\n",
            routes::name(pro)
        ),
        _ if !route.is_default => format!(
            "Questions still go to {usual}; `handoff ask --backend {}` uses the new route.\n",
            route.backend
        ),
        _ if route.is_quick() => {
            "For Pro and deep research, run `handoff setup` again and add the browser.\n".into()
        }
        _ => String::new(),
    }
}

/// The steps that a dry run leaves out.
fn outlook(settings: &Settings, connector: bool, no_test: bool) -> String {
    let backend = settings.chat.backend;
    let steps = [
        backend.wording().map(|wording| wording.check),
        connector.then_some("bring up the tunnel, and guide you through adding the app in ChatGPT"),
        (backend != BackendKind::Manual && !no_test).then_some("send one test message"),
    ];
    let steps = steps.into_iter().flatten();
    match String::from_iter(steps.map(|step| format!("\n- {step}"))) {
        none if none.is_empty() => none,
        list => format!(" A real run would go on to:{list}"),
    }
}
