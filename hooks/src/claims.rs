//! Lets one hook act on an event, where the user's and the project's are both run with it.
//!
//! Which of the two a host really runs depends on trust and precedence that we cannot see, so
//! neither stands down by rule: the first to claim the payload has it.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::PathBuf,
};

use handoff_settings::{Home, Kept};
use serde_json::Value;
use sha2::{Digest, Sha256};

const KEPT: usize = 200;

/// Exists only where a project has hooks of its own.
fn path(home: &Home) -> PathBuf {
    home.path(Kept::HookClaims)
}

/// Forgets the claims, as their hooks may be gone.
pub fn reset(home: &Home, any_project: bool) -> io::Result<()> {
    if any_project {
        return fs::write(path(home), "");
    }
    fs::remove_file(path(home)).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// In doubt the hook acts: a repeated announcement costs less than a lost one.
pub fn take(home: &Home, payload: &Value, in_project: bool) -> bool {
    try_take(home, payload, in_project).unwrap_or(true)
}

fn try_take(home: &Home, payload: &Value, in_project: bool) -> io::Result<bool> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .create(in_project)
        .truncate(false)
        .open(path(home))?;
    let mut event = payload.clone();
    if let Some(fields) = event.as_object_mut() {
        // A host may work these out for each hook.
        fields.retain(|name, _| name != "timestamp" && name != "cwd");
    }
    let event = hex::encode(Sha256::digest(event.to_string()));
    let mine = format!("{event} {}", if in_project { "project" } else { "user" });

    file.lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let mut claims: Vec<&str> = text.lines().collect();
    let is_mine = match claims.iter().position(|claim| claim.starts_with(&event)) {
        Some(own) if claims[own] == mine => return Ok(true),
        // It has done its work. Payloads can repeat, and by then the other hook may be gone.
        Some(other) => {
            claims.remove(other);
            false
        }
        None => {
            claims.insert(0, &mine);
            true
        }
    };
    claims.truncate(KEPT);
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(claims.join("\n").as_bytes())?;
    Ok(is_mine)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_of_two_hooks_acts_and_one_that_is_left_alone_acts_again() {
        let folder = tempfile::tempdir().unwrap();
        let (home, payload) = (Home::new(folder.path()), Value::from("stop"));
        let acts = [true, false, false, false].map(|in_project| take(&home, &payload, in_project));
        assert_eq!(acts, [true, false, true, true]);
    }
}
