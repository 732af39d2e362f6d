//! The middleware chain, sub-agents and long runs.
