//! Reaching a browser: the one at an endpoint, the everyday one, or one that we start.

mod installed;
mod launch;

use std::{path::PathBuf, time::Duration};

use handoff_protocol::{
    Home, Kept, Problem, Reason,
    settings::{BrowserEndpoint, BrowserSettings},
};
use tokio::{sync::Mutex, task::JoinHandle, time::Instant};

pub use self::{installed::find_browser, launch::PROFILE_MARK};
use crate::cdp::Socket;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// A handshake that takes longer than this with the everyday Chrome is waiting for the user.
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
    Apart,
    Asking(JoinHandle<Result<Socket, tokio_tungstenite::tungstenite::Error>>),
    Denied(Instant),
    Connected(Socket, BrowserEndpoint),
}

pub struct Chrome {
    home: Home,
    state: Mutex<State>,
}

impl Chrome {
    pub fn new(home: Home) -> Self {
        Self {
            home,
            state: Mutex::default(),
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
            State::Asking(_) => {}
            _ => match locate(settings).await? {
                None => {
                    *state = State::Connected(
                        launch::connect(&self.home, settings, needed).await?,
                        settings.endpoint.clone(),
                    )
                }
                Some(Address::Open(url)) => {
                    *state = State::Connected(handshake(&url).await?, settings.endpoint.clone())
                }
                Some(Address::Consented(url)) if needed => {
                    *state = State::Asking(tokio::spawn(async move { Socket::connect(&url).await }))
                }
                Some(Address::Consented(_)) => return Err(Reason::BrowserConsentNeeded.into()),
            },
        }
        if let State::Asking(asking) = &mut *state {
            *state = match tokio::time::timeout(CONSENT_DELAY, asking)
                .await
                .map_err(|_| Reason::BrowserConsentNeeded)?
            {
                Ok(Ok(socket)) => State::Connected(socket, settings.endpoint.clone()),
                Ok(Err(error)) if error.to_string().contains("403") => {
                    State::Denied(Instant::now())
                }
                _ => State::Apart,
            };
        }
        match &*state {
            State::Connected(socket, _) => {
                tracing::info!("browser connected");
                Ok(socket.clone())
            }
            State::Denied(_) => Err(denied()),
            _ => Err(not_switched_on()),
        }
    }

    /// Closes the browser if it is one that Handoff started.
    pub async fn close_own(&self) {
        if let State::Connected(socket, BrowserEndpoint::Launch) = &*self.state.lock().await {
            let _ = socket
                .call_browser("Browser.close", serde_json::json!({}))
                .await;
            let _ = tokio::time::timeout(HANDSHAKE, socket.closed()).await;
        }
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

/// `None`: the browser is ours to start.
async fn locate(settings: &BrowserSettings) -> Result<Option<Address>, Problem> {
    let profiles = || {
        settings
            .profile
            .clone()
            .map_or_else(installed::everyday_profiles, |profile| vec![profile])
    };
    let endpoint = match &settings.endpoint {
        BrowserEndpoint::Launch => return Ok(None),
        BrowserEndpoint::Everyday => {
            return active_socket(profiles(), None)
                .map(Some)
                .ok_or_else(not_switched_on);
        }
        BrowserEndpoint::Url(url) if url.starts_with("ws") => {
            return Ok(Some(Address::Open(url.clone())));
        }
        BrowserEndpoint::Url(url) => url::Url::parse(url).map_err(unreachable)?,
    };
    let origin = endpoint.origin().ascii_serialization();
    let mut client = reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(3));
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
    // The everyday Chrome hides this route.
    if response.status() == reqwest::StatusCode::NOT_FOUND
        && let Some(address) = active_socket(profiles(), endpoint.port())
    {
        return Ok(Some(address));
    }
    let version: serde_json::Value = response.json().await.unwrap_or_default();
    let url = version["webSocketDebuggerUrl"]
        .as_str()
        .ok_or_else(|| unreachable(format!("{origin} is not Chrome's debugging port")))?;
    Ok(Some(Address::Open(url.into())))
}

/// Every port at which a browser with the user's login may take orders.
pub fn debugging_ports(home: &Home, settings: &BrowserSettings) -> Vec<u16> {
    const USUAL: u16 = 9222;
    let everyday = profiles(settings).into_iter().filter_map(|profile| {
        match active_socket(vec![profile], None)? {
            Address::Open(url) | Address::Consented(url) => Some(url),
        }
    });
    let named = match &settings.endpoint {
        BrowserEndpoint::Url(url) => Some(url.clone()),
        _ => None,
    };
    let ours = launch::announced_socket(&home.path(Kept::BrowserLog));
    (everyday.chain(named).chain(ours))
        .filter_map(|url| url::Url::parse(&url).ok()?.port())
        .chain(settings.port)
        .chain([USUAL])
        .collect()
}

/// The folders of every browser that may hold the user's login.
pub fn profiles(settings: &BrowserSettings) -> Vec<PathBuf> {
    let mut profiles = installed::everyday_profiles();
    profiles.extend(settings.profile.clone());
    profiles
}

/// The socket that a running Chrome has noted in its data folder.
fn active_socket(profiles: Vec<PathBuf>, wanted_port: Option<u16>) -> Option<Address> {
    profiles.into_iter().find_map(|profile| {
        let note = std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?;
        let mut lines = note.lines().map(str::trim);
        let (port, path) = (lines.next()?.parse::<u16>().ok()?, lines.next()?);
        (path.starts_with('/') && wanted_port.is_none_or(|wanted| wanted == port))
            .then(|| Address::Consented(format!("ws://127.0.0.1:{port}{path}")))
    })
}
