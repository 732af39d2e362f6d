//! A scripted conversation, and the record of how it was played.
//!
//! Steps count from 0. Each tool call's id names its script and step, which is how a later request shows
//! where it stands without the server remembering any order.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio::sync::watch;

use crate::{Turn, patiently};

/// A handle on one script of a [`ScriptedModel`](crate::ScriptedModel).
#[derive(Clone)]
pub struct Script {
    pub(crate) number: usize,
    pub(crate) trigger: Arc<str>,
    turns: Arc<[Turn]>,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    drop_bodies: bool,
    bodies: Vec<Value>,
    exchanges: Vec<Exchange>,
    results: BTreeMap<CallId, String>,
}

/// The measurements of one request and its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub step: usize,
    /// The size of the request body.
    pub bytes: usize,
    /// How many leading bytes repeat the model's previous request, side calls apart.
    pub shared_prefix: usize,
    pub arrived: Instant,
    /// When each word of the text was sent.
    pub words: Vec<Instant>,
    /// When the reply ended, if it did.
    pub answered: Option<Instant>,
}

impl Script {
    pub(crate) fn new(number: usize, trigger: &str, turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns: Arc<[Turn]> = turns.into_iter().collect();
        assert!(!turns.is_empty(), "a script needs at least one turn");
        Self { number, trigger: trigger.into(), turns, log: watch::Sender::default() }
    }

    /// User text that starts this script. It may be part of a longer message.
    pub fn prompt(&self) -> String {
        self.trigger.to_string()
    }

    /// Records only [`exchanges`](Self::exchanges) and results, since a long run's bodies grow quadratically.
    pub fn without_bodies(self) -> Self {
        self.log.send_modify(|log| log.drop_bodies = true);
        self
    }

    /// The bodies of the accepted requests, in order of arrival.
    pub fn requests(&self) -> Vec<Value> {
        self.log.borrow().bodies.clone()
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.log.borrow().exchanges.clone()
    }

    /// How many requests asked for this step.
    pub fn attempts(&self, step: usize) -> usize {
        self.log.borrow().exchanges.iter().filter(|exchange| exchange.step == step).count()
    }

    /// What the model was first told about this step's calls, in the order of the calls.
    pub fn results(&self, step: usize) -> Vec<String> {
        self.log.borrow().results.iter().filter(|(id, _)| id.step == step).map(|(_, text)| text.clone()).collect()
    }

    /// Waits until a request has asked for this step.
    pub async fn reached(&self, step: usize) {
        self.attempted(step, 1).await;
    }

    /// Waits until this many requests have asked for this step.
    pub async fn attempted(&self, step: usize, times: usize) {
        let mut changes = self.log.subscribe();
        patiently(&format!("request {times} for step {step} of {:?}", self.trigger), async {
            while self.attempts(step) < times {
                changes.changed().await.expect("the script holds its own sender");
            }
        })
        .await;
    }

    /// Records a request and picks its reply.
    pub(crate) fn begin(&self, exchange: Exchange, request: &Value) -> (Turn, Attempt) {
        let step = exchange.step;
        let (mut number, mut position) = (0, 0);
        self.log.send_modify(|log| {
            number = log.exchanges.iter().filter(|earlier| earlier.step == step).count();
            position = log.exchanges.len();
            log.exchanges.push(exchange);
            if !log.drop_bodies {
                log.bodies.push(request.clone());
            }
        });
        let turn = self.turns[step.min(self.turns.len() - 1)].resolve(request);
        (turn, Attempt { script: self.clone(), step, number, position })
    }

    pub(crate) fn told(&self, id: CallId, result: impl FnOnce() -> String) {
        if !self.log.borrow().results.contains_key(&id) {
            let result = result();
            self.log.send_modify(|log| drop(log.results.insert(id, result)));
        }
    }
}

/// One try at one step.
pub(crate) struct Attempt {
    script: Script,
    step: usize,
    pub number: usize,
    position: usize,
}

impl Attempt {
    pub fn call_id(&self, index: usize) -> CallId {
        CallId { script: self.script.number, step: self.step, attempt: self.number, index }
    }

    pub fn record(&self, change: impl FnOnce(&mut Exchange)) {
        self.script.log.send_modify(|log| change(&mut log.exchanges[self.position]));
    }
}

/// Includes the attempt, so that a script played twice in one thread repeats no id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CallId {
    pub script: usize,
    pub step: usize,
    attempt: usize,
    index: usize,
}

impl CallId {
    pub fn parse(id: &str) -> Option<Self> {
        let mut numbers = id.strip_prefix("call_")?.split('_');
        let mut next = || numbers.next()?.parse().ok();
        Some(Self { script: next()?, step: next()?, attempt: next()?, index: next()? })
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call_{}_{}_{}_{}", self.script, self.step, self.attempt, self.index)
    }
}
