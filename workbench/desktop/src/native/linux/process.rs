//! What `/proc` knows of a window's process.

use std::{fs, path::PathBuf};

const LISTENING: &str = "0A";

pub fn name(pid: u32) -> Option<String> {
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    Some(name.trim_end().into())
}

/// If this row of the TCP table listens on one of `ports`, returns the link target of a descriptor
/// for its socket.
fn listener(row: &str, ports: &[u16]) -> Option<PathBuf> {
    let fields: Vec<_> = row.split_whitespace().collect();
    let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
    let (state, inode) = (*fields.get(3)?, fields.get(9)?);
    (state == LISTENING && ports.contains(&port)).then(|| format!("socket:[{inode}]").into())
}

pub fn listens(pid: u32, ports: &[u16]) -> bool {
    let table = |name| fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    let rows = table("tcp") + &table("tcp6");
    let sockets: Vec<_> = rows
        .lines()
        .filter_map(|row| listener(row, ports))
        .collect();
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd"))
        .into_iter()
        .flatten()
        .flatten();
    let mut targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    !sockets.is_empty() && targets.any(|target| sockets.contains(&target))
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, os::unix::process::parent_id, process};

    #[test]
    fn a_port_is_ascribed_to_its_listener_alone() {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let port = listener.local_addr().expect("an address").port();
        assert!(super::listens(process::id(), &[1, port]));
        assert!(!super::listens(process::id(), &[1]));
        assert!(!super::listens(parent_id(), &[port]));
    }
}
