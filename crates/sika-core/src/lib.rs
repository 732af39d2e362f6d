//! Messages, journal entries, their fold and the agent loop.
