//! The lead's tools that run on the engine. Each call is a flow in the lead's own journal.

use std::fmt::Write;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sika_core::{Outcome, Stop, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, TypedTool, async_trait, schema};
use sika_workflow::{Engine, Halt, Host, Values, Workflow};

use super::plan::{Plan, Standing, Status, Task};
use super::{Catalog, Kinds, alarm};
use crate::assignment::Assignment;
use crate::middleware::subagent_limit;
use crate::setup::stalled;

pub fn for_lead(assignment: &Arc<Assignment>) -> impl Iterator<Item = Arc<dyn Tool>> + use<> {
    let (kinds, shelf) = (Arc::new(Kinds::new(assignment.clone())), &assignment.setup.workflows);
    let plan = assignment.options.subagents.then(|| RunPlan(kinds.clone()).into_tool());
    let catalog = (!shelf.has_none_added()).then(|| shelf.catalog()).filter(|catalog| !catalog.added.is_empty());
    plan.into_iter().chain(catalog.map(|catalog| Arc::new(RunWorkflow::new(kinds, catalog)) as _))
}

async fn call(
    kinds: &Arc<Kinds>,
    context: ToolContext<'_>,
    workflow: &Workflow,
    input: Values,
) -> Result<Values, ToolError> {
    match Engine::new(context.run.clone(), kinds.clone()).call(&context.call.id, workflow, input).await {
        Ok(output) => Ok(output),
        Err(Halt::Failed(message)) => Err(ToolError::Failed(message)),
        Err(Halt::Stop(Stop::End(Outcome::Capped { message, .. }))) => Err(ToolError::Failed(message)),
        Err(Halt::Stop(stop)) => Err(stop.into()),
        Err(Halt::Waiting(until)) => {
            if let Some(time) = until.filter(|_| !kinds.is_pausing()) {
                alarm::set(&kinds.store(), context.run, time).await.map_err(stalled)?;
            }
            Err(Stop::End(Outcome::Paused).into())
        }
    }
}

struct RunPlan(Arc<Kinds>);

#[derive(Deserialize, JsonSchema)]
struct Tasks {
    tasks: Vec<Task>,
}

#[async_trait]
impl TypedTool for RunPlan {
    type Arguments = Tasks;
    const NAME: &str = "run_plan";
    const DESCRIPTION: &str = "Run sub-agent tasks that depend on one another, in parallel where they can.";
    const REPEATABLE: bool = true;

    async fn run(&self, Tasks { tasks }: Tasks, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let (used, is_new) =
            context.run.state(|state| (state.run().delegations, state.flow(&context.call.id).is_empty()));
        let left = subagent_limit::total(&self.0.assignment).saturating_sub(used);
        if is_new && tasks.len() > left as usize {
            return Err(ToolError::new(format!("this run has {left} sub-agents left. Plan fewer tasks.")));
        }
        let plan = Plan::new(&self.0, context.run, tasks).map_err(ToolError::Failed)?;
        let (all, events) = plan.conclude(call(&self.0, context, &plan.workflow, Values::new()).await?);
        let failed = all.iter().any(|(_, standing)| standing.status != Status::Done);
        let mut text = String::new();
        for (id, Standing { status, report, problem, .. }) in &all {
            let _ = match status {
                Status::Done => writeln!(text, "## {id}: done\n{report}\n"),
                Status::Rejected => {
                    writeln!(text, "## {id}: rejected by the reviewer\n{problem}\nIts last report: {report}\n")
                }
                Status::Skipped => writeln!(text, "## {id}: not started, since a task that it needs is not done\n"),
                Status::Failed | Status::Unreviewed => writeln!(text, "## {id}: failed\n{problem}\n"),
            };
        }
        if failed {
            text += "The tasks that are done are kept. To go on, send a plan of what remains; `after` may name them.";
        }
        Ok(ToolOutput { failed, events, ..ToolOutput::text(text.trim_end()) })
    }
}

struct RunWorkflow {
    kinds: Arc<Kinds>,
    catalog: Arc<Catalog>,
    spec: Arc<ToolSpec>,
}

impl RunWorkflow {
    fn new(kinds: Arc<Kinds>, catalog: Arc<Catalog>) -> Self {
        let mut description = "Run one of the user's workflows:".to_owned();
        for definition in catalog.added.iter().map(|name| &catalog.workflows[name].graph.definition) {
            let (name, about) = (&definition.name, crate::clip::head(definition.description.trim(), 300));
            let _ = write!(description, "\n- {name}: {about} Input: {}", json!(definition.input));
        }
        let properties = json!({"name": {"type": "string", "enum": catalog.added}, "input": {"type": "object"}});
        let parameters = json!({"type": "object", "properties": properties, "required": ["name"]});
        Self { kinds, catalog, spec: Arc::new(ToolSpec { name: "run_workflow".into(), description, parameters }) }
    }
}

#[async_trait]
impl Tool for RunWorkflow {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    fn repeatable(&self) -> bool {
        true
    }

    async fn call(&self, arguments: Values, context: ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let mut arguments = Value::from(arguments);
        schema::coerce(&mut arguments, &self.spec.parameters);
        let name = self.catalog.added.iter().find(|name| arguments["name"] == **name);
        let name =
            name.ok_or_else(|| ToolError::new(format!("the workflows are: {}.", self.catalog.added.join(", "))))?;
        let input = arguments["input"].as_object().cloned().unwrap_or_default();
        let output = call(&self.kinds, context, &self.catalog.workflows[name], input).await?;
        Ok(ToolOutput::text(Value::from(output).to_string()))
    }
}
