//! What each host allows one tool call, going by the name that it gives an MCP server.

use handoff_client::Allowance;
use handoff_protocol::tools::Caller;
use semver::Version;

pub fn allowance(caller: &Caller) -> Allowance {
    // Older releases of these two have shorter limits.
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
    fn only_a_host_known_to_be_patient_is_kept_waiting() {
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
