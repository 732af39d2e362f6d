//! A thread whose journal is a list, and a host that hands each request back as its result.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sika_core::{
    Entry, Event, FlowEvent, Journal, JournalError, Run, RunId, StepChange, ThreadId, ThreadState, async_trait,
};
use sika_workflow::{Breakpoints, Engine, Halt, Host, Problems, Step, Work, Workflow};

#[derive(Default)]
pub struct World {
    /// In the stored format.
    events: Mutex<Vec<String>>,
    /// After this many more commits the process is dead.
    pub commits_left: Mutex<Option<usize>>,
    pub performed: Mutex<Vec<Value>>,
    cache: Mutex<HashMap<String, Value>>,
}

impl Journal for World {
    fn append(&self, _: &ThreadId, entries: Vec<Entry>, _fsync: bool) -> BoxFuture<'static, Result<(), JournalError>> {
        match &mut *self.commits_left.lock() {
            Some(0) => return std::future::ready(Err(JournalError("killed".into()))).boxed(),
            Some(left) => *left -= 1,
            None => {}
        }
        entries.into_iter().for_each(|entry| self.add(entry.event));
        tokio::task::yield_now().map(Ok).boxed()
    }
}

#[async_trait]
impl Host for World {
    async fn perform(&self, work: Work, _: &Step) -> Result<Value, Halt> {
        self.performed.lock().push(json!(work));
        Ok(json!(work))
    }

    async fn recall(&self, key: &str) -> Result<Option<Value>, Halt> {
        Ok(self.cache.lock().get(key).cloned())
    }

    async fn remember(&self, key: &str, value: &Value, _: Duration) -> Result<(), Halt> {
        self.cache.lock().insert(key.into(), value.clone());
        Ok(())
    }
}

impl World {
    pub fn add(&self, event: Event) {
        self.events.lock().push(serde_json::to_string(&event).unwrap());
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().iter().map(|stored| serde_json::from_str(stored).unwrap()).collect()
    }

    pub fn state(&self) -> ThreadState {
        let mut state = ThreadState::default();
        Entry::chain(0, None, self.events()).iter().for_each(|entry| state.apply(entry));
        state
    }

    /// The nodes in the order in which they started.
    pub fn started(&self) -> Vec<String> {
        let started = |event: Event| match &event {
            Event::Flow { event, .. } if let FlowEvent::Step { node, change: StepChange::Started, .. } = &**event => {
                Some(node.clone())
            }
            _ => None,
        };
        self.events().into_iter().filter_map(started).collect()
    }
}

pub struct Thread {
    pub world: Arc<World>,
    pub workflow: Workflow,
    pub breakpoints: Breakpoints,
}

impl Thread {
    pub fn new(workflow: &Workflow, input: Value) -> Self {
        let world = Arc::new(World::default());
        world.add(workflow.begin(input.as_object().unwrap().clone()).unwrap());
        Self { world, workflow: workflow.clone(), breakpoints: Breakpoints::default() }
    }

    pub fn of(yaml: &str, input: Value) -> Self {
        Self::new(&read(yaml).unwrap(), input)
    }

    /// A new run, which knows only what the journal holds.
    pub fn engine(&self) -> Engine {
        let (id, live) = (RunId::random(), Default::default());
        Engine::new(Run::new(id, ThreadId::random(), self.world.state(), self.world.clone(), live), self.world.clone())
    }

    pub async fn go(&self) -> Result<Value, Halt> {
        self.engine().resume(self.workflow.functions.clone(), &self.breakpoints).await.map(Value::from)
    }

    pub async fn failure(&self) -> String {
        match self.go().await {
            Err(Halt::Failed(message)) => message,
            other => panic!("it did not fail: {other:?}"),
        }
    }
}

pub fn read(yaml: &str) -> Result<Workflow, Problems> {
    Workflow::from_yaml("test.yaml", yaml, &mut |name| panic!("`{name}` is not defined in the file"))
}
