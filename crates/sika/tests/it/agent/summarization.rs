use serde_json::json;
use sika_testkit::*;

use super::rig::*;

const SUMMARY: &str = "<conversation>";

/// Steps of 1,000 tokens each that only a summary can take out of the context.
fn drafts(count: usize) -> impl Iterator<Item = Turn> {
    (0..count).map(|number| write(&format!("draft-{number}"), &prose(number, 4000)))
}

#[tokio::test]
async fn old_results_move_to_files_before_anything_is_summarised() {
    let rig = Rig::windowed(16_000, PLAIN).await;
    let prints = (1..=10).map(|n| bash(&format!("seq {n}0000 {n}0999")));
    let played = rig.play(prints.chain([done()]), PLAIN).await;
    assert_eq!((rig.model.refusals(), rig.model.side_requests()), (vec![], vec![]));
    let request = played.script.requests().pop().unwrap();
    let stub = items(&request["messages"]).iter().find(|message| message["role"] == "tool").unwrap();
    assert_has(text(&stub["content"]), "has left the context");
    assert_eq!(rig.moved_text(text(&stub["content"])).await, played.result(0));
    assert_eq!(rig.transcript("tool").await[0]["content"], played.result(0));
}

#[tokio::test]
async fn the_request_and_standing_notes_survive_and_the_transcript_stays_whole() {
    let mut rig = Rig::windowed(12_000, PLAIN).await;
    let summaries = rig.model.on_side_call(SUMMARY, Turn::say("Drafts were written."));
    let first = rig.model.script([Turn::say("Answer A.")]);
    let messages = json!([{"role": "system", "content": "House style applies."}, first.prompt()]);
    let first = rig.say("", first, json!({"input": {"messages": messages}})).await;
    // Each reply has two calls, and no cut may part them from their results.
    let steps = drafts(20).map(|turn| turn.and_call("ls", json!({"path": "../uploads"})));
    let second = rig.play(steps.chain([done()]), PLAIN).await;
    assert_eq!((second.answer(), rig.model.refusals()), ("Done.".into(), vec![]));
    assert!(summaries.requests().len() >= 2);

    let context = last_seen(&second.script);
    for kept in ["Drafts were written.", &second.script.prompt(), "House style applies.", "Today is"] {
        assert_has(&context, kept);
    }
    assert_lacks(&context, &first.script.prompt());
    assert_has(rig.moved_text(&context).await, "write_file");

    rig.server.restart().await;
    let transcript = rig.server.messages(&rig.thread).await;
    assert_eq!((transcript.len(), text(&transcript[2]["content"])), (3 + 1 + 20 * 3 + 1, "Answer A."));
    assert_lacks(json!(transcript).to_string(), "Drafts were written.");
}

#[tokio::test]
async fn instructions_sent_with_every_message_do_not_pile_up() {
    let rig = Rig::windowed(12_000, PLAIN).await;
    for turn in 0..16 {
        let (script, fresh) = (rig.model.script([done()]), prose(turn, 4000));
        let system = |content: &str| json!({"role": "system", "content": content});
        let input = json!({"input": {"messages": [system(&fresh), system("Be brief."), script.prompt()]}});
        let played = rig.say("", script, input).await;
        assert_eq!((played.ending(), rig.model.refusals()), ("success", vec![]));
        assert_has(last_seen(&played.script), fresh.trim());
        assert!(last_seen(&played.script).matches("Be brief.").count() < 12);
    }
}

#[tokio::test]
async fn a_provider_that_reports_no_usage_is_not_overrun() {
    let rig = Rig::windowed(12_000, PLAIN).await;
    let played = rig.play(drafts(20).chain([done()]).map(Turn::no_usage), PLAIN).await;
    assert_eq!((played.ending(), rig.model.refusals()), ("success", vec![]));
}

#[tokio::test]
async fn an_overflow_compacts_and_teaches_the_real_window() {
    let rig = Rig::start(PLAIN).await;
    rig.model.set_context_window(12_000);
    let played = rig.play(drafts(30).chain([done()]), PLAIN).await;
    assert_eq!((played.ending(), rig.model.refusals().len()), ("success", 1));
}

#[tokio::test]
async fn a_low_trigger_never_takes_away_a_result_that_the_agent_has_not_seen() {
    let rig = Rig::start(json!({"summarization": {"trigger": {"type": "tokens", "value": 8000}}})).await;
    let files = [("a.txt", prose(1, 36_000)), ("b.txt", prose(2, 36_000))];
    rig.server.upload(&rig.thread, &files).await;
    let played = rig.play([read("../uploads/a.txt"), read("../uploads/b.txt"), done()], PLAIN).await;
    assert_has(played.result(0), &files[0].1[..70]);
    assert_has(played.result(1), &files[1].1[..70]);
    assert_lacks(last_seen(&played.script), &files[0].1[..70]);
}

#[tokio::test]
async fn the_runs_own_model_stands_in_for_a_summary_model_whose_key_has_expired() {
    let trigger = json!({"type": "messages", "value": 12});
    let rig = Rig::with_other_model(json!({"summarization": {"model_name": "other", "trigger": [trigger]}})).await;
    let summary = |request: &serde_json::Value| {
        Turn::say("So far, chores.").faults((request["model"] == "other").then_some(Fault::Status(401)))
    };
    rig.model.on_side_call(SUMMARY, Turn::from_fn(summary));
    let played = rig.play(chores(6).chain([done()]), PLAIN).await;
    assert_has(played.notices(), "`scripted` writes the summary instead");
    assert_has(last_seen(&played.script), "So far, chores.");
}

#[tokio::test]
async fn compact_summarises_on_demand_once_even_through_a_crash() {
    let (mut rig, gate) = (Rig::start(PLAIN).await, Gate::new());
    let summaries = rig.model.on_side_call(SUMMARY, Turn::say("Three drafts exist.").hold(&gate));
    let earlier = rig.play(drafts(3).chain([done()]), PLAIN).await.script;
    let path = rig.server.start(&rig.thread, "/compact", PLAIN).await;
    summaries.reached(0).await;
    rig.server.restart().await;
    gate.open();
    assert_eq!(rig.end_of(&path).await, "success");

    let later = rig.play([done()], PLAIN).await.script;
    assert_has(last_seen(&later), "Three drafts exist.");
    assert!(later.exchanges()[0].bytes + 10_000 < earlier.exchanges()[3].bytes);
    assert_eq!((summaries.requests().len(), earlier.requests().len(), rig.transcript("human").await.len()), (2, 4, 2));
}
