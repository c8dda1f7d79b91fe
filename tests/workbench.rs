//! The local tools, through the connector endpoint.

mod commands;
mod grants;
mod record;
#[cfg(target_os = "linux")]
mod sandbox;
mod story;

use crate::support::Rig;

const ALL: [&str; 3] = ["read", "write", "command"];

/// The rig's home holds no toolchain, so commands get this user's.
fn lend_toolchains(rig: &mut Rig) {
    for (variable, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let usual = std::env::home_dir().unwrap_or_default().join(usual);
        rig.env
            .insert(variable, std::env::var_os(variable).unwrap_or(usual.into()));
    }
}
