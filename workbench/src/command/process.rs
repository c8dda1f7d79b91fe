//! One command's keeper process, on pipes or in a terminal.

use std::{
    io::{self, Read, Write},
    process::{Command, Stdio},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread,
    time::{Duration, Instant},
};

use handoff_protocol::Error;
use handoff_secrets::masking::Mask;
use portable_pty::{Child, ChildKiller, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tokio::sync::watch;

use super::{
    INTERRUPT,
    keeper::KILLED,
    launch::{Launch, Permits},
    output::{Buffer, Taken},
    sandbox::{CHECK_EVERY, Confinement},
};
use crate::{Caller, Result};

/// How long to wait for the output pipe to close after the keeper exits. It stays open only if a
/// process escaped the keeper.
const PIPE_CLOSES: Duration = Duration::from_secs(2);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(120);

#[derive(Default)]
struct State {
    buffer: Buffer,
    /// The keeper has been reaped, so its process id may now belong to another process.
    reaped: bool,
    exit_code: Option<u32>,
    ended_because: Option<String>,
    /// When the output was last read. Unset once the owner has been reminded of the command.
    polled_at: Option<Instant>,
}

pub struct Process {
    pub id: u32,
    pub caller: Caller,
    pub permits: Permits,
    confinement: Option<Arc<Confinement>>,
    state: watch::Sender<State>,
    controls: Controls,
}

struct Controls {
    #[cfg_attr(not(unix), allow(dead_code))]
    pid: Option<u32>,
    killer: Mutex<Box<dyn ChildKiller + Send + Sync>>,
    keyboard: Option<mpsc::SyncSender<String>>,
}

struct Spawned {
    child: Box<dyn Child + Send + Sync>,
    output: Box<dyn Read + Send>,
    terminal: Option<Box<dyn MasterPty + Send>>,
}

fn spawn(launch: &Launch) -> io::Result<Spawned> {
    if !launch.tty {
        let (output, writer) = io::pipe()?;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.arguments)
            .env_clear()
            .envs(&launch.environment)
            .current_dir(&launch.folder);
        let child = command
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        return Ok(Spawned {
            child: Box::new(child),
            output: Box::new(output),
            terminal: None,
        });
    }
    let pair = native_pty_system()
        .openpty(PtySize {
            rows: 24,
            cols: 80,
            ..PtySize::default()
        })
        .map_err(io::Error::other)?;
    let mut command = CommandBuilder::new(&launch.program);
    command.args(&launch.arguments);
    command.cwd(&launch.folder);
    command.env_clear();
    launch
        .environment
        .iter()
        .for_each(|(name, value)| command.env(name, value));
    Ok(Spawned {
        output: pair.master.try_clone_reader().map_err(io::Error::other)?,
        child: pair
            .slave
            .spawn_command(command)
            .map_err(io::Error::other)?,
        terminal: Some(pair.master),
    })
}

/// Starts a thread that writes input to the terminal, because a write blocks while the command is
/// not reading.
fn keyboard(terminal: &dyn MasterPty) -> io::Result<mpsc::SyncSender<String>> {
    let mut keys = terminal.take_writer().map_err(io::Error::other)?;
    let (sender, typed) = mpsc::sync_channel::<String>(16);
    thread::Builder::new().spawn(move || {
        typed
            .iter()
            .try_for_each(|text| keys.write_all(text.as_bytes()))
    })?;
    Ok(sender)
}

/// Spawns the keeper and waits for it. Linux sends the parent-death signal when the spawning thread
/// ends, so this thread must live as long as the keeper.
fn run_keeper(
    launch: Launch,
    state: watch::Sender<State>,
    started: &mpsc::Sender<io::Result<Controls>>,
) -> io::Result<()> {
    let Spawned {
        mut child,
        mut output,
        terminal,
    } = spawn(&launch)?;
    let (reading, pipe_closed) = mpsc::channel::<()>();
    let sink = state.clone();
    thread::Builder::new().spawn(move || {
        let (_reading, mut bytes) = (reading, vec![0; 64 * 1024]);
        while let Ok(count @ 1..) = output.read(&mut bytes) {
            sink.send_if_modified(|state| {
                let was_empty = state.buffer.is_empty();
                state.buffer.push(&bytes[..count]);
                was_empty
            });
        }
    })?;
    let _ = started.send(Ok(Controls {
        pid: child.process_id(),
        killer: Mutex::new(child.clone_killer()),
        keyboard: terminal
            .as_deref()
            .map(|terminal| keyboard(terminal))
            .transpose()?,
    }));
    let code = child.wait().map_or(1, |status| status.exit_code());
    state.send_modify(|state| state.reaped = true);
    drop(terminal);
    let _ = pipe_closed.recv_timeout(PIPE_CLOSES);
    if let Some(confinement) = &launch.confinement {
        confinement.finish(code != 0);
    }
    state.send_modify(|state| {
        state.exit_code = Some(code);
        if let Some(why) = state.ended_because.take() {
            state
                .buffer
                .push(format!("\n[Handoff ended this command: {why}]").as_bytes());
            state.exit_code = Some(KILLED.into());
        }
    });
    Ok(())
}

