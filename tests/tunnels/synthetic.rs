//! Sets a rig up with one of the synthetic tunnel programs in `synthetic/`.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::{Connector, Era, Port, Rig};

pub struct SyntheticTunnel {
    pub program: PathBuf,
    kind: &'static str,
    folder: PathBuf,
    edge: Port,
}

impl SyntheticTunnel {
    pub const KINDS: [&str; 4] = ["openai", "cloudflared", "cloudflared-quick", "ngrok"];
    /// The only key that the vendor accepts.
    pub const KEY: &str = "private-synthetic-key";
    pub const ID: &str = "tunnel_0123456789abcdef0123456789abcdef";

    /// Only puts the program, under its usual name, in a folder of its own.
    pub fn install(rig: &Rig, kind: &'static str) -> Self {
        let name = match kind {
            "openai" => "tunnel-client",
            "cloudflared-quick" => "cloudflared",
            kind => kind,
        };
        let (folder, edge) = (rig.folder(kind), Port::reserve());
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/tunnels/synthetic");
        let program = folder.join(name);
        symlink(sources.join(format!("{name}.js")), &program).unwrap();
        let routed = rig.connector_port.number;
        let world = json!({ "key": Self::KEY, "edgePort": edge.number, "routedPort": routed });
        fs::write(folder.join("world.json"), world.to_string()).unwrap();
        Self {
            program,
            kind,
            folder,
            edge,
        }
    }

    /// Also makes the settings that it needs, but gives no key.
    pub fn configured(rig: &Rig, kind: &'static str) -> Self {
        let tunnel = Self::install(rig, kind);
        rig.set("tunnel.program", tunnel.program.to_str().unwrap());
        match kind {
            "openai" => rig.set("tunnel.id", Self::ID),
            "cloudflared" => rig.set("connector.public_url", tunnel.edge()),
            _ => {}
        }
        rig.set("tunnel.kind", kind);
        tunnel
    }

    /// With all that it needs to work.
    pub async fn working(rig: &Rig, kind: &'static str) -> Self {
        let tunnel = Self::configured(rig, kind);
        tunnel.give_key(rig, Self::KEY).await;
        tunnel
    }

    pub async fn give_key(&self, rig: &Rig, key: &str) {
        let name = match self.kind {
            "cloudflared-quick" => return,
            "openai" => "openai-tunnel",
            kind => kind,
        };
        rig.run_with_stdin(&["key", "set", name], key).await.ok();
    }

    /// Where the vendor's side of the tunnel listens.
    pub fn edge(&self) -> String {
        format!("http://127.0.0.1:{}", self.edge.number)
    }

    /// ChatGPT, given what `handoff connector-url` gives now. The edge stands in for the public host.
    pub async fn chatgpt(&self, rig: &Rig) -> Connector {
        let urls = rig.json(&["connector-url"]).await;
        let path = match urls["public"].as_str() {
            Some(url) => url.splitn(4, '/').last(),
            None => urls["tunnelId"].as_str(),
        };
        Connector {
            url: format!("{}/{}", self.edge(), path.unwrap()),
            era: Era::Discover,
        }
    }

    /// `offline`, `slow`, `no-udp` or `stubborn`.
    pub fn set(&self, condition: &str, holds: bool) {
        let file = self.folder.join(condition);
        match holds {
            true => fs::write(file, "").unwrap(),
            false => fs::remove_file(file).unwrap(),
        }
    }

    /// The `pid`, `args` and `env` of each start.
    pub fn runs(&self) -> Vec<Value> {
        let runs = fs::read_to_string(self.folder.join("runs.jsonl")).unwrap_or_default();
        runs.lines().flat_map(serde_json::from_str).collect()
    }

    pub fn pid(&self) -> i32 {
        self.runs().last().unwrap()["pid"].as_i64().unwrap() as i32
    }
}
