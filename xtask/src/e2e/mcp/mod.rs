//! The official MCP reference servers and conformance suite, against the binary. The model is scripted.

pub mod conformance;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sika_testkit::{Home, Script, ScriptedModel, Server, Turn};

use super::Parts;
use super::sdk::npm_packages;

/// A server whose only thread uses these MCP servers.
struct Client<'a> {
    model: &'a ScriptedModel,
    server: Server,
    thread: String,
}

impl<'a> Client<'a> {
    async fn start(model: &'a ScriptedModel, binary: &std::path::Path, servers: Value) -> Self {
        let home = Home::new(model).with_config(json!({"mcp": {"connect_wait_seconds": 60}}));
        home.write("extensions_config.json", json!({"mcpServers": servers}).to_string());
        let server = home.serve(binary).await;
        Self { model, thread: server.thread().await, server }
    }

    async fn play(&self, turns: impl IntoIterator<Item = Turn>) -> Script {
        let script = self.model.script(turns);
        self.server.stream(&self.thread, &script.prompt(), Value::Null).await.collect().await;
        script
    }

    /// What the model is told about one call. It is empty if the call pauses the run.
    async fn call(&self, tool: &str, arguments: Value) -> String {
        let script = self.play([Turn::call(tool, arguments), Turn::say("Done.")]).await;
        if script.requests().len() > 1 { script.results(0).concat() } else { String::new() }
    }

    async fn expect(&self, tool: &str, arguments: Value, part: &str) -> Result<()> {
        let result = self.call(tool, arguments).await;
        ensure!(result.contains(part) && !result.starts_with("Error"), "{tool} gave {result:?}, without {part:?}");
        Ok(())
    }
}

pub async fn server_everything(parts: &Parts) -> Result<()> {
    let program = npm_packages().await?.join(".bin/mcp-server-everything");
    let client = Client::start(&parts.scripted, &parts.binary, json!({"all": {"command": program}})).await;
    for (tool, arguments, part) in [
        ("all_echo", json!({"message": "你好"}), "你好"),
        ("all_get-sum", json!({"a": 2, "b": "40"}), "42"),
        ("all_get-tiny-image", json!({}), "image/png"),
        ("all_get-structured-content", json!({"location": "Chicago"}), "temperature"),
        ("all_get-resource-links", json!({"count": 2}), "Resource demo://"),
        ("all_trigger-long-running-operation", json!({"duration": 1, "steps": 2}), "completed"),
        ("all_resources", json!({}), "demo://resource/dynamic/text/{resourceId}"),
        ("all_resources", json!({"uri": "demo://resource/dynamic/text/1"}), "Resource 1"),
    ] {
        client.expect(tool, arguments, part).await?;
    }
    ensure!(client.call("all_trigger-elicitation-request", json!({})).await.is_empty(), "the run did not pause");
    client.expect("mcp_answer", json!({"server": "all", "accept": true, "values": {"name": "李雷"}}), "李雷").await
}

pub async fn server_filesystem(parts: &Parts) -> Result<()> {
    let (program, folder) = (npm_packages().await?.join(".bin/mcp-server-filesystem"), tempfile::tempdir()?);
    let servers = json!({"disk": {"command": program, "args": [folder.path()]}});
    let client = Client::start(&parts.scripted, &parts.binary, servers).await;
    let note = folder.path().join("笔记.txt");
    client.expect("disk_write_file", json!({"path": note, "content": "绿茶"}), "笔记.txt").await?;
    ensure!(std::fs::read_to_string(&note)? == "绿茶", "the file was not written");
    client.expect("disk_list_directory", json!({"path": folder.path()}), "笔记.txt").await?;
    client.expect("disk_read_text_file", json!({"path": note}), "绿茶").await?;
    let missing = client.call("disk_read_text_file", json!({"path": folder.path().join("none")})).await;
    ensure!(missing.starts_with("Error"), "a missing file gave {missing:?}");
    Ok(())
}
