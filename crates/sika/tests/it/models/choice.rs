//! Roles and routing.

use serde_json::{Value, json};
use sika_testkit::{Api, Fault, Home, ScriptedModel, Turn, answer};

use super::{TASK, always, home, own_name};
use crate::SIKA;
use crate::spine::rig::run;

fn with_roles(provider: &ScriptedModel) -> Home {
    let models = ["first", "planner", "doer", "reviewer", "helper"].map(|name| (name, provider));
    let roles = json!({"planning": "planner", "execution": "doer", "review": "reviewer", "chores": "helper"});
    home(&models, json!({"model_roles": roles}))
}

async fn answerer(api: &Api, prompt: &str, context: Value) -> String {
    api.stream(&api.thread().await, prompt, json!({"context": context})).await.answer().await
}

#[tokio::test]
async fn the_lead_is_the_model_asked_for_or_else_that_of_its_role() {
    let provider = ScriptedModel::start().await;
    provider.script_for(TASK, [own_name()]);
    let server = with_roles(&provider).serve(SIKA).await;
    assert_eq!(answerer(&server, TASK, json!({"is_plan_mode": true})).await, "planner");
    assert_eq!(answerer(&server, TASK, json!({"is_plan_mode": false})).await, "doer");
    assert_eq!(answerer(&server, TASK, json!({"is_plan_mode": true, "model_name": "first"})).await, "first");
}

#[tokio::test]
async fn subagents_reviews_and_titles_have_their_own_models() {
    let provider = ScriptedModel::start().await;
    let child = provider.script([Turn::say("Part done.")]);
    let lead = provider.script_for(TASK, [Turn::call("task", json!({"prompt": child.prompt()})), Turn::say("Done.")]);
    provider.on_side_call("<goal>", Turn::say(r#"{"satisfied": true}"#));
    let ran = run(&with_roles(&provider), &[&format!("/goal {TASK}")]).await;
    assert_eq!((ran.code, &*ran.out), (Some(0), "Done.\n"), "{}", ran.err);

    let models = |requests: Vec<Value>| Value::from_iter(requests.iter().map(|request| request["model"].clone()));
    assert_eq!(models(lead.requests()), json!(["planner", "planner"]));
    assert_eq!(models(child.requests()), json!(["doer"]));
    assert_eq!(models(provider.side_requests()), json!(["reviewer", "helper"]));
}

#[tokio::test]
async fn a_removed_model_gives_way_to_the_default_with_a_notice() {
    let provider = ScriptedModel::start().await;
    provider.script_for(TASK, [own_name()]);
    let server = Home::new(&provider).serve(SIKA).await;
    let wish = json!({"context": {"model_name": "gone"}});
    let events = server.stream(&server.thread().await, TASK, wish).await.collect().await;
    assert_eq!(answer(&events), "scripted");
    assert!(events.iter().any(|event| event.data.to_string().contains("no model named `gone`")), "{events:?}");
}

#[tokio::test]
async fn a_role_that_names_no_model_is_refused_at_start() {
    let provider = ScriptedModel::start().await;
    let home = Home::new(&provider).with_config(json!({"model_roles": {"review": "gone"}}));
    let ran = run(&home, &[TASK]).await;
    assert!(ran.code != Some(0) && ran.err.contains("`model_roles` names the model `gone`"), "{}", ran.err);
}

#[tokio::test]
async fn a_task_is_routed_by_its_rating_unless_a_model_is_asked_for() {
    let provider = ScriptedModel::start().await;
    provider.script_for(TASK, [own_name()]);
    let models = ["first", "cheap", "middle", "strong"].map(|name| (name, &provider));
    let tiers = json!({"cheap": "cheap", "middle": "middle", "strong": "strong"});
    let server = home(&models, json!({"model_routing": tiers})).serve(SIKA).await;
    for (rating, expected) in [
        (Turn::say(r#"{"complexity": "simple"}"#), "cheap"),
        (Turn::say(r#"{"complexity": "ordinary"}"#), "middle"),
        (Turn::say("<think>{}</think>Here:\n```json\n{\"complexity\": \"hard\"}\n```"), "strong"),
        (Turn::say(r#"{"complexity": "Hard"}"#), "strong"),
        (Turn::say("I cannot tell."), "middle"),
        (always(Fault::Status(400)), "middle"),
    ] {
        let judge = provider.on_side_call("<message>", rating);
        assert_eq!(answerer(&server, TASK, json!({})).await, expected);
        assert_eq!(answerer(&server, TASK, json!({"model_name": "first"})).await, "first");
        assert_eq!((judge.requests().len(), &judge.requests()[0]["model"]), (1, &json!("cheap")));
    }
}
