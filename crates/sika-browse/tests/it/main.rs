//! The web tools against servers on this machine. No test reaches a real site or provider.
#![allow(clippy::unwrap_used)]

mod addresses;
mod fetching;
mod fixture;
mod mocks;
mod pages;
mod providers;
mod searching;
mod site;
