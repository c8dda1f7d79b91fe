//! The dashboard's page, its loopback listener and its handlers. Most of the page's calls are
//! forwarded to the local API; `operations` handles the rest.

mod assets;
mod changes;
mod events;
mod guard;
mod markdown;
mod operations;
mod passes;

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::StatusCode,
    middleware,
    response::{IntoResponse, Response},
    routing::{any_service, get, post},
};
use handoff_protocol::{Error, ErrorCode, PrivatePorts, Timestamp, limits};
use handoff_queue::Queue;
use handoff_server::local::{self, Daemon};
use handoff_sessions::Sessions;
use handoff_settings::{Home, Kept};
use tokio::sync::watch;

use self::passes::Passes;

/// These ports are below the system's ephemeral range, so ours is still free after a restart.
const PORTS: Range<u16> = 11_000..20_000;

pub struct Dependencies {
    pub home: Home,
    /// The local API, which takes `token`.
    pub api: Router,
    pub token: String,
    pub daemon: Arc<Daemon>,
    pub queue: Queue,
    pub sessions: Sessions,
    pub ports: PrivatePorts,
}

/// Starts the dashboard, and returns the local API with the route that issues its links.
pub fn start(deps: Dependencies) -> Router {
    let (api, token) = (deps.api.clone(), deps.token.clone());
    let dashboard = Dashboard::resume(deps);
    let link = post(async move || dashboard.link().map(Json).map_err(Failure));
    api.merge(local::guarded(
        Router::new().route("/v1/dashboard/link", link),
        &token,
    ))
}

#[derive(Clone)]
struct Dashboard(Arc<Shared>);

struct Shared {
    deps: Dependencies,
    passes: Mutex<Passes>,
    /// Changes when all browsers are signed out, so that their open pages find out at once.
    sign_outs: watch::Sender<()>,
    /// Unset until the dashboard listens.
    port: Mutex<Option<u16>>,
    /// The first port to try. It is made private at the start, because adding a private port later
    /// ends running commands.
    spare_port: u16,
}

impl Dashboard {
    /// Listens at once only if a browser is already signed in, on the port that this browser knows.
    pub fn resume(deps: Dependencies) -> Self {
        let passes = Passes::load(deps.home.path(Kept::Dashboard));
        let expected = passes.expected_port(Timestamp::now());
        let spare_port = rand::random_range(PORTS);
        deps.ports.add(spare_port);
        let dashboard = Self(Arc::new(Shared {
            spare_port,
            deps,
            passes: Mutex::new(passes),
            sign_outs: watch::Sender::new(()),
            port: Mutex::default(),
        }));
        if let Some(port) = expected {
            match dashboard.listen(port) {
                Ok(()) => *lock(&dashboard.0.port) = Some(port),
                Err(error) => {
                    tracing::warn!(%error, port, "the dashboard's port is taken; `handoff dashboard` finds another");
                    // The program that has the port may have received a browser's pass.
                    dashboard.passes().revoke_all();
                }
            }
        }
        dashboard
    }

    /// A link that lets one browser in.
    pub fn link(&self) -> Result<String, Error> {
        let mut listening = lock(&self.0.port);
        let others = std::iter::repeat_with(|| rand::random_range(PORTS)).take(100);
        let mut tries = [self.0.spare_port].into_iter().chain(others);
        *listening = listening.or_else(|| tries.find(|port| self.listen(*port).is_ok()));
        let port = listening.ok_or_else(|| {
            Error::unavailable("The dashboard finds no port to listen on at 127.0.0.1; check your firewall's rules for loopback.")
        })?;
        let ticket = self.passes().issue_ticket(Timestamp::now());
        Ok(format!("http://127.0.0.1:{port}/#enter={ticket}"))
    }

    fn listen(&self, port: u16) -> io::Result<()> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        self.0.deps.ports.add(port);
        let stop = self.0.deps.daemon.stop.clone();
        tokio::spawn(handoff_server::serve(listener, self.router(port), stop));
        Ok(())
    }

    fn router(&self, port: u16) -> Router {
        let deps = &self.0.deps;
        let site = guard::Site {
            dashboard: self.clone(),
            port,
        };
        let forwarded = Router::new()
            .fallback_service(deps.api.clone())
            .layer(middleware::from_fn_with_state(site.clone(), guard::forward));
        let private = Router::new()
            .route("/page/events", get(events::stream))
            .route("/page/markdown", post(markdown::parse_all))
            .route("/page/prose", post(markdown::prose))
            .route("/page/leave", post(guard::leave))
            .with_state(site.clone())
            .merge(operations::routes(operations::Handlers::new(deps)))
            .route("/v1/{*rest}", any_service(forwarded))
            .layer(DefaultBodyLimit::max(limits::REQUEST_BYTES))
            .route_layer(middleware::from_fn_with_state(site.clone(), guard::admit));
        Router::new()
            .route("/page/enter", post(guard::enter))
            .route("/page/prove", post(guard::prove))
            .layer(DefaultBodyLimit::max(guard::SIGN_IN_BYTES))
            .route_layer(middleware::from_fn(guard::limit_time))
            .with_state(site.clone())
            .merge(assets::routes())
            .merge(private)
            .layer(middleware::from_fn_with_state(site, guard::keep_to_origin))
    }

    fn passes(&self) -> MutexGuard<'_, Passes> {
        lock(&self.0.passes)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error in the form that the local API gives its own.
pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::Unavailable | ErrorCode::Internal => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(self.0)).into_response()
    }
}
