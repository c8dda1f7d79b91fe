//! Taking the place of chatgpt-mcp 0.5.
