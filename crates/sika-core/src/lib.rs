//! What a thread is and how an agent advances it: messages, journal entries, their fold, the loop
//! and the traits it calls. Nothing here does I/O.

mod agent;
mod arguments;
mod draft;
mod entry;
mod ids;
mod message;
mod middleware;
mod model;
mod run;
mod schedule;
mod state;
mod tool;

pub use agent::Agent;
pub use async_trait::async_trait;
pub use draft::{Draft, Live};
pub use entry::{Cap, Entry, Event, Outcome, Retry, Seq};
pub use ids::{BlobId, InvalidThreadId, RunId, ThreadId, new_id};
pub use message::{Finish, Image, Message, Note, Part, Replay, Reply, ToolCall, ToolResult, Usage, UserMessage};
pub use middleware::{Middleware, ModelCall, NextModel, NextTool};
pub use model::{Effort, Ending, Model, ModelError, ModelErrorKind, ModelProfile, ModelRequest, OutputSchema, Pricing};
pub use run::{Journal, JournalError, Run, Stop};
pub use state::{Step, ThreadState};
pub use tool::{Footprint, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, TypedTool};
