//! Finds the key for a character in the Mac's current keyboard layout.
//!
//! macOS kills a process that reads the layout outside its main thread, and the daemon's main
//! thread is busy. So a short-lived copy of this binary does the look-up.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use handoff_protocol::Error;

use crate::{Result, keys::Key, platform::failed};

const FLAG: &str = "--find-key";
/// enigo returns code 0 for a character that no key has. These characters really are on key 0 in
/// common layouts.
const ON_KEY_ZERO: [char; 2] = ['a', 'q'];

/// Does the look-up if the program was started for one, and otherwise returns `None`. Call this
/// first in `main`.
#[cfg(target_os = "macos")]
pub fn find_key_if_called() -> Option<std::process::ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let character = arguments.next()?.to_str()?.parse().ok()?;
    println!("{}", u16::try_from(Key::Unicode(character)).ok()?);
    Some(std::process::ExitCode::SUCCESS)
}

/// Converts a character key to its key code, which any thread may press. `program` is this binary.
pub fn by_code(key: Key, program: &Path) -> Result<Key> {
    let Key::Unicode(character) = key else {
        return Ok(key);
    };
    let output = Command::new(program)
        .args([FLAG, &character.to_string()])
        .stdin(Stdio::null())
        .output()
        .map_err(failed("read the keyboard's layout"))?;
    match String::from_utf8_lossy(&output.stdout).trim().parse() {
        Ok(0) if !ON_KEY_ZERO.contains(&character) => Err(Error::invalid(format!(
            "No key of the present keyboard layout has {character:?}. Use `type` for text."
        ))),
        Ok(code) => Ok(Key::Other(code)),
        Err(_) => Err(failed("read the keyboard's layout")(output.status)),
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_character_is_looked_up_in_another_process_whose_crash_is_only_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("synthetic-layout");
        let script = "#!/bin/sh\ncase $2 in c) echo 8;; x) kill -KILL $$;; *) echo 0;; esac\n";
        fs::write(&program, script).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let find = |key| by_code(key, &program).map_err(|error| error.message);
        assert_eq!(find(Key::Unicode('c')), Ok(Key::Other(8)));
        assert_eq!(find(Key::Unicode('a')), Ok(Key::Other(0)));
        assert_eq!(find(Key::Return), Ok(Key::Return));
        assert!(find(Key::Unicode('ß')).unwrap_err().contains("No key"));
        assert!(find(Key::Unicode('x')).unwrap_err().contains("layout"));
    }
}
