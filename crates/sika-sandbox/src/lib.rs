//! A thread's files, and the sandbox that runs its commands.
