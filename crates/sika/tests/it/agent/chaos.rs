//! A random agent and a random user, with crashes. A seed fixes their choices but not their timing.
//! `SIKA_CHAOS_SEEDS=200` tries more seeds.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use fastrand::Rng;
use futures::StreamExt;
use serde_json::{Value, json};
use sika_testkit::{Api, Events, Fault, Turn, prose};

use super::rig::*;

const SEEDS: u64 = 6;
const MOVES: usize = 40;
const FAREWELL: &str = "That is all.";

/// Each command adds a line of its own to a ledger, which shows whether and how often it ran.
fn random_turn(random: &mut Rng, request: &Value) -> Turn {
    if seen(request).contains(FAREWELL) {
        return done();
    }
    let is_lead = items(&request["tools"]).iter().any(|tool| tool["function"]["name"] == "task");
    let mut turn = Turn::say("Here is where things stand.");
    for _ in 0..random.usize(0..=3).saturating_sub(usize::from(!is_lead)) {
        let id = random.u32(..);
        let (name, arguments) = match random.u8(0..12) {
            0 | 1 => ("bash", json!({"command": format!("echo guarded-{id} >> ledger")})),
            2..=4 => ("bash", json!({"command": format!("echo free-{id} >> ledger; seq 900")})),
            5 | 6 if is_lead => ("task", json!({"prompt": format!("Part {id}")})),
            7 if is_lead => ("ask_clarification", json!({"question": "Which one?"})),
            8 => ("read_file", json!({"path": format!("missing-{id}")})),
            _ => ("write_file", json!({"path": format!("{id}"), "content": prose(id as usize, 3000)})),
        };
        turn = turn.and_call(name, arguments);
    }
    if random.u8(0..12) == 0 { turn.faults(vec![Fault::Cut; 1000]) } else { turn }
}

struct User {
    rig: Rig,
    random: Rng,
    /// The latest run, and how far its stream has been read.
    path: String,
    events: Option<Events>,
    last_event: Option<String>,
    /// The messages that were accepted, each with the path of its run.
    said: Vec<(String, String)>,
    approved: HashSet<String>,
    /// The moves that took effect.
    moves: Vec<&'static str>,
}

impl User {
    async fn act(&mut self) {
        let questions = self.rig.questions().await;
        let is_running = matches!(text(&self.rig.server.get(&self.path).await.1["status"]), "running" | "pending");
        let (name, took_effect) = match (is_running, self.random.u8(0..10)) {
            (_, 0) => ("compact", self.submit("/compact", json!({"multitask_strategy": "enqueue"})).await),
            (true, 1 | 2) => ("cancel", self.signal("cancel").await),
            (true, 3) => ("pause", self.signal("pause").await),
            (true, 4 | 5) => ("steer", self.say("steer").await),
            (true, 6) => ("interrupt", self.say("interrupt").await),
            (true, 7) => ("watch", true),
            (true, _) | (false, 1) => {
                self.events = None;
                self.rig.server.restart().await;
                ("crash", is_running)
            }
            (false, 3..) if !questions.is_empty() => ("answer", self.answer(&questions).await),
            (false, 3) => ("resume", self.submit("", json!({"input": {"messages": []}})).await),
            (false, _) => ("say", self.say("enqueue").await),
        };
        self.moves.extend(took_effect.then_some(name));
    }

    async fn signal(&mut self, signal: &str) -> bool {
        self.rig.server.post(&format!("{}/{signal}", self.path), json!({})).await.0 == 202
    }

    async fn say(&mut self, strategy: &str) -> bool {
        let message = format!("Message {}.", self.said.len());
        assert!(self.submit(&message, json!({"multitask_strategy": strategy})).await);
        self.said.push((message, self.path.clone()));
        true
    }

    /// Answers the first question only, so that others stay open.
    async fn answer(&mut self, questions: &[Value]) -> bool {
        let edited =
            json!({"type": "edit", "arguments": {"command": format!("echo edited-{} >> ledger", self.random.u32(..))}});
        let answer = [json!("approve"), json!("approve"), json!("reject"), edited][self.random.usize(0..4)].clone();
        let command = text(&questions[0]["value"]["arguments"]["command"]);
        let line = command.split(' ').nth(1).filter(|_| answer == "approve").map(str::to_owned);
        let resume = json!({"input": {"messages": []}, "command": {"resume": {text(&questions[0]["id"]): answer}}});
        let accepted = self.submit("", resume).await;
        self.approved.extend(line.filter(|_| accepted));
        accepted
    }

