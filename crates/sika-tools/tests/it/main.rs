//! The tools as the agent calls them, on real files and in a real sandbox.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod bash;
mod contract;
mod documents;
mod editing;
mod fixture;
#[cfg(target_os = "linux")]
mod python;
mod reading;
mod searching;
