//! A server with one thread, and short ways to play a script on it and look at what happened.

use serde_json::{Value, json};
use sika_testkit::{Event, Events, Home, Script, ScriptedModel, Server, Turn};

use crate::SIKA;

/// No additions to the config, or to a run's body.
pub const PLAIN: Value = Value::Null;

/// When dropped, it fails the test if the model refused a request for anything but its size.
pub struct Rig {
    pub server: Server,
    pub home: Home,
    pub model: ScriptedModel,
    pub thread: String,
}

/// A run that has ended.
pub struct Played {
    pub script: Script,
    pub events: Vec<Event>,
    pub path: String,
    pub run: Value,
}

impl Rig {
    pub async fn start(config: Value) -> Self {
        Self::with(config, |home, _| home).await
    }

    /// The model refuses requests over `tokens`, and the config says so.
    pub async fn windowed(tokens: usize, config: Value) -> Self {
        Self::with(config, |home, model| {
            model.set_context_window(tokens);
            home.with_model(json!({"context_window": tokens}))
        })
        .await
    }

    /// With a second model, `other`, which the same scripts answer for.
    pub async fn with_other_model(config: Value) -> Self {
        Self::with(config, |home, model| {
            let entry =
                |name| json!({"name": name, "use": "openai-compatible", "model": name, "base_url": model.url()});
            home.with_config(json!({"models": [entry("scripted"), entry("other")]}))
        })
        .await
    }

    pub async fn with(config: Value, adjust: impl FnOnce(Home, &ScriptedModel) -> Home) -> Self {
        let model = ScriptedModel::start().await;
        let config = if config.is_null() { json!({}) } else { config };
        let home = adjust(Home::new(&model).with_config(config), &model);
        let server = home.serve(SIKA).await;
        Self { thread: server.thread().await, server, home, model }
    }

    pub async fn restart_with(&mut self, config: Value) {
        self.home = self.home.clone().with_config(config);
        self.server.restart().await;
    }

    /// Starts a run of `turns`, and returns their script and the run's path.
    pub async fn begin(&self, turns: impl IntoIterator<Item = Turn>, extra: Value) -> (Script, String) {
        let script = self.model.script(turns);
        let path = self.server.start(&self.thread, &script.prompt(), extra).await;
        (script, path)
    }

    pub async fn play(&self, turns: impl IntoIterator<Item = Turn>, extra: Value) -> Played {
        let script = self.model.script(turns);
        self.say(&script.prompt(), script, extra).await
    }

    /// Sends a message of the test's own, which leads into `script`.
    pub async fn say(&self, message: &str, script: Script, extra: Value) -> Played {
        let events = self.server.stream(&self.thread, message, extra).await;
        let path = events.run_path();
        let events = events.collect().await;
        Played { script, events, run: self.server.get(&path).await.1, path }
    }

    /// Resumes the run at `path`, and returns the new run's path.
    pub async fn resume(&self, path: &str, answer: Value) -> String {
        let (status, run) = self.server.post(&format!("{path}/resume"), json!({"answer": answer})).await;
        assert_eq!(status, 200, "{run}");
        self.path_of(&run)
    }

    pub fn path_of(&self, run: &Value) -> String {
        format!("/api/threads/{}/runs/{}", self.thread, text(&run["run_id"]))
    }

    /// Sends `cancel` or `pause`.
    pub async fn signal(&self, path: &str, signal: &str) {
        assert_eq!(self.server.post(&format!("{path}/{signal}"), json!({})).await.0, 202);
    }

    /// Waits for the run to end, and says how it did.
    pub async fn end_of(&self, path: &str) -> String {
        ending(&self.server.settled(path).await).into()
    }

    pub async fn state(&self) -> Value {
        self.server.get(&format!("/api/threads/{}/state", self.thread)).await.1
    }

    pub async fn questions(&self) -> Vec<Value> {
        items(&self.state().await["interrupts"]).to_vec()
    }

    /// The transcript's messages of one type: `human`, `ai` or `tool`.
    pub async fn transcript(&self, kind: &str) -> Vec<Value> {
        self.server.messages(&self.thread).await.into_iter().filter(|message| message["type"] == kind).collect()
    }

