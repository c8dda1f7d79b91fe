//! What every backend promises the queue, and the macOS backend under the real queue.

mod contract;
mod on_a_mac;
mod worlds;
