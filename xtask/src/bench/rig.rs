//! A fresh server and scripted model, and runs that are timed and checked.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sika_testkit::{Exchange, Home, Script, ScriptedModel, Server, Turn};

pub const WORKSPACE: &str = "/mnt/user-data/workspace";

pub struct Rig {
    pub server: Server,
    pub home: Home,
    pub model: ScriptedModel,
}

/// One streamed run, as its client and the model saw it.
pub struct Run {
    pub script: Script,
    pub sent: Instant,
    /// When each word of the answer arrived.
    pub words: Vec<Instant>,
    pub took: Duration,
}

impl Rig {
    pub async fn start(binary: &Path) -> Result<Self> {
        Self::with_config(binary, json!({})).await
    }

    /// Plays one turn first, so that no figure includes opening a connection.
    pub async fn with_config(binary: &Path, config: Value) -> Result<Self> {
        let model = ScriptedModel::start().await;
        let home = Home::new(&model).with_config(config);
        let rig = Self { server: home.serve(binary).await, home, model };
        rig.run([], "ready").await?;
        Ok(rig)
    }

    /// On a new thread, has the model take `steps` and then say `answer`.
    pub async fn run(&self, steps: impl IntoIterator<Item = Turn>, answer: &str) -> Result<Run> {
        self.run_on(&self.server.thread().await, steps, answer).await
    }

    pub async fn run_on(&self, thread: &str, steps: impl IntoIterator<Item = Turn>, answer: &str) -> Result<Run> {
        self.play(thread, steps.into_iter().chain([Turn::say(answer)]), answer).await
    }

    /// Streams a run of `turns`, and fails unless exactly `answer` reaches the client.
    pub async fn play(&self, thread: &str, turns: impl IntoIterator<Item = Turn>, answer: &str) -> Result<Run> {
        let script = self.model.script(turns).without_bodies();
        let sent = Instant::now();
        let mut events = self.server.stream(thread, &script.prompt(), json!({})).await;
        let (mut said, mut words) = (String::new(), Vec::new());
        while let Some(event) = events.next().await {
            ensure!(event.event != "error", "the run failed: {}", event.data);
            let text = event.text();
            words.extend(text.split_whitespace().map(|_| Instant::now()));
            said += &text;
        }
        let took = sent.elapsed();
        ensure!(said == answer, "the client read {said:?} instead of {answer:?}");
        ensure!(self.model.refusals().is_empty(), "the model refused: {:?}", self.model.refusals());
        Ok(Run { script, sent, words, took })
    }
}

impl Run {
    /// The time from the end of each model reply to the next request.
    pub fn steps(&self) -> Vec<Duration> {
        let gap = |pair: &[Exchange]| Some(pair[1].arrived - pair[0].answered?);
        self.script.exchanges().windows(2).filter_map(gap).collect()
    }

    /// Fails unless the model was told `expected` about its call at this step.
    pub fn check_result(&self, step: usize, expected: &str) -> Result<()> {
        let results = self.script.results(step);
        ensure!(results.concat().contains(expected), "step {step} gave {results:?} instead of {expected:?}");
        Ok(())
    }
}

pub fn write_file(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

pub fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

/// Random five-letter words, which neither repeat nor compress as well as real text.
pub fn filler(words: usize) -> String {
    let word = |_| (0..5).map(|_| fastrand::lowercase()).collect::<String>();
    (0..words).map(word).collect::<Vec<_>>().join(" ")
}
