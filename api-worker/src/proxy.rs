//! Which servers are reached without a proxy.

use std::net::IpAddr;

use url::{Host, Url};

/// A URL's host, as either an IP address or a name.
fn host(url: &Url) -> (Option<IpAddr>, &str) {
    match url.host() {
        Some(Host::Ipv4(address)) => (Some(address.into()), ""),
        Some(Host::Ipv6(address)) => (Some(address.to_canonical()), ""),
        Some(Host::Domain(name)) => (None, name.trim_end_matches('.')),
        None => (None, ""),
    }
}

/// Whether a URL is on this machine. `0.0.0.0` counts, because servers print it as their address
/// and a connection to it stays local.
pub fn is_loopback(url: &Url) -> bool {
    match host(url) {
        (Some(address), _) => address.is_loopback() || address.is_unspecified(),
        (None, name) => name == "localhost" || name.ends_with(".localhost"),
    }
}

fn is_on_local_network(url: &Url) -> bool {
    match host(url) {
        (Some(IpAddr::V4(address)), _) => address.is_private() || address.is_link_local(),
        (Some(IpAddr::V6(address)), _) => address.is_unique_local(),
        (None, name) => name.ends_with(".local") || !name.contains('.'),
    }
}

/// Whether to connect without a proxy. reqwest reads macOS's proxy setting but not its exceptions,
/// so the local network uses a proxy only if a variable asks for one.
pub fn is_bypassed(url: &Url, is_set: impl Fn(&str) -> bool) -> bool {
    let variables = [format!("{}_proxy", url.scheme()), "all_proxy".into()];
    let is_asked_for = (variables.iter()).any(|name| is_set(name) || is_set(&name.to_uppercase()));
    is_loopback(url) || is_on_local_network(url) && !is_asked_for
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_never_has_a_proxy_and_the_local_network_only_by_a_variable() {
        let bypassed = |host: &str| {
            let url = Url::parse(&format!("http://{host}:8080/v1")).unwrap();
            ["", "HTTP_PROXY"].map(|set| is_bypassed(&url, |name| name == set))
        };
        for host in [
            "127.1.2.3",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "0.0.0.0",
            "LocalHost.",
            "llm.localhost",
        ] {
            assert_eq!(bypassed(host), [true, true], "{host}");
        }
        for host in ["192.168.1.5", "studio.local", "gpu-box"] {
            assert_eq!(bypassed(host), [true, false], "{host}");
        }
        for host in ["openrouter.ai", "localhost.example.com", "203.0.113.7"] {
            assert_eq!(bypassed(host), [false, false], "{host}");
        }
    }
}
