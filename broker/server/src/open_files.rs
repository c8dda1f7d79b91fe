//! How many files and sockets the process may have open.

#[cfg(unix)]
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more.
const WANTED: u64 = 10_240;

/// Each waiting hook holds a socket, and macOS starts a program with room for 256.
#[cfg(unix)]
pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(WANTED).min(WANTED);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(wanted);
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, maximum }) {
            tracing::warn!(%error, "cannot raise the limit on open files");
        }
    }
}

#[cfg(unix)]
pub(crate) fn limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(WANTED)
}

#[cfg(not(unix))]
pub fn raise_limit() {}

#[cfg(not(unix))]
pub(crate) fn limit() -> u64 {
    WANTED
}
