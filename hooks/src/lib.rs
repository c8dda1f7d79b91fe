//! Each IDE's hook payloads and replies.
