//! Explains why a browser did not start, quoting the end of its log.

use std::{fs, path::Path, process::ExitStatus};

use handoff_browser::snap_of;
use handoff_protocol::Problem;

use super::unreachable;

const MAX_LINES: usize = 3;
const MAX_CHARACTERS: usize = 240;
/// Chrome logs these on a good start too, and its helpers do when it has ended.
const NOISE: [&str; 3] = [":dbus/", "zygote_linux.cc", "crashpad/"];

/// A start of the browser.
pub struct Attempt<'a> {
    pub program: &'a Path,
    pub profile: &'a Path,
    pub log: &'a Path,
    pub asks_consent: bool,
}

impl Attempt<'_> {
    /// `exit` is `None` if the browser ran on, and opened no port.
    pub fn failed(&self, exit: Option<ExitStatus>) -> Problem {
        let output = fs::read(self.log).unwrap_or_default();
        let words = last_words(&String::from_utf8_lossy(&output));
        let says = |marks: &[&str]| marks.iter().any(|mark| words.to_lowercase().contains(mark));
        let (cause, action) = match exit {
            Some(status) if status.success() => (
                format!("another browser has {} open", self.profile.display()),
                "Close that browser.",
            ),
            Some(status) if says(&["display", "x server", "wayland"]) => (
                status.to_string(),
                "The browser needs a display, for you to log in: run `handoff stop`, then ask again from your desktop.",
            ),
            Some(status) if says(&["denied"]) && snap_of(self.program).is_some() => (
                status.to_string(),
                "A snap cannot use a dot-folder, or a folder outside your home: unset `browser.profile`, or name another.",
            ),
            Some(status) => (
                status.to_string(),
                "Mend that, or set `browser.path` to another browser.",
            ),
            None if self.asks_consent => (
                "it opened no debugging port in consent mode".into(),
                "Consent mode needs Chrome 144 or later, and no policy against remote debugging. Update the browser; or run `handoff config set browser.consent false`, which lets this machine's other users drive it.",
            ),
            None => (
                "it opened no debugging port".into(),
                "Check that no policy forbids remote debugging, or set `browser.path` to another browser.",
            ),
        };
        let (program, log) = (self.program.display(), self.log.display());
        let note = match words.is_empty() {
            true => format!("{program} did not start: {cause}; it said nothing"),
            false => format!(
                "{program} did not start: {cause}; its last words in {log} were \"{words}\""
            ),
        };
        unreachable(note).with_action(action)
    }
}

fn last_words(output: &str) -> String {
    let lines = output.lines().map(str::trim).rev();
    let mut said: Vec<_> = lines
        .filter(|line| !line.is_empty() && !is_crash_dump(line))
        .collect();
    let is_noise = |line: &&str| NOISE.iter().any(|noise| line.contains(noise));
    if !said.iter().all(is_noise) {
        said.retain(|line| !is_noise(line));
    }
    let last = said.into_iter().take(MAX_LINES).rev().map(|line| {
        // The prefix has the time and the process, which would make each try a new problem.
        let prefixed = line
            .strip_prefix('[')
            .and_then(|line| line.split_once("] "));
        let words = prefixed.map_or(line, |(_, words)| words).chars();
        String::from_iter(
            words
                .filter(|letter| !letter.is_control())
                .take(MAX_CHARACTERS),
        )
    });
    last.collect::<Vec<_>>().join(" / ")
}

/// After a fatal line, Chrome prints its stack and its registers.
fn is_crash_dump(line: &str) -> bool {
    let is_frame = line.starts_with('#') && line.contains(" 0x");
    let is_register = |word: &str| word.len() == 16 && u64::from_str_radix(word, 16).is_ok();
    is_frame || line.split_whitespace().any(is_register) || line == "[end of stack trace]"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_quoted_without_the_noise_around_it() {
        let fatal = "\
[7:7:0101/101715.09:FATAL:sandbox/host.cc:128] No usable sandbox!
[7:8:0101/101715.10:ERROR:dbus/bus.cc:405] Failed to connect to the bus
#0 0x55d0c0ffee00 base::debug::CollectStackTrace()
  r8: 0000000000000000  r9: 00007ffd4d1c2f30
[end of stack trace]

[9:9:0100/000000.21:ERROR:content/zygote/zygote_linux.cc:662] write: Broken pipe (32)
";
        assert_eq!(last_words(fatal), "No usable sandbox!");
        assert_eq!(last_words("1\n2\r\n3\n\u{1b}4"), "2 / 3 / 4");
        assert_eq!(last_words("[1:ERROR:dbus/bus.cc:4] No bus"), "No bus");
        assert_eq!(last_words(&"é".repeat(999)), "é".repeat(MAX_CHARACTERS));
    }
}
