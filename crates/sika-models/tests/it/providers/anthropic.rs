//! Anthropic's Messages API, for a model that thinks within a budget.

use super::*;
use crate::fixtures::KEY;

pub const IT: Provider = Provider {
    name: "anthropic",
    entry: || json!({"use": "langchain_anthropic:ChatAnthropic", "model": "claude-haiku-4-5"}),
    check,
    stream,
    whole,
    overloaded: || {
        named(json!({"type": "error", "error": {"type": "overloaded_error", "message": "The server is overloaded"}}))
    },
    replayed: SIGNATURE,
};

fn check(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.path == "/v1/messages", "wrong path")?;
    require(request.headers["x-api-key"] == KEY && request.headers.contains_key("anthropic-version"), "wrong headers")?;
    only(body, "model messages system tools stream max_tokens temperature thinking output_config")?;
    require(request.raw.matches("\"cache_control\"").count() <= 4, "at most 4 blocks may have cache_control")?;
    let limit = body["max_tokens"].as_u64().ok_or("max_tokens is required")?;
    let thinking = body["thinking"]["type"] == "enabled";
    if thinking {
        require(body["thinking"]["budget_tokens"].as_u64().is_some_and(|n| (1024..limit).contains(&n)), "bad budget")?;
    }
    for tool in list(&body["tools"]) {
        only(tool, "name description input_schema")?;
        identifier(&tool["name"], 64)?;
        tool_schema(&tool["input_schema"])?;
    }
    let (mut pending, mut ids, messages) = (Pending::default(), Vec::new(), list(&body["messages"]));
    for (index, message) in messages.iter().enumerate() {
        only(message, "role content")?;
        require(message["role"] == ["user", "assistant"][index % 2], "roles must alternate")?;
        require(
            !list(&message["content"]).is_empty() || !text(&message["content"]).trim().is_empty(),
            "empty content",
        )?;
        for block in list(&message["content"]) {
            match text(&block["type"]) {
                "thinking" => require(*block == thought(), "invalid signature in thinking block")?,
                "tool_use" => {
                    identifier(&block["id"], 64)?;
                    identifier(&block["name"], 64)?;
                    require(block["input"].is_object() && !ids.contains(&&block["id"]), "bad input, or a reused id")?;
                    ids.push(&block["id"]);
                    pending.call(&block["id"]);
                }
                "tool_result" => pending.answer(&block["tool_use_id"])?,
                "text" => pending.settled().and(require(!text(&block["text"]).trim().is_empty(), "blank text"))?,
                "image" => pending.settled().and(only(&block["source"], "type media_type data"))?,
                other => return Err(format!("unknown block `{other}`")),
            }
        }
    }
    let round = messages.iter().rposition(|one| one["role"] == "user" && one["content"][0]["type"] != "tool_result");
    let opening = messages.get(round.ok_or("no user message")? + 1).filter(|_| thinking);
    require(opening.is_none_or(|one| one["content"][0]["type"] == "thinking"), "the turn must start with thinking")?;
    pending.settled()
}

fn thought() -> Value {
    json!({"type": "thinking", "thinking": THOUGHT.concat(), "signature": SIGNATURE})
}

fn stream(tools: [&str; 2]) -> Vec<String> {
    let message = whole(tools);
    let usage = with(message["usage"].clone(), json!({"output_tokens": 1}));
    let mut events =
        vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}}), json!({"type": "ping"})];
    for (index, block) in list(&message["content"]).iter().enumerate() {
        let (kind, field, pieces, empty) = match index {
            0 => ("thinking_delta", "thinking", THOUGHT, json!({"thinking": "", "signature": ""})),
            1 => ("text_delta", "text", TEXT, json!({"text": ""})),
            _ => ("input_json_delta", "partial_json", ARGUMENTS[index - 2].split_at(5).into(), json!({"input": {}})),
        };
        let signature = (index == 0).then(|| json!({"type": "signature_delta", "signature": SIGNATURE}));
        let deltas = pieces.map(|piece| json!({"type": kind, field: piece})).into_iter().chain(signature);
        events
            .push(json!({"type": "content_block_start", "index": index, "content_block": with(block.clone(), empty)}));
        events.extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}}));
    events.push(json!({"type": "message_stop"}));
    events.into_iter().map(named).collect()
}

fn whole(tools: [&str; 2]) -> Value {
    let [first, second] = [0, 1].map(
        |n| json!({"type": "tool_use", "id": format!("toolu_{n}"), "name": tools[n], "input": parsed(ARGUMENTS[n])}),
    );
    let usage = json!({"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 20});
    let content = json!([thought(), {"type": "text", "text": TEXT.concat()}, first, second]);
    json!({"type": "message", "content": content, "stop_reason": "tool_use", "usage": usage})
}
