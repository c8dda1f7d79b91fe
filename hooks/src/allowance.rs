//! How long a tool call may take in each host, and how large its result may be. A host is known by
//! the name of its MCP client.

use handoff_client::Allowance;
use handoff_protocol::tools::Caller;
use semver::Version;

pub fn allowance(caller: &Caller) -> Allowance {
    // Older releases of Codex and Copilot have shorter limits.
    let since = |first| Version::parse(&caller.version).is_ok_and(|version| version >= first);
    let (seconds, page_budget) = match caller.name.as_str() {
        "claude-code" => (1_500, 40_000),
        "gemini-cli-mcp-client" => (590, 30_000),
        "codex-mcp-client" if since(Version::new(0, 177, 0)) => (290, 10_000),
        "copilot-cli" if since(Version::new(1, 0, 102)) => (170, 16_000),
        _ => return Allowance::ANY_HOST,
    };
    Allowance {
        seconds,
        page_budget,
    }
}

#[cfg(test)]
mod tests {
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
            assert_eq!(allowance(&caller).seconds, seconds, "{name} {version}");
        }
    }
}
