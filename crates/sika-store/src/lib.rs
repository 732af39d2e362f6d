//! The journal and the job queue, in SQLite.
