//! MCP servers: their entries, which admins edit, and their state and credentials, which are each user's own.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::RawQuery;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::done;
use crate::auth::{Admin, Caller};
use crate::error::{ApiError, Result};
use crate::extract::{Body, Object, Path, header};
use crate::openapi::{Described, Routes};
use crate::shapes::mcp::{self, Server};

const CALLBACK: &str = "/api/mcp/callback";
/// Where the browser is sent once it has signed in.
const SETTINGS_PAGE: &str = "/settings/mcp";

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/mcp/config", "Read the servers' entries, with secrets as `***`", read)
        .add("PUT /api/mcp/config", "Replace the entries; `***` keeps a secret", replace)
        .add("PATCH /api/mcp/config", "Switch a server on or off", switch)
        .add("POST /api/mcp/cache/reset", "Close all sessions, and ask the servers for their tools again", reset)
        .add("GET /api/mcp/servers", "Each server's state and tools, for the caller", list)
        .add("POST /api/mcp/servers/{server_name}/test", "Connect to a server now", test)
        .add("PUT /api/mcp/servers/{server_name}/inputs", "Give the caller's own values for a server", set_inputs)
        .add("POST /api/mcp/servers/{server_name}/sign-in", "Begin an OAuth sign-in, and get its URL", sign_in)
        .add("DELETE /api/mcp/servers/{server_name}/sign-in", "Forget the caller's token and values", sign_out)
        .add("GET /api/mcp/callback", "Where the browser comes back from a sign-in", callback)
        .add("POST /mcp", "Sika as an MCP server, over streamable HTTP", crate::mcp::over_http)
}

impl Described for RawQuery {}

#[derive(Serialize, Deserialize, JsonSchema)]
struct McpConfig {
    #[serde(alias = "mcpServers")]
    mcp_servers: Object,
}

#[derive(Deserialize, JsonSchema)]
struct McpSwitch {
    server_name: String,
    enabled: bool,
}

#[derive(Serialize, JsonSchema)]
struct McpServers {
    servers: Vec<Server>,
    /// Why the extensions file, as it is now, is not in force.
    problem: Option<String>,
}

async fn read(Admin(caller): Admin) -> Result<Json<McpConfig>> {
    let entries = caller.mcp().entries()?.into_iter();
    Ok(Json(McpConfig { mcp_servers: entries.map(|(name, entry)| (name, mcp::masked(entry))).collect() }))
}

async fn replace(admin: Admin, Body(McpConfig { mcp_servers: mut new }): Body<McpConfig>) -> Result<Json<McpConfig>> {
    let launchers = admin.0.config().env.get("DEER_FLOW_MCP_STDIO_COMMAND_ALLOWLIST").unwrap_or_default();
    let change = move |stored: &mut Object| {
        for (name, entry) in &mut new {
            match stored.get(name).cloned() {
                // What was only read and sent back stays as its author wrote it.
                Some(old) if mcp::masked(old.clone()) == *entry => *entry = old,
                old => mcp::admit(entry, &old.unwrap_or_default(), &launchers)
                    .map_err(|why| format!("`{name:.128}`: {why}"))?,
            }
        }
        *stored = new;
        Ok(())
    };
    admin.0.mcp().edit(change).await?;
    read(admin).await
}

async fn switch(admin: Admin, Body(McpSwitch { server_name, enabled }): Body<McpSwitch>) -> Result<Json<McpConfig>> {
    let servers = admin.0.mcp();
    servers.server(&server_name).await?;
    let change = move |stored: &mut Object| {
        mcp::switch(stored.get_mut(&server_name).ok_or("the server has just been removed")?, enabled);
        Ok(())
    };
    servers.edit(change).await?;
    read(admin).await
}

async fn reset(Admin(caller): Admin) -> Result<Json<Value>> {
    caller.mcp().reset().await?;
    Ok(done("The MCP servers are being asked for their tools again.".into()))
}

async fn list(caller: Caller) -> Json<McpServers> {
    let mcp = caller.mcp();
    let servers = mcp.servers().await.into_iter().map(|server| Server::of(server, caller.is_admin)).collect();
    Json(McpServers { servers, problem: mcp.problem() })
}

async fn test(caller: Caller, Path(name): Path<String>) -> Result<Json<Server>> {
    Ok(Json(Server::of(caller.mcp().test(&name).await?, caller.is_admin)))
}

async fn set_inputs(
    caller: Caller,
    Path(name): Path<String>,
    Body(values): Body<BTreeMap<String, String>>,
) -> Result<Json<Server>> {
    Ok(Json(Server::of(caller.mcp().set_inputs(&name, values).await?, caller.is_admin)))
}

async fn sign_in(caller: Caller, Path(name): Path<String>, headers: HeaderMap) -> Result<Json<Value>> {
    let first = |name| header(&headers, name).and_then(|list| list.split(',').next()).map(str::trim);
    let host = first("x-forwarded-host")
        .or(first("host"))
        .ok_or_else(|| ApiError::bad_request("the request names no host"))?;
    // A page knows best under which address its user reaches this server.
    let own_page = header(&headers, "origin").filter(|_| header(&headers, "sec-fetch-site") == Some("same-origin"));
    let origin =
        own_page.map_or_else(|| format!("{}://{host}", first("x-forwarded-proto").unwrap_or("http")), str::to_owned);
    Ok(Json(json!({"url": caller.mcp().begin_sign_in(&name, &format!("{origin}{CALLBACK}")).await?})))
}

async fn sign_out(caller: Caller, Path(name): Path<String>) -> Result<Json<Server>> {
    Ok(Json(Server::of(caller.mcp().sign_out(&name).await?, caller.is_admin)))
}

async fn callback(caller: Caller, RawQuery(query): RawQuery) -> Result<Response> {
    caller.mcp().finish_sign_in(&query.unwrap_or_default()).await?;
    Ok(Redirect::to(SETTINGS_PAGE).into_response())
}