    /// Returns whether the run was accepted. It may not be, since the thread moves on meanwhile.
    async fn submit(&mut self, message: &str, mut extra: Value) -> bool {
        extra["context"] = json!({"mode": "ultra"});
        let url = format!("/api/threads/{}/runs", self.rig.thread);
        let (status, run) = self.rig.server.post(&url, Api::run_body(message, extra)).await;
        assert!(status < 500, "{run}");
        if status == 200 {
            (self.path, self.events, self.last_event) = (self.rig.path_of(&run), None, None);
        }
        status == 200
    }

    /// Lets the latest run go on for a few events, or to its end.
    async fn watch(&mut self) {
        let events = match &mut self.events {
            Some(events) => events,
            closed => closed.insert(self.rig.server.rejoin(&self.path, self.last_event.as_deref()).await),
        };
        let count = [1, 3, 8, 100][self.random.usize(0..4)];
        for _ in 0..count {
            let Some(event) = events.next().await else { break };
            self.last_event = event.id.or(self.last_event.take());
        }
    }

    async fn check(&self) {
        let rig = &self.rig;
        let last = rig.server.start(&rig.thread, FAREWELL, json!({"multitask_strategy": "enqueue"})).await;
        assert_eq!((rig.end_of(&last).await, rig.model.refusals()), ("success".into(), vec![]));
        let (_, runs) = rig.server.get(&format!("/api/threads/{}/runs", rig.thread)).await;
        for run in items(&runs) {
            // Only the scripted cuts may fail a run.
            assert!(
                ["success", "interrupted"].contains(&text(&run["status"])) || run["stop_reason"] == "transient",
                "{run}"
            );
        }

        let heard = rig.transcript("human").await;
        for (message, path) in &self.said {
            let times = heard.iter().filter(|heard| heard["content"] == *message).count();
            assert!(
                times == 1 || (times == 0 && rig.end_of(path).await == "cancelled"),
                "{message} came {times} times"
            );
        }
        let replies = rig.transcript("ai").await;
        let mut calls: Vec<_> =
            replies.iter().flat_map(|reply| items(&reply["tool_calls"])).map(|call| text(&call["id"])).collect();
        let results = rig.transcript("tool").await;
        let mut answered: Vec<_> = results.iter().map(|result| text(&result["tool_call_id"])).collect();
        calls.sort_unstable();
        answered.sort_unstable();
        assert_eq!(calls, answered);

        let (ledger, mut ran) = (rig.file("ledger").await.unwrap_or_default(), HashSet::new());
        for line in ledger.lines() {
            assert!(ran.insert(line), "{line} ran twice");
            assert!(!line.starts_with("guarded") || self.approved.contains(line), "{line} ran without approval");
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}: {:?}", self.path, self.moves);
        }
    }
}

async fn live_through(seed: u64) -> Vec<&'static str> {
    let rule = json!({"tool": "bash", "when": {"command": "guarded"}, "action": "ask"});
    let rig = Rig::windowed(12_000, json!({"guardrails": {"rules": [rule]}})).await;
    let mut random = Rng::with_seed(seed);
    let agent = Mutex::new(random.fork());
    let turn = Turn::from_fn(move |request| random_turn(&mut agent.lock().expect("no turn panics"), request));
    rig.model.script_for("", [turn]).without_bodies();
    let path = rig.server.start(&rig.thread, "Begin.", mode("ultra")).await;
    eprintln!("seed {seed} has the thread {}", rig.thread);

    let (said, approved, moves) = Default::default();
    let mut user = User { rig, random, path, events: None, last_event: None, said, approved, moves };
    for _ in 0..MOVES {
        user.watch().await;
        user.act().await;
    }
    user.check().await;
    let summaries = user.rig.model.side_requests().into_iter().map(|_| "summary");
    user.moves.iter().copied().chain(summaries).collect()
}

#[tokio::test]
async fn any_mix_of_cancel_crash_steer_approval_and_compaction_leaves_a_valid_history() {
    let seeds = std::env::var("SIKA_CHAOS_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let lives: Vec<_> = futures::stream::iter(0..seeds).map(live_through).buffer_unordered(3).collect().await;
    let mut counts = BTreeMap::<_, usize>::new();
    lives.into_iter().flatten().for_each(|name| *counts.entry(name).or_default() += 1);
    eprintln!("{counts:?}");
    for name in ["cancel", "crash", "steer", "answer", "compact", "summary"] {
        assert!(counts.contains_key(name), "no seed came to a {name}");
    }
}
