//! Everything between a request and the loop: config, models, the middleware chain, sub-agents, and
//! the workers that carry out runs. [`Harness`] is the way in.

mod accounts;
mod assignment;
mod builder;
mod clip;
pub mod config;
mod current;
mod custom_agent;
mod doctor;
mod error;
mod export;
mod folds;
mod follow;
mod guard;
mod harness;
mod images;
mod middleware;
mod models;
mod requests;
mod rewind;
mod schedule;
mod setup;
pub mod skills;
mod spill;
mod subagents;
mod submit;
mod task;
mod toolbox;
mod transcript;
mod webhook;
mod wording;
mod workers;

pub use accounts::Accounts;
pub use builder::Builder;
pub use config::{Config, ConfigError};
pub use custom_agent::{Agents, CustomAgent};
pub use doctor::Finding;
pub use error::HarnessError;
pub use follow::{CallDelta, Cursor, Delta, Follower, InvalidCursor, Progress, Update};
pub use harness::Harness;
pub use middleware::breakpoints::{Breakpoints, Node};
pub use middleware::goal::Goal;
pub use models::recording::{Recording, Tape};
pub use requests::PastRequest;
pub use schedule::Schedule;
pub use task::{Mode, RunOptions, Task};
