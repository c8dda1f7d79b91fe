//! Lets only one hook act on an event, when a host runs several copies of it: the user's, a
//! project's and the plugin's.
//!
//! Which copies a host really runs depends on trust and precedence that we cannot see. So no copy
//! has priority, and the first to arrive acts.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::PathBuf,
};

use handoff_settings::{Home, Kept};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::host::Origin;

const MAX_CLAIMS: usize = 200;

/// Each line is the digest of a payload, then the origins of the hooks that have received it.
fn path(home: &Home) -> PathBuf {
    home.path(Kept::HookClaims)
}

/// Forgets all claims, because the hooks that made them may have been removed.
pub fn reset(home: &Home) -> io::Result<()> {
    fs::remove_file(path(home)).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    })
}

/// Whether this hook should act. On an error it does: a repeated announcement costs less than a
/// lost one.
pub fn take(home: &Home, payload: &Value, origin: Origin) -> bool {
    try_take(home, payload, origin).unwrap_or(true)
}

fn try_take(home: &Home, payload: &Value, origin: Origin) -> io::Result<bool> {
    let mut file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path(home))?;
    let mut event = payload.clone();
    if let Some(fields) = event.as_object_mut() {
        // A host may give each copy of the hook its own values for these.
        fields.retain(|name, _| name != "timestamp" && name != "cwd");
    }
    let event = hex::encode(Sha256::digest(event.to_string()));
    let origin = origin.to_string();

    file.lock()?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let (same_event, others): (Vec<_>, Vec<_>) =
        text.lines().partition(|claim| claim.starts_with(&event));
    // Payloads can repeat. A hook that receives one for the second time is seeing a new event.
    let claimed_by_another =
        (same_event.first()).filter(|claim| claim.split(' ').all(|word| word != origin));
    let claim = format!("{} {origin}", claimed_by_another.unwrap_or(&&*event));
    let claims: Vec<&str> = (std::iter::once(&*claim).chain(others))
        .take(MAX_CLAIMS)
        .collect();
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(claims.join("\n").as_bytes())?;
    Ok(claimed_by_another.is_none())
}

#[cfg(test)]
mod tests {
    use super::{Origin::*, *};

    #[test]
    fn one_hook_acts_on_each_repeat_of_a_payload_whichever_copies_run() {
        let folder = tempfile::tempdir().unwrap();
        let (home, payload) = (Home::new(folder.path()), Value::from("stop"));
        for copies in [
            &[User, Plugin, Project][..],
            &[Plugin, Project, User],
            &[Project, User],
            &[Plugin, User],
            &[User],
            &[User],
        ] {
            let acting = copies.iter().filter(|copy| take(&home, &payload, **copy));
            assert_eq!(acting.count(), 1, "{copies:?}");
        }
    }
}
