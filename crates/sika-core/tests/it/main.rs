//! The core's promises, tried on generated input.

mod address;
mod fold;
mod rank;
mod schema;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 512, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}
