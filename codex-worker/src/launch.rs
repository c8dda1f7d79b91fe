//! Starts a Codex that is logged in, in a private home.

use std::{path::PathBuf, sync::Arc, time::Duration};

use handoff_protocol::{Problem, Reason};
use handoff_secrets::KnownSecrets;
use handoff_settings::{CodexSettings, Home, Kept};
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    catalog::Catalog,
    failure::failed,
    private_home::{PrivateHome, Sources, UserConfig, create_folder, has_login},
    program::Program,
    server::Server,
};

/// A waiting task tries again every few seconds, and a start costs three processes. So a Codex
/// that is missing or logged out is taken to stay so for this long.
const REST: Duration = Duration::from_secs(10);

pub struct Launcher {
    /// Has a folder for each daemon, with the private homes of its turns.
    all_runs: PathBuf,
    own_runs: PathBuf,
    second_login: PathBuf,
    secrets: KnownSecrets,
    /// Locked for the whole of a start.
    obstacle: Mutex<Option<Obstacle>>,
}

/// Why Codex could not be started.
struct Obstacle {
    problem: Problem,
    settings: CodexSettings,
    since: Instant,
}

pub struct Launched {
    pub server: Server,
    pub catalog: Catalog,
    /// Whether the provider is OpenAI.
    pub is_openai: bool,
}

impl Launcher {
    pub fn new(home: &Home, secrets: KnownSecrets) -> Self {
        let all_runs = home.path(Kept::CodexRuns);
        Self {
            own_runs: all_runs.join(ulid::Ulid::new().to_string()),
            all_runs,
            second_login: home.path(Kept::CodexLogin),
            secrets,
            obstacle: Mutex::default(),
        }
    }

    /// Deletes the private homes of a daemon that was killed.
    pub async fn remove_leftovers(&self) {
        let Ok(mut entries) = tokio::fs::read_dir(&self.all_runs).await else {
            return;
        };
        while let Ok(Some(entry)) = entries.next_entry().await {
            if entry.path() != self.own_runs {
                let _ = tokio::fs::remove_dir_all(entry.path()).await;
            }
        }
    }

    pub async fn forget_obstacle(&self) {
        *self.obstacle.lock().await = None;
    }

    /// Codex renews an expired login as it starts, with a token that works once, and takes no lock
    /// for that. Two starts at once, or one that is cut short, could log the user out. So starts
    /// take turns, and each runs to its end even if its task is cancelled.
    pub async fn launch(self: Arc<Self>, settings: CodexSettings) -> Result<Launched, Problem> {
        let launching = tokio::spawn(async move {
            let mut obstacle = self.obstacle.lock().await;
            if let Some(known) = &*obstacle
                && known.settings == settings
                && known.since.elapsed() < REST
            {
                return Err(known.problem.clone());
            }
            let launched = self.start(&settings).await;
            let problem = launched.as_ref().err().cloned();
            let lasting = problem.filter(|problem| problem.reason != Reason::CodexFailed);
            *obstacle = lasting.map(|problem| Obstacle {
                problem,
                settings,
                since: Instant::now(),
            });
            launched
        });
        launching.await.map_err(failed)?
    }

    async fn start(&self, settings: &CodexSettings) -> Result<Launched, Problem> {
        let program = Program::find(settings, self.secrets.mask()).await?;
        let config = UserConfig::read(&program.home)?;
        let catalog = program.catalog().await?;
        let needs_second_login = config.uses_keyring() && !has_login(&program.home);
        let sources = Sources {
            user_home: &program.home,
            login_home: if needs_second_login {
                &self.second_login
            } else {
                &program.home
            },
            config: &config,
            catalog: &catalog,
        };
        let home = PrivateHome::create(&self.own_runs, &sources)
            .map_err(|error| failed(format_args!("its private folder cannot be made: {error}")))?;
        let mut server = Server::start(program.command(), home, self.secrets.mask()).await?;
        // This can fail for want of a network. The turn itself then says what is wrong.
        let account = server
            .call("account/read", json!({}))
            .await
            .unwrap_or_default();
        let is_openai = account["requiresOpenaiAuth"] == true;
        if is_openai && account["account"].is_null() {
            return Err(match needs_second_login {
                true => self.second_login_needed(),
                false => Reason::CodexLoggedOut.into(),
            });
        }
        Ok(Launched {
            server,
            catalog,
            is_openai,
        })
    }

    fn second_login_needed(&self) -> Problem {
        // Codex refuses a home that does not exist.
        let _ = create_folder(&self.second_login);
        let note = "a login in the keyring works only in Codex's own folder, where your AGENTS.md would be sent too";
        Problem::with_note(Reason::CodexLoggedOut, note).with_action(&format!(
            "Log in once more, for Handoff: `CODEX_HOME=\"{}\" codex login`.",
            self.second_login.display()
        ))
    }
}
