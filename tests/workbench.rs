//! The local tools, through the connector endpoint.

mod commands;
#[cfg(target_os = "linux")]
mod git;
mod grants;
#[cfg(target_os = "linux")]
mod hidden;
#[cfg(target_os = "linux")]
mod protected;
mod record;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod scratch;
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

/// As under Ubuntu's AppArmor profile: bubblewrap must then make every mount itself.
#[cfg(target_os = "linux")]
fn withhold_capabilities(rig: &mut Rig) {
    let script = r#"case "$*" in *--cap-add*) exit 1;; esac; exec /usr/bin/bwrap "$@""#;
    rig.install_script("bwrap", script);
}
