//! The engine through its public surface, over a journal in memory.
#![allow(clippy::unwrap_used)]

mod checking;
mod properties;
mod rig;
mod running;
mod templates;
