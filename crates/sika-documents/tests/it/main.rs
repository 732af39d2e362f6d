//! Conversion through the crate's public surface, on files that the tests write.

#![allow(clippy::unwrap_used)]

mod html;
mod limits;
mod office;
mod pdf;
mod sheets;
mod text;

use proptest::test_runner::{Config, RngSeed};
use sika_documents::{Document, Error, Limits, Source};

fn convert_within(source: &Source, limits: Limits) -> Result<Document, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(sika_documents::convert(source, limits))
}

fn convert(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Document, Error> {
    convert_within(&Source::new(name, bytes.into()), Limits::default())
}

fn markdown(name: &str, bytes: impl Into<Vec<u8>>) -> String {
    convert(name, bytes).unwrap().markdown
}

fn seeded() -> Config {
    Config { cases: 32, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
