use serde_json::json;
use sika_testkit::*;

use super::rig::*;

fn costly(steps: usize) -> impl Iterator<Item = Turn> {
    chores(steps).map(|turn| turn.usage(900, 100, 0))
}

#[tokio::test]
async fn a_run_is_warned_and_then_stopped_with_its_work_kept() {
    let rig = Rig::start(json!({"token_budget": {"max_tokens": 5000}})).await;
    let played = rig.play(costly(20), PLAIN).await;
    assert_eq!((played.ending(), &played.run["total_tokens"]), ("token_capped", &json!(5000)));
    assert_has(played.notices(), "token_budget.max_tokens");
    assert_lacks(seen(&played.script.requests()[3]), "nearly spent");
    assert_has(last_seen(&played.script), "nearly spent");
    assert!(rig.file("chore-4.txt").await.is_some());
    assert_eq!(rig.play([done()], PLAIN).await.ending(), "success");
}

#[tokio::test]
async fn a_threads_cost_is_limited_across_runs_and_restarts() {
    let pricing = json!({"pricing": {"input_per_million": 1000, "output_per_million": 1000}});
    let mut rig = Rig::with(json!({"token_budget": {"thread_max_cost": 2}}), |home, _| home.with_model(pricing)).await;
    assert_eq!(rig.play([done().usage(900, 100, 0)], PLAIN).await.run["cost"], 1.0);
    rig.server.restart().await;
    let played = rig.play(costly(9), PLAIN).await;
    assert_eq!((played.ending(), played.script.requests().len()), ("token_capped", 1));
}

#[tokio::test]
async fn sub_agents_spend_their_leads_budget() {
    let rig = Rig::start(json!({"token_budget": {"max_tokens": 4000}})).await;
    let child = rig.model.script(costly(20));
    let played = rig.play([delegate("coder", [&child]).usage(900, 100, 0), done()], mode("ultra")).await;
    assert_eq!((played.ending(), &played.run["subagent_tokens"]), ("token_capped", &json!(3000)));
}

#[tokio::test]
async fn a_sub_agent_can_have_a_budget_of_its_own() {
    let rig = Rig::start(json!({"subagents": {"token_budget": {"max_tokens": 2000}}})).await;
    let child = rig.model.script(costly(20));
    let played = rig.play([delegate("coder", [&child]), done()], mode("ultra")).await;
    assert_eq!((played.ending(), child.requests().len()), ("success", 2));
    assert_has(played.result(0), "The budget is spent");
}
