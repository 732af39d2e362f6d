//! The loop of one flow. A node's end and its successors' starts go into one commit, and those start
//! only once that is stored. When the flow must stop, nothing starts, but what is under way finishes.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use serde_json::Value;
use sika_core::{Event, FlowEvent, StepChange, StepResult};

use super::{Breakpoints, Engine, routing};
use crate::action::Attempt;
use crate::check::{INDEX, ITEM};
use crate::progress::{Phase, Slot};
use crate::template::Scope;
use crate::{Halt, Progress, Step, Values, Workflow, shape};

const USUAL_CONCURRENCY: usize = 256;
const MAX_ITEMS: usize = 100_000;
/// A wait that is over sooner than this is not worth giving up the worker for.
const SHORT_WAIT: Duration = Duration::from_secs(3);

/// A node, and one of its items if it maps.
type Job = (usize, Option<usize>);

pub struct Driver<'a> {
    engine: &'a Engine,
    id: &'a str,
    workflow: &'a Workflow,
    breakpoints: &'a Breakpoints,
    progress: Progress,
    ready: BinaryHeap<(i32, Reverse<Job>)>,
    /// Each with its time, and the count of deliveries that it has seen.
    parked: Vec<(Job, Option<Timestamp>, u64)>,
    lists: HashMap<usize, List>,
    uncommitted: Vec<Event>,
    stopping: Option<Halt>,
}

struct List {
    items: Vec<Value>,
    held_back: VecDeque<usize>,
    unfinished: usize,
}

impl<'a> Driver<'a> {
    pub fn new(
        engine: &'a Engine,
        id: &'a str,
        workflow: &'a Workflow,
        mut progress: Progress,
        breakpoints: &'a Breakpoints,
    ) -> Self {
        progress.opened = progress.active.keys().copied().collect();
        let stopping = (progress.held_by.as_ref() == Some(&engine.run.id)).then_some(Halt::Waiting(None));
        let (ready, parked, lists, uncommitted) = Default::default();
        Self { engine, id, workflow, breakpoints, progress, ready, parked, lists, uncommitted, stopping }
    }

    pub async fn drive(mut self) -> Result<Values, Halt> {
        let (mut running, mut news) = (FuturesUnordered::new(), self.engine.news.subscribe());
        let places = self.workflow.graph.definition.concurrency.unwrap_or(USUAL_CONCURRENCY);
        let mut heard = *news.borrow_and_update();
        loop {
            if self.engine.host.is_pausing() {
                self.stopping.get_or_insert(Halt::Waiting(None));
            }
            self.open();
            self.wake(heard);
            while running.len() < places
                && self.stopping.is_none()
                && let Some((_, Reverse(job))) = self.ready.pop()
            {
                let Some(attempt) = self.start(job, heard) else { continue };
                let step = attempt.step.clone();
                running.push(attempt.carry_out().map(move |ended| (job, step, heard, ended)));
            }
            self.engine.run.append(std::mem::take(&mut self.uncommitted)).await?;

            let alarm = self.parked.iter().filter_map(|parked| parked.1).min();
            let has_news = self.parked.iter().any(|parked| parked.2 != *news.borrow());
            let rest = alarm.map(|time| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default());
            let rest = rest.filter(|rest| self.stopping.is_none() && (*rest < SHORT_WAIT || !running.is_empty()));
            if running.is_empty() && rest.is_none() && (!has_news || self.stopping.is_some()) {
                return self.end(alarm);
            }
            tokio::select! {
                biased;
                _ = news.changed() => heard = *news.borrow_and_update(),
                Some(first) = running.next() => {
                    let others = std::iter::from_fn(|| running.next().now_or_never().flatten());
                    for (job, step, heard, ended) in std::iter::once(first).chain(others) {
                        self.ended(job, &step, heard, ended);
                    }
                }
                () = async { tokio::time::sleep(rest.unwrap_or_default()).await }, if rest.is_some() => {}
            }
        }
    }

    fn end(self, alarm: Option<Timestamp>) -> Result<Values, Halt> {
        if self.progress.is_done() {
            Ok(self.progress.values())
        } else {
            Err(self.stopping.unwrap_or(Halt::Waiting(alarm)))
        }
    }

    /// Queues the nodes whose turn has come.
    fn open(&mut self) {
        while let Some(node) = self.progress.opened.pop() {
            let (visit, (name, spec)) = (&self.progress.active[&node], self.workflow.graph.node(node));
            if names(&self.breakpoints.before, name) && !visit.was_held && visit.slots.is_empty() {
                self.hold(node, StepChange::HeldBefore(self.engine.run.id.clone()));
            } else if let Some(list) = &spec.for_each {
                match self.list(node, list) {
                    _ if self.stopping.is_some() => {}
                    Ok(items) => self.spread(node, items),
                    Err(error) => self.conclude((node, None), Err(error)),
                }
            } else {
                self.queue((node, None));
            }
        }
    }

    fn list(&self, node: usize, expression: &str) -> Result<Vec<Value>, String> {
        let graph = &self.workflow.graph;
        let reads = self.progress.active[&node].view.read(&graph.keys, &graph.nodes[node].list_reads);
        match Scope::new(&reads).evaluate(expression)? {
            Value::Array(items) if items.len() <= MAX_ITEMS => Ok(items),
            other => Err(format!("`for_each` takes a list of up to {MAX_ITEMS} items, not {}", shape::brief(&other))),
        }
    }

