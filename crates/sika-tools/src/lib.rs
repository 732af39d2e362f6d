//! The agent's file and shell tools.
