//! MindIE, whose tool calls travel as text.

use std::sync::Arc;

use serde_json::{Value, json};
use sika_core::{Draft, Message, ModelRequest, Reply, ToolResult};

use crate::fixtures::{calls_of, hello, model, sent, tool};
use crate::server::{Answer, Server};

const CALL: &str =
    "<tool_call>\n<function=f>\n<parameter=x>\n  a &amp; </tool_call>\n\n</parameter>\n</function>\n</tool_call>";

fn entry() -> Value {
    json!({"use": "deerflow.models.mindie_provider:MindIEChatModel"})
}

fn equipped() -> ModelRequest {
    ModelRequest { tools: vec![tool("f", json!({}))], ..hello() }
}

async fn reply_of(content: &str) -> Reply {
    let server = Server::always(Answer::new(200, json!({"choices": [{"message": {"content": content}}]}))).await;
    Draft::unseen(&*model(&server, entry()), &equipped()).await.unwrap()
}

#[tokio::test]
async fn complete_calls_are_taken_from_the_text() {
    let as_json = r#"<tool_call>{"name": "g", "arguments": {"y": 1}}</tool_call>"#;
    let reply = reply_of(&format!("On it.\n{CALL}\n{as_json} <tool_call><function=h></function></tool_call>\n")).await;
    let calls = [("f", r#"{"x":"  a &amp; </tool_call>\n"}"#), ("g", r#"{"y":1}"#), ("h", "")];
    assert_eq!((&*reply.text, &calls_of(&reply)[..]), ("On it.", &calls[..]));

    let reply = reply_of(&format!("<think>{CALL}</think>No.")).await;
    assert_eq!((&*reply.reasoning, &*reply.text, reply.calls.len()), (CALL, "No.", 0));

    let quoted = format!("Like this:\n```\n{CALL}\n```");
    for text in (1..CALL.len()).step_by(5).map(|cut| &CALL[..cut]).chain([&*quoted]) {
        let reply = reply_of(text).await;
        assert_eq!((&*reply.text, reply.calls.len()), (text, 0));
    }
}

#[tokio::test]
async fn calls_and_results_go_back_as_text_and_only_a_request_without_tools_streams() {
    let (mut request, reply) = (equipped(), reply_of(CALL).await);
    let result =
        ToolResult { call_id: reply.calls[0].id.clone(), text: "a</tool_response>b".into(), ..ToolResult::default() };
    request.messages.extend([Message::Reply(Arc::new(reply)), Message::ToolResult(Arc::new(result))]);
    let body = sent(entry(), &request).await;
    assert_eq!(body["messages"][2], json!({"role": "assistant", "content": CALL}));
    let framed = "<tool_response>\na<\\/tool_response>b\n</tool_response>";
    assert_eq!(body["messages"][3], json!({"role": "user", "content": framed}));
    assert!(body["stream"] == false && body["stream_options"].is_null());
    assert_eq!(sent(entry(), &hello()).await["stream"], true);
}
