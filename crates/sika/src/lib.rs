//! An agent harness: give it a task in plain words and get files back.
