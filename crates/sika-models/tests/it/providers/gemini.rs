//! The Gemini API, for a model that checks the signatures of its calls.

use super::*;
use crate::fixtures::KEY;

pub const IT: Provider = Provider {
    name: "gemini",
    entry: || json!({"use": "langchain_google_genai:ChatGoogleGenerativeAI", "model": "gemini-3.5-flash"}),
    check,
    stream,
    whole,
    overloaded: || {
        data(json!({"error": {"code": 503, "message": "The server is overloaded", "status": "UNAVAILABLE"}}))
    },
    replayed: SIGNATURE,
};

fn check(request: &Request) -> Verdict {
    let body = &request.body;
    require(request.path == "/v1beta/models/gemini-3.5-flash:streamGenerateContent?alt=sse", "wrong path")?;
    require(request.headers["x-goog-api-key"] == KEY, "wrong key")?;
    only(body, "contents systemInstruction tools generationConfig")?;
    only(&body["generationConfig"], "temperature maxOutputTokens thinkingConfig responseMimeType responseJsonSchema")?;
    for tool in list(&body["tools"][0]["functionDeclarations"]) {
        only(tool, "name description parameters")?;
        identifier(&tool["name"], 64)?;
        tool.get("parameters").map_or(Ok(()), schema)?;
    }
    let mut pending = Pending::default();
    for content in list(&body["contents"]) {
        let parts = list(&content["parts"]);
        require(!parts.is_empty() && ["user", "model"].contains(&text(&content["role"])), "bad content")?;
        require(
            pending.0.is_empty() || pending.0.len() == parts.len(),
            "there must be one response part for each call",
        )?;
        for part in parts {
            only(part, "text inlineData functionCall functionResponse thoughtSignature")?;
            let signed = [SIGNATURE, "skip_thought_signature_validator"].contains(&text(&part["thoughtSignature"]));
            require(signed || part.get("thoughtSignature").is_none(), "corrupted thought signature")?;
            if let Some(call) = part.get("functionCall") {
                require(signed || !pending.0.is_empty(), "the function call is missing a thought_signature")?;
                require(call["args"].is_object(), "args must be an object")?;
                pending.call(&call["name"]);
            } else if let Some(response) = part.get("functionResponse") {
                require(response["response"].is_object(), "response must be an object")?;
                pending.answer(&response["name"])?;
            } else {
                pending.settled().and(require(part["text"] != "", "empty text"))?;
            }
        }
    }
    pending.settled()
}

fn schema(node: &Value) -> Verdict {
    only(node, "type description nullable enum properties required items anyOf minimum maximum pattern")?;
    require(node["type"].is_string() || node["anyOf"].is_array(), "a schema needs one type")?;
    require(node["type"] != "array" || node["items"].is_object(), "items: missing field")?;
    require(node["properties"] != json!({}), "properties should be non-empty")?;
    require(list(&node["enum"]).iter().all(Value::is_string), "enum values must be strings")?;
    require(
        list(&node["required"]).iter().all(|name| node["properties"].get(text(name)).is_some()),
        "undefined property",
    )?;
    let properties = node["properties"].as_object().into_iter().flat_map(|all| all.values());
    properties.chain(node.get("items")).chain(list(&node["anyOf"])).try_for_each(schema)
}

fn parts(tools: [&str; 2]) -> Vec<Value> {
    let mut calls = [0, 1].map(|n| json!({"functionCall": {"name": tools[n], "args": parsed(ARGUMENTS[n])}}));
    calls[0]["thoughtSignature"] = SIGNATURE.into();
    [THOUGHT.map(|piece| json!({"text": piece, "thought": true})), TEXT.map(|piece| json!({"text": piece})), calls]
        .concat()
}

fn ending(parts: Vec<Value>) -> Value {
    let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 15, "thoughtsTokenCount": 5});
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage})
}

fn stream(tools: [&str; 2]) -> Vec<String> {
    let events =
        parts(tools).into_iter().map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}));
    events.chain([ending(vec![json!({"text": ""})])]).map(|event| format!("data: {event}\r\n\r\n")).collect()
}

fn whole(tools: [&str; 2]) -> Value {
    json!([ending(parts(tools))])
}
