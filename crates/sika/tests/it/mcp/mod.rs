//! MCP servers as the agent, their users and their admins meet them, and Sika as one.

mod asking;
mod calls;
mod credentials;
mod entries;
mod processes;
mod search;
mod serving;

use std::time::Duration;

use serde_json::{Value, json};
use sika_testkit::{FakeMcp, McpSettings, STDIO_MCP, Turn, patiently};

use crate::agent::rig::*;

async fn fake() -> FakeMcp {
    FakeMcp::start(McpSettings::default()).await
}

fn remote(server: &FakeMcp) -> Value {
    json!({"type": "http", "url": server.url("/mcp")})
}

fn local() -> Value {
    json!({"command": "sh", "args": ["server.sh"]})
}

fn call(tool: &str) -> Turn {
    Turn::call(tool, json!({}))
}

impl Rig {
    async fn with_mcp(config: Value, servers: Value) -> Self {
        let rig = Self::with(config, |home, _| {
            home.write("server.sh", STDIO_MCP);
            home.write("extensions_config.json", json!({"mcpServers": servers}).to_string());
            // However slow the machine, a run waits for its servers.
            home.with_config(json!({"mcp": {"connect_wait_seconds": 100}}))
        });
        rig.await
    }

    fn set_servers(&self, servers: Value) {
        self.home.write("extensions_config.json", json!({"mcpServers": servers}).to_string());
    }

    /// What one call of a tool gives, in a run of its own.
    async fn use_tool(&self, tool: &str) -> String {
        self.play([call(tool), done()], PLAIN).await.result(0)
    }

    async fn test_server(&self, name: &str) -> Value {
        self.ok("POST", &format!("/api/mcp/servers/{name}/test"), PLAIN).await
    }
}

/// Waits until none of these processes runs.
async fn ended(pids: &str) {
    let runs = |pid: &str| {
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid]).output().expect("ps runs").stdout;
        !matches!(state.trim_ascii().first(), None | Some(b'Z'))
    };
    assert!(pids.split(' ').all(|pid| pid.parse::<u32>().is_ok()), "{pids}");
    let watch = async {
        while pids.split(' ').any(runs) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    patiently("a server's processes to end", watch).await;
}
