//! The queue against a real database.
