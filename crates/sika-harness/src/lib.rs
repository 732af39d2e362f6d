//! Config, the middleware chain and the workers that carry out runs.
