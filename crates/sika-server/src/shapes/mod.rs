//! The JSON that clients of DeerFlow and LangGraph send and expect.

pub mod events;
pub mod file;
mod input;
mod message;
pub mod run;
pub mod run_body;
pub mod thread;
pub mod values;
