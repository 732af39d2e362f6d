//! Chat Completions, with OpenAI's rules and DeepSeek's demand for past reasoning.

use super::*;
use crate::fixtures::{KEY, delta, finished};

pub const IT: Provider = Provider {
    name: "chat",
    entry: || json!({"use": "deerflow.models.patched_deepseek:PatchedChatDeepSeek", "model": "deepseek-v4-pro"}),
    check,
    stream,
    whole,
    overloaded: || data(json!({"error": {"message": "The server is overloaded", "type": "server_error"}})),
    replayed: r#""reasoning_content":"Look at both.""#,
};

fn check(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.path == "/chat/completions", "wrong path")?;
    require(request.headers["authorization"] == format!("Bearer {KEY}"), "wrong key")?;
    only(body, "model messages tools stream stream_options temperature max_tokens thinking response_format")?;
    for tool in list(&body["tools"]) {
        identifier(&tool["function"]["name"], 64)?;
        tool_schema(&tool["function"]["parameters"])?;
    }
    let mut pending = Pending::default();
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        if message["role"] == "tool" {
            only(message, "role content tool_call_id")?;
            require(message["content"].is_string(), "a tool message holds only text")?;
            pending.answer(&message["tool_call_id"])?;
            continue;
        }
        pending.settled()?;
        only(message, "role content tool_calls reasoning_content")?;
        require(message["role"] != "system" || index == 0, "the system message must be first")?;
        let calls = list(&message["tool_calls"]);
        let said = message["content"].is_array() || !text(&message["content"]).is_empty();
        require(said || !calls.is_empty(), "a message must not be empty")?;
        for part in list(&message["content"]).iter().filter(|part| part["type"] != "text") {
            require(text(&part["image_url"]["url"]).starts_with("data:image/png;base64,"), "invalid image")?;
        }
        for call in calls {
            only(call, "id type function")?;
            require(message["reasoning_content"].is_string(), "reasoning_content is missing")?;
            require((1..=40).contains(&text(&call["id"]).len()), "the id is too long")?;
            identifier(&call["function"]["name"], 64)?;
            require(
                text(&call["function"]["arguments"]).parse::<Value>().is_ok_and(|all| all.is_object()),
                "bad JSON",
            )?;
            pending.call(&call["id"]);
        }
    }
    pending.settled()
}

fn usage() -> Value {
    json!({"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120, "prompt_tokens_details": {"cached_tokens": 60}})
}

fn call(index: usize, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"index": index, "id": format!("functions.call:{index}"), "type": "function", "function": function})
}

fn stream(tools: [&str; 2]) -> Vec<String> {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(THOUGHT.map(|piece| json!({"reasoning_content": piece})));
    deltas.extend(TEXT.map(|piece| json!({"content": piece})));
    for index in 0..2 {
        let (start, rest) = ARGUMENTS[index].split_at(5);
        deltas.push(json!({"tool_calls": [call(index, tools[index], start)]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": rest}}]}));
    }
    let chunks =
        deltas.into_iter().map(delta).chain([finished("tool_calls"), json!({"choices": [], "usage": usage()})]);
    chunks.map(data).chain(["data: [DONE]\n\n".into()]).collect()
}

fn whole(tools: [&str; 2]) -> Value {
    let calls = [0, 1].map(|index| call(index, tools[index], ARGUMENTS[index]));
    let message = json!({"content": TEXT.concat(), "reasoning_content": THOUGHT.concat(), "tool_calls": calls});
    json!({"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}], "usage": usage()})
}
