//! OpenAI's Responses API with `store: false`.

use super::*;
use crate::fixtures::KEY;

pub const IT: Provider = Provider {
    name: "responses",
    entry: || json!({"use": "openai", "model": "gpt-5", "use_responses_api": true}),
    check,
    stream,
    whole,
    overloaded: || {
        named(
            json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": "server_error", "message": "The server is overloaded"}}}),
        )
    },
    replayed: SIGNATURE,
};

fn check(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.path == "/responses", "wrong path")?;
    require(request.headers["authorization"] == format!("Bearer {KEY}"), "wrong key")?;
    only(
        body,
        "model input instructions tools stream store include reasoning text temperature max_output_tokens prompt_cache_key",
    )?;
    require(
        body["store"] == false && body["include"] == json!(["reasoning.encrypted_content"]),
        "reasoning would be lost",
    )?;
    for tool in list(&body["tools"]) {
        only(tool, "type name description parameters strict")?;
        identifier(&tool["name"], 64)?;
        tool_schema(&tool["parameters"])?;
    }
    let (mut pending, mut reasoned, input) = (Pending::default(), false, list(&body["input"]));
    for (index, item) in input.iter().enumerate() {
        let parts = item.get("content").unwrap_or(&item["output"]);
        let allowed: &[&str] =
            if item["role"] == "assistant" { &["output_text"] } else { &["input_text", "input_image"] };
        require(list(parts).iter().all(|part| allowed.contains(&text(&part["type"]))), "invalid content type")?;
        match text(&item["type"]) {
            "reasoning" => {
                require(*item == reasoning(), "the reasoning item could not be verified")?;
                require(input[index + 1]["id"].is_string(), "reasoning came without its required following item")?;
                reasoned = true;
            }
            "function_call" => {
                only(item, "type id call_id name arguments")?;
                identifier(&item["call_id"], 64)?;
                identifier(&item["name"], 64)?;
                pending.call(&item["call_id"]);
            }
            "function_call_output" => {
                pending.answer(&item["call_id"])?;
                reasoned = false;
            }
            _ => pending.settled()?,
        }
        require(reasoned || item.get("id").is_none(), "an item came without its required reasoning item")?;
    }
    pending.settled()
}

fn reasoning() -> Value {
    let summary = json!([{"type": "summary_text", "text": THOUGHT.concat()}]);
    json!({"id": "rs_1", "type": "reasoning", "summary": summary, "encrypted_content": SIGNATURE})
}

fn stream(tools: [&str; 2]) -> Vec<String> {
    let response = whole(tools);
    let mut events = vec![json!({"type": "response.created", "response": {"status": "in_progress", "output": []}})];
    for (index, item) in list(&response["output"]).iter().enumerate() {
        let (kind, pieces, empty) = match index {
            0 => ("reasoning_summary_text", THOUGHT, json!({"summary": [], "encrypted_content": "c2ln"})),
            1 => ("output_text", TEXT, json!({"content": []})),
            _ => ("function_call_arguments", ARGUMENTS[index - 2].split_at(5).into(), json!({"arguments": ""})),
        };
        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": with(item.clone(), empty)}),
        );
        events.extend(pieces.map(|piece| {
            json!({"type": format!("response.{kind}.delta"), "item_id": item["id"], "output_index": index, "delta": piece})
        }));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    events.into_iter().map(named).collect()
}

fn whole(tools: [&str; 2]) -> Value {
    let content = json!([{"type": "output_text", "text": TEXT.concat(), "annotations": []}]);
    let message =
        json!({"id": "msg_1", "type": "message", "role": "assistant", "phase": "commentary", "content": content});
    let [first, second] = [0, 1].map(|n| {
        json!({"id": format!("fc_{n}"), "type": "function_call", "call_id": format!("call_{n}"), "name": tools[n], "arguments": ARGUMENTS[n]})
    });
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 60}});
    json!({"object": "response", "status": "completed", "error": null, "output": [reasoning(), message, first, second], "usage": usage})
}
