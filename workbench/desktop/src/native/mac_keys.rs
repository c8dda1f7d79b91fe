//! Which key has a character, on the Mac's present keyboard layout.
//!
//! macOS ends a process that asks about the layout off its main thread, and the daemon's main
//! thread is taken. So a short run of this same program asks.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use handoff_protocol::Error;

use crate::{Result, keys::Key, platform::failed};

const FLAG: &str = "--find-key";
/// enigo gives code 0 for a character that no key has. It is also the key of these.
const ON_KEY_ZERO: [char; 2] = ['a', 'q'];

/// Call it first in `main`. `None`: this run is not such a look-up.
#[cfg(target_os = "macos")]
pub fn find_key_if_called() -> Option<std::process::ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|flag| flag == FLAG)?;
    let character = arguments.next()?.to_str()?.parse().ok()?;
    println!("{}", u16::try_from(Key::Unicode(character)).ok()?);
    Some(std::process::ExitCode::SUCCESS)
}

/// The same key in a form that any thread may press. `program` is this program.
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
