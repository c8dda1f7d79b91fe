//! Stores the keys that the chosen tunnel and the API need. None is ever an argument.

use anyhow::{Context, bail};
use handoff_protocol::{
    keys::KeyName,
    settings::{BackendKind, TunnelKind},
};
use handoff_secrets::{self as secrets, Place};
use handoff_settings::{ApiSettings, Fallback, Settings};
use handoff_terminal as terminal;

use super::Setup;

pub fn gather(setup: &Setup, settings: &Settings, connector: bool) -> anyhow::Result<()> {
    let tunnel = match settings.tunnel.kind {
        _ if !connector => None,
        TunnelKind::Openai => Some(KeyName::OpenaiTunnel),
        TunnelKind::Cloudflared => Some(KeyName::Cloudflared),
        TunnelKind::Ngrok => Some(KeyName::Ngrok),
        TunnelKind::CloudflaredQuick | TunnelKind::None => None,
    };
    let api = settings.chat.backend == BackendKind::Api || settings.chat.fallback == Fallback::Api;
    let mut names = tunnel.into_iter().chain(api.then_some(KeyName::Api));
    names.try_for_each(|name| store(setup, settings, name))
}

fn source(name: KeyName) -> &'static str {
    match name {
        KeyName::OpenaiTunnel => {
            "Create a key with Tunnels Read and Use at https://platform.openai.com/settings/organization/api-keys"
        }
        KeyName::Cloudflared => "Cloudflare's dashboard shows the tunnel's token.",
        KeyName::Ngrok => {
            "ngrok's dashboard shows your authtoken. If ngrok has it already, just press Enter."
        }
        KeyName::Bearer => "The token that ChatGPT's app sends.",
        KeyName::Api => "The API's key. For a server that takes none, just press Enter.",
    }
}

fn store(setup: &Setup, settings: &Settings, name: KeyName) -> anyhow::Result<()> {
    let Setup { home, talk, .. } = setup;
    let variable = name.variable();
    let stored = secrets::key_place(home, name)?.is_some();
    let keep = |key: &str| {
        let place = match secrets::set_key(home, settings.daemon.keyring, name, key)? {
            Place::Keyring => "the OS keyring",
            Place::File => "a private file in Handoff's home",
        };
        talk.done(format_args!("Stored the {name} key in {place}"))
    };
    match secrets::key_in_environment(name) {
        None if stored => return talk.done(format_args!("The {name} key is stored")),
        _ if setup.options.dry_run => {
            return talk.say(format_args!(
                "Would store any {name} key that {variable} or a hidden prompt gives."
            ));
        }
        // A daemon that a coding agent or the service starts will not have the variable.
        Some(key) => return keep(&key),
        None => {}
    }

    let optional = match name {
        KeyName::Ngrok | KeyName::Bearer => true,
        KeyName::Api => settings.api.base_url != ApiSettings::default().base_url,
        KeyName::OpenaiTunnel | KeyName::Cloudflared => false,
    };
    while talk.asks() {
        terminal::note(source(name));
        let key = rpassword::prompt_password("Paste it (it will not show): ")
            .with_context(|| format!("Cannot read the key; run `handoff key set {name}`"))?;
        if key.trim().is_empty() {
            break;
        }
        match keep(&key) {
            Ok(()) => return Ok(()),
            Err(error) => terminal::note(format_args!("{error:#}")),
        }
    }
    if !optional {
        bail!(
            "The {name} key is missing; set {variable} or run `handoff key set {name}`, then run `handoff setup` again"
        );
    }
    Ok(())
}
