//! The first process inside bubblewrap. It finishes setting up the sandbox, then runs the command
//! and waits for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
};

use landlock::{
    Access, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::{process, termios};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use serde::{Deserialize, Serialize};

use super::mounts;
use crate::command::keeper;

pub const ENTER: &str = "--enter-sandbox";
const AF_SMC: i32 = 43;
const IPPROTO_SMC: i32 = 256;

#[derive(Serialize, Deserialize)]
pub struct InnerSetup {
    /// The ports that the command cannot reach, or `None` if it has no network.
    pub closed_ports: Option<BTreeSet<u16>>,
    pub mounts: Option<BTreeMap<PathBuf, super::Access>>,
}

/// `entrance` is JSON, or the path of a file with it. Returns the command's exit code.
#[allow(unsafe_code)]
pub fn enter(entrance: &OsStr, words: &[OsString]) -> io::Result<u8> {
    let entrance: InnerSetup = match Path::new(entrance).is_absolute() {
        true => serde_json::from_slice(&fs::read(entrance)?)?,
        false => serde_json::from_slice(entrance.as_encoded_bytes())?,
    };
    entrance.mounts.as_ref().map(mounts::apply).transpose()?;
    if let Some(closed) = entrance.closed_ports {
        close_ports(&closed).map_err(io::Error::other)?;
    }
    forbid_calls().map_err(io::Error::other)?;
    withhold_descriptors()?;
    // Otherwise the command could reach this process's binary and descriptors through /proc/1.
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable)?;
    process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
    let mut command = keeper::plain(words)?;
    // SAFETY: this process has one thread, and `take_terminal` only makes system calls.
    let command = unsafe { command.pre_exec(take_terminal) }.spawn()?.id();
    // As PID 1, this process reaps every orphan. When it exits, the kernel kills all the others.
    loop {
        match process::wait(process::WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_nonzero().get() as u32 == command => {
                let signal = status.terminating_signal().map(|signal| 128 + signal);
                return Ok(status.exit_status().or(signal).unwrap_or(1) as u8);
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// The Landlock ruleset for a command with network. Its scope blocks abstract sockets, which would
/// otherwise expose the display and the session bus.
fn network_rules() -> Result<RulesetCreated, RulesetError> {
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    rules
        .handle_access(AccessNet::ConnectTcp | AccessNet::BindTcp)?
        .scope(Scope::from_all(landlock::ABI::V6))?
        .create()
}

pub fn can_close_ports() -> bool {
    network_rules().is_ok()
}

/// Blocks the `closed` ports. Landlock has only allow rules, so every other port is listed.
fn close_ports(closed: &BTreeSet<u16>) -> Result<(), RulesetError> {
    let open = (0..=u16::MAX).filter(|port| !closed.contains(port));
    let rules = open.map(|port| {
        Ok::<_, RulesetError>(NetPort::new(
            port,
            AccessNet::ConnectTcp | AccessNet::BindTcp,
        ))
    });
    network_rules()?.add_rules(rules)?.restrict_self().map(drop)
}

/// Blocks the system calls that reach a TCP port without Landlock's checks, and those for the
/// kernel's keyring.
fn forbid_calls() -> Result<(), seccompiler::Error> {
    let rule = |argument, test, value: i32| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            test,
            value as u64,
        )?])
    };
    let fast_open = |argument| {
        rule(
            argument,
            SeccompCmpOp::MaskedEq(libc::MSG_FASTOPEN as u64),
            libc::MSG_FASTOPEN,
        )
    };
    let sockets = [
        (0, AF_SMC),
        (0, libc::AF_VSOCK),
        (2, IPPROTO_SMC),
        (2, libc::IPPROTO_MPTCP),
    ];
    let sockets = sockets
        .into_iter()
        .map(|(argument, value)| rule(argument, SeccompCmpOp::Eq, value));
    let calls = BTreeMap::from([
        (libc::SYS_socket, sockets.collect::<Result<_, _>>()?),
        (libc::SYS_sendto, vec![fast_open(3)?]),
        (libc::SYS_sendmsg, vec![fast_open(2)?]),
        (libc::SYS_sendmmsg, vec![fast_open(3)?]),
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_add_key, vec![]),
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_request_key, vec![]),
    ]);
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// Marks every descriptor above stderr close-on-exec, so that the command inherits no handle to
/// anything outside.
#[allow(unsafe_code)]
fn withhold_descriptors() -> io::Result<()> {
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    for descriptor in open
        .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok())
        .filter(|number| *number > 2)
    {
        // SAFETY: it only sets a flag, and fails on a number that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

/// Restores Ctrl-C for the command, and makes it the terminal's foreground process group.
#[allow(unsafe_code)]
fn take_terminal() -> io::Result<()> {
    // SAFETY: it installs no handler.
    let set = |signal, action| unsafe { libc::signal(signal, action) };
    set(libc::SIGINT, libc::SIG_DFL);
    if termios::isatty(io::stdin()) {
        set(libc::SIGTTOU, libc::SIG_IGN);
        process::setpgid(None, None)?;
        termios::tcsetpgrp(io::stdin(), process::getpid())?;
        set(libc::SIGTTOU, libc::SIG_DFL);
    }
    Ok(())
}
