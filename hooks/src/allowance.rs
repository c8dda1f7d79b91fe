//! How long a tool call may take in each host, and how large its result may be. A host is known by
//! the name of its MCP client.

use handoff_client::{Allowance, KnownHost};
use semver::Version;

/// Older releases of Codex and Copilot have shorter limits.
pub const KNOWN_HOSTS: &[KnownHost] = &[
    host("claude-code", None, 1_500, 40_000),
    host("gemini-cli-mcp-client", None, 590, 30_000),
    host(
        "codex-mcp-client",
        Some(Version::new(0, 177, 0)),
        290,
        10_000,
    ),
    host("copilot-cli", Some(Version::new(1, 0, 102)), 170, 16_000),
];

const fn host(
    name: &'static str,
    since: Option<Version>,
    seconds: u16,
    page_budget: usize,
) -> KnownHost {
    KnownHost {
        name,
        since,
        allowance: Allowance {
            seconds,
            page_budget,
        },
    }
}

#[cfg(test)]
mod tests {
    use handoff_protocol::tools::Caller;

    use super::*;

    #[test]
    fn only_a_host_with_a_known_long_timeout_gets_a_long_wait() {
        for (name, version, seconds) in [
            ("claude-code", "2.1.358", 1_500),
            ("claude-ai", "0.1.0", 50),
            ("codex-mcp-client", "0.177.3", 290),
            ("codex-mcp-client", "0.40.0", 50),
            ("codex-mcp-client", "", 50),
            ("gemini-cli-mcp-client", "0.0.1", 590),
            ("copilot-cli", "1.0.102", 170),
            ("cursor-vscode", "1.0.0", 50),
            ("", "", 50),
        ] {
            let caller = Caller {
                name: name.into(),
                version: version.into(),
            };
            assert_eq!(
                Allowance::of(&caller, KNOWN_HOSTS).seconds,
                seconds,
                "{name} {version}"
            );
        }
    }
}
