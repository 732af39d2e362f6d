//! Everything between a request and the loop: config, models, the middleware chain, sub-agents, and
//! the workers that carry out runs. [`Harness`] is the way in.

mod assignment;
mod clip;
pub mod config;
mod custom_agent;
mod doctor;
mod error;
mod folds;
mod follow;
mod guard;
mod harness;
mod images;
mod middleware;
mod models;
mod setup;
mod spill;
mod subagents;
mod task;
mod toolbox;
mod transcript;
mod workers;

pub use config::{Config, ConfigError};
pub use doctor::Finding;
pub use error::HarnessError;
pub use follow::{CallDelta, Cursor, Delta, Follower, InvalidCursor, Progress, Update};
pub use harness::{Builder, Harness};
pub use middleware::goal::Goal;
pub use models::recording::{Recording, Tape};
pub use task::{Mode, RunOptions, Task};
