//! What holds on every backend.