    /// A file's text, by its path from the workspace.
    pub async fn file(&self, path: &str) -> Option<String> {
        let url = format!("/api/threads/{}/artifacts/mnt/user-data/workspace/{path}", self.thread);
        let response = self.server.request("GET", &url).send().await.ok()?;
        response.error_for_status().ok()?.text().await.ok()
    }

    /// The content of the file that `mention` says a text was moved to.
    pub async fn moved_text(&self, mention: &str) -> String {
        let start = mention.rfind(".tool-results/").unwrap_or_else(|| panic!("no file is named in {mention}"));
        let path = mention[start..].split_inclusive(".txt").next().unwrap_or_default();
        self.file(path).await.expect("the named file exists")
    }

    /// What `sika audit` prints.
    pub async fn audit(&self) -> Vec<Value> {
        let mut command = self.home.command(SIKA);
        let output = command.args(["audit", "--data-dir"]).arg(self.home.data_dir()).output().await.expect("it runs");
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(|line| line.expect("JSON")).collect()
    }

    pub async fn audited_actions(&self) -> Vec<String> {
        self.audit().await.iter().map(|record| text(&record["action"]).into()).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let mut refusals = self.model.refusals();
        refusals.retain(|refusal| !refusal.contains("maximum context length"));
        assert!(refusals.is_empty() || std::thread::panicking(), "the model refused: {refusals:?}");
    }
}

impl Played {
    pub fn ending(&self) -> &str {
        ending(&self.run)
    }

    pub fn answer(&self) -> String {
        sika_testkit::answer(&self.events)
    }

    /// What the model was told about its calls at this step.
    pub fn result(&self, step: usize) -> String {
        self.script.results(step).join("\n")
    }

    /// The custom events of one type.
    pub fn custom(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().map(|event| &event.data).filter(|data| data["type"] == kind).collect()
    }

    pub fn notices(&self) -> String {
        self.custom("notice").iter().map(|notice| text(&notice["message"])).collect()
    }
}

/// `success`, or why the run stopped short.
fn ending(run: &Value) -> &str {
    run["stop_reason"].as_str().unwrap_or(text(&run["status"]))
}

/// Reads on to the next custom event of this type.
pub async fn next_custom(events: &mut Events, kind: &str) -> Value {
    loop {
        let event = events.next().await.unwrap_or_else(|| panic!("the stream ended before {kind}"));
        if event.data["type"] == kind {
            return event.data;
        }
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of all the messages in a request.
pub fn seen(request: &Value) -> String {
    let content = |message: &Value| match &message["content"] {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        content => text(content).to_owned(),
    };
    items(&request["messages"]).iter().map(content).collect::<Vec<_>>().join("\n")
}

pub fn last_seen(script: &Script) -> String {
    seen(script.requests().last().expect("the script was played"))
}

/// The names of the tools in the script's first request.
pub fn offered(script: &Script) -> Vec<String> {
    items(&script.requests()[0]["tools"]).iter().map(|tool| text(&tool["function"]["name"]).into()).collect()
}

#[track_caller]
pub fn assert_has(whole: impl AsRef<str>, part: &str) {
    assert!(whole.as_ref().contains(part), "{part:?} is not in:\n{:.4000}", whole.as_ref());
}

#[track_caller]
pub fn assert_lacks(whole: impl AsRef<str>, part: &str) {
    assert!(!whole.as_ref().contains(part), "{part:?} is in:\n{:.4000}", whole.as_ref());
}

pub fn mode(name: &str) -> Value {
    json!({"context": {"mode": name}})
}

pub fn done() -> Turn {
    Turn::say("Done.")
}

pub fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

pub fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

pub fn read(path: &str) -> Turn {
    Turn::call("read_file", json!({"path": path}))
}

/// Steps that each write a small file of their own.
pub fn chores(count: usize) -> impl Iterator<Item = Turn> {
    (0..count).map(|number| write(&format!("chore-{number}.txt"), "x"))
}

/// One reply that hands each script to a sub-agent of this kind.
pub fn delegate<'a>(kind: &str, children: impl IntoIterator<Item = &'a Script>) -> Turn {
    let call =
        |turn: Turn, child: &Script| turn.and_call("task", json!({"prompt": child.prompt(), "subagent_type": kind}));
    children.into_iter().fold(Turn::default(), call)
}
