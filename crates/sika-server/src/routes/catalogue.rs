//! What this server offers: its models and features.

use axum::Json;
use serde_json::{Value, json};
use sika_core::ModelProfile;

use crate::auth::Caller;
use crate::error::{ApiError, Result};
use crate::extract::Path;
use crate::openapi::Routes;

pub fn routes(routes: Routes) -> Routes {
    routes
        .add("GET /api/models", "List the models; the first is the default", models)
        .add("GET /api/models/{model_name}", "Read a model", model)
        .add("GET /api/features", "Which optional parts are on", features)
        .add("GET /api/status", "The version, and what is wrong with the config", status)
        .add("GET /api/channels/providers", "Chat channels, which are off", async || {
            Json(json!({"enabled": false, "providers": []}))
        })
        .add("GET /api/channels/connections", "Chat connections; there are none", async || {
            Json(json!({"connections": []}))
        })
        .add("GET /api/channels/", "The chat service, which is off", async || {
            Json(json!({"service_running": false, "channels": {}}))
        })
        .add("GET /api/integrations/lark/status", "Lark, which is off", lark)
}

fn describe(caller: &Caller, profile: &ModelProfile) -> Value {
    let config = caller.config();
    let entry = config.models.iter().find(|entry| entry.name == profile.name);
    json!({
        "name": profile.name,
        "model": entry.map_or(&profile.name, |entry| &entry.model),
        "display_name": entry.and_then(|entry| entry.display_name.as_ref()).unwrap_or(&profile.name),
        "description": entry.and_then(|entry| entry.description.as_ref()),
        "supports_thinking": entry.is_some_and(|entry| entry.supports_thinking),
        "supports_reasoning_effort": entry.is_some_and(|entry| entry.supports_reasoning_effort),
        "supports_vision": profile.vision,
        "context_window": profile.context_window,
        "currency": profile.pricing.as_ref().and_then(|pricing| pricing.currency.as_ref()),
    })
}

async fn models(caller: Caller) -> Json<Value> {
    let models: Vec<Value> = caller.models().iter().map(|profile| describe(&caller, profile)).collect();
    Json(json!({"models": models, "token_usage": {"enabled": caller.config().settings.token_usage.enabled}}))
}

async fn model(caller: Caller, Path(name): Path<String>) -> Result<Json<Value>> {
    let profile = caller.models().into_iter().find(|profile| profile.name == name);
    Ok(Json(describe(&caller, &profile.ok_or_else(|| ApiError::not_found("there is no such model"))?)))
}

async fn features(caller: Caller) -> Json<Value> {
    let (agents, off) = (caller.config().settings.agents_api.enabled, json!({"enabled": false}));
    Json(json!({"agents_api": {"enabled": agents}, "browser_control": off, "mcp_tasks": off}))
}

async fn status(caller: Caller) -> Json<Value> {
    let config = caller.config();
    // These name files on the host.
    let problems =
        caller.config_problem().into_iter().chain(config.warnings.iter().cloned()).filter(|_| caller.is_admin);
    Json(
        json!({"version": env!("CARGO_PKG_VERSION"), "sign_in": !caller.gate.is_open(), "config_problems": problems.collect::<Value>()}),
    )
}

async fn lark() -> Json<Value> {
    let reason = "Sika has no Lark integration";
    Json(json!({
        "installed": false,
        "app_configured": false,
        "skills_expected": 0,
        "skills_installed": 0,
        "installed_skills": [],
        "enabled_skills": [],
        "cli": {"available": false, "error": reason},
        "auth": {"status": "unavailable", "message": reason, "verified": false},
    }))
}
