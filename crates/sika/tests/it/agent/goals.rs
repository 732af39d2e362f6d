use serde_json::json;
use sika_testkit::*;

use super::rig::*;

const REVIEW: &str = "<goal>";

fn verdict(satisfied: bool, reason: &str) -> Turn {
    Turn::say(json!({"satisfied": satisfied, "reason": reason}).to_string())
}

async fn pursue(rig: &Rig, turns: impl IntoIterator<Item = Turn>) -> Played {
    let script = rig.model.script(turns);
    rig.say(&format!("/goal {}", script.prompt()), script, PLAIN).await
}

#[tokio::test]
async fn a_reviewer_sends_the_agent_back_until_the_goal_is_met() {
    let rig = Rig::start(PLAIN).await;
    let judge = |request: &_| verdict(seen(request).contains("totals.csv"), "The totals are missing.");
    let reviews = rig.model.on_side_call(REVIEW, Turn::from_fn(judge));
    let played = pursue(&rig, [Turn::say("Soon. "), write("totals.csv", "1"), done()]).await;
    assert_eq!((played.ending(), played.answer(), reviews.requests().len()), ("success", "Soon. Done.".into(), 2));
    assert_has(last_seen(&played.script), "The totals are missing.");
    assert!(rig.state().await["values"]["goal"].is_null());
}

#[tokio::test]
async fn the_rounds_are_bounded_and_fewer_for_an_idle_agent() {
    let rig = Rig::start(PLAIN).await;
    let reviews = rig.model.on_side_call(REVIEW, verdict(false, "Not yet."));
    let busy = pursue(&rig, chores(20).flat_map(|chore| [chore, done()])).await;
    assert_eq!((busy.ending(), reviews.requests().len()), ("goal_unmet", 9));
    let idle = pursue(&rig, [done()]).await;
    assert_eq!((idle.ending(), idle.script.requests().len()), ("goal_unmet", 3));

    rig.say("/goal clear", idle.script, PLAIN).await;
    assert_eq!(rig.play([done()], PLAIN).await.ending(), "success");
}

#[tokio::test]
async fn a_review_that_cannot_be_read_is_not_a_pass() {
    let played = pursue(&Rig::start(PLAIN).await, [done()]).await;
    assert_eq!(played.ending(), "goal_unmet");
    assert_has(played.notices(), "unchecked");
}
