//! `handoff setup` beyond the hosts' files, the login service, and `uninstall --purge`.

mod guided;
mod moving_in;
mod purge;
mod refusals;
pub mod service;

use std::fs;

use crate::support::Rig;

fn config(rig: &Rig) -> toml::Table {
    fs::read_to_string(rig.home.config())
        .unwrap()
        .parse()
        .unwrap()
}
