use std::os::unix::fs::PermissionsExt;

use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use sika_testkit::{Api, Home, ScriptedModel, Turn, http_client};

use super::{items, text};
use crate::SIKA;

const MODELS: &str = "/api/settings/models";
const KEY: &str = "sk-$HOME-${SCRIPTED_KEY}-5d1c";

fn form(name: &str, model: &ScriptedModel) -> Value {
    json!({"provider": "openai-compatible", "model": name, "base_url": model.url(), "api_key": KEY})
}

async fn names(server: &Api) -> Vec<String> {
    items(&server.get("/api/models").await.1["models"]).iter().map(|model| text(&model["name"]).into()).collect()
}

async fn choose(server: &Api, name: &str) -> u16 {
    let request = server.request("PUT", "/api/settings/default-model").json(&json!({"name": name}));
    request.send().await.unwrap().status().as_u16()
}

/// A server of the test's own, on loopback.
async fn serve(routes: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

#[tokio::test]
async fn a_server_with_no_model_gets_one_and_keeps_it() {
    let model = ScriptedModel::start().await;
    let home = Home::empty(&model);
    let mut server = home.serve(SIKA).await;
    model.script_for("echo tool", [Turn::call("echo", json!({"word": "sika"}))]);
    let (_, tried) = server.post(&format!("{MODELS}/test"), form("org/first", &model)).await;
    assert_eq!((&tried["ok"], names(&server).await.len()), (&json!(true), 0), "{tried}");

    let (_, list) = server.post(MODELS, form("org/first", &model)).await;
    let entry = json!({"name": "org/first", "model": "org/first", "provider": "openai-compatible", "base_url": model.url(), "has_key": true, "default": true, "removable": true});
    assert_eq!(list, json!({"models": [entry]}));
    let script = model.script([Turn::say("Hello.")]);
    assert_eq!(server.stream(&server.thread().await, &script.prompt(), Value::Null).await.answer().await, "Hello.");
    assert_eq!(home.data_dir().join("models.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    server.restart().await;
    assert_eq!(server.post(&format!("{MODELS}/test"), json!({"name": "org/first"})).await.1["ok"], true);
    assert_eq!(server.delete(&format!("{MODELS}/org%2Ffirst")).await, (200, json!({"models": []})));
    assert!(!home.config_path().exists() && !server.log().contains(KEY));
}

#[tokio::test]
async fn saved_models_join_those_of_the_config_which_stays_as_it_is() {
    let model = ScriptedModel::start().await;
    let home = Home::new(&model);
    let (config, server) = (std::fs::read(home.config_path()).unwrap(), home.serve(SIKA).await);
    for name in ["a", "b"] {
        assert_eq!(server.post(MODELS, form(name, &model)).await.0, 200);
    }
    assert_eq!(names(&server).await, ["scripted", "a", "b"]);
    assert_eq!((choose(&server, "b").await, choose(&server, "c").await), (200, 404));
    assert_eq!(names(&server).await, ["b", "scripted", "a"]);

    let mut again = form("a", &model);
    assert_eq!(server.post(MODELS, again.clone()).await.0, 409);
    (again["replace"], again["default"]) = (true.into(), true.into());
    assert_eq!(server.post(MODELS, again.clone()).await.0, 200);
    assert_eq!(names(&server).await, ["a", "scripted", "b"]);
    again["name"] = "scripted".into();
    assert_eq!(server.post(MODELS, again).await.0, 409);
    assert_eq!(server.delete(&format!("{MODELS}/scripted")).await.0, 409);
    assert_eq!(server.delete(&format!("{MODELS}/a")).await.0, 200);
    assert_eq!(std::fs::read(home.config_path()).unwrap(), config);

    let home = home.with_config(json!({"model_fallbacks": ["b"]}));
    let (status, refusal) = server.delete(&format!("{MODELS}/b")).await;
    assert!(status == 409 && text(&refusal["detail"]).contains("model_fallbacks"), "{refusal}");
    assert_eq!(names(&*home.serve(SIKA).await).await, ["scripted", "b"]);
}

#[tokio::test]
async fn a_key_is_sent_as_typed_and_none_is_borrowed_from_the_environment() {
    let (sender, mut keys) = tokio::sync::mpsc::unbounded_channel();
    let refuse = async move |headers: axum::http::HeaderMap| {
        let key = headers.get("authorization").map(|key| key.to_str().unwrap().to_owned());
        sender.send(key.clone()).unwrap();
        (axum::http::StatusCode::UNAUTHORIZED, format!("bad key {key:?}"))
    };
    let url = serve(Router::new().fallback(refuse)).await;
    let home = Home::new(&ScriptedModel::start().await);
    home.write(".env", "SCRIPTED_KEY=one\nOPENAI_API_KEY=sk-from-the-environment\n");
    let server = home.serve(SIKA).await;
    for (name, key) in [("keyed", Some(KEY)), ("open", None)] {
        server
            .post(MODELS, json!({"provider": "openai-compatible", "model": name, "base_url": url, "api_key": key}))
            .await;
        let (_, tried) = server.post(&format!("{MODELS}/test"), json!({"name": name})).await;
        assert!(tried["ok"] == false && !tried.to_string().contains(KEY), "{tried}");
        assert_eq!(keys.recv().await.unwrap(), key.map(|key| format!("Bearer {key}")));
    }
}

#[tokio::test]
async fn a_bad_form_or_a_plain_user_is_refused() {
    let model = ScriptedModel::start().await;
    let server = Home::new(&model).serve(SIKA).await;
    for (form, cause) in [
        (json!({"provider": "nobody"}), "deepseek"),
        (json!({"provider": "deepseek", "api_key": " "}), "`api_key`"),
        (json!({"provider": "openai-compatible", "model": "m"}), "`base_url`"),
        (json!({"provider": "openai-compatible", "base_url": model.url()}), "`model`"),
        (json!({"provider": "vllm", "model": "a\nb", "base_url": model.url()}), "one line"),
        (json!({"provider": "vllm", "modle": "m"}), "modle"),
    ] {
        let (status, refusal) = server.post(MODELS, form).await;
        assert!(matches!(status, 400 | 422) && text(&refusal["detail"]).contains(cause), "{refusal}");
    }
    assert_eq!(names(&server).await, ["scripted"]);

    let (email, password) = ("user@example.com", "a long enough password");
    server.post("/api/users", json!({"email": email, "password": password})).await;
    let sign_in = http_client().post(server.url("/api/v1/auth/login/local"));
    let sign_in = sign_in.header("content-type", "application/x-www-form-urlencoded");
    let response = sign_in.body(format!("username={email}&password={password}")).send().await.unwrap();
    let cookies = response.headers().get_all("set-cookie").iter();
    let cookies: Vec<_> = cookies.map(|cookie| cookie.to_str().unwrap().split(';').next().unwrap()).collect();
    for (path, status) in [("/api/models", 200), (MODELS, 403), ("/api/settings/ollama", 403)] {
        let request = http_client().get(server.url(path)).header("cookie", cookies.join("; "));
        assert_eq!(request.send().await.unwrap().status(), status, "{path}");
    }
}

#[tokio::test]
async fn ollama_is_found_with_the_models_that_can_call_tools() {
    let model = ScriptedModel::start().await;
    let home = Home::new(&model);
    assert_eq!(home.serve(SIKA).await.get("/api/settings/ollama").await.1["found"], false);

    let show = async |Json(body): Json<Value>| {
        Json(json!({"capabilities": if body["model"] == "embedder" { ["embedding"] } else { ["tools"] }}))
    };
    let tags = async || Json(json!({"models": [{"name": "embedder"}, {"name": "small"}, {"name": "large"}]}));
    let url = serve(Router::new().route("/api/tags", get(tags)).route("/api/show", post(show))).await;
    home.write(".env", format!("SCRIPTED_KEY=one\nOLLAMA_BASE_URL={url}\n"));
    let server = home.serve(SIKA).await;
    let (_, found) = server.get("/api/settings/ollama").await;
    assert_eq!(Vec::from_iter(items(&found["models"]).iter().map(|model| text(&model["model"]))), ["small", "large"]);

    let (_, presets) = server.get("/api/settings/providers").await;
    let preset = json!({"id": "ollama", "name": "Ollama", "base_url": url, "default_model": null, "needs_key": false});
    assert!(items(&presets).contains(&preset), "{presets}");
    let mut form = found["models"][0].clone();
    form["provider"] = "ollama".into();
    assert_eq!(server.post(MODELS, form).await.1["models"][1]["base_url"], url);
}