impl Process {
    pub fn start(id: u32, caller: Caller, launch: Launch) -> io::Result<Arc<Self>> {
        let state = watch::Sender::new(State {
            polled_at: Some(Instant::now()),
            ..State::default()
        });
        let (permits, sink) = (launch.permits.clone(), state.clone());
        let confinement = launch.confinement.clone();
        let (started, controls) = mpsc::channel();
        thread::Builder::new()
            .name("command".into())
            .spawn(move || {
                if let Err(error) = run_keeper(launch, sink, &started) {
                    let _ = started.send(Err(error));
                }
            })?;
        let controls = controls.recv().map_err(io::Error::other)??;
        let process = Arc::new(Self {
            id,
            caller,
            permits,
            confinement,
            state,
            controls,
        });
        if let Some(confinement) = process.confinement.clone() {
            let watched = process.clone();
            thread::Builder::new()
                .spawn(move || watched.supervise(&confinement))
                .inspect_err(|_| process.end("it could not be watched"))?;
        }
        Ok(process)
    }

    fn supervise(&self, confinement: &Confinement) {
        while !self.state.borrow().reaped {
            if let Some(why) = confinement.check() {
                return self.end(&why);
            }
            thread::sleep(CHECK_EVERY);
        }
    }

    pub fn exit_code(&self) -> Option<u32> {
        self.state.borrow().exit_code
    }

    pub async fn settled(&self, or_has_output: bool) {
        let mut states = self.state.subscribe();
        let _ = states
            .wait_for(|state| {
                state.exit_code.is_some() || or_has_output && !state.buffer.is_empty()
            })
            .await;
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut outcome = None;
        self.state
            .send_modify(|state| outcome = Some(change(state)));
        outcome.expect("send_modify runs its closure")
    }

    pub fn take(&self, budget: usize, mask: &Mask) -> Taken {
        let mut taken = self.change(|state| {
            state.polled_at = Some(Instant::now());
            state.buffer.take(budget, state.exit_code, mask)
        });
        if let Some(confinement) = &self.confinement {
            if let Some(why) = confinement.exposure() {
                self.end(&why);
                taken.text = format!("[Handoff withholds this output: {why}. Run it again.]");
            }
            let has_failed = taken.exit_code.is_some_and(|code| code != 0);
            let notes = confinement.take_notes(has_failed.then_some(taken.text.as_str()));
            for note in notes {
                taken.text += &format!("\n[Handoff: {note}]");
            }
        }
        taken
    }

    /// Returns true once after each long stretch without a poll.
    pub fn is_newly_forgotten(&self) -> bool {
        self.change(|state| {
            state
                .polled_at
                .take_if(|at| at.elapsed() > FORGOTTEN_AFTER)
                .is_some()
        })
    }

    pub fn end(&self, why: &str) {
        self.change(|state| {
            if !state.reaped {
                state.ended_because.get_or_insert_with(|| why.into());
                // The keeper may have exited just now.
                let _ = self
                    .controls
                    .killer
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .kill();
            }
        });
    }

    pub fn type_in(&self, text: String) -> Result<()> {
        match &self.controls.keyboard {
            _ if self.state.borrow().reaped => {}
            Some(keyboard) => {
                if let Err(mpsc::TrySendError::Full(_)) = keyboard.try_send(text) {
                    return Err(Error::conflict(
                        "The command is not reading what you type. Poll it first.",
                    ));
                }
            }
            None if text == INTERRUPT => self.interrupt(),
            None => {
                return Err(Error::invalid(
                    "stdin is closed for this session, which takes only U+0003. To type, run the command again with tty true.",
                ));
            }
        }
        Ok(())
    }

    #[cfg(unix)]
    fn pid(&self) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.controls.pid?.try_into().ok()?)
    }

    #[cfg(unix)]
    fn interrupt(&self) {
        use rustix::process::{Signal, kill_process_group};
        if self
            .pid()
            .is_none_or(|group| kill_process_group(group, Signal::INT).is_err())
        {
            self.end("it was interrupted");
        }
    }

    #[cfg(not(unix))]
    fn interrupt(&self) {
        self.end("it was interrupted");
    }
}
