//! The four conversation tools, and `handoff chats`.
