//! An OpenAI-compatible API as a backend.
