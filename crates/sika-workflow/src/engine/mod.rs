//! Carries a flow as far as it can go. Resuming is the ordinary path: each call folds what the
//! journal holds of the flow and goes on from there.

mod driver;
mod routing;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use sika_core::{Event, FlowEvent, MAIN_FLOW, Run, Stop};
use tokio::sync::watch;

use crate::{Functions, Graph, Halt, Host, Progress, Values, Workflow};
use driver::Driver;

/// The nodes of the main flow at which a run pauses. `*` is every node.
#[derive(Clone, Debug, Default)]
pub struct Breakpoints {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

#[derive(Clone)]
pub struct Engine {
    pub(crate) run: Run,
    pub(crate) host: Arc<dyn Host>,
    /// Counts the deliveries.
    news: watch::Sender<u64>,
}

impl Engine {
    pub fn new(run: Run, host: Arc<dyn Host>) -> Self {
        Self { run, host, news: watch::Sender::default() }
    }

    /// Goes on with the thread's main flow, which began with [`Workflow::begin`], by the definition
    /// that it began with. Returns its final state.
    pub async fn resume(&self, functions: Functions, breakpoints: &Breakpoints) -> Result<Values, Halt> {
        let progress = self.fold(MAIN_FLOW, None)?.ok_or_else(|| Halt::failed("the thread has no workflow"))?;
        Driver::new(self, MAIN_FLOW, &Workflow { graph: progress.graph().clone(), functions }, progress, breakpoints)
            .drive()
            .await
    }

    /// Starts `workflow` as the flow `id`, or goes on with that. Returns its output.
    pub async fn call(&self, id: &str, workflow: &Workflow, input: Values) -> Result<Values, Halt> {
        self.enter(id, workflow, input, || json!(workflow.graph.definition)).await
    }

    /// Adds answers or events while the flows are under way, and has the waiting nodes look again.
    /// It must be polled by the task that polls those flows.
    pub async fn deliver(&self, events: Vec<Event>) -> Result<(), Stop> {
        self.news.send_modify(|count| *count += 1);
        Ok(self.run.append(events).await?)
    }

    pub(crate) fn enter<'a>(
        &'a self,
        id: &'a str,
        workflow: &'a Workflow,
        input: Values,
        definition: impl FnOnce() -> Value + Send + 'a,
    ) -> BoxFuture<'a, Result<Values, Halt>> {
        async move {
            let progress = match self.fold(id, Some(&workflow.graph))? {
                Some(progress) => progress,
                None => {
                    let input = workflow.graph.admit(input).map_err(Halt::Failed)?;
                    let progress = Progress::new(workflow.graph.clone(), &input);
                    let began = FlowEvent::Began { definition: definition(), input };
                    self.run.append([began.of(id)]).await?;
                    progress
                }
            };
            let workflow = Workflow { graph: progress.graph().clone(), functions: workflow.functions.clone() };
            let state = Driver::new(self, id, &workflow, progress, &Breakpoints::default()).drive().await?;
            Ok(workflow.graph.output(state))
        }
        .boxed()
    }

    /// `None` if the flow has not begun.
    fn fold(&self, id: &str, part_of_parent: Option<&Arc<Graph>>) -> Result<Option<Progress>, Halt> {
        let events = self.run.state(|state| state.flow(id).to_vec());
        Progress::of(&events, part_of_parent).map_err(Halt::failed)
    }
}
