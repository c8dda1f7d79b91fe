//! Starts a process that is fully detached from the coding agent that ran this one.

use std::{
    io,
    process::{Child, Command},
};

/// Starts `command` in a new session with no inherited descriptors. A coding agent kills its servers'
/// process group, and waits for every pipe that it gave them to close.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    let inherited: Vec<libc::c_int> = std::fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|descriptor| *descriptor > libc::STDERR_FILENO)
        .collect();
    // SAFETY: between fork and exec this allocates nothing and calls only `fcntl` and `setsid`,
    // which are async-signal-safe. A descriptor closed since the listing just gives EBADF.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, move || {
            for descriptor in &inherited {
                libc::fcntl(*descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            match libc::setsid() {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        });
    }
    command.spawn()
}

/// Starts `command` detached. [`stop_handle_inheritance`] must have run first.
#[cfg(windows)]
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    use std::os::windows::process::CommandExt;
    spawn_outside_job(|flags| command.creation_flags(flags).spawn())
}

/// Starts a process outside the current job object, because a coding agent waits for or kills all of a
/// hook's job. If the job forbids that, starts it inside: a short-lived daemon is better than none.
#[cfg(any(windows, test))]
fn spawn_outside_job<Process>(
    mut spawn: impl FnMut(u32) -> io::Result<Process>,
) -> io::Result<Process> {
    const DETACHED_PROCESS: u32 = 0x0000_0008;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
    let detached = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
    match spawn(detached | CREATE_BREAKAWAY_FROM_JOB) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => spawn(detached),
        outcome => outcome,
    }
}

/// Makes every handle of this process non-inheritable. On Windows a child gets all inheritable
/// handles, whatever its own stdio is, and a daemon that held the coding agent's pipes would keep the coding agent
/// waiting for ever. A shell in between passes on extra copies of them, so the standard three are
/// not enough.
///
/// Call this before any thread starts, because a child's own pipes must be inheritable while it is
/// being started.
#[cfg(windows)]
#[allow(unsafe_code)]
pub fn stop_handle_inheritance() {
    use windows_sys::Win32::{
        Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation},
        System::Threading::{GetCurrentProcess, GetProcessHandleCount},
    };
    let mut open = 0;
    // SAFETY: the handle of the current process is always valid, and `open` outlives the call.
    unsafe { GetProcessHandleCount(GetCurrentProcess(), &raw mut open) };
    for_each_handle(open, |handle| {
        let handle = std::ptr::without_provenance_mut(handle);
        // SAFETY: this changes one flag and closes nothing. A value that is no handle just fails.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) != 0 }
    });
}

/// Visits every possible handle value. Windows does not list a process's handles, but they are
/// small multiples of four. `visit` returns whether a value was a handle, and the search ends once
/// `open` have been found.
#[cfg(any(windows, test))]
fn for_each_handle(open: u32, mut visit: impl FnMut(usize) -> bool) {
    const HIGHEST: usize = 1 << 18;
    let found = (4..=HIGHEST).step_by(4).filter(|handle| visit(*handle));
    found.take(open as usize).for_each(drop);
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::{NotFound, PermissionDenied};

    use super::*;

    #[test]
    fn a_daemon_stays_in_a_job_only_if_that_lets_nothing_leave() {
        let attempts = |first_error: Option<io::ErrorKind>| {
            let (mut error, mut flags) = (first_error, Vec::new());
            let outcome = spawn_outside_job(|tried| {
                flags.push(tried);
                error.take().map_or(Ok(()), |kind| Err(kind.into()))
            });
            (flags, outcome.is_ok())
        };
        assert_eq!(attempts(None), (vec![0x0100_0208], true));
        assert_eq!(
            attempts(Some(PermissionDenied)),
            (vec![0x0100_0208, 0x208], true)
        );
        assert_eq!(attempts(Some(NotFound)), (vec![0x0100_0208], false));
    }

    #[test]
    fn the_search_for_handles_crosses_gaps_and_ends_at_the_last() {
        let mut visited = Vec::new();
        for_each_handle(3, |handle| {
            visited.push(handle);
            [4, 8, 0x1f04].contains(&handle)
        });
        assert!(visited.starts_with(&[4, 8, 12]));
        assert_eq!(visited.last(), Some(&0x1f04));
    }
}
