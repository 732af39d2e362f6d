//! The model adapters against a real inference server. Each scenario prints what the model really did.

use std::process::Output;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sika_testkit::{Api, Event, answer};

use super::Parts;
use super::llama::Llama;

const QUESTION: &str = "What is the capital of France?";
const ANSWER: &str = "Paris";

/// Two environment variables are all that `sika run` needs.
pub async fn answer_without_config(parts: &Parts) -> Result<()> {
    let output = run_without_config(parts, QUESTION).await?;
    let (said, progress) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    eprintln!("      answer: {:?}", said.trim());
    ensure!(output.status.success() && said.contains(ANSWER), "no right answer ({}):\n{progress}", output.status);
    Ok(())
}

/// A task that cannot fit fails, and the reason is not passed off as an answer.
pub async fn overflow(parts: &Parts) -> Result<()> {
    // Each digit is a token of its own.
    let output = run_without_config(parts, &"7".repeat(Llama::CONTEXT_TOKENS + 1)).await?;
    let complaint = String::from_utf8(output.stderr)?;
    eprintln!("      error: {:?}", complaint.trim());
    ensure!(!output.status.success() && output.stdout.is_empty(), "the run passed for a success");
    ensure!(complaint.contains("context_window"), "the error was not taken for an overflow:\n{complaint}");
    Ok(())
}

pub async fn chat_completions(parts: &Parts) -> Result<()> {
    converse(parts, "/v1", json!({"use": "langchain_openai:ChatOpenAI"})).await
}

pub async fn responses(parts: &Parts) -> Result<()> {
    converse(parts, "/v1", json!({"use": "langchain_openai:ChatOpenAI", "use_responses_api": true})).await
}

pub async fn anthropic(parts: &Parts) -> Result<()> {
    converse(parts, "", json!({"use": "langchain_anthropic:ChatAnthropic"})).await
}

async fn run_without_config(parts: &Parts, task: &str) -> Result<Output> {
    let home = parts.empty_home();
    let mut command = home.command(&parts.binary);
    command.env("OPENAI_BASE_URL", format!("{}/v1", parts.llama().await?.url)).env("OPENAI_API_KEY", Llama::KEY);
    Ok(command.args(["run", task, "--data-dir"]).arg(home.data_dir()).output().await?)
}

/// A streamed answer and a tool call, through the adapter that this model entry selects.
async fn converse(parts: &Parts, base_path: &str, entry: Value) -> Result<()> {
    let base_url = format!("{}{base_path}", parts.llama().await?.url);
    let config = json!({
        "models": [{"name": "tiny", "model": "tiny", "base_url": base_url, "api_key": Llama::KEY, "max_tokens": 128}],
        // The model is too small to choose among tools.
        "tools": [{"name": "write_file", "group": "file:write", "use": "deerflow.sandbox.tools:write_file_tool"}],
    });
    let server = parts.empty_home().with_config(config).with_model(entry).serve(&parts.binary).await;
    streams_an_answer(&server).await?;
    writes_a_file(&server).await
}

async fn streams_an_answer(api: &Api) -> Result<()> {
    let events = succeeding_run(api, &api.thread().await, QUESTION).await?;
    let (said, pieces) = (answer(&events), events.iter().filter(|event| !event.text().is_empty()).count());
    eprintln!("      answer: {said:?} in {pieces} pieces");
    ensure!(said.contains(ANSWER) && pieces > 1, "no right answer was streamed");
    Ok(())
}

async fn writes_a_file(api: &Api) -> Result<()> {
    let thread = api.thread().await;
    let said = answer(&succeeding_run(api, &thread, "Save the word tiger in note.txt").await?);
    let messages = api.messages(&thread).await;
    let call = messages.iter().find_map(|message| message["tool_calls"].get(0));
    let call = call.with_context(|| format!("the model called no tool, and said {said:?}"))?;
    eprintln!("      call: {} {}, then {said:?}", call["name"], call["args"]);
    let file = api.get(&format!("/api/threads/{thread}/artifacts/mnt/user-data/outputs/note.txt")).await;
    // Whether the model chose the right text is its own affair; the file must hold what it chose.
    ensure!(file.0 == 200 && file.1 == call["args"]["content"], "fetching the file gave {file:?}");
    ensure!(!said.is_empty(), "the model did not answer the tool's result");
    Ok(())
}

async fn succeeding_run(api: &Api, thread: &str, prompt: &str) -> Result<Vec<Event>> {
    let stream = api.stream(thread, prompt, json!({})).await;
    let path = stream.run_path();
    let events = stream.collect().await;
    let run = api.settled(&path).await;
    let error = events.iter().find(|event| event.event == "error");
    ensure!(run["status"] == "success", "the run ended as {}: {error:?}", run["status"]);
    ensure!(run["total_input_tokens"].as_u64() > Some(0), "no usage was recorded: {run}");
    Ok(events)
}
