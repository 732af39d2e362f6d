//! The crate through its public surface, against real folders and real sandboxes.
#![allow(clippy::unwrap_used)]

#[cfg(target_os = "linux")]
mod commands;
mod config;
#[cfg(target_os = "linux")]
mod fallback;
mod files;
#[cfg(target_os = "linux")]
mod fixture;
#[cfg(target_os = "linux")]
mod isolation;
#[cfg(target_os = "linux")]
mod lifetime;
#[cfg(target_os = "linux")]
mod network;
mod uploads;
