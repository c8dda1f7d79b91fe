//! The store, the task lifecycle, the outbox and dispatch.