    fn spread(&mut self, node: usize, items: Vec<Value>) {
        if self.slot((node, None)).phase != Phase::Running {
            self.record((node, None), StepChange::Started);
        }
        let is_open = |index: &usize| !matches!(self.slot((node, Some(*index))).phase, Phase::Done(_));
        let held_back: VecDeque<usize> = (0..items.len()).filter(is_open).collect();
        let unfinished = held_back.len();
        self.lists.insert(node, List { items, held_back, unfinished });
        let at_once = self.workflow.graph.node(node).1.concurrency.unwrap_or(unfinished);
        (0..at_once.max(1)).for_each(|_| self.release(node));
    }

    /// Queues the node's next item, or ends the node after its last.
    fn release(&mut self, node: usize) {
        let Some(list) = self.lists.get_mut(&node) else { return };
        if let Some(index) = list.held_back.pop_front() {
            self.queue((node, Some(index)));
        } else if list.unfinished == 0 {
            self.lists.remove(&node);
            self.conclude((node, None), routing::gathered(&self.progress, node));
        }
    }

    fn queue(&mut self, job: Job) {
        self.ready.push((self.workflow.graph.node(job.0).1.priority, Reverse(job)));
    }

    /// Queues the parked jobs that have something new to see.
    fn wake(&mut self, heard: u64) {
        let now = Timestamp::now();
        let is_due = |(_, until, seen): &mut (Job, Option<Timestamp>, u64)| {
            *seen != heard || until.is_some_and(|until| until <= now)
        };
        let due: Vec<_> = self.parked.extract_if(.., is_due).collect();
        due.into_iter().for_each(|(job, ..)| self.queue(job));
    }

    fn start(&mut self, job @ (node, item): Job, heard: u64) -> Option<Attempt<'a>> {
        let (graph, Slot { phase, failures }) = (&self.workflow.graph, self.slot(job));
        let (name, spec) = graph.node(node);
        let mut until = None;
        match phase {
            Phase::Resting(time) if time > Timestamp::now() => {
                self.parked.push((job, Some(time), heard));
                return None;
            }
            Phase::Waiting(time) if spec.is_passive() => until = time,
            Phase::Running => {}
            _ => self.record(job, StepChange::Started),
        }
        let visit = &self.progress.active[&node];
        let mut input = visit.view.read(&graph.keys, &graph.nodes[node].reads);
        let mut id = format!("{}/{name}.{}", self.id, visit.number);
        if let Some(index) = item {
            input.extend([(ITEM.into(), self.lists[&node].items[index].clone()), (INDEX.into(), index.into())]);
            id += &format!(".{index}");
        }
        if failures > 0 {
            id += &format!("~{failures}");
        }
        let caption = if spec.description.is_empty() { name } else { &spec.description }.into();
        let step = Step { id, caption, engine: self.engine.clone(), events: Default::default() };
        Some(Attempt { workflow: self.workflow, node, is_item: item.is_some(), step, input, until })
    }

    fn ended(&mut self, job @ (node, item): Job, step: &Step, heard: u64, ended: Result<StepResult, Halt>) {
        let ended = match ended {
            Ok(result) if item.is_some() => Ok(result),
            Ok(result) => {
                routing::taken(&self.progress, node, &result.update).map(|taken| StepResult { taken, ..result })
            }
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Waiting(until)) => {
                if self.slot(job).phase != Phase::Waiting(until) {
                    self.record(job, StepChange::Waiting { until });
                }
                return self.parked.push((job, until, heard));
            }
            Err(stop) => return self.stopping = Some(stop),
        };
        self.uncommitted.append(&mut step.events.lock());
        self.conclude(job, ended);
    }

    fn conclude(&mut self, job @ (node, item): Job, ended: Result<StepResult, String>) {
        let name = self.workflow.graph.node(node).0;
        let change = match ended {
            Ok(result) => StepChange::Finished(result.into()),
            Err(error) => routing::failure(&self.progress, node, item, self.slot(job).failures, error),
        };
        self.record(job, change.clone());
        match change {
            StepChange::Failed { retry_at: Some(_), .. } => self.queue(job),
            StepChange::Failed { error, .. } if matches!(self.stopping, None | Some(Halt::Waiting(_))) => {
                let item = item.map_or_else(String::new, |index| format!(" at item {index}"));
                self.stopping = Some(Halt::Failed(format!("node `{name}` failed{item}: {error}")));
            }
            StepChange::Failed { .. } => {}
            _ if let Some(list) = self.lists.get_mut(&node) => {
                list.unfinished -= 1;
                self.release(node);
            }
            _ if names(&self.breakpoints.after, name) => {
                self.hold(node, StepChange::HeldAfter(self.engine.run.id.clone()))
            }
            _ => {}
        }
    }

    fn hold(&mut self, node: usize, held: StepChange) {
        self.record((node, None), held);
        self.stopping.get_or_insert(Halt::Waiting(None));
    }

    fn slot(&self, (node, item): Job) -> Slot {
        self.progress.active[&node].slots.get(&item).cloned().unwrap_or_default()
    }

    fn record(&mut self, (node, item): Job, change: StepChange) {
        let event = FlowEvent::Step { node: self.workflow.graph.node(node).0.into(), item, change };
        self.progress.apply(&event);
        self.uncommitted.push(event.of(self.id));
    }
}

fn names(list: &[String], node: &str) -> bool {
    list.iter().any(|name| name == node || name == "*")
}
