//! Handoffs through real Chromium, against the simulated ChatGPT.

mod handoff;
