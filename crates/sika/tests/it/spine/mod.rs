//! A job from start to end: the command line, the config, and surviving a crash.

mod bad_input;
mod command;
mod config;
mod crash;
mod job;
pub mod rig;
mod serving;
