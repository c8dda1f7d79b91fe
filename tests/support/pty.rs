//! Runs a command on a terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr::null_mut,
};

use tokio::{process::Command, sync::watch};

use super::Running;

pub struct Pty {
    running: Running,
    screen: watch::Receiver<Vec<u8>>,
    keyboard: File,
}

impl Pty {
    pub fn start(mut command: Command) -> Self {
        let (mut ours, theirs) = open();
        let copy = || theirs.try_clone().unwrap();
        command.stdin(copy()).stdout(copy()).stderr(copy());
        let running = Running::start(command.env("TERM", "xterm"));
        let (sender, screen) = watch::channel(Vec::new());
        let keyboard = ours.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = ours.read(&mut chunk) {
                sender.send_modify(|all| all.extend(&chunk[..count]));
            }
        });
        Self {
            running,
            screen,
            keyboard,
        }
    }

    /// Waits until `text` has been written, and returns every byte so far.
    pub async fn shows(&mut self, text: &str) -> String {
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let shown = self.screen.wait_for(|all| lossy(all).contains(text));
        let _ = tokio::time::timeout(super::PATIENCE, shown).await;
        let all = lossy(&self.screen.borrow());
        super::assert_has(&all, text);
        all
    }

    /// Types a line once `question` has been written.
    pub async fn answers(&mut self, question: &str, line: &str) {
        self.shows(question).await;
        writeln!(self.keyboard, "{line}").unwrap();
    }

    pub async fn exits(&mut self) -> Option<i32> {
        self.running.exits().await
    }
}

#[allow(unsafe_code)]
fn open() -> (File, OwnedFd) {
    let (mut ours, mut theirs) = (0, 0);
    let mut size = libc::winsize {
        ws_row: 24,
        ws_col: 120,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are to live locals or null, which `openpty` allows, and on success
    // the two descriptors are new and have no other owner.
    unsafe {
        let opened = libc::openpty(
            &mut ours,
            &mut theirs,
            null_mut(),
            null_mut(),
            &raw mut size,
        );
        assert_eq!(opened, 0, "{}", std::io::Error::last_os_error());
        let (ours, theirs) = (File::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs));
        for descriptor in [ours.as_raw_fd(), theirs.as_raw_fd()] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (ours, theirs)
    }
}
