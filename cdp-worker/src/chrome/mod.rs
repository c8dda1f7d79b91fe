//! Reaching a browser: the one at an endpoint, the everyday one, or one that we start.

mod accounts;
mod consent;
mod failure;
mod launch;
mod profile;

use std::time::Duration;

use chromiumoxide::{cdp::browser_protocol::browser::CloseParams, error::CdpError};
use handoff_browser::{everyday_profiles, own_profiles};
use handoff_protocol::{PrivatePorts, Problem, Reason};
use handoff_settings::{BrowserEndpoint, BrowserSettings, Home};
use tokio::{
    sync::{Mutex, Notify},
    task::JoinHandle,
    time::Instant,
};

pub use self::{
    consent::is_open_to_others,
    profile::{PROFILE_MARK, ProfileHolder, profile_is_open},
};
use crate::cdp::Socket;

const HANDSHAKE: Duration = Duration::from_secs(10);
const LOOKUP: Duration = Duration::from_secs(3);
const QUIT: Duration = Duration::from_secs(10);
/// In consent mode, a handshake that takes longer than this is waiting for the user.
const CONSENT_DELAY: Duration = Duration::from_millis(1500);
/// Each new connection puts up the consent dialog again.
const AFTER_DENIAL: Duration = Duration::from_secs(60);

fn unreachable(note: impl std::fmt::Display) -> Problem {
    Problem::with_note(Reason::BrowserUnreachable, note)
}

enum Address {
    Open(String),
    /// Chrome asks the user before each connection.
    Consented(String),
}

#[derive(Default)]
enum State {
    #[default]
    Disconnected,
    Asking(JoinHandle<Result<Socket, CdpError>>, BrowserEndpoint),
    Denied(Instant),
    Connected(Socket, BrowserEndpoint),
}

pub struct Chrome {
    home: Home,
    ports: PrivatePorts,
    state: Mutex<State>,
    reached: Notify,
}

impl Chrome {
    pub fn new(home: Home, ports: PrivatePorts) -> Self {
        Self {
            home,
            ports,
            state: Mutex::default(),
            reached: Notify::new(),
        }
    }

    /// Unless `needed`, this neither starts a browser nor asks for consent.
    pub async fn socket(
        &self,
        settings: &BrowserSettings,
        needed: bool,
    ) -> Result<Socket, Problem> {
        let mut state = self.state.lock().await;
        match &*state {
            State::Connected(socket, endpoint)
                if socket.is_open() && *endpoint == settings.endpoint =>
            {
                return Ok(socket.clone());
            }
            State::Denied(at) if at.elapsed() < AFTER_DENIAL => return Err(denied()),
            State::Asking(_, endpoint) if *endpoint == settings.endpoint => {}
            _ => {
                let endpoint = settings.endpoint.clone();
                *state = match self.locate(settings, needed).await? {
                    Address::Open(url) => State::Connected(handshake(&url).await?, endpoint),
                    Address::Consented(url) if needed => {
                        let asking = tokio::spawn(async move { Socket::connect(&url).await });
                        State::Asking(asking, endpoint)
                    }
                    Address::Consented(_) => return Err(consent_needed(settings)),
                };
                self.reached.notify_one();
            }
        }
        if let State::Asking(asking, _) = &mut *state {
            *state = match tokio::time::timeout(CONSENT_DELAY, asking)
                .await
                .map_err(|_| consent_needed(settings))?
            {
                Ok(Ok(socket)) => State::Connected(socket, settings.endpoint.clone()),
                Ok(Err(error)) if error.to_string().contains("403") => {
                    State::Denied(Instant::now())
                }
                _ => State::Disconnected,
            };
        }
        match &*state {
            State::Connected(socket, _) => {
                tracing::info!("browser connected");
                Ok(socket.clone())
            }
            State::Denied(_) => Err(denied()),
            _ if settings.endpoint == BrowserEndpoint::Launch => Err(Problem::with_note(
                Reason::BrowserConsentNeeded,
                "it was closed before you answered, and will be started again",
            )),
            _ => Err(not_switched_on()),
        }
    }

