//! A scripted model server and fixtures for tests and benchmarks.
