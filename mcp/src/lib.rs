//! Serves a set of tools over MCP.