    async fn locate(
        &self,
        settings: &BrowserSettings,
        may_start: bool,
    ) -> Result<Address, Problem> {
        let everyday = |port| {
            let chosen = settings.profile.clone().map(|profile| vec![profile]);
            let profiles = chosen.unwrap_or_else(everyday_profiles);
            consent::everyday_socket(profiles, port).map(Address::Consented)
        };
        match &settings.endpoint {
            BrowserEndpoint::Launch => match launch::running(&self.home, settings).await {
                Some(address) => Ok(address),
                None if may_start => launch::start(&self.home, settings, &self.ports).await,
                None => Err(unreachable("it has not been started")),
            },
            BrowserEndpoint::Everyday => everyday(None).ok_or_else(not_switched_on),
            BrowserEndpoint::Url(url) if url.starts_with("ws") => Ok(Address::Open(url.clone())),
            BrowserEndpoint::Url(url) => {
                let endpoint = url::Url::parse(url).map_err(unreachable)?;
                match offered_socket(&endpoint, LOOKUP).await? {
                    Some(url) => Ok(Address::Open(url)),
                    None => everyday(endpoint.port()).ok_or_else(|| not_chrome(&endpoint)),
                }
            }
        }
    }

    /// Returns once this daemon is in touch with a browser that Handoff started.
    pub async fn own_is_open(&self) {
        loop {
            match &*self.state.lock().await {
                State::Connected(socket, BrowserEndpoint::Launch) if socket.is_open() => return,
                State::Asking(_, BrowserEndpoint::Launch) => return,
                _ => {}
            }
            self.reached.notified().await;
        }
    }

    /// Closes the browser if it is one that Handoff started, and `is_free` agrees. Nobody gets its
    /// socket from that question on, and the next start finds the profile free.
    pub async fn close_own(&self, settings: &BrowserSettings, is_free: impl FnOnce() -> bool) {
        let mut state = self.state.lock().await;
        let socket = match &*state {
            State::Connected(socket, BrowserEndpoint::Launch) => Some(socket.clone()),
            State::Asking(_, BrowserEndpoint::Launch) => None,
            _ => return,
        };
        if !is_free() {
            return;
        }
        *state = State::Disconnected;
        let quit = async {
            if let Some(socket) = socket {
                let _ = socket.call_browser(CloseParams::default()).await;
                socket.closed().await;
            } else if let Some(profile) = launch::consenting_profile(&self.home, settings) {
                // The consent dialog is still open, so the browser accepts no CDP command.
                ProfileHolder::of(&profile).inspect(|holder| holder.ask_to_quit());
            }
            let profiles = own_profiles(&self.home, settings);
            while profiles.iter().any(|profile| profile_is_open(profile)) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = tokio::time::timeout(QUIT, quit).await;
    }
}

fn consent_needed(settings: &BrowserSettings) -> Problem {
    match (&settings.endpoint, settings.consent) {
        (BrowserEndpoint::Launch, None) => Problem::with_note(
            Reason::BrowserConsentNeeded,
            "other people have accounts on this machine, so the browser that Handoff started lets no program in unasked",
        ),
        _ => Reason::BrowserConsentNeeded.into(),
    }
}

fn denied() -> Problem {
    Problem::with_note(
        Reason::BrowserConsentNeeded,
        "it was denied, and will be asked again in a minute",
    )
}

fn not_switched_on() -> Problem {
    unreachable("your everyday Chrome is not listening").with_action(
        "Start Chrome, and switch on remote debugging at chrome://inspect/#remote-debugging.",
    )
}

async fn handshake(url: &str) -> Result<Socket, Problem> {
    match tokio::time::timeout(HANDSHAKE, Socket::connect(url)).await {
        Ok(outcome) => {
            outcome.map_err(|error| unreachable(format!("its debugging socket refused: {error}")))
        }
        Err(_) => Err(unreachable("its debugging socket does not answer")),
    }
}

fn not_chrome(endpoint: &url::Url) -> Problem {
    let origin = endpoint.origin().ascii_serialization();
    unreachable(format!("{origin} is not Chrome's debugging port"))
}

/// The socket that an open debugging port names. `None`: it hides that, as in consent mode.
async fn offered_socket(
    endpoint: &url::Url,
    max_wait: Duration,
) -> Result<Option<String>, Problem> {
    let origin = endpoint.origin().ascii_serialization();
    let mut client = reqwest::Client::builder().no_proxy().timeout(max_wait);
    if endpoint.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let request = client
        .build()
        .map_err(unreachable)?
        .get(endpoint.join("/json/version").map_err(unreachable)?);
    let response = request
        .send()
        .await
        .map_err(|_| unreachable(format!("nothing answers at {origin}")))?;
    if response.status() == reqwest::StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let version: serde_json::Value = response.json().await.unwrap_or_default();
    let url = version["webSocketDebuggerUrl"].as_str();
    Ok(Some(url.ok_or_else(|| not_chrome(endpoint))?.into()))
}
