//! The web tools against servers on this machine. No test reaches a real site or provider.
#![allow(clippy::unwrap_used)]

mod addresses;
mod site;
