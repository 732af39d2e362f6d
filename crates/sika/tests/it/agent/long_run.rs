use sika_testkit::*;

use super::rig::*;

/// A short form of the benchmark `load::long_run`.
#[tokio::test]
async fn a_long_run_fits_a_small_window_and_keeps_its_prefix_and_transcript() {
    const STEPS: usize = 200;
    let rig = Rig::windowed(32_000, PLAIN).await;
    let summaries = rig.model.on_side_call("<conversation>", Turn::say(prose(0, 3000)));
    let script = rig.model.script(long_job(STEPS).chain([done()])).without_bodies();
    let played = rig.say(&script.prompt(), script, PLAIN).await;
    assert_eq!((played.ending(), rig.model.refusals()), ("success", vec![]));
    assert!(summaries.requests().len() >= 2);

    let results = rig.transcript("tool").await;
    assert_eq!(results.iter().filter(|result| result["status"] == "success").count(), STEPS);
    let exchanges = played.script.exchanges();
    let sum = |part: fn(&Exchange) -> usize| exchanges.iter().map(part).sum::<usize>();
    let share = 100 * sum(|each| each.shared_prefix) / sum(|each| each.bytes);
    assert!(share >= 90, "only {share}% of the bytes repeated the previous request");
}
