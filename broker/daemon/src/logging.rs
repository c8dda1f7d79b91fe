//! The daemon's log: masked JSON lines.

use std::io::{self, Write};

use anyhow::Context;
use handoff_secrets::KnownSecrets;
use handoff_settings::log_files::{LogFiles, WAITING_LINES};
use tracing::{Level, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

/// Writes out the waiting lines when it is dropped.
pub struct Guard {
    _worker: WorkerGuard,
}

pub fn start(files: LogFiles, secrets: KnownSecrets, also_stderr: bool) -> anyhow::Result<Guard> {
    let log = Log {
        files,
        secrets,
        also_stderr,
    };
    let (subscriber, guard) = subscriber(log);
    tracing::subscriber::set_global_default(subscriber).context("the log is already started")?;
    // A panic's message may quote a prompt or an answer.
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().map(ToString::to_string);
        tracing::error!(location, "panic");
    }));
    Ok(guard)
}

fn subscriber(log: Log) -> (impl Subscriber + Send + Sync, Guard) {
    let (writer, worker) = NonBlockingBuilder::default()
        .buffered_lines_limit(WAITING_LINES)
        .thread_name("log")
        .finish(log);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .log_internal_errors(false)
        .with_writer(writer);
    // Log only our own crates, whose names all start with this. Libraries log URLs and bodies.
    let ours = Targets::new().with_target("handoff", Level::INFO);
    let subscriber = tracing_subscriber::registry().with(ours).with(lines);
    (subscriber, Guard { _worker: worker })
}

struct Log {
    files: LogFiles,
    secrets: KnownSecrets,
    also_stderr: bool,
}

/// Masks a line, because an event may quote another program's output.
fn masked(line: &[u8], secrets: &KnownSecrets) -> Vec<u8> {
    let Ok(mut event) = serde_json::from_slice(line) else {
        return line.into();
    };
    secrets.mask().apply_to_json(&mut event);
    format!("{event}\n").into()
}

/// Never fails: a line that cannot be written is lost, as there is nowhere to say so.
impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let masked = masked(line, &self.secrets);
        let _ = self.files.append(&masked);
        if self.also_stderr {
            let _ = io::stderr().write_all(&masked);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use handoff_settings::{DaemonSettings, Home};
    use tempfile::TempDir;

    use super::*;

    #[test]
    fn only_our_own_events_are_written_as_json() {
        let folder = TempDir::new().unwrap();
        let home = Home::new(folder.path());
        let (files, _) = LogFiles::new(&home, &DaemonSettings::default());
        let log = Log {
            files,
            secrets: KnownSecrets::default(),
            also_stderr: false,
        };
        let path = home.logs().join("handoff.log");
        let (subscriber, guard) = subscriber(log);
        tracing::subscriber::with_default(subscriber, || {
            tracing::error!(target: "hyper::proto", "a library's line");
            let to = "ws://me:swordfish@browser";
            tracing::debug!("a detail");
            tracing::info!(target: "handoff_queue::store", task = "ho_1", to, "sent");
        });
        drop(guard);
        let line: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let fields = ["level", "message", "task"].map(|name| &line[name]);
        assert_eq!(fields, ["INFO", "sent", "ho_1"]);
        assert_eq!(line["to"], "ws://me:[REDACTED]@browser");
        let mode = fs::metadata(path).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}
