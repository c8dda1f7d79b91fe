//! What is piped into `handoff ask` beside its prompt.

use std::{
    fs::File,
    io::{self, BufRead, IsTerminal, Read},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use handoff_client::request::Piped;
use handoff_protocol::limits;
use handoff_terminal::{self as terminal, args::WrongCall};

const STDIN: &str = "stdin";
/// Many programs start their children with a pipe that they never write to or close.
const SILENCE: Duration = Duration::from_secs(3);

/// Reads stdin, and takes `-` and a shell's `<(command)` out of `patterns`. `stdin_is_free`: the
/// prompt did not come from there.
pub fn take(patterns: &mut Vec<String>, stdin_is_free: bool) -> anyhow::Result<Vec<Piped>> {
    let names_stdin = |pattern: &mut String| ["-", "/dev/stdin"].contains(&pattern.as_str());
    let is_asked_for = patterns.extract_if(.., names_stdin).count() > 0;
    let mut piped = Vec::new();
    let mut add = |name: String, bytes| piped.push(Piped { name, bytes });
    if is_asked_for {
        if !stdin_is_free {
            return Err(WrongCall("With `-f -`, pass the question as an argument").into());
        }
        if io::stdin().is_terminal() {
            terminal::note("Enter the text to attach, then press Ctrl-D on a new line.");
        }
        let bytes = read(io::stdin().lock(), STDIN)?;
        ensure!(
            !bytes.is_empty(),
            "Nothing came on stdin; check the command before the pipe, and add 2>&1 to it for its errors"
        );
        add(STDIN.into(), bytes);
    } else if stdin_is_free && !io::stdin().is_terminal() {
        let bytes = unless_silent()?;
        if !bytes.is_empty() {
            add(STDIN.into(), bytes);
        }
    }
    let is_substitution = |path: &mut String| {
        ["/dev/fd/", "/proc/self/fd/"]
            .iter()
            .any(|start| (path.strip_prefix(start)).is_some_and(|rest| rest.parse::<u32>().is_ok()))
    };
    for (number, path) in (1..).zip(patterns.extract_if(.., is_substitution)) {
        let pipe = File::open(&path).with_context(|| format!("Cannot read {path}"))?;
        add(format!("pipe-{number}"), read(pipe, &path)?);
    }
    Ok(piped)
}

/// Once a pipe has given anything it is read to its end, as a test run may pause for minutes.
fn unless_silent() -> anyhow::Result<Vec<u8>> {
    let (begun, beginning) = mpsc::sync_channel(0);
    let (ended, end) = mpsc::channel();
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        // Stdin that cannot be read, as under `nohup`, is as good as empty.
        let has_input = stdin.fill_buf().is_ok_and(|start| !start.is_empty());
        begun.send(has_input).ok().filter(|()| has_input)?;
        ended.send(read(stdin, STDIN)).ok()
    });
    match beginning.recv_timeout(SILENCE) {
        Ok(true) => {}
        Err(RecvTimeoutError::Timeout) => {
            terminal::note(format_args!(
                "Nothing came on stdin in {} s, so it is not attached. Pass `-f -` to wait for it, or `</dev/null` not to wait.",
                SILENCE.as_secs()
            ));
            return Ok(Vec::new());
        }
        _ => return Ok(Vec::new()),
    }
    end.recv_timeout(SILENCE).or_else(|_| {
        terminal::note("Waiting for the piped input to end.");
        end.recv()
    })?
}

fn read(source: impl Read, name: &str) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes);
    read.with_context(|| format!("Cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= limits::FILE_BYTES,
        "Cannot attach {name}: it is over {} MiB; shorten it first, as with `| tail -n 2000`",
        limits::FILE_BYTES >> 20
    );
    Ok(bytes)
}
