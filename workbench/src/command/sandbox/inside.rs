//! The last steps on Linux, taken inside bubblewrap: what mounts and namespaces cannot forbid.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::process::CommandExt,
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

use crate::command::keeper;

pub const ENTER: &str = "--enter-sandbox";
const AF_SMC: i32 = 43;
const IPPROTO_SMC: i32 = 256;

pub fn enter(closed_ports: &OsStr, words: &[OsString]) -> io::Result<u8> {
    let closed: Option<BTreeSet<u16>> = serde_json::from_slice(closed_ports.as_encoded_bytes())?;
    if let Some(closed) = closed {
        close_ports(&closed).map_err(io::Error::other)?;
    }
    forbid_calls().map_err(io::Error::other)?;
    take_over()?;
    Err(keeper::plain(words)?.exec())
}

/// The scope keeps out the display and the session bus, whose abstract sockets come with a network.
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

/// Landlock can only list what is open.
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

/// Ways to a TCP port that Landlock does not see, and the kernel's own store of keys.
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

/// Leaves the command no handle on anything outside, and gives it Ctrl-C and its terminal.
#[allow(unsafe_code)]
fn take_over() -> io::Result<()> {
    let open = fs::read_dir("/proc/self/fd")?.flatten();
    for descriptor in open
        .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok())
        .filter(|number| *number > 2)
    {
        // SAFETY: it only sets a flag, and fails on a number that is not open.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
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
