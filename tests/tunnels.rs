//! Tunnels and keys.
