//! The dialects in which real servers stream a reply.

use serde_json::{Value, json};
use sika_core::{Finish, ModelErrorKind, Usage};

use crate::fixtures::{calls_of, delta, deltas, finished, read};
use crate::server::Answer;

/// An index, an id, a name and arguments, of which null ones are left out.
fn fragment(parts: &Value) -> Value {
    let set = |fields: [(&str, &Value); 2]| -> Value {
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
    };
    let mut call = set([("index", &parts[0]), ("id", &parts[1])]);
    call["function"] = set([("name", &parts[2]), ("arguments", &parts[3])]);
    json!({"tool_calls": [call]})
}

#[tokio::test]
async fn call_fragments_are_assembled_in_every_dialect() {
    let (a, b, open, close) = (r#"{"x":1}"#, r#"{"x":2}"#, r#"{"x""#, ":1}");
    let (one, two): (&[_], &[_]) = (&[("f", a)], &[("f", a), ("g", b)]);
    #[rustfmt::skip]
    let cases = [
        ("no index", json!([[null, "1", "g", b], [null, "2", "f", open], [null, null, null, close]]), &[("g", b), ("f", a)][..]),
        ("one index for all", json!([[0, "1", "f", a], [0, "2", "g", b]]), two),
        ("one index and no ids", json!([[0, null, "f", a], [0, null, "g", b]]), two),
        ("the same tool twice without ids", json!([[0, null, "f", a], [0, null, "f", b]]), &[("f", a), ("f", b)]),
        ("one id for all", json!([[0, "1", "f", a], [1, "1", "g", b]]), two),
        ("one id and one index for all", json!([[0, "1", "f", a], [0, "1", "g", b]]), two),
        ("blank ids and names", json!([[0, "1", "f", ""], [0, "", "", open], [0, "", "", close], [1, "", "", ""]]), one),
        ("id and name repeated", json!([[0, "1", "f", open], [0, "1", "f", close], [0, "1", "f", ""]]), one),
        ("a new id on each fragment", json!([[0, "1", "f", open], [0, "2", null, close]]), one),
        ("a new index on each fragment", json!([[0, "1", "f", open], [1, "1", null, close]]), one),
        ("a new index and no id", json!([[0, "1", "f", open], [1, null, null, close]]), one),
        ("a late id", json!([[0, null, "f", ""], [0, "1", null, a]]), one),
        ("a late name", json!([[0, "1", null, open], [0, null, "f", close]]), one),
        ("a name in pieces", json!([[0, "1", "re", ""], [0, null, "ad", ""], [0, null, null, a]]), &[("read", a)]),
        ("interleaved", json!([[1, "1", "f", open], [5, "2", "g", open], [1, null, null, close], [5, null, null, ":2}"]]), two),
        ("numbers and strings swapped", json!([["0", 7, "f", open], ["0", null, null, close]]), one),
        ("arguments as an object", json!([[0, "1", "f", {"x": 1}]]), one),
        ("a placeholder first", json!([[0, "1", "f", "{}"], [0, null, null, a]]), one),
        ("all of it again", json!([[0, "1", "f", open], [0, null, null, close], [0, "1", "f", a]]), one),
        ("growing snapshots", json!([[0, "1", "f", open], [0, null, null, r#"{"x":1"#], [0, null, null, a]]), one),
        ("nested alike", json!([[0, "1", "f", r#"{"x":"#], [0, null, null, a], [0, null, null, "}"]]), &[("f", r#"{"x":{"x":1}}"#)]),
        ("a nested empty object", json!([[0, "1", "f", r#"{"x":"#], [0, null, null, "{}"], [0, null, null, "}"]]), &[("f", r#"{"x":{}}"#)]),
        ("no arguments", json!([[0, "1", "f", ""], [1, "2", "g", null]]), &[("f", ""), ("g", "")]),
        ("no arguments, index or ids", json!([[null, null, "f", "{}"], [null, null, "g", b]]), &[("f", ""), ("g", b)]),
    ];
    for (dialect, fragments, expected) in cases {
        let reply = read(json!({}), deltas(fragments.as_array().unwrap().iter().map(fragment))).await.unwrap();
        assert_eq!(calls_of(&reply), expected, "{dialect}");
        assert!(reply.calls.windows(2).all(|pair| pair[0].id != pair[1].id), "{dialect}");
    }
}

#[tokio::test]
async fn reasoning_has_one_channel() {
    let details = json!([{"type": "reasoning.text", "text": "plan"}]);
    for thought in [
        json!({"reasoning_content": "plan", "content": null, "tool_calls": null}),
        json!({"reasoning": "plan"}),
        json!({"reasoning": "plan", "reasoning_content": "plan"}),
        json!({"reasoning_details": details}),
        json!({"reasoning": "plan", "reasoning_details": details}),
        json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "plan"}]}]}),
        json!({"content": "<think>plan</think>\n\n"}),
        json!({"content": "<think>plan</think>", "reasoning_content": "plan"}),
        json!({"content": "\n</think>\n", "reasoning_content": "plan"}),
    ] {
        let reply = read(json!({}), deltas([thought.clone(), json!({"content": "Hi"})])).await.unwrap();
        assert_eq!((&*reply.reasoning, &*reply.text), ("plan", "Hi"), "{thought}");
    }
}

#[tokio::test]
async fn think_tags_split_the_same_in_any_pieces() {
    let cases = [
        ("<think>plan</think>Hi", "plan", "Hi"),
        ("\n<thinking>a < b </th 中</thinking>\n\nHi <think>x</think>", "a < b </th 中", "Hi <think>x</think>"),
        ("<think></think>Hi", "", "Hi"),
        ("<think>never closed </thi", "never closed </thi", ""),
        ("Write `<think>x</think>`", "", "Write `<think>x</think>`"),
        ("```\n<think>x</think>\n```", "", "```\n<think>x</think>\n```"),
        (" <thin ice>", "", " <thin ice>"),
        ("<thi", "", "<thi"),
    ];
    splits_in_any_pieces(json!({}), &cases).await;
    splits_in_any_pieces(json!({}), &[("a </think> b", "", "a </think> b"), ("</think>\nHi", "", "Hi")]).await;
}

#[tokio::test]
async fn a_thinking_model_may_leave_out_the_opening_tag() {
    let entry = json!({"model": "Qwen/Qwen3-235B-A22B-Thinking-2507"});
    let cases = [
        ("计划 < b\n</think>\n\nHi </think>", "计划 < b\n", "Hi </think>"),
        ("<think>plan</think>Hi", "plan", "Hi"),
        ("No reasoning at all.", "", "No reasoning at all."),
        ("Close it with `</think>`.", "", "Close it with `</think>`."),
        ("```\n</think>\n```", "", "```\n</think>\n```"),
    ];
    splits_in_any_pieces(entry.clone(), &cases).await;
    let parsed = read(entry, deltas([json!({"reasoning": "plan"}), json!({"content": "a </think> b"})])).await.unwrap();
    assert_eq!((&*parsed.reasoning, &*parsed.text), ("plan", "a </think> b"));
}

#[tokio::test]
async fn minimax_may_repeat_its_reasoning_so_far() {
    let snapshots = ["A", "A plan", "A plan", "."].map(|text| json!({"reasoning_details": [{"text": text}]}));
    assert_eq!(read(json!({"use": "minimax"}), deltas(snapshots)).await.unwrap().reasoning, "A plan.");
}

#[tokio::test]
async fn a_response_keeps_its_messages_apart_and_its_refusals_final() {
    let entry = json!({"use_responses_api": true});
    let message = |text| json!({"type": "message", "id": text, "content": [{"type": "output_text", "text": text}]});
    let done = json!({"type": "response.completed", "response": {"output": [message("Looking."), message("Found.")]}});
    assert_eq!(read(entry.clone(), Answer::events([done])).await.unwrap().text, "Looking.\n\nFound.");

    for (code, kind) in [
        ("server_error", ModelErrorKind::Transient),
        ("rate_limit_exceeded", ModelErrorKind::Rate),
        ("bio_policy", ModelErrorKind::Filter),
        ("misalignment_policy_violation", ModelErrorKind::Filter),
        ("invalid_prompt", ModelErrorKind::Request),
        ("image_too_large", ModelErrorKind::Request),
        ("failed_to_download_image", ModelErrorKind::Request),
    ] {
        let failed = json!({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}});
        assert_eq!(read(entry.clone(), Answer::events([failed])).await.unwrap_err().kind, kind, "{code}");
    }
}

#[tokio::test]
async fn qwen_reports_what_it_wrote_to_its_cache() {
    let usage = json!({"usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cache_creation_input_tokens": 7}}});
    let reply = read(json!({"use": "qwen"}), Answer::events([finished("stop"), usage])).await.unwrap();
    assert_eq!(reply.usage.cache_write, 7);
}

/// Each case is what the model writes, then the reasoning and the text in that.
async fn splits_in_any_pieces(entry: Value, cases: &[(&str, &str, &str)]) {
    let mut random = fastrand::Rng::with_seed(3);
    for &(written, reasoning, text) in cases {
        for _ in 0..20 {
            let pieces = written.split_inclusive(|_| random.u8(..3) == 0).map(|piece| json!({"content": piece}));
            let reply = read(entry.clone(), deltas(pieces)).await.unwrap();
            assert_eq!((&*reply.reasoning, &*reply.text), (reasoning, text));
        }
    }
}

#[tokio::test]
async fn finish_reasons_are_read_in_every_spelling() {
    let half_a_call = delta(fragment(&json!([0, "1", "f", r#"{"content":"ab"#])));
    for (reason, expected) in [
        ("stop", Ok((Finish::Complete, 1))),
        ("eos_token", Ok((Finish::Complete, 1))),
        ("length", Ok((Finish::Length, 1))),
        ("MAX_TOKENS", Ok((Finish::Length, 1))),
        ("content_filter", Ok((Finish::Filtered, 0))),
        ("sensitive", Ok((Finish::Filtered, 0))),
        ("error", Err(ModelErrorKind::Transient)),
        ("insufficient_system_resource", Err(ModelErrorKind::Transient)),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", Err(ModelErrorKind::Transient)),
        ("", Err(ModelErrorKind::Transient)),
    ] {
        let events = [half_a_call.to_string(), finished(reason).to_string(), "[DONE]".into()];
        let outcome = read(json!({}), Answer::events(events)).await;
        assert_eq!(
            outcome.map(|reply| (reply.finish, reply.calls.len())).map_err(|error| error.kind),
            expected,
            "{reason}"
        );
    }
}

#[tokio::test]
async fn usage_is_found_wherever_it_is_put() {
    let usage = |more: Value| crate::fixtures::with(json!({"prompt_tokens": 9, "completion_tokens": 4}), more);
    for last in [
        json!({"choices": [], "usage": usage(json!({"prompt_tokens_details": {"cached_tokens": 3}}))}),
        json!({"choices": null, "usage": usage(json!({"prompt_cache_hit_tokens": 3, "prompt_tokens_details": null}))}),
        json!({"choices": [{"delta": {}, "usage": usage(json!({"cached_tokens": 3}))}]}),
        json!({"usage": {"prompt_tokens": "9", "completion_tokens": 1.0, "total_tokens": 13, "cached_tokens": 3}}),
    ] {
        let early =
            json!({"choices": [], "prompt_filter_results": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1}});
        let reply = read(json!({}), Answer::events([&early, &finished("stop"), &last])).await.unwrap();
        assert_eq!(reply.usage, Usage { input: 9, output: 4, cache_read: 3, ..Usage::default() }, "{last}");
    }
}

#[tokio::test]
async fn events_are_framed_leniently() {
    let (hi, stop) = (delta(json!({"content": "Hi😀"})), finished("stop"));
    let piece = |text: &str| format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n");
    for body in [
        format!(": ping\n\nid: 1\nretry: 5\nevent: message\ndata:{hi}\n\ndata:\n\ndata: keep-alive\n\ndata: {stop}"),
        format!("data: {hi}\ndata: {stop}\ndata: [DONE]\n"),
        format!("{hi}\n{{}}\n{stop}\n"),
        json!({"choices": [{"message": {"content": "Hi😀"}, "delta": {"content": ""}}]}).to_string(),
        format!("data: {}\n\ndata: [DONE]\n\n", format!("{hi:#}").replace('\n', "\ndata: ")),
        format!("{}{}data: {stop}\n\n", piece("Hi\\ud83d"), piece("\\ude00")),
        format!(
            "data: {hi}\n\ndata: {}\n\n",
            json!({"choices": [{"message": {"content": "Hi😀"}, "finish_reason": "stop"}], "base_resp": {"status_code": 0}, "error": null})
        ),
    ] {
        assert_eq!(read(json!({}), Answer::new(200, &body)).await.unwrap().text, "Hi😀", "{body}");
    }
}

#[tokio::test]
async fn a_responses_item_is_taken_once_from_wherever_it_shows() {
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c", "name": "f", "arguments": "{\"x\":1}"});
    let message = json!({"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": "Hi"}]});
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let completed = |output| json!({"type": "response.completed", "response": {"output": output}});
    let text = json!({"type": "response.output_text.delta", "delta": "Hi"});
    let renamed = crate::fixtures::with(message.clone(), json!({"id": "msg_2"}));
    for events in [
        vec![done(&message), done(&call), completed(json!([]))],
        vec![text.clone(), done(&message), done(&call), completed(Value::Null)],
        vec![text, completed(json!([message, call]))],
        vec![done(&message), completed(json!([renamed, call]))],
    ] {
        let reply = read(json!({"use_responses_api": true}), Answer::events(&events)).await.unwrap();
        assert_eq!((&*reply.text, calls_of(&reply)), ("Hi", vec![("f", "{\"x\":1}")]), "{events:?}");
    }
}

#[tokio::test]
async fn limits_and_filters_are_told_in_every_protocol() {
    let incomplete = |reason| json!({"type": "response.incomplete", "response": {"status": "incomplete", "incomplete_details": {"reason": reason}}});
    let stopped = |reason| json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    for (entry, event, expected) in [
        (json!({"use_responses_api": true}), incomplete("max_output_tokens"), Finish::Length),
        (json!({"use_responses_api": true}), incomplete("content_filter"), Finish::Filtered),
        (json!({"use": "anthropic"}), stopped("max_tokens"), Finish::Length),
        (json!({"use": "anthropic"}), stopped("refusal"), Finish::Filtered),
        (json!({"use": "gemini"}), json!({"candidates": [{"finishReason": "MAX_TOKENS"}]}), Finish::Length),
        (json!({"use": "gemini"}), json!({"candidates": [{"finishReason": "RECITATION"}]}), Finish::Filtered),
        (json!({"use": "gemini"}), json!({"promptFeedback": {"blockReason": "OTHER"}}), Finish::Filtered),
        (json!({"use": "ollama"}), json!({"done": true, "done_reason": "length"}), Finish::Length),
    ] {
        assert_eq!(read(entry, Answer::events([&event])).await.unwrap().finish, expected, "{event}");
    }
}
