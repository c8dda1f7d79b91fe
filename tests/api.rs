//! The API backend.
