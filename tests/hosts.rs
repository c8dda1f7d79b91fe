//! The IDEs' own files.
