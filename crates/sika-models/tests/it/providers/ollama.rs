//! Ollama's native API, which is typed but otherwise lenient.

use super::*;

pub const IT: Provider = Provider {
    name: "ollama",
    entry: || json!({"use": "langchain_ollama:ChatOllama", "model": "qwen3:32b"}),
    check,
    stream,
    whole,
    overloaded: || format!("{}\n", json!({"error": "The server is overloaded"})),
    replayed: r#""thinking":"Look at both.""#,
};

fn check(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.path == "/api/chat", "wrong path")?;
    only(body, "model messages tools stream think format options truncate")?;
    require(body["options"]["num_ctx"].is_u64(), "the prompt would be cut")?;
    let mut pending = Pending::default();
    for message in list(&body["messages"]) {
        only(message, "role content thinking images tool_calls tool_name tool_call_id")?;
        require(message["content"].is_string(), "content must be a string")?;
        require(list(&message["images"]).iter().all(|image| !text(image).contains(':')), "illegal base64 data")?;
        if message["role"] == "tool" { pending.answer(&message["tool_name"]) } else { pending.settled() }?;
        for call in list(&message["tool_calls"]) {
            require(call["function"]["arguments"].is_object(), "arguments must be an object")?;
            pending.call(&call["function"]["name"]);
        }
    }
    pending.settled()
}

fn calls(tools: [&str; 2]) -> [Value; 2] {
    [0, 1].map(|n| json!({"function": {"index": 0, "name": tools[n], "arguments": parsed(ARGUMENTS[n])}}))
}

fn done(message: Value) -> Value {
    json!({"message": message, "done": true, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 20})
}

fn stream(tools: [&str; 2]) -> Vec<String> {
    let messages = [
        THOUGHT.map(|piece| json!({"content": "", "thinking": piece})),
        TEXT.map(|piece| json!({"content": piece})),
        calls(tools).map(|call| json!({"content": "", "tool_calls": [call]})),
    ];
    let lines = messages.concat().into_iter().map(|message| json!({"message": message, "done": false}));
    lines.chain([done(json!({"content": ""}))]).map(|line| format!("{line}\n")).collect()
}

fn whole(tools: [&str; 2]) -> Value {
    done(json!({"content": TEXT.concat(), "thinking": THOUGHT.concat(), "tool_calls": calls(tools)}))
}
