//! Scripted work that is as varied as an agent's own, for long runs.

use serde_json::json;

use crate::Turn;

/// Lines of random words, about `bytes` in all, the same for the same seed.
pub fn prose(seed: usize, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let character = |place: usize| match place {
        _ if place.is_multiple_of(72) => '\n',
        _ if place.is_multiple_of(6) => ' ',
        _ => random.lowercase(),
    };
    (1..=bytes).map(character).collect()
}

/// Steps of one call each. In turn they write a file of 0.5 to 4.5 KB, read it, search it and run
/// a command on it, so a step adds about 450 tokens to the context.
pub fn long_job(steps: usize) -> impl Iterator<Item = Turn> {
    (0..steps).map(|step| {
        let part = step / 4;
        let path = format!("parts/{part}.txt");
        match step % 4 {
            0 => Turn::call("write_file", json!({"path": path, "content": prose(part, 500 + part % 5 * 1000)})),
            1 => Turn::call("read_file", json!({"path": path})),
            2 => Turn::call("grep", json!({"path": path, "pattern": " [a-b]", "max_results": 8})),
            _ => Turn::call("bash", json!({"command": format!("sort {path} | head -n 6")})),
        }
    })
}
